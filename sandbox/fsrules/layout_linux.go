package fsrules

import (
	"path/filepath"
	"slices"

	"paddock/sandbox/paths"
)

// Grants are absolute paths, as in the sandbox's Policy.
type Grants struct {
	Read, Write    []string
	Hidden, Frozen []string
	// Package is readable and Own is writable, although they lie under Hidden.
	Package, Own []string
}

// Right is reading or writing.
type Right int

// The rights. A Layout that allows writing a path also allows reading it.
const (
	Read Right = iota
	Write
)

// region is a granted path without the protected paths below it.
type region struct {
	root  string
	holes []string
	// public marks a system folder, of which only world-readable files are granted.
	public bool
	// ruled has what got a Landlock rule: the root, or its entries if it is split.
	ruled map[string]identity
}

// identity tells a file from one that later takes its name.
type identity struct{ device, inode uint64 }

// Layout is the file system as one child may use it. Its methods take real
// paths. It does not change after Fill.
type Layout struct {
	regions        [2][]*region // by Right
	hidden, frozen []string
	own            []string
}

// Arrange resolves the grants and adds the system folders.
func Arrange(g Grants) *Layout {
	l := &Layout{
		hidden: withTargets(slices.Concat(g.Hidden, []string{"/proc", "/dev/pts", "/dev/tty", "/dev/console"})),
		frozen: withTargets(slices.Concat(g.Frozen, []string{"/sys"})),
		own:    existing(g.Own),
	}
	system := currentSystem()
	for _, root := range system.folders {
		if !inAny(root, l.hidden) {
			l.add(Read, root, l.hidden, system.private).public = true
		}
	}
	reach := existing(slices.Concat(g.Write, g.Own))
	writable := existing(g.Write, reach...)
	for _, root := range slices.Concat(existing(g.Read, reach...), writable) {
		if inAny(root, l.hidden) || root == "/dev" {
			continue
		}
		// Root owns the disks in /dev, and with them every hidden file.
		l.add(Read, root, l.hidden, []string{"/dev"})
		if slices.Contains(writable, root) && !inAny(root, l.frozen) {
			l.add(Write, root, l.hidden, l.frozen, []string{"/dev"})
		}
	}
	for _, root := range slices.Concat(existing(g.Package, reach...), l.own) {
		l.add(Read, root, l.hidden, []string{"/dev"})
	}
	for _, root := range l.own {
		l.add(Write, root, l.hidden, l.frozen)
	}
	return l
}

func (l *Layout) add(right Right, root string, protected ...[]string) *region {
	r := &region{root: root}
	for _, list := range protected {
		for _, path := range list {
			if len(path) > len(root) && paths.Within(path, root) {
				r.holes = append(r.holes, path)
			}
		}
	}
	l.regions[right] = append(l.regions[right], r)
	return r
}

func (r *region) holds(path string) bool { return paths.Within(path, r.root) && !inAny(path, r.holes) }

// leadsToHole reports whether path is a folder above a hole.
func (r *region) leadsToHole(path string) bool {
	return slices.ContainsFunc(r.holes, func(hole string) bool { return paths.WithinFold(hole, path) })
}

// Allows reports whether the child has the right at path.
func (l *Layout) Allows(right Right, path string) bool {
	return slices.ContainsFunc(l.regions[right], func(r *region) bool {
		return r.holds(path) && (!r.public || r.hasRule(path) || worldReadable(path, r.root))
	})
}

// Enforced reports whether Landlock by itself gives the child the right at path.
func (l *Layout) Enforced(right Right, path string) bool {
	return slices.ContainsFunc(l.regions[right], func(r *region) bool {
		return paths.Within(path, r.root) && r.hasRule(path)
	})
}

// hasRule reports whether path lies in an entry that still is the one that got a rule.
func (r *region) hasRule(path string) bool {
	if len(r.holes) == 0 {
		return r.public || r.ruled[r.root] == identify(r.root)
	}
	for ; len(path) > len(r.root); path = filepath.Dir(path) {
		if ruled, found := r.ruled[path]; found {
			return ruled == identify(path)
		}
	}
	return false
}

// Pinned reports whether path is on the way to a protected one, so that moving
// or replacing it would move or replace that too.
func (l *Layout) Pinned(path string) bool {
	return slices.ContainsFunc(l.regions[Write], func(r *region) bool { return r.leadsToHole(path) })
}

// Own reports whether path lies in the child's HOME or TMPDIR.
func (l *Layout) Own(path string) bool {
	return slices.ContainsFunc(l.own, func(root string) bool { return paths.Within(path, root) })
}

// Protected reports whether no grant could give the right at path.
func (l *Layout) Protected(right Right, path string) bool {
	return inAny(path, l.hidden) || right == Write && inAny(path, l.frozen)
}

// Split reports whether a granted folder hides something, so that only the
// broker can list it, or open what appears in it later.
func (l *Layout) Split() bool {
	return slices.ContainsFunc(l.regions[Read], func(r *region) bool { return len(r.holes) > 0 && !l.listable(r) })
}

// listable reports whether the names in a region's holes may be seen.
func (l *Layout) listable(r *region) bool {
	return r.public && !slices.ContainsFunc(l.hidden, func(path string) bool { return paths.Within(path, r.root) })
}

// Above reports whether something granted lies under folder.
func (l *Layout) Above(folder string) bool {
	return slices.ContainsFunc(l.regions[Read], func(r *region) bool { return !r.public && paths.Within(r.root, folder) })
}

func inAny(path string, protected []string) bool {
	return slices.ContainsFunc(protected, func(root string) bool { return paths.WithinFold(path, root) })
}
