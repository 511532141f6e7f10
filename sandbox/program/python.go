package program

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/paths"
)

// addVenv adds a virtual environment, the Python it was made from, and the
// sources of the project around it where that is installed as editable.
func (s *survey) addVenv(venv string) {
	if slices.Contains(s.venvs, venv) {
		return
	}
	s.venvs = append(s.venvs, venv)
	s.addTree(venv)
	for line := range strings.Lines(readHead(filepath.Join(venv, "pyvenv.cfg"))) {
		key, value, _ := strings.Cut(line, "=")
		base := filepath.Join(strings.TrimSpace(value), "python3")
		if strings.TrimSpace(key) == "home" && filepath.IsAbs(base) && checkExecutable(base) == nil {
			s.addLibraries(s.addFile(inRealDir(base)), nil)
		}
	}
	project := filepath.Dir(venv)
	if s.isShared(project) || !holdsAny(project, "pyproject.toml", "setup.py") {
		return
	}
	for _, site := range glob(venv, "lib/python*/site-packages") {
		for _, source := range editableSources(site) {
			if paths.Within(source, project) {
				s.addTree(source)
			}
		}
	}
}

// addUserSite adds what `pip install --user` has installed for a Python, which looks for that in the person's home.
func (s *survey) addUserSite(python string) {
	if !isNamed(python, "python") || exists(filepath.Dir(filepath.Dir(python)), "pyvenv.cfg") {
		return
	}
	base, version := cmp.Or(s.getenv("PYTHONUSERBASE"), filepath.Join(s.Home, ".local")), filepath.Base(realPath(python))
	if !strings.Contains(version, ".") {
		version = "python3*"
	}
	sites := glob(base, "lib/"+version+"/site-packages")
	if !filepath.IsAbs(base) || len(sites) == 0 {
		return
	}
	s.env = append(s.env, "PYTHONUSERBASE="+base)
	for _, site := range sites {
		s.addTree(site)
		for _, source := range editableSources(site) {
			s.addTree(source)
		}
	}
}

// editableSources returns the folders that a site-packages adds to Python's path.
func editableSources(site string) (sources []string) {
	for _, file := range glob(site, "*.pth") {
		for line := range strings.Lines(readHead(file)) {
			if line = strings.TrimSpace(line); filepath.IsAbs(line) {
				sources = append(sources, realPath(line))
			}
		}
	}
	return sources
}
