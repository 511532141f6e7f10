package program

import (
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
	for _, file := range glob(venv, "lib/python*/site-packages/*.pth") {
		for line := range strings.Lines(readHead(file)) {
			if source := realPath(strings.TrimSpace(line)); paths.Within(source, project) {
				s.addTree(source)
			}
		}
	}
}
