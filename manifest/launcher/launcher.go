// Package launcher recognises commands that fetch their code when they start, which a confined child cannot do.
//
// Start with [Recognize]. It turns a command such as npx or uvx into a [Launch]: what to install once, and what to run from
// then on. It only reads the command line, and runs nothing.
package launcher

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// An Ecosystem is a kind of package registry.
type Ecosystem string

// The ecosystems whose launchers become an install.
const (
	NPM  Ecosystem = "npm"
	PyPI Ecosystem = "pypi"
)

// A Launch is a launcher's command, taken apart. Its strings may hold a manifest's variables.
type Launch struct {
	Ecosystem Ecosystem `json:"ecosystem"`
	// Packages are specs as `npm install` or `uv pip install` takes them. None starts with a hyphen.
	Packages []string `json:"packages,omitempty"`
	// Options are the flags, each as one --name=value, that change what is installed. They are for the installer.
	Options []string `json:"options,omitempty"`
	// Hosts are what the install must reach beside the person's registry: a git host, or another index.
	Hosts []string `json:"hosts,omitempty"`

	// Project is set for `uv run`: the folder whose pyproject.toml, if it has one, is installed too. It may be ".".
	Project string `json:"project,omitempty"`
	// Script is the Python file that `uv run` starts, which may list dependencies of its own. It is also Args[0].
	Script string `json:"script,omitempty"`
	// Member names the package of Project's uv workspace to install in place of Project itself.
	Member string `json:"member,omitempty"`
	// Dir is the folder to start in, if the command names one.
	Dir string `json:"dir,omitempty"`

	// Program is the installed command to run. If it is empty, [DefaultBin] of the first package says.
	Program string   `json:"program,omitempty"`
	Args    []string `json:"args,omitempty"`
	// Env is what the launcher would add to the program's environment, as NAME=VALUE.
	Env []string `json:"env,omitempty"`
	// Runner, if there is one, is the command that starts the installed program, which follows it. Its first word
	// names a program beside the launcher.
	Runner []string `json:"runner,omitempty"`
}

// Recognize takes a command apart if it runs a package from npm or PyPI, or is uv run. For any other command that
// fetches at start, and for flags that an install cannot honour, the error says what to do instead. For an ordinary
// command both results are nil.
func Recognize(command []string) (*Launch, error) {
	if len(command) == 0 {
		return nil, nil
	}
	var launch *Launch
	var err error
	name, args := programName(command[0]), command[1:]
	switch name {
	case "npx":
		launch, err = recognizeNPX(args)
	case "npm":
		launch, err = recognizeNPM(args)
	case "bunx", "pnpx", "pnx":
		launch, err = recognizeDLX(args)
	case "bun", "pnpm", "yarn":
		launch, err = recognizeSubcommand(name, args)
	case "deno":
		launch, err = recognizeDeno(args)
	case "uvx":
		launch, err = recognizeUV(slices.Concat([]string{"tool", "run"}, args))
	case "uv":
		launch, err = recognizeUV(args)
	case "cmd": // how a configuration written on Windows starts npx
		if len(args) > 0 && strings.EqualFold(args[0], "/c") {
			return Recognize(args[1:])
		}
	default:
		return nil, checkOther(name, args)
	}
	if err == nil && launch != nil {
		err = launch.finish()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return launch, nil
}

func programName(program string) string {
	return strings.TrimSuffix(strings.TrimSuffix(path.Base(program), ".cmd"), ".exe")
}

func (l *Launch) finish() error {
	for _, spec := range l.Packages {
		if spec == "" || spec[0] == '-' || strings.Contains(spec, "${settings.") {
			return fmt.Errorf("%q cannot be pinned as a package; write the package's name", spec)
		}
	}
	for _, text := range slices.Concat(l.Packages, l.Options) {
		l.Hosts = append(l.Hosts, hostsOf(text, l.Ecosystem)...)
	}
	slices.Sort(l.Hosts)
	l.Hosts = slices.Compact(l.Hosts)
	return nil
}

func hostsOf(spec string, ecosystem Ecosystem) []string {
	host := ""
	if _, rest, ok := strings.Cut(spec, "://"); ok {
		if address, err := url.Parse("//" + rest); err == nil {
			host = address.Host
		}
	} else if ecosystem == NPM && isGitHubShorthand(spec) {
		host = "github.com"
	}
	switch host {
	case "":
		return nil
	case "github.com":
		return []string{host, "codeload.github.com"}
	}
	return []string{host}
}

// A flagSet says what a launcher's flags mean. Each field is a list of names, between spaces.
type flagSet struct {
	switches string            // they take no value, and do not matter to an install
	ignored  string            // they take a value, and do not matter
	valued   string            // they take a value, and are returned
	kept     string            // they take no value, and are returned
	aliases  map[string]string // short and old names
}

type flag struct{ name, value string }

func (f flag) String() string { return strings.TrimSuffix(f.name+"="+f.value, "=") }

// cut reads flags up to the first argument that is not one. It drops a "--", and says so.
func (s flagSet) cut(args []string) (flags []flag, rest []string, ended bool, err error) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		if args[0] == "--" {
			return flags, args[1:], true, nil
		}
		name, value, joined := strings.Cut(args[0], "=")
		if short := args[0][:min(2, len(args[0]))]; len(name) > 2 && slices.Contains(strings.Fields(s.valued), s.aliases[short]) {
			name, value, joined = short, args[0][2:], true // as in -p3.12
		}
		if long, ok := s.aliases[name]; ok {
			name = long
		}
		in := func(names string) bool { return slices.Contains(strings.Fields(names), name) }
		switch {
		case in(s.switches) || in(s.kept):
		case !in(s.ignored) && !in(s.valued):
			return nil, nil, false, fmt.Errorf("the flag %q cannot become part of an install; remove it, or install the program yourself and name that", name)
		case !joined && len(args) == 1:
			return nil, nil, false, fmt.Errorf("the flag %s has no value; give it one", name)
		case !joined:
			args, value = args[1:], args[1]
		}
		if in(s.valued) || in(s.kept) {
			flags = append(flags, flag{name, value})
		}
	}
	return flags, args, false, nil
}

// Key names what a launch installs and runs. It is the same on every machine, and whatever the program's arguments.
func (l *Launch) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", l.Packages, l.Options, l.Project+l.Member, l.Script, l.Program))
	return fmt.Sprintf("%s-%x", l.Ecosystem, sum[:6])
}
