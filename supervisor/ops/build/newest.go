package build

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"paddock/manifest/launcher"
)

// A Release is the newest version that a registry has of a package that was asked for.
type Release struct {
	Name, Version string
	Pinned        bool // the command names a version or a range
}

// namedPackage splits a package's spec into its name, its extras and its version. A path, an address or an alias does not match.
const namedPackage = `((?:@[\w.-]+/)?\w[\w.-]*)(\[[\w,.-]*\])?([@=<>~!][^:/]*)?$`

// Newest asks the person's registries about each package that the plan installs by name. It installs and runs nothing of them.
func (p Plan) Newest(ctx context.Context, site Site) (releases []Release, _ error) {
	named := regexp.MustCompile("^" + namedPackage)
	for _, install := range p.Installs {
		for _, spec := range install.Packages {
			parts := named.FindStringSubmatch(spec)
			if parts == nil {
				continue
			}
			release, err := install.newest(ctx, site, parts[1])
			if err != nil {
				return nil, fmt.Errorf("asking for %s: %w", parts[1], err)
			}
			release.Pinned = parts[3] != "" && parts[3] != "@latest"
			releases = append(releases, release)
		}
	}
	return releases, nil
}

func (i Install) newest(ctx context.Context, site Site, name string) (Release, error) {
	w, err := openWorkshop(site, filepath.Join(site.Scratch, i.Key()), site.Person.registry(i.Ecosystem))
	if err != nil {
		return Release{}, err
	}
	defer w.files.Close()
	w.policy.Package, w.policy.Network.Hosts = nil, append(w.policy.Network.Hosts, i.Hosts...)
	if i.Ecosystem == launcher.PyPI {
		return (&pythonInstall{Install: i, workshop: w}).newest(ctx, name)
	}
	npm, err := w.useBeside(i.command, "npm")
	if err = errors.Join(err, w.files.WriteFile(".npmrc", []byte(w.registry.tokens), 0o600)); err != nil {
		return Release{}, err
	}
	var seen witness
	view := slices.Concat([]string{npm, "view", "--no-update-notifier", "--loglevel=error", "--logs-max=0", "--fetch-retries=0"}, i.Options, []string{name, "version"})
	err = w.runWitnessed(ctx, &seen, w.policy.Home, view...)
	return release(name, string(seen.output), err)
}

func (p *pythonInstall) newest(ctx context.Context, name string) (_ Release, err error) {
	if p.uv, err = p.useBeside(p.command, "uv"); err != nil {
		return Release{}, err
	}
	python, err := p.findPython()
	if err = errors.Join(err, p.files.WriteFile("asked.in", []byte(name), 0o644)); err != nil {
		return Release{}, err
	}
	err = p.runUV(ctx, slices.Concat(
		[]string{"pip", "compile", "asked.in", "--python", python, "--no-deps", "--no-build", "--no-header", "--no-annotate", "--output-file", pypiLock},
		p.options("--index", "--default-index", "--index-url", "--extra-index-url", "--index-strategy", "--prerelease", "--exclude-newer"))...)
	lock, _ := readSmall(p.files.FS(), pypiLock) // it is missing only after an error
	_, version, _ := strings.Cut(lock, "==")
	return release(normalName(name), version, err)
}

// release checks what a registry has said, since that may become part of a command.
func release(name, version string, err error) (Release, error) {
	if version = strings.TrimSpace(version); err == nil && !isVersion(version) {
		err = fmt.Errorf("the registry's answer is no version: %.100q", version)
	}
	return Release{Name: name, Version: version}, err
}

func isVersion(text string) bool { return regexp.MustCompile(`^\d[\w.+!-]{0,100}$`).MatchString(text) }

// Repin returns a launcher's argument with a release's version in place of its own, if it pins that package.
func (r Release) Repin(argument string) (_ string, pins bool) {
	parts := regexp.MustCompile(`^(--(?:package|from|with)=|npm:|pypi:)?` + namedPackage).FindStringSubmatch(argument)
	if parts == nil || parts[4] == "" || !isVersion(r.Version) || parts[2] != r.Name && normalName(parts[2]) != r.Name {
		return argument, false
	}
	separator := "=="
	if parts[4][0] == '@' {
		separator = "@"
	}
	return parts[1] + parts[2] + parts[3] + separator + r.Version, true
}
