package launcher

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

func uvFlags() flagSet {
	return flagSet{
		switches: "-q -qq --quiet -v --verbose -n --no-cache --refresh --reinstall -U --upgrade --isolated --no-progress --offline " +
			"--native-tls --system-certs --no-config --frozen --locked --no-sync --no-dev --active --no-env-file " +
			"--managed-python --no-managed-python --no-python-downloads --compile-bytecode",
		ignored: "--cache-dir --color --link-mode --refresh-package --reinstall-package --upgrade-package --python-preference",
		valued: "--from --with --with-editable --with-requirements --directory --project --python --extra --group --prerelease " +
			"--index --default-index --index-url --extra-index-url --index-strategy --find-links --constraints --overrides " +
			"--exclude-newer --resolution --env-file --package",
		kept: "--module --script --no-project --all-extras --no-build --no-index",
		aliases: map[string]string{
			"-w": "--with", "-p": "--python", "-m": "--module", "-s": "--script", "-i": "--index-url", "-f": "--find-links",
			"-c": "--constraints", "--constraint": "--constraints", "--override": "--overrides",
		},
	}
}

// recognizeUV reads `uv run` and `uv tool run`, whose flags may also come before each of those words.
func recognizeUV(args []string) (*Launch, error) {
	if !slices.Contains(args, "run") {
		return nil, nil
	}
	var flags []flag
	for subcommand := ""; ; {
		more, rest, _, err := uvFlags().cut(args)
		flags = append(flags, more...)
		switch {
		case err != nil:
			return nil, err
		case len(rest) == 0:
			return nil, errNoPackage
		case strings.HasSuffix(subcommand, "run"):
			return uvLaunch(subcommand == "toolrun", flags, rest), nil
		case rest[0] != "run" && rest[0] != "tool":
			return nil, nil
		}
		subcommand, args = subcommand+rest[0], rest[1:]
	}
}

func uvLaunch(tool bool, flags []flag, words []string) *Launch {
	l := &Launch{Ecosystem: PyPI, Program: words[0], Args: words[1:]}
	given := map[string]string{}
	var envFiles []string
	for _, f := range flags {
		switch given[f.name] = f.value; f.name {
		case "--with", "--with-editable":
			l.Packages = append(l.Packages, splitRequirements(f.value)...)
		case "--with-requirements":
			l.Options = append(l.Options, "--requirements="+f.value)
		case "--env-file":
			envFiles = append(envFiles, f.String())
		case "--from", "--directory", "--project", "--package", "--module", "--script", "--no-project":
		default:
			l.Options = append(l.Options, f.String())
		}
	}
	has := func(name string) bool { _, ok := given[name]; return ok }
	l.Dir, l.Member = given["--directory"], given["--package"]
	if envFiles != nil {
		// uv reads the files itself, in the sandbox, so a command cannot name one that its plugin may not read.
		l.Runner = slices.Concat([]string{"uv", "run", "--quiet", "--offline", "--no-project", "--no-config"}, envFiles, []string{"--"})
	}
	if tool {
		l.Program = words[0][:strings.IndexAny(words[0]+"@", "@[=<>~! ")]
		l.Packages = slices.Insert(l.Packages, 0, requirement(cmp.Or(given["--from"], words[0])))
		return l
	}
	if project := given["--project"]; path.IsAbs(project) || strings.HasPrefix(project, "${") {
		l.Project = project
	} else if !has("--no-project") {
		l.Project = path.Join(cmp.Or(l.Dir, "."), project)
	}
	if has("--module") {
		l.Program, l.Args = "python", slices.Concat([]string{"-m"}, words)
	} else if has("--script") || strings.HasSuffix(words[0], ".py") {
		l.Program, l.Script, l.Args = "python", words[0], words
	}
	return l
}

// requirement turns uvx's NAME@VERSION into what an installer takes.
func requirement(spec string) string {
	name, version, pinned := strings.Cut(spec, "@")
	switch {
	case !pinned || strings.Contains(spec, "/"):
		return spec
	case version == "latest":
		return name
	}
	return name + "==" + version
}

// splitRequirements splits "a,b[x,y]>=1,<2" at the commas that start another name.
func splitRequirements(list string) []string {
	var specs []string
	for part := range strings.SplitSeq(list, ",") {
		part = strings.TrimSpace(part)
		if n := len(specs) - 1; n >= 0 && (strings.IndexAny(part, "<>=!~") == 0 || strings.Count(specs[n], "[") > strings.Count(specs[n], "]")) {
			specs[n] += "," + part
		} else {
			specs = append(specs, part)
		}
	}
	return specs
}
