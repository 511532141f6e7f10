package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/launcher"
)

const (
	npmManifest = "package.json"
	npmLock     = "package-lock.json"
)

// installNPM returns the installed command, within what it made, and the packages that were asked for.
func (i Install) installNPM(ctx context.Context, w *workshop) (command, packages []string, err error) {
	npm, err := w.useBeside(i.command, "npm")
	if err != nil {
		return nil, nil, fmt.Errorf("npm installs what %s would fetch: %w", path.Base(i.command), err)
	}
	w.useNodeHeaders()
	variables := manifest.Variables{Plugin: w.site.Package}
	flags := append([]string{
		"--no-audit", "--no-fund", "--no-update-notifier", "--no-progress", "--loglevel=error", "--logs-max=0",
		"--install-links", "--omit-lockfile-registry-resolved", "--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=2000",
	}, variables.ExpandAll(i.Options)...)
	fetch := slices.Concat([]string{npm, "ci", "--ignore-scripts"}, flags)
	if !w.locked {
		fetch = slices.Concat([]string{npm, "install", "--ignore-scripts", "--save-exact"}, flags, variables.ExpandAll(i.Packages))
		err = w.files.WriteFile(path.Join(made, npmManifest), []byte(`{"name": "installed", "private": true}`), 0o644)
	}
	if err = errors.Join(err, w.files.WriteFile(".npmrc", []byte(w.registry.tokens), 0o600)); err != nil {
		return nil, nil, err
	}
	if err := w.run(ctx, w.path(made), fetch...); err != nil {
		return nil, nil, err
	}
	// Only now does the packages' own code run, so it never meets the registry's credentials.
	if err := errors.Join(w.files.Remove(".npmrc"), w.files.RemoveAll(".npm")); err != nil {
		return nil, nil, err
	}
	w.registry, w.env = w.registry.anonymous(), append(w.env, i.env...)
	w.site.Progress("running install scripts")
	if err := w.runInstallScripts(ctx, append([]string{npm, "rebuild"}, flags...)); err != nil {
		return nil, nil, err
	}
	return i.findNPMCommand(w)
}

// useNodeHeaders lets node-gyp compile against the headers that came with Node, which it would otherwise download.
func (w *workshop) useNodeHeaders() {
	for _, dir := range w.folders {
		node, err := filepath.EvalSymlinks(filepath.Join(dir, "node"))
		if err != nil {
			continue
		}
		if prefix := filepath.Dir(filepath.Dir(node)); isFile(filepath.Join(prefix, "include/node/node.h")) {
			w.env = append(w.env, "npm_config_nodedir="+prefix)
		}
		return
	}
}

// A lockedPackage is an entry of npm's lock file.
type lockedPackage struct {
	Optional, HasInstallScript         bool
	Dependencies, OptionalDependencies map[string]any
}

// runInstallScripts leaves out an optional package whose script fails, as `npm install` does and `npm rebuild` does not.
func (w *workshop) runInstallScripts(ctx context.Context, rebuild []string) error {
	var lock struct{ Packages map[string]lockedPackage }
	text, err := readSmall(w.files.FS(), path.Join(made, npmLock))
	if err = cmp.Or(err, json.Unmarshal([]byte(text), &lock)); err != nil {
		return fmt.Errorf("reading npm's lock file: %w", err)
	}
	has := func(folder, name string) bool { return isFile(w.path(path.Join(made, folder, name))) }
	var required, optional []string
	for _, folder := range slices.Sorted(maps.Keys(lock.Packages)) {
		switch pkg := lock.Packages[folder]; {
		case !strings.HasPrefix(folder, "node_modules/") || !has(folder, npmManifest): // the top, or a package for another platform
		case !pkg.HasInstallScript && !has(folder, "binding.gyp"):
		case pkg.Optional:
			optional = append(optional, folder)
		default:
			required = append(required, "./"+folder)
		}
	}
	if len(required) > 0 { // first, since an optional package's script may use them
		err = w.run(ctx, w.path(made), slices.Concat(rebuild, required)...)
	}
	for _, folder := range optional {
		if err == nil && has(folder, npmManifest) {
			err = w.rebuildOptional(ctx, rebuild, folder, lock.Packages)
		}
	}
	return err
}

func (w *workshop) rebuildOptional(ctx context.Context, rebuild []string, folder string, locked map[string]lockedPackage) error {
	err := w.run(ctx, w.path(made), append(slices.Clone(rebuild), "./"+folder)...)
	failed, ok := errors.AsType[*commandError](err)
	if !ok {
		return err
	}
	note := fmt.Sprintf("leaving out the optional package %q, whose install script failed", packageName(folder))
	w.site.Progress(strings.Join(append([]string{note}, failed.refusals...), ". "))
	return w.leaveOut(folder, locked)
}

// leaveOut removes a package and the optional ones that require it, which a server would otherwise find and fail to use.
func (w *workshop) leaveOut(folder string, locked map[string]lockedPackage) error {
	delete(locked, folder)
	name, err := packageName(folder), w.files.RemoveAll(path.Join(made, folder))
	holder := strings.TrimSuffix(folder, "node_modules/"+name)
	for other, pkg := range locked {
		_, hasOwn := locked[other+"/node_modules/"+name]
		if pkg.Optional && strings.HasPrefix(other+"/", holder) && !hasOwn && pkg.Dependencies[name] != nil && pkg.OptionalDependencies[name] == nil {
			err = errors.Join(err, w.leaveOut(other, locked))
		}
	}
	return err
}

func packageName(folder string) string {
	return folder[strings.LastIndex(folder, "node_modules/")+len("node_modules/"):]
}

func (i Install) findNPMCommand(w *workshop) (command, packages []string, err error) {
	var top npmPackage
	if err := top.read(w, made); err != nil {
		return nil, nil, err
	}
	program := i.Program
	for _, name := range slices.Sorted(maps.Keys(top.Dependencies)) {
		var installed npmPackage
		if err := installed.read(w, path.Join(made, "node_modules", name)); err != nil {
			return nil, nil, err
		}
		if packages = append(packages, name+"@"+installed.Version); program == "" {
			if program, err = launcher.DefaultBin(installed.text); err != nil {
				return nil, nil, err
			}
		}
	}
	bin := path.Join("node_modules", ".bin", path.Base(program))
	if _, err := w.files.Stat(path.Join(made, bin)); err != nil {
		return nil, nil, fmt.Errorf("it has no command %q; name one that it has", program)
	}
	return []string{bin}, packages, nil
}

type npmPackage struct {
	Version      string
	Dependencies map[string]any
	text         []byte
}

func (p *npmPackage) read(w *workshop, dir string) error {
	text, err := readSmall(w.files.FS(), path.Join(dir, npmManifest))
	if p.text = []byte(text); err != nil {
		return err
	}
	return json.Unmarshal(p.text, p)
}
