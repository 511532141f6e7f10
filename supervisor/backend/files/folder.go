// Package files stands behind the fs calls: the workspace, and a plugin's data folder.
//
// Start with [NewFolder]. Every path is opened beneath the folder's descriptor,
// so that no dots, link or race lead out of it.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"paddock/capability/host"
	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
	"paddock/supervisor/backend/walk"
)

const (
	maxPath = 4 << 10 // as in the kernel
	// maxBraces bounds a glob, whose cost multiplies with each set of alternatives.
	maxBraces = 4
)

// A Folder is one that may be read, except for the protected paths and private files within it.
type Folder struct {
	path      string
	hidden    []string // relative to it
	protected []string
	guard     atomic.Pointer[func() *guard.Guard] // made at its first use
	root      atomic.Pointer[os.File]             // opened at its first use, and closed when the Folder is collected
}

// NewFolder returns the folder at a real path. The rules say what is private, and their Hidden paths may lie anywhere.
func NewFolder(path string, rules guard.Rules) *Folder {
	f := &Folder{path: path, protected: rules.Hidden}
	f.SetRules(rules)
	for _, hidden := range rules.Hidden {
		for _, spelling := range slices.Compact([]string{hidden, resolve(hidden)}) {
			if inner, within := relative(path, spelling); within {
				f.hidden = append(f.hidden, inner)
			} else if _, around := relative(spelling, path); around {
				f.hidden = append(f.hidden, ".")
			}
		}
	}
	return f
}

