package program

import (
	"archive/zip"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// addRuntime adds what a program finds for itself once it runs, by a variable
// or in the person's home, neither of which a child has.
func (s *survey) addRuntime(path string) {
	switch target := realPath(path); {
	case filepath.Base(target) == "gopls":
		s.addHelper("go") // it runs that for every request
	case filepath.Base(target) == "bun":
		s.addHelper("node") // a project's scripts run with that, where there is one
	case filepath.Base(target) == "deno":
		s.addDenoCache()
	case exists(target+".runtimeconfig.json") || exists(filepath.Dir(target), ".store"):
		s.addDotnet(target)
	case isScript(target) && holdsAny(filepath.Dir(filepath.Dir(target)), "lib/*.jar"):
		if home := s.getenv("JAVA_HOME"); s.addHelper(filepath.Join(home, "bin", "java")) {
			s.env = append(s.env, "JAVA_HOME="+home)
		} else {
			s.addHelper("java")
		}
	case isScript(target) && isShell(target) && !IsSystem(target):
		for _, name := range runtimesIn(readHead(target)) {
			s.addHelper(name)
		}
	}
}

// runtimesIn returns the runtimes that a shell script names. With the system's
// PATH alone, it would start another version of them or none.
func runtimesIn(script string) []string {
	return NamedIn(script, "node", "bun", "bunx", "deno", "python", "python3", "java", "dotnet", "ruby")
}

// NamedIn returns those of names that are words of a shell script.
func NamedIn(script string, names ...string) []string {
	words := shellWords(script)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(words, name) })
}

func shellWords(script string) []string {
	return strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`\"'", r) })
}

// Started returns the person's own runtimes that a shell, env or a package's script would start with these arguments.
func (f Finder) Started(command string, args []string) []string {
	var names []string
	switch {
	case isNamed(command, "npm pnpm yarn bun"): // each brings its Node
		names = slices.DeleteFunc(runtimesIn(f.packageScripts(args)), func(name string) bool { return name == "node" || name == filepath.Base(command) })
	case isNamed(command, "env") || isShell(command) && !isScript(command):
		script := strings.Join(args, " ")
		for _, arg := range args {
			if path := f.expand(arg); filepath.Ext(path) == ".sh" || isShell(path) && isScript(path) {
				script += "\n" + readHead(path)
			}
		}
		names = runtimesIn(script)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		path, err := f.locate(name, f.searchPath())
		return err != nil || IsSystem(path)
	})
}

// packageScripts returns the text of the scripts that a package manager's arguments name, and of those that they run.
func (f Finder) packageScripts(args []string) string {
	var words []string
	for _, arg := range args {
		words = append(words, strings.SplitN(arg, "=", 2)...)
	}
	dir := f.Dir
	if i := slices.IndexFunc(words, func(word string) bool { return slices.Contains([]string{"--prefix", "-C", "--dir", "--cwd"}, word) }); i >= 0 && i+1 < len(words) {
		dir = f.expand(words[i+1])
	}
	scripts, text := readPackage(dir).Scripts, ""
	for i := 0; i < len(words); i++ {
		for _, name := range []string{"pre" + words[i], words[i], "post" + words[i]} {
			if script, ok := scripts[name].(string); ok {
				delete(scripts, name)
				text, words = text+script+"\n", append(words, shellWords(script)...)
			}
		}
	}
	return text
}

// addHelper adds a program that another starts, if the person has it.
func (s *survey) addHelper(name string) bool {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return false
	}
	path, err := s.locate(name, s.searchPath())
	if err != nil || s.addProgram(path) != nil {
		return false
	}
	s.addPathDir(filepath.Dir(path))
	return true
}

// addDenoCache adds the modules that Deno has fetched. The rest of its folder is other programs' data.
func (s *survey) addDenoCache() {
	dir := cmp.Or(s.getenv("DENO_DIR"), filepath.Join(cmp.Or(s.getenv("XDG_CACHE_HOME"), filepath.Join(s.Home, ".cache")), "deno"))
	if filepath.IsAbs(dir) && holdsAny(dir, "npm", "remote") {
		s.addTrees(dir, "npm remote")
		s.env = append(s.env, "DENO_DIR="+dir)
	}
}

// addDotnet adds the runtime of a .NET application that has its own launcher, as a global tool does.
func (s *survey) addDotnet(launcher string) {
	onPath, _ := s.locate("dotnet", s.searchPath())
	for _, root := range []string{s.getenv("DOTNET_ROOT"), filepath.Dir(realPath(onPath)), filepath.Join(s.Home, ".dotnet")} {
		if filepath.IsAbs(root) && isDotnetRoot(root) {
			s.addTrees(filepath.Dir(launcher), ".store") // a global tool's own files
			s.addHelper(filepath.Join(root, "dotnet"))
			s.env = append(s.env, "DOTNET_ROOT="+root)
			return
		}
	}
}

func isDotnetRoot(dir string) bool { return exists(dir, "host", "fxr") }

// addClassPath adds the jars that a jar's manifest names.
func (s *survey) addClassPath(jar string) {
	archive, err := zip.OpenReader(jar)
	if err != nil {
		return
	}
	defer archive.Close()
	file, err := archive.Open("META-INF/MANIFEST.MF")
	if err != nil {
		return
	}
	text, _ := io.ReadAll(io.LimitReader(file, 16*headSize))
	for line := range strings.Lines(strings.NewReplacer("\r\n ", "", "\n ", "").Replace(string(text))) {
		list, ok := strings.CutPrefix(line, "Class-Path:")
		for name := range strings.FieldsSeq(list) {
			if path := realPath(filepath.Join(filepath.Dir(jar), name)); ok && filepath.Ext(path) == ".jar" {
				s.addTree(path)
			}
		}
	}
}
