package program

import (
	"path/filepath"
	"slices"
	"strings"
)

// isShell reports whether the program at path is a shell, or a script for one.
func isShell(path string) bool {
	if line, _ := parseShebang(readHead(path)); line.interpreter != "" {
		path = line.interpreter
	}
	return isNamed(path, "sh ash dash bash ksh mksh zsh fish busybox")
}

// IsPlain reports whether the program at path does its work itself, as rg does.
// Scripts, shells, interpreters and launchers run code of any kind.
func IsPlain(path string) bool {
	return !isScript(path) && !isShell(path) && !isNamed(path, `node nodejs deno bun python pypy ruby perl php lua java dotnet
		env nice nohup timeout xargs make just uv uvx go cargo pnpm`)
}

// IsBun reports whether the program at path is Bun, which lists every folder above a project before it runs its scripts.
func IsBun(path string) bool { return isNamed(path, "bun bun.exe") }

// HasBun reports whether Bun is on the PATH of an environment.
func HasBun(environ []string) bool {
	dirs := filepath.SplitList(Finder{Environ: environ}.getenv("PATH"))
	return slices.ContainsFunc(dirs, func(dir string) bool { return exists(dir, "bun") })
}

// isNamed reports whether path or its target has one of the names, with or without a version.
func isNamed(path, names string) bool {
	return slices.ContainsFunc([]string{path, realPath(path)}, func(path string) bool {
		return slices.Contains(strings.Fields(names), strings.TrimRight(filepath.Base(path), "0123456789.-"))
	})
}
