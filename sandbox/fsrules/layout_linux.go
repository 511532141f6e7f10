package fsrules

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
)

// Grants are absolute paths, as in the sandbox's Policy.
type Grants struct {
	Read, Write    []string
	Hidden, Frozen []string
	// Package is readable and Own is writable, although they lie under Hidden.
	Package, Own []string
	// Guarded are the folders in which package guard applies, with the patterns of Private.
	Guarded, Private []string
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
	// own marks what belongs to the child, where nothing is guarded.
	own bool
	// ruled has what got a Landlock rule: the root, its entries if it is split, or nothing.
	ruled map[string]identity
}

// identity tells a file from one that later takes its name.
type identity struct{ device, inode uint64 }

// nothing is the identity of a file that is missing.
var nothing = identity{inode: ^uint64(0)}

// Layout is the file system as one child may use it. Its methods take real
// paths. After Fill they are safe for concurrent use.
type Layout struct {
	guard          *guard.Guard
	regions        [2][]*region // by Right
	hidden, frozen []string
	own            []string

	private   guard.Found            // what the rules go around
	readable  map[identity]bool      // what has a rule for reading
	regranted atomic.Pointer[Layout] // what the broker goes by, if the grants have changed
	drafts    sync.Map               // the identity of each that the child has made, by its path
	exposed   atomic.Bool
	reviewing sync.Mutex
}

// Arrange resolves the grants and adds the system folders.
func Arrange(g Grants) *Layout {
	l := &Layout{
		hidden: paths.WithTargets(slices.Concat(g.Hidden, []string{"/proc", "/dev/pts", "/dev/tty", "/dev/console"})),
		frozen: paths.WithTargets(slices.Concat(g.Frozen, []string{"/sys"})),
		own:    paths.Existing(g.Own),
	}
	system := currentSystem()
	for _, root := range system.folders {
		if !paths.WithinAny(root, l.hidden) {
			l.add(Read, root, l.hidden, system.private).public = true
		}
	}
	reach := paths.Real(slices.Concat(g.Write, g.Own))
	writable := paths.Real(g.Write, reach...)
	for _, root := range slices.Concat(paths.Real(g.Read, reach...), writable) {
		if paths.WithinAny(root, l.hidden) || root == "/dev" {
			continue
		}
		// Root owns the disks in /dev, and with them every hidden file.
		l.add(Read, root, l.hidden, []string{"/dev"})
		if slices.Contains(writable, root) && !paths.WithinAny(root, l.frozen) {
			l.add(Write, root, l.hidden, l.frozen, []string{"/dev"})
		}
	}
	for _, root := range slices.Concat(paths.Real(g.Package, reach...), l.own) {
		l.add(Read, root, l.hidden, []string{"/dev"}).own = paths.WithinAny(root, l.hidden) || l.Own(root)
	}
	for _, root := range l.own {
		l.add(Write, root, l.hidden, l.frozen).own = true
	}
	guarded := slices.DeleteFunc(paths.Real(g.Guarded, reach...), func(folder string) bool { return paths.WithinAny(folder, l.hidden) })
	l.guard = guard.New(guard.Rules{Folders: guarded, Patterns: g.Private, Read: g.Read, Write: g.Write, Hidden: l.hidden})
	l.planPrivate()
	return l
}

// planPrivate decides how private files are kept from the child. Rules that go around
// them are the faster way, but leave out what appears beside them, which then cannot be
// run. A child that writes there must run what it builds, so the broker opens its files.
func (l *Layout) planPrivate() {
	l.private = l.guard.Found()
	if l.private.Partial || slices.ContainsFunc(l.private.Paths, func(path string) bool { return l.Granted(Write, path) }) {
		l.private.Paths = nil
	}
}

// Regrant has the broker go by other grants. Landlock's rules stay as they are.
func (l *Layout) Regrant(g Grants) {
	next := Arrange(g)
	isPublic := func(r *region) bool { return r.public }
	system := slices.DeleteFunc(slices.Clone(l.regions[Read]), func(r *region) bool { return !r.public }) // these know their rules
	next.regions[Read] = append(system, slices.DeleteFunc(next.regions[Read], isPublic)...)
	l.regranted.Store(next)
}

// now returns the layout that the broker goes by.
func (l *Layout) now() *Layout { return cmp.Or(l.regranted.Load(), l) }

// Guard returns what judges the files in guarded folders.
func (l *Layout) Guard() *guard.Guard { return l.now().guard }

func (l *Layout) add(right Right, root string, protected ...[]string) *region {
	r := &region{root: root, holes: below(root, protected...)}
	l.regions[right] = append(l.regions[right], r)
	return r
}

// below returns the paths that lie under a folder.
func below(folder string, lists ...[]string) (inner []string) {
	for _, list := range lists {
		for _, path := range list {
			if len(path) > len(folder) && paths.WithinFold(path, folder) {
				inner = append(inner, path)
			}
		}
	}
	return inner
}

func (r *region) holds(path string) bool {
	return paths.Within(path, r.root) && !paths.WithinAny(path, r.holes)
}

// Granted is [Layout.Allows] without the guard.
func (l *Layout) Granted(right Right, path string) bool {
	return slices.ContainsFunc(l.now().regions[right], func(r *region) bool {
		return r.holds(path) && (!r.public || r.rule(path) != "" || worldReadable(path, r.root))
	}) || l.Names(path)
}

