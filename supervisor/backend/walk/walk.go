// Package walk finds the files of a folder as git sees them: without .git, and
// without what .gitignore files and .git/info/exclude leave out. It never
// follows a link.
//
// Start with [Tree.Find]. [Tree.Ignores] judges one path, as a watcher must.
package walk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A Tree is a folder to walk. Paths within it are clean and relative, and "." is its root.
type Tree struct {
	Root string // a real path
	// Hides, if set, reports whether a path is left out, with all that it holds.
	Hides func(path string) bool
}

// An Entry is a folder, a regular file or a link.
type Entry struct {
	Path   string
	Folder bool
}

// Find returns what lies under a folder at any depth and keep accepts: each
// folder's entries by name, then those of its subfolders. keep is called from
// several goroutines. A subfolder that cannot be read counts as empty.
func (t Tree) Find(ctx context.Context, under string, keep func(Entry) bool) ([]Entry, error) {
	start, err := t.descend(under)
	if err != nil {
		return nil, err
	}
	w := &walker{ctx: ctx, keep: keep, helpers: make(chan struct{}, runtime.GOMAXPROCS(0))}
	return slices.Concat(w.walk(start)...), ctx.Err()
}

// List returns the entries of one folder, by name.
func (t Tree) List(path string) ([]Entry, error) {
	f, err := t.descend(path)
	if err != nil {
		return nil, err
	}
	defer f.file.Close()
	return f.entries(), nil
}

// Ignores reports whether a walk would leave a path out. The path need not exist any more.
func (t Tree) Ignores(path string, isFolder bool) bool {
	f, err := t.open()
	if err != nil {
		return false
	}
	defer func() { f.file.Close() }()
	names := strings.Split(path, "/")
	for i, name := range names {
		last := i == len(names)-1
		if path == "." || f.omits(Entry{f.prefix + name, isFolder || !last}, name) {
			return path != "."
		}
		if !last {
			below, _ := f.enter(name) // one that is gone has no rules of its own
			f.file.Close()
			f = below
		}
	}
	return false
}

// A folder is an open one, with the rules that hold in it.
type folder struct {
	file   *os.File
	prefix string // its path and a slash; empty for the root
	rules  []ruleFile
	hides  func(path string) bool
}

func (t Tree) open() (folder, error) {
	file, err := os.Open(t.Root)
	if err != nil {
		return folder{}, err
	}
	f := folder{file: file, rules: outerRules(t.Root), hides: t.Hides}
	f.readRules()
	return f, nil
}

// ErrIgnored is the error for a folder that a walk would leave out.
var ErrIgnored = errors.New("it is ignored")

func (t Tree) descend(path string) (folder, error) {
	f, err := t.open()
	if err != nil || path == "." {
		return f, err
	}
	for name := range strings.SplitSeq(path, "/") {
		above := f
		if name == ".." || above.omits(Entry{above.prefix + name, true}, name) {
			err = ErrIgnored
		} else {
			f, err = above.enter(name)
		}
		if above.file.Close(); err != nil {
			return folder{}, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
	return f, nil
}

// enter opens a subfolder. If it cannot, the result still knows its path and rules.
func (f folder) enter(name string) (_ folder, err error) {
	f.prefix += name + "/"
	if f.file, err = openAt(f.file, name, unix.O_DIRECTORY); err == nil {
		f.readRules()
	}
	return f, err
}

// openAt goes by descriptor, so that a folder that is swapped for a link cannot lead the walk elsewhere.
func openAt(dir *os.File, name string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), dir.Name()+"/"+name), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

func (f *folder) readRules() {
	if file, err := openAt(f.file, ".gitignore", unix.O_NONBLOCK); err == nil {
		f.rules = append(slices.Clip(f.rules), ruleFile{below: len(f.prefix), rules: readRules(file)})
	}
}

func (f folder) omits(entry Entry, name string) bool {
	return name == ".git" || ignored(f.rules, entry) || f.hides != nil && f.hides(entry.Path)
}

func (f folder) entries() []Entry {
	found, _ := f.file.ReadDir(-1) // it may have been removed meanwhile
	entries := make([]Entry, 0, len(found))
	for _, item := range found {
		entry := Entry{f.prefix + item.Name(), item.IsDir()}
		if item.Type()&^(fs.ModeDir|fs.ModeSymlink) == 0 && !f.omits(entry, item.Name()) {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path[len(f.prefix):], b.Path[len(f.prefix):]) })
	return entries
}

type walker struct {
	ctx     context.Context
	keep    func(Entry) bool
	helpers chan struct{}
}

// walk closes f, and returns what was kept of each folder from it down.
func (w *walker) walk(f folder) [][]Entry {
	defer f.file.Close()
	entries := f.entries()
	var subfolders []string
	for _, entry := range entries {
		if entry.Folder && w.ctx.Err() == nil {
			subfolders = append(subfolders, entry.Path[len(f.prefix):])
		}
	}
	kept := make([][][]Entry, 1+len(subfolders))
	kept[0] = [][]Entry{slices.DeleteFunc(entries, func(entry Entry) bool { return !w.keep(entry) })}
	var helping sync.WaitGroup
	for i, name := range subfolders {
		below, err := f.enter(name)
		if err != nil {
			continue
		}
		select {
		case w.helpers <- struct{}{}:
			helping.Go(func() {
				kept[i+1] = w.walk(below)
				<-w.helpers
			})
		default:
			kept[i+1] = w.walk(below)
		}
	}
	helping.Wait()
	return slices.Concat(kept...)
}
