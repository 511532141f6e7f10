package broker

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/refusal"
)

// reportAbsent reports an open that would be refused on a machine that has the file.
func (c *call) reportAbsent(n name, right fsrules.Right, access refusal.Access) {
	if n.err != nil || n.brokered {
		return
	}
	// Walk up to the part of the path that exists, since that may hold links.
	for rest := ""; ; {
		file, err := c.locate(n)
		if err == nil {
			file.close()
			if path := filepath.Join(file.path, rest); rest != "" && !c.Layout.Holds(right, path) && (right == fsrules.Write || !c.isSearch(path)) {
				c.refused(access, path)
			}
			return
		} else if !errors.Is(err, unix.ENOENT) || n.path == filepath.Dir(n.path) {
			return
		}
		n.path, rest = filepath.Dir(filepath.Clean(n.path)), filepath.Join(filepath.Base(n.path), rest)
	}
}

// isSearch reports whether runtimes look for a file in many places, of which this is one.
func (b *Broker) isSearch(path string) bool {
	base := filepath.Base(path)
	if strings.Contains(base, ".so.") || slices.Contains([]string{".so", "._pth"}, filepath.Ext(base)) ||
		slices.Contains([]string{"openssl.cnf", "pyvenv.cfg", "pybuilddir.txt", ".curlrc", "curlrc"}, base) {
		return true
	}
	// Modules and a project's settings are looked for in each folder from here to the root.
	for ; path != "/"; path = filepath.Dir(path) {
		if b.Layout.Above(filepath.Dir(path)) {
			return slices.Contains(strings.Fields(`node_modules .git setup.cfg uv.toml .python-version
				jsconfig.json bunfig.toml deno.json deno.jsonc global.json .ripgreprc .fdignore`), filepath.Base(path))
		}
	}
	return false
}