// Holds reports whether a path that does not exist lies where the right is granted, or in a system folder that may be read.
func (l *Layout) Holds(right Right, path string) bool {
	return slices.ContainsFunc(l.regions[right], func(r *region) bool { return r.holds(path) })
}

// Allows reports whether the child has the right at path.
func (l *Layout) Allows(right Right, path string) bool {
	return l.Granted(right, path) && l.Guards(right, path) == ""
}

// Guards says what a path is if the guard keeps the right from the child. Otherwise it returns nothing.
func (l *Layout) Guards(right Right, path string) string {
	if slices.ContainsFunc(l.regions[Read], func(r *region) bool { return r.own && r.holds(path) }) {
		return ""
	}
	what := l.Guard().Forbids(path, right == Write)
	if what != "" && l.isDraft(path) {
		return ""
	}
	return what
}

// Enforced reports whether Landlock by itself gives the child the right at path.
func (l *Layout) Enforced(right Right, path string) bool { return l.Rule(right, path) != "" }

// Rule returns the file or folder whose rule gives the child the right at path, if there is one.
func (l *Layout) Rule(right Right, path string) string {
	for _, r := range l.regions[right] {
		if paths.Within(path, r.root) {
			if rule := r.rule(path); rule != "" {
				return rule
			}
		}
	}
	return ""
}

// rule returns the entry that holds path and got a rule, unless another has since taken its name.
func (r *region) rule(path string) string {
	for end := len(r.root); end <= len(path); end++ {
		if end < len(path) && path[end] != '/' && end != len(r.root) {
			continue
		}
		if ruled, found := r.ruled[path[:end]]; found && (r.public && end == len(r.root) || ruled == identify(path[:end])) {
			return path[:end]
		}
	}
	return ""
}

// Exposed reports whether Landlock may let the child read a private file. The
// broker must then open every file itself, and a child without one must not run.
func (l *Layout) Exposed() bool { return l.exposed.Load() }

// Review brings [Layout.Exposed] up to date, and returns it.
func (l *Layout) Review() bool {
	l.reviewing.Lock()
	defer l.reviewing.Unlock()
	found, seen := l.guard.Found(), map[string]bool{}
	exposed := found.Partial
	for _, path := range found.Paths {
		// A rule stays with its file or folder, wherever that is moved.
		for ; !exposed && !seen[path]; path = filepath.Dir(path) {
			exposed, seen[path] = l.readable[identify(path)], true
		}
	}
	l.exposed.Store(exposed)
	return exposed
}

// Pinned reports whether path is on the way to a protected one, so that moving
// or replacing it would move or replace that too.
func (l *Layout) Pinned(path string) bool {
	return slices.ContainsFunc(l.now().regions[Write], func(r *region) bool {
		return slices.ContainsFunc(r.holes, func(hole string) bool { return paths.WithinFold(hole, path) })
	}) || !l.Own(path) && l.Guard().Pinned(path)
}

// InSystem reports whether path lies in one of the system's folders, and in no granted one.
func (l *Layout) InSystem(path string) bool {
	within := func(public bool) bool {
		return slices.ContainsFunc(l.now().regions[Read], func(r *region) bool { return r.public == public && paths.Within(path, r.root) })
	}
	return within(true) && !within(false)
}

// Own reports whether path lies in the child's HOME or TMPDIR.
func (l *Layout) Own(path string) bool {
	return slices.ContainsFunc(l.own, func(root string) bool { return paths.Within(path, root) })
}

// Protected reports whether no grant could give the right at path.
func (l *Layout) Protected(right Right, path string) bool {
	return paths.WithinAny(path, l.hidden) || right == Write && paths.WithinAny(path, l.frozen)
}

// Split reports whether a granted folder hides a folder, so that only the broker can list it.
func (l *Layout) Split() bool {
	return slices.ContainsFunc(l.regions[Read], func(r *region) bool { return !l.listable(r) })
}

// NeedsReads reports whether even a brief command cannot do without the broker seeing its reads.
func (l *Layout) NeedsReads() bool {
	return l.Split() || l.Exposed() || l.private.StandIns || slices.ContainsFunc(l.regions[Write], func(r *region) bool { return !r.own && l.guard.Covers(r.root) })
}

// WritesGuarded reports whether the child may write in a guarded folder, which only the broker can do for it.
func (l *Layout) WritesGuarded() bool { return slices.ContainsFunc(l.regions[Write], l.isBrokered) }

// isBrokered reports whether a region for writing gets no rule, since no rule can tell names apart.
func (l *Layout) isBrokered(r *region) bool {
	if r.own || !l.guard.Covers(r.root) {
		return false
	}
	info, err := os.Stat(r.root)
	return err != nil || info.IsDir()
}

// listable reports whether all the names in a region may be seen.
func (l *Layout) listable(r *region) bool {
	return len(r.holes) == 0 || r.public && len(below(r.root, l.hidden)) == 0
}

// Above reports whether something granted lies under folder.
func (l *Layout) Above(folder string) bool {
	return slices.ContainsFunc(l.now().regions[Read], func(r *region) bool { return !r.public && paths.Within(r.root, folder) })
}
