package program

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// managerTimeout bounds one question to a version manager.
const managerTimeout = 20 * time.Second

// A shim stands on PATH for whichever version of a program its manager selects.
// Confined, it would miss the person's configuration and run another version.
type shim struct {
	name    string
	manager string   // the manager's program
	env     []string // what the shim sets for it
}

// readShim recognises the shims of mise, Volta, rustup, asdf, and rbenv and its copies such as pyenv.
func readShim(path string) (shim, bool) {
	s, dir, target := shim{name: filepath.Base(path)}, filepath.Dir(path), realPath(path)
	switch {
	case filepath.Base(target) == "mise" && s.name != "mise":
		s.manager = target
	case filepath.Base(target) == "volta-shim":
		s.manager = filepath.Join(filepath.Dir(target), "volta")
	case s.name != "rustup" && sameFile(path, filepath.Join(dir, "rustup")):
		s.manager = filepath.Join(dir, "rustup")
	case filepath.Base(dir) == "shims":
		s.manager, s.env = parseShimScript(readHead(path))
	}
	return s, s.manager != ""
}

// parseShimScript reads a script that ends in a line like: exec "/path/to/pyenv" exec "$program" "$@"
func parseShimScript(text string) (manager string, env []string) {
	for line := range strings.Lines(text) {
		line = strings.ReplaceAll(strings.TrimSpace(line), `"`, "")
		if pair, ok := strings.CutPrefix(line, "export "); ok && strings.Contains(pair, "_ROOT=") {
			env = append(env, pair)
		} else if command, ok := strings.CutPrefix(line, "exec "); ok && strings.Contains(command, " exec ") {
			manager, _, _ = strings.Cut(command, " exec ")
		}
	}
	return manager, env
}

// behindShim returns the program that runs in place of path: path itself if
// that is no shim, and "" where the shim would go on along PATH.
func (f Finder) behindShim(path string) (string, error) {
	s, ok := readShim(path)
	if !ok {
		return path, nil
	}
	if !f.holdsOwnShims(filepath.Dir(path)) {
		return "", fmt.Errorf("%s is a version manager's shim in a folder that is not on your PATH; add the folder, or name the program that it runs", path)
	}
	manager := filepath.Base(s.manager)
	answer, err := f.ask(s, "which", s.name)
	if err != nil && manager == "mise" && strings.Contains(err.Error(), "not currently active") {
		// mise says that both of a version that is not installed and where none is selected.
		if missing, listErr := f.ask(s, "ls", "--missing"); listErr == nil && missing == "" {
			return "", nil
		}
		return "", fmt.Errorf("mise selects tools in %s that are not installed; run `mise install` there", f.Dir)
	}
	if err == nil && !filepath.IsAbs(answer) {
		err = fmt.Errorf("it answered %.200q", answer)
	}
	if err != nil {
		return "", fmt.Errorf("%s does not say which %s to run (%w); make `%[1]s which %[2]s` work in %[4]s, or give the program's full path", manager, s.name, err, f.Dir)
	}
	return inRealDir(answer), checkExecutable(answer)
}

// holdsOwnShims reports whether the shims in dir are the person's. Their manager
// runs unconfined, so it must never be one that a package or a project brought.
func (f Finder) holdsOwnShims(dir string) bool {
	usual := strings.Fields(".local/share/mise/shims .asdf/shims .volta/bin .cargo/bin .pyenv/shims .rbenv/shims .nodenv/shims .goenv/shims .jenv/shims")
	for i, name := range usual {
		usual[i] = filepath.Join(f.Home, name)
	}
	return slices.ContainsFunc(append(usual, f.searchPath()...), func(own string) bool { return realPath(own) == realPath(dir) })
}

// ask runs a shim's manager as the shim would have, and returns what it printed.
func (f Finder) ask(s shim, args ...string) (string, error) {
	manager := s.manager
	if !filepath.IsAbs(manager) {
		dirs := f.searchPath()
		i := slices.IndexFunc(dirs, func(dir string) bool { return checkExecutable(filepath.Join(dir, manager)) == nil })
		if i < 0 {
			return "", fmt.Errorf("%s is not on your PATH", manager)
		}
		manager = filepath.Join(dirs[i], manager)
	}
	ctx, cancel := context.WithTimeout(context.Background(), managerTimeout)
	defer cancel()
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, manager, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = f.Dir, &complaint, time.Second
	cmd.Env = slices.Concat(f.Environ, s.env, []string{
		"HOME=" + f.Home, "PATH=" + strings.Join(f.searchPath(), ":"), "NO_COLOR=1", "MISE_OFFLINE=1", "RUSTUP_AUTO_INSTALL=0",
	})
	output, err := cmd.Output()
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(complaint.String()), "\n")
		return "", fmt.Errorf("it said %.200q", cmp.Or(first, err.Error()))
	}
	return strings.TrimSpace(string(output)), nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