// SetRules changes what is private, for the calls to come. The Hidden paths stay as they were.
func (f *Folder) SetRules(rules guard.Rules) {
	rules.Hidden = f.protected
	f.guard.Store(new(sync.OnceValue(func() *guard.Guard { return guard.New(rules) })))
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == "/" {
		return resolved
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

func relative(folder, path string) (string, bool) {
	inner, err := filepath.Rel(folder, path)
	return inner, err == nil && filepath.IsLocal(inner)
}

// Tree returns the folder for walking. It fails if all of it is protected.
func (f *Folder) Tree() (walk.Tree, error) {
	return walk.Tree{Root: f.path, Hides: func(path string) bool { return f.check(path, "") != nil }}, f.check(".", ".")
}

// check refuses a clean path that is protected or private. asked is how the caller wrote it.
func (f *Folder) check(path, asked string) error {
	for _, hidden := range f.hidden {
		if hidden == "." || paths.Within(path, hidden) {
			return &host.Refusal{Target: asked, Why: "that path is protected, and no capability opens it"}
		}
	}
	if path == "." {
		return nil
	}
	return f.guarded(path, asked, false)
}

// Changeable refuses a path from [Folder.Real] that runs by itself.
func (f *Folder) Changeable(path string) error { return f.guarded(path, path, true) }

func (f *Folder) guarded(path, asked string, write bool) error {
	if what := (*f.guard.Load())().Forbids(strings.TrimSuffix(f.path, "/")+"/"+path, write); what != "" {
		return &host.Refusal{Target: asked, Why: guard.Why(what)}
	}
	return nil
}

func (f *Folder) openRoot() (*os.File, error) {
	if root := f.root.Load(); root != nil {
		return root, nil
	}
	root, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err == nil {
		f.root.Store(root)
	}
	return root, err
}

// Local returns the clean, relative form of a path, if by its spelling it may be opened.
func (f *Folder) Local(asked string) (string, error) {
	if len(asked) > maxPath {
		return "", tooLong(asked, maxPath)
	}
	path := filepath.Clean(asked)
	if filepath.IsAbs(path) {
		path, _ = relative(f.path, path)
	}
	if !filepath.IsLocal(path) {
		return "", outside(asked)
	}
	return path, f.check(path, asked)
}

// Real is [Folder.Local] with links followed. The file need not exist.
func (f *Folder) Real(asked string) (string, error) {
	if !filepath.IsAbs(asked) {
		asked = filepath.Join(f.path, asked)
	}
	if _, err := f.Local(asked); err != nil {
		return "", err
	}
	path, within := relative(f.path, resolve(asked))
	if !within {
		return "", outside(asked)
	}
	return path, f.check(path, asked)
}

func tooLong(path string, limit int) error {
	return fmt.Errorf("the path %.100s… is longer than the limit of %d bytes; shorten it", path, limit)
}

func outside(path string) error {
	return &host.Refusal{Target: path, Why: "that path leads out of the folder that the call covers"}
}

// open returns a descriptor, and where it really is.
func (f *Folder) open(asked string, way uint64) (fd int, path string, err error) {
	if path, err = f.Local(asked); err != nil {
		return -1, "", err
	}
	root, err := f.openRoot()
	if err == nil {
		fd, err = openBeneath(root, path, way)
	}
	if errors.Is(err, syscall.EXDEV) {
		return -1, "", outside(asked)
	} else if err != nil {
		return -1, "", explain(asked, err)
	}
	// The kernel says where the open file is, whichever links led to it.
	opened, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	if err == nil {
		path, _ = relative(f.path, strings.TrimSuffix(opened, " (deleted)"))
		err = f.check(path, asked)
	}
	if err != nil {
		syscall.Close(fd)
		return -1, "", err
	}
	return fd, path, nil
}

// openFile is open for the calls that can afford an [os.File].
func (f *Folder) openFile(asked string, way uint64) (*os.File, string, error) {
	fd, path, err := f.open(asked, way)
	if err != nil {
		return nil, "", err
	}
	return os.NewFile(uintptr(fd), filepath.Join(f.path, path)), path, nil
}

// explain names the path as the caller did.
func explain(asked string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("%s: %w", asked, err)
}

// Read implements [host.Folder]. A small file takes four system calls.
func (f *Folder) Read(path string, offset int64, length int) ([]byte, error) {
	fd, _, err := f.open(path, toRead)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	var info syscall.Stat_t
	if err := syscall.Fstat(fd, &info); err != nil {
		return nil, explain(path, err)
	}
	size := max(info.Size-offset, 0)
	switch {
	case info.Mode&syscall.S_IFMT != syscall.S_IFREG:
		return nil, fmt.Errorf("%s is not a file; fs.stat says what it is", path)
	case length > 0:
		size = min(size, int64(length))
	case size > host.MaxContent:
		return nil, fmt.Errorf("%s has %d bytes, and one read gives up to %d MiB; read it in parts, with offset and length", path, info.Size, host.MaxContent>>20)
	}
	data := make([]byte, 0, size)
	for len(data) < cap(data) {
		switch n, err := syscall.Pread(fd, data[len(data):cap(data)], offset+int64(len(data))); {
		case n > 0:
			data = data[:len(data)+n]
		case err == nil:
			return data, nil // it has shrunk
		case !errors.Is(err, syscall.EINTR):
			return nil, explain(path, err)
		}
	}
	return data, nil
}

// List implements [host.Folder].
func (f *Folder) List(path string) ([]host.Entry, error) {
	file, opened, err := f.openFile(path, toRead)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	infos, err := file.Readdir(-1)
	if err != nil {
		return nil, explain(path, err)
	}
	var entries []host.Entry
	for _, info := range infos {
		if f.check(filepath.Join(opened, info.Name()), "") == nil {
			entries = append(entries, describe(info))
		}
	}
	slices.SortFunc(entries, func(a, b host.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Stat implements [host.Folder].
func (f *Folder) Stat(path string) (host.Entry, error) {
	file, _, err := f.openFile(path, toDescribe)
	if err != nil {
		return host.Entry{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return host.Entry{}, err
	}
	return describe(info), nil
}

func describe(info fs.FileInfo) host.Entry {
	entry := host.Entry{Name: info.Name(), Kind: "other", Modified: info.ModTime().UTC()}
	switch info.Mode().Type() {
	case 0:
		entry.Kind, entry.Size = "file", info.Size()
	case fs.ModeDir:
		entry.Kind = "folder"
	case fs.ModeSymlink:
		entry.Kind = "link"
	}
	return entry
}

// Files implements [host.Workspace].
func (f *Folder) Files(ctx context.Context, p host.FilesParams) (list host.FileList, _ error) {
	glob, err := walk.ParseGlob(cmp.Or(p.Glob, "*"))
	if err != nil || strings.Count(p.Glob, "{") > maxBraces {
		return list, fmt.Errorf("%q is not a glob; close each [ and {, and use at most %d {", p.Glob, maxBraces)
	}
	tree, err := f.Tree()
	if err != nil {
		return list, err
	}
	found, err := tree.Find(ctx, glob.Folder(), func(entry walk.Entry) bool { return !entry.Folder && ctx.Err() == nil && glob.Match(entry.Path) })
	if glob.Folder() != "." {
		err = ctx.Err() // a folder that is missing, ignored or a link holds nothing
	}
	list.Files = make([]string, min(len(found), cmp.Or(p.Limit, host.MaxFiles)))
	for i := range list.Files {
		list.Files[i] = found[i].Path
	}
	list.More = len(found) > len(list.Files)
	return list, err
}
