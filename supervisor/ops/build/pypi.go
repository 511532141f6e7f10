package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/tree"
)

const pypiLock = "requirements.txt"

// A pythonInstall makes one virtual environment with uv.
type pythonInstall struct {
	Install
	*workshop
	uv              string
	project, script string // whichever lists the dependencies, if either does
	workspace       string // the folder of uv.lock: the project's own, or one above a member
}

// installPyPI returns the installed command, within what it made, and the packages that were asked for.
func (i Install) installPyPI(ctx context.Context, w *workshop) (command, packages []string, err error) {
	p := &pythonInstall{Install: i, workshop: w}
	if p.uv, err = w.useBeside(i.command, "uv"); err != nil {
		return nil, nil, err
	}
	python, err := p.findPython()
	if err == nil {
		err = p.locate(ctx)
	}
	if err == nil {
		err = p.runUV(ctx, "venv", "--relocatable", "--no-project", "--python", python, made+"/venv")
	}
	if err == nil && !w.locked {
		err = p.resolve(ctx)
	}
	if err == nil {
		err = p.pip(ctx, "install", "--compile-bytecode", "--requirements", path.Join(made, pypiLock))
	}
	if err == nil && p.project != "" {
		err = p.installSources(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	command, err = p.findCommand()
	return command, p.versions(), err
}

func (p *pythonInstall) runUV(ctx context.Context, args ...string) error {
	flags := []string{p.uv, "--no-config", "--no-progress", "--no-python-downloads", "--quiet"}
	return p.workshop.run(ctx, p.policy.Home, append(flags, args...)...)
}

func (p *pythonInstall) pip(ctx context.Context, verb string, args ...string) error {
	args = slices.Concat([]string{"pip", verb, "--python", made + "/venv/bin/python"}, args, p.options(
		"--index", "--default-index", "--index-url", "--extra-index-url", "--index-strategy", "--find-links", "--no-build", "--no-index"))
	if len(p.registry.secrets) > 0 {
		args = append(args, "--only-binary=:all:") // building runs a package's code, which would see the credentials
	}
	return p.runUV(ctx, args...)
}

// options returns those of the launcher's options that have one of these names.
func (p *pythonInstall) options(names ...string) []string {
	return slices.DeleteFunc(manifest.Variables{Plugin: p.site.Package}.ExpandAll(p.Options), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return !slices.Contains(names, name)
	})
}

// values returns the values of the launcher's options with this name.
func (p *pythonInstall) values(name string) []string {
	values := p.options(name)
	for n, option := range values {
		values[n] = strings.TrimPrefix(option, name+"=")
	}
	return values
}

// findPython looks on PATH, and then among the versions that uv has installed for the person.
func (p *pythonInstall) findPython() (string, error) {
	wanted := cmp.Or(cmp.Or(p.values("--python")...), "3")
	if strings.Trim(wanted, "0123456789.") != "" {
		return p.use(wanted)
	}
	managed := cmp.Or(p.site.Person.getenv("UV_PYTHON_INSTALL_DIR"), filepath.Join(p.site.Person.Home, ".local/share/uv/python"))
	candidates, _ := filepath.Glob(filepath.Join(managed, "cpython-"+wanted+"[.-]*", "bin", "python3")) // the pattern is sound
	for _, name := range append([]string{"python" + wanted}, candidates...) {
		if python, err := p.use(name); err == nil {
			return python, nil
		}
	}
	return "", fmt.Errorf("there is no Python %s on PATH; install it, as with `uv python install %[1]s`", wanted)
}

// locate finds the project and script of `uv run`. A project in the package is copied, since building writes in it.
func (p *pythonInstall) locate(ctx context.Context) error {
	absolute := func(dir, name string) string {
		if name = (manifest.Variables{Plugin: p.site.Package}).Expand(name); filepath.IsAbs(name) {
			return filepath.Clean(name)
		}
		return filepath.Join(dir, name)
	}
	if p.Script != "" {
		script := absolute(absolute(p.site.Package, p.Dir), p.Script)
		text, err := readSmall(os.DirFS("/"), script[1:])
		if err != nil {
			return fmt.Errorf("the script %s cannot be read; give its whole path, or its folder with --directory", p.Script)
		}
		if strings.Contains(text, "# /// script") { // it lists its own dependencies, so uv ignores any project
			p.script = script
			return nil
		}
	}
	project := absolute(p.site.Package, p.Project)
	if p.Project == "" || !isFile(filepath.Join(project, "pyproject.toml")) {
		return nil
	}
	if strings.HasPrefix(project+"/", p.site.Package+"/") {
		if _, err := tree.Copy(ctx, project, p.path("project")); err != nil {
			return err
		}
		project = p.path("project")
		if err := tree.Unseal(project); err != nil {
			return err
		}
	}
	p.project, p.workspace = project, project
	if p.Member != "" {
		if p.project = members(project)[normalName(p.Member)]; p.project == "" {
			return fmt.Errorf("the uv workspace in %s has no package %q; name one of its members", p.Project, p.Member)
		}
	}
	return nil
}

// installSources installs the project itself, and the members of its workspace that it depends on.
func (p *pythonInstall) installSources(ctx context.Context) error {
	sources := buildable(p.project, members(p.workspace))
	if len(sources) == 0 {
		return nil
	}
	p.registry = p.registry.anonymous()
	return p.pip(ctx, "install", append([]string{"--compile-bytecode", "--no-deps"}, sources...)...)
}

// resolve writes the lock file. A project's own lock decides its versions.
func (p *pythonInstall) resolve(ctx context.Context) error {
	asked := manifest.Variables{Plugin: p.site.Package}.ExpandAll(p.Packages)
	if err := p.files.WriteFile("asked.in", []byte(strings.Join(asked, "\n")), 0o644); err != nil {
		return err
	}
	sources := append([]string{"asked.in"}, p.values("--requirements")...)
	extras := p.options("--extra", "--all-extras", "--group")
	switch {
	case p.script != "":
		sources = append(sources, p.script)
	case p.project != "" && isFile(filepath.Join(p.workspace, "uv.lock")):
		sources = append(sources, "locked.in")
		export := []string{"export", "--frozen", "--no-dev", "--no-emit-workspace", "--project", p.project, "--output-file", "locked.in"}
		if err := p.runUV(ctx, slices.Concat(export, extras, []string{"--python", made + "/venv/bin/python"})...); err != nil {
			return err
		}
	case p.project != "":
		sources = slices.Concat(sources, []string{filepath.Join(p.project, "pyproject.toml")}, extras)
	}
	return p.pip(ctx, "compile", slices.Concat(sources,
		p.options("--prerelease", "--constraints", "--overrides", "--exclude-newer", "--resolution"),
		[]string{"--generate-hashes", "--no-header", "--no-annotate", "--output-file", path.Join(made, pypiLock)})...)
}

// findCommand names the interpreter of a Python script, so that the sandbox knows to let it be read.
func (p *pythonInstall) findCommand() ([]string, error) {
	const python = "venv/bin/python"
	if p.Program == "python" || p.Program == "python3" {
		return []string{python}, nil
	}
	for _, name := range []string{p.Program, strings.ReplaceAll(p.Program, "_", "-"), strings.ToLower(p.Program)} {
		bin := path.Join("venv/bin", path.Base(name))
		text, err := readSmall(p.files.FS(), path.Join(made, bin))
		switch {
		case errors.Is(err, os.ErrNotExist):
		case strings.HasPrefix(text, "#!/bin/sh\n'''exec'"):
			return []string{python, bin}, nil
		default:
			return []string{bin}, nil
		}
	}
	return nil, fmt.Errorf("it has no command %q; name the one that it has, as in `uvx --from PACKAGE COMMAND`", p.Program)
}

// versions returns the lock file's line for each package that was asked for by name.
func (p *pythonInstall) versions() (pinned []string) {
	lock, _ := readSmall(p.files.FS(), path.Join(made, pypiLock)) // it has just been installed from
	for _, spec := range p.Packages {
		name := normalName(spec)
		for line := range strings.Lines(lock) {
			if strings.HasPrefix(line, name+"==") {
				pinned = append(pinned, strings.Fields(line)[0])
			}
		}
	}
	return pinned
}
