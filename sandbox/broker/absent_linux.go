package broker

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/sandbox/paths"
	"paddock/sandbox/refusal"
)

// lookUp hears of a stat or an access. A program that finds no file this way never tries to open it.
func (c *call) lookUp(n name) error {
	c.reportAbsent(n, refusal.Reading)
	return errProceed
}

// reportAbsent reports an act that would be refused on a machine that has the file.
func (c *call) reportAbsent(n name, access refusal.Access) {
	if !c.Absent || n.err != nil || n.brokered || n.path == "" {
		return
	}
	switch path, exists := c.realPath(n); {
	case path == "":
	case c.Layout.Holds(rightFor(access), path):
		c.trail.add(path)
	case exists || access == refusal.Reading && (c.isSearch(path) || c.isOnPath(filepath.Dir(n.path))):
	default:
		c.refused(access, path)
	}
}

// realPath follows the links in the part of a name that exists. It returns no path if it cannot tell.
func (c *call) realPath(n name) (path string, exists bool) {
	for rest := ""; ; {
		file, err := c.locate(n)
		if err == nil {
			file.close()
			return filepath.Join(file.path, rest), rest == ""
		} else if !errors.Is(err, unix.ENOENT) || n.path == filepath.Dir(n.path) {
			return "", false
		}
		n.path, rest = filepath.Dir(filepath.Clean(n.path)), filepath.Join(filepath.Base(n.path), rest)
	}
}

// isSearch reports whether runtimes look for a file in many places, of which this is one.
func (b *Broker) isSearch(path string) bool {
	base := filepath.Base(path)
	if strings.Contains(base, ".so.") || slices.Contains([]string{".so", "._pth"}, filepath.Ext(base)) ||
		slices.Contains([]string{"openssl.cnf", "pyvenv.cfg", "pybuilddir.txt", ".curlrc", "curlrc"}, base) ||
		slices.Contains([]string{"/.dockerenv", "/run/.containerenv", "/run/WSL"}, path) { // these tell the kind of machine
		return true
	}
	// Modules and a project's settings are looked for in each folder from here to the root.
	for top := path; top != "/"; top = filepath.Dir(top) {
		if folder := filepath.Dir(top); b.Layout.Above(folder) {
			return b.trail.hasBelow(folder, path) || slices.Contains(strings.Fields(`node_modules .git .jj setup.cfg uv.toml .python-version
				jsconfig.json bunfig.toml deno.json deno.jsonc global.json .ripgreprc .fdignore`), filepath.Base(top))
		}
	}
	return false
}

// A trail is the granted paths that the child named last. A search upwards starts with one of them.
type trail struct {
	mu    sync.Mutex
	paths [256]string
	next  int
}

func (t *trail) add(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paths[t.next], t.next = path, (t.next+1)%len(t.paths)
}

// hasBelow reports whether the child looked further down for the name that path has in folder.
func (t *trail) hasBelow(folder, path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := strings.TrimPrefix(path, strings.TrimSuffix(folder, "/"))
	return slices.ContainsFunc(t.paths[:], func(earlier string) bool {
		return strings.HasSuffix(earlier, name) && paths.Within(earlier, folder)
	})
}
