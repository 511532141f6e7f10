package ops

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/sandbox/program"
)

// resolveNpx replaces a plain npx command with the person's own installed copy
// of its package, which is what npx would run. Any other becomes a [Build], as
// does one that names a version or a tag: the copy may not be that, or stay so.
func resolveNpx(finder program.Finder, server *manifest.Server) {
	plain := []string{"-y", "--yes", "-q", "--quiet", "--no", "--no-install", "--"}
	i := slices.IndexFunc(server.Args, func(arg string) bool { return !slices.Contains(plain, arg) })
	if filepath.Base(server.Command) != "npx" || i < 0 || strings.HasPrefix(server.Args[i], "-") || strings.LastIndexByte(server.Args[i], '@') > 0 {
		return
	}
	if path, installed := finder.NpmProgram(server.Args[i]); installed {
		server.Command, server.Args = path, server.Args[i+1:]
	}
}
