package program

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Arguments returns a command's arguments with their paths made absolute, since
// it will run in other folders, and what it must read to use them: those paths,
// and the project of its script. "." stays, and means each workspace.
func (f Finder) Arguments(command string, args []string) (absolute, reads []string) {
	s := f.newSurvey()
	s.listsMonorepo = slices.ContainsFunc(append(f.Started(command, args), command), func(name string) bool { return isNamed(name, "bun bunx deno") })
	absolute = slices.Clone(args)
	first := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	for i, arg := range args {
		flag, value, prefix := "", arg, ""
		if name, rest, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			flag, value, prefix = name, rest, name+"="
		} else if i > 0 {
			flag = args[i-1]
		}
		values := []string{value}
		isClassPath := flag == "-cp" || flag == "-classpath" || flag == "--class-path"
		if isClassPath {
			values = filepath.SplitList(value)
		}
		for n, value := range values {
			wildcard := ""
			if isClassPath && filepath.Base(value) == "*" {
				value, wildcard = strings.TrimSuffix(value, "*"), "/*"
			}
			path := f.expand(value)
			info, err := os.Stat(path)
			if err != nil {
				continue
			}
			// After a runner's subcommand or flags, as in "deno run -A main.ts", only its name tells a script.
			switch isCode := info.Mode().IsRegular() && (i == first || hasCodeExtension(path)); {
			case isCode:
				s.addScript(path)
			case looksLikePath(value) || isClassPath && filepath.Clean(value) != ".":
				reads = append(reads, path)
				s.addDependencies(realPath(path))
			default:
				continue
			}
			values[n] = path + wildcard
		}
		absolute[i] = prefix + strings.Join(values, ":")
	}
	for _, tree := range s.result() {
		if !slices.ContainsFunc(reads, func(path string) bool { return realPath(path) == tree }) {
			reads = append(reads, tree)
		}
	}
	return absolute, reads
}

// GoneScript returns the script that arguments name by its full path, if there is no such file.
func GoneScript(args []string) string {
	if i := slices.IndexFunc(args, hasCodeExtension); i >= 0 && filepath.IsAbs(args[i]) && !strings.Contains(args[i], ":") && !exists(args[i]) {
		return args[i]
	}
	return ""
}

func hasCodeExtension(path string) bool {
	return slices.Contains(strings.Fields(".js .mjs .cjs .ts .mts .cts .tsx .py .rb .php .sh .jar .dll"), filepath.Ext(path))
}

// looksLikePath tells "./data" from a word, such as the "mcp" of "gopls mcp",
// that only happens to be the name of a folder here.
func looksLikePath(arg string) bool {
	return arg == "~" || arg == ".." || strings.Contains(arg, "/") && filepath.Clean(arg) != "."
}

// addScript adds what an interpreter must read to run a file: the package or project around it, or else the file alone.
func (s *survey) addScript(path string) {
	target := s.addFile(path)
	s.addClassPath(target)
	s.addProject(target)
}

// addDependencies adds what a folder needs if it is an npm project, as in "bun --cwd DIR start".
func (s *survey) addDependencies(dir string) {
	if exists(dir, "package.json") && !s.isShared(dir) {
		s.addPackage(dir)
	}
}
