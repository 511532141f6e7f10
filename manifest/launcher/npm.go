package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

var errNoPackage = errors.New("it names no package; add the one to run")

func npmFlags() flagSet {
	return flagSet{
		switches: "-y --yes -q --quiet -s --silent --prefer-offline --prefer-online --ignore-existing --ignore-scripts " +
			"--no-update-notifier --no-fund --no-audit --no-progress --verbose",
		ignored: "--loglevel --cache",
		valued:  "--package --registry --before --prefix --node-options",
		kept:    "--no-install --offline --legacy-peer-deps",
		aliases: map[string]string{"-p": "--package", "--no": "--no-install"},
	}
}

func recognizeNPX(args []string) (*Launch, error) {
	flags, rest, _, err := npmFlags().cut(args)
	if err != nil {
		return nil, err
	}
	return npmLaunch(flags, rest)
}

// recognizeNPM reads `npm exec`, which unlike npx takes every flag before "--" for its own.
func recognizeNPM(args []string) (*Launch, error) {
	if !slices.Contains(args, "exec") && !slices.Contains(args, "x") {
		return nil, nil
	}
	var flags []flag
	var words []string
	for len(args) > 0 {
		more, rest, ended, err := npmFlags().cut(args)
		if err != nil {
			return nil, err
		}
		taken := min(1, len(rest))
		if ended {
			taken = len(rest)
		}
		flags, words, args = append(flags, more...), append(words, rest[:taken]...), rest[taken:]
		if len(words) == 0 || words[0] != "exec" && words[0] != "x" {
			return nil, nil
		}
	}
	return npmLaunch(flags, words[1:])
}

// dlxFlags are those of bunx, pnpm dlx and yarn dlx. They run the same packages as npx, so npm installs for them too.
func dlxFlags() flagSet {
	return flagSet{
		switches: "-y --yes -q --quiet -s --silent --verbose",
		ignored:  "--reporter --loglevel --allow-build",
		valued:   "--package --registry",
		kept:     "--no-install --bun",
		aliases:  map[string]string{"-p": "--package", "-b": "--bun"},
	}
}

func recognizeDLX(args []string) (*Launch, error) {
	flags, rest, _, err := dlxFlags().cut(args)
	if err != nil {
		return nil, err
	}
	return npmLaunch(flags, rest)
}

// recognizeSubcommand reads `bun x`, `pnpm dlx` and `yarn dlx`, whose flags may also come first.
func recognizeSubcommand(name string, args []string) (*Launch, error) {
	subcommand := "dlx"
	if name == "bun" {
		subcommand = "x"
	}
	_, rest, _, err := dlxFlags().cut(args)
	if err != nil && slices.Contains(args, "dlx") {
		return nil, err
	}
	if len(rest) == 0 || rest[0] != subcommand {
		return nil, nil
	}
	return recognizeDLX(slices.Concat(args[:len(args)-len(rest)], rest[1:]))
}

// recognizeDeno reads `deno run npm:PACKAGE`. Deno still runs what was installed, with the permissions that were named.
func recognizeDeno(args []string) (*Launch, error) {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && arg != "run" })
	if i < 0 {
		return nil, nil
	}
	spec, fromNPM := strings.CutPrefix(args[i], "npm:")
	if !fromNPM {
		if strings.HasPrefix(args[i], "jsr:") || strings.HasPrefix(args[i], "https://") {
			return nil, errors.New("it fetches its code at start, which a confined server cannot do; build a program with `deno compile`, and name that")
		}
		return nil, nil
	}
	l := &Launch{Ecosystem: NPM, Args: args[i+1:], Runner: []string{"deno", "run", "--no-config", "--no-lock", "--node-modules-dir=manual"}}
	for _, arg := range args[:i] {
		if name, _, _ := strings.Cut(arg, "="); arg != "run" && !slices.Contains(l.Runner, arg) && name != "--node-modules-dir" {
			l.Runner = append(l.Runner, arg)
		}
	}
	// A command may follow the package, as in npm:@scope/name@1/command.
	if parts := strings.Split(spec, "/"); len(parts) > 2 || len(parts) == 2 && !strings.HasPrefix(spec, "@") {
		spec, l.Program = path.Dir(spec), path.Base(spec)
	}
	l.Packages = []string{spec}
	return l, nil
}

func npmLaunch(flags []flag, words []string) (*Launch, error) {
	if len(words) == 0 {
		return nil, errNoPackage
	}
	l := &Launch{Ecosystem: NPM, Args: words[1:]}
	for _, f := range flags {
		switch f.name {
		case "--package":
			l.Packages, l.Program = append(l.Packages, f.value), words[0]
		case "--no-install", "--offline", "--prefix":
			return nil, nil // it runs what is already installed
		case "--node-options":
			l.Env = []string{"NODE_OPTIONS=" + f.value}
		case "--bun":
			l.Runner = []string{"bun", "--bun", "--no-install"}
		default:
			l.Options = append(l.Options, f.String())
		}
	}
	if l.Packages == nil {
		l.Packages = words[:1:1]
	}
	return l, nil
}

func isGitHubShorthand(spec string) bool {
	owner, _, slashed := strings.Cut(spec, "/")
	return strings.HasPrefix(spec, "github:") || slashed && owner != "" && !strings.ContainsAny(owner, "@.~$:=")
}

// DefaultBin returns the command that npx runs for a package, given its package.json: its only one, or else the one
// that shares its name.
func DefaultBin(packageJSON []byte) (string, error) {
	var pkg struct {
		Name string
		Bin  any
	}
	if err := json.Unmarshal(packageJSON, &pkg); err != nil {
		return "", fmt.Errorf("reading package.json: %w", err)
	}
	own := path.Base(pkg.Name)
	if _, single := pkg.Bin.(string); single {
		return own, nil
	}
	bins, _ := pkg.Bin.(map[string]any)
	names := slices.Sorted(maps.Keys(bins))
	if len(names) == 0 {
		return "", fmt.Errorf("the package %q has no command; name one that is a server", pkg.Name)
	}
	if !slices.ContainsFunc(names, func(name string) bool { return fmt.Sprint(bins[name]) != fmt.Sprint(bins[names[0]]) }) {
		return path.Base(names[0]), nil
	}
	if slices.Contains(names, own) {
		return own, nil
	}
	return "", fmt.Errorf("the package %q has the commands %q; choose one, as in `npx -p PACKAGE COMMAND`", pkg.Name, names)
}
