package ops

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/capability"
	"paddock/manifest/recipe"
	"paddock/sandbox/program"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// Recipe returns the recipe that adding the server will follow, or nil.
func (a Addition) Recipe() *recipe.Recipe {
	if a.NoRecipe {
		return nil
	}
	return recipe.For(a.Server.Command, a.Server.Args)
}

// machineFact answers what a recipe asks of this machine.
func machineFact(name string) string {
	switch name {
	case "go":
		return firstProgram("go")
	case "browser":
		return firstProgram("google-chrome-stable", "google-chrome", "chromium", "chromium-browser")
	case "go-modules":
		gopath, _, _ := strings.Cut(os.Getenv("GOPATH"), ":")
		return existing(cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(cmp.Or(gopath, state.Absolute("~/go")), "pkg", "mod")))
	case "playwright-browsers":
		return existing(cmp.Or(os.Getenv("PLAYWRIGHT_BROWSERS_PATH"), state.Absolute("~/.cache/ms-playwright")))
	}
	if strings.HasPrefix(name, "~/") {
		return existing(state.Absolute(name))
	}
	return ""
}

func firstProgram(names ...string) string {
	for _, name := range names {
		if found, err := newFinder().Find(name); err == nil {
			return found.Path
		}
	}
	return ""
}

func existing(path string) string {
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}

// FormerData returns the file in which a server kept its data while it ran unconfined, if there is one.
// named is what its store's variable then said.
func FormerData(s *state.State, a Addition, named string) (newest string) {
	r := a.Recipe()
	if r == nil || r.Store.Variable == "" {
		return ""
	}
	var latest time.Time
	for _, path := range formerPlaces(a, r, named) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && info.ModTime().After(latest) && checkGrantable(s, capability.ReadPath(path), project.Place{}) == nil {
			newest, latest = path, info.ModTime()
		}
	}
	return newest
}

func formerPlaces(a Addition, r *recipe.Recipe, named string) (places []string) {
	if filepath.IsAbs(named) || strings.HasPrefix(named, "~/") {
		return []string{state.Absolute(named)}
	}
	names := r.Store.Beside
	if named != "" {
		names = []string{named}
	}
	// Where npx keeps it, and beside a program or script that was installed.
	folders, _ := fs.Glob(os.DirFS(state.Absolute("~")), ".npm/_npx/*/node_modules/"+r.Package+"/dist")
	for i, folder := range folders {
		folders[i] = state.Absolute("~/" + folder)
	}
	for _, path := range append([]string{firstProgram(a.Server.Command, r.Program), firstProgram(r.Program)}, a.Server.Args...) {
		if filepath.IsAbs(path) {
			folders = append(folders, filepath.Dir(project.RealPrefix(path)))
		}
	}
	for _, folder := range folders {
		for _, name := range names {
			places = append(places, filepath.Join(folder, name))
		}
	}
	return places
}

// DataPlace returns the file in a server's HOME that its recipe has it keep its data in, if nothing is there yet.
func DataPlace(p *plugin.Plugin, r *recipe.Recipe) (string, bool) {
	child := p.Children[0]
	name, inHome := strings.CutPrefix(child.Env[r.Store.Variable], "${data}/")
	home, _ := p.Home(child)
	_, err := os.Lstat(filepath.Join(home, name))
	return filepath.Join(home, name), inHome && filepath.Base(name) == name && errors.Is(err, fs.ErrNotExist)
}

// BringData copies a server's former data to its [DataPlace]. The original stays.
func BringData(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return writeNew(to, source)
}

// writeNew makes a private file, whole or not at all, where there is none.
func writeNew(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

func newFinder() program.Finder { return state.FinderIn(".") }
