package program

import (
	"path/filepath"
	"slices"
	"strconv"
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
			s.addFile(inRealDir(base))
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

func isPyenvShim(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "shims" && strings.Contains(readHead(path), "PYENV_ROOT")
}

// behindPyenvShim returns the program that a shim would run, or "" where pyenv
// would go on along PATH. The shim itself needs all of pyenv, and bash.
func (f Finder) behindPyenvShim(shim string) string {
	root := filepath.Dir(filepath.Dir(shim))
	for _, version := range f.pyenvVersions(root) {
		if version == "system" {
			break
		}
		path := filepath.Join(root, "versions", installedVersion(root, version), "bin", filepath.Base(shim))
		if filepath.IsLocal(version) && checkExecutable(path) == nil {
			return inRealDir(path)
		}
	}
	return ""
}

// pyenvVersions returns the versions selected in the current folder.
func (f Finder) pyenvVersions(root string) []string {
	const name = ".python-version"
	for dir := range ancestors(filepath.Join(f.Dir, name)) {
		if versions := strings.Fields(readHead(filepath.Join(dir, name))); len(versions) > 0 {
			return versions
		}
	}
	return strings.Fields(readHead(filepath.Join(root, "version")))
}

// installedVersion completes a version such as 3.12 to its newest release.
func installedVersion(root, version string) string {
	if exists(root, "versions", version) {
		return version
	}
	var newest []int
	completed := version
	for _, dir := range glob(root, "versions/*") {
		rest, ok := strings.CutPrefix(filepath.Base(dir), version+".")
		if numbers := releaseNumbers(rest); ok && slices.Compare(numbers, newest) > 0 {
			newest, completed = numbers, filepath.Base(dir)
		}
	}
	return completed
}

// releaseNumbers splits "12.1" into its numbers; a pre-release has none.
func releaseNumbers(text string) []int {
	var numbers []int
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}
