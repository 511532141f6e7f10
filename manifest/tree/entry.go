package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
)

const maxPath = 1024

// An Entry is a file, folder or link that has not been read yet.
type Entry struct {
	Path string // within the package, with slashes
	Mode fs.FileMode
	Size int64
	Link string
	Open func() (io.ReadCloser, error)
}

// Ignored reports whether a path within a package is litter, or lies in a folder that is.
func Ignored(name string) bool {
	if name == ".git" || strings.HasPrefix(name, ".git/") {
		return true
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "__MACOSX" || part == ".DS_Store" || part == "Thumbs.db" || part == "Icon\r" || strings.HasPrefix(part, "._") {
			return true
		}
	}
	return false
}

// Entries lists the package in dir, each folder before what it holds. It refuses special files and a package past
// the limits.
func Entries(ctx context.Context, dir string) ([]Entry, error) {
	return walk(ctx, dir, Ignored, leaveAlone)
}

// Shipped is [Entries] for an author's folder. It lacks their own Python environment, and what leftOut names unless
// that is nil. Those do not count towards the limits.
func Shipped(ctx context.Context, dir string, leftOut func(name string) bool) ([]Entry, error) {
	return walk(ctx, dir, func(name string) bool {
		return Ignored(name) || isOwnEnvironment(dir, name) || leftOut != nil && leftOut(name)
	}, leaveAlone)
}

func leaveAlone(string) error { return nil }

// NamedAsEnvironment reports whether a folder has a name under which [Shipped] looks for a Python environment.
func NamedAsEnvironment(base string) bool { return base == ".venv" || base == "venv" }

// isOwnEnvironment knows a virtual environment by the link to its interpreter, which no package could hold.
func isOwnEnvironment(dir, name string) bool {
	if !NamedAsEnvironment(path.Base(name)) {
		return false
	}
	for _, folder := range []string{name, name + "/bin"} { // through a link, a target would be judged at the wrong depth
		if info, err := os.Lstat(filepath.Join(dir, folder)); err != nil || !info.IsDir() {
			return false
		}
	}
	programs, _ := os.ReadDir(filepath.Join(dir, name, "bin")) // the walk reports what cannot be read
	return slices.ContainsFunc(programs, func(program fs.DirEntry) bool {
		link := path.Join(name, "bin", program.Name())
		target, err := os.Readlink(filepath.Join(dir, link))
		return err == nil && strings.HasPrefix(program.Name(), "python") && !staysInside(link, target)
	})
}

func walk(ctx context.Context, dir string, skips func(name string) bool, skipped func(path string) error) ([]Entry, error) {
	var entries []Entry
	var total int64
	for folders := []string{""}; len(folders) > 0; folders = folders[1:] {
		children, err := os.ReadDir(filepath.Join(dir, folders[0]))
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("reading the package: %w", err)
		}
		for _, child := range children {
			name := path.Join(folders[0], child.Name())
			if skips(name) {
				if err := skipped(filepath.Join(dir, name)); err != nil {
					return nil, err
				}
				continue
			}
			entry, err := describe(filepath.Join(dir, name), name)
			if err != nil {
				return nil, fmt.Errorf("file %q: %w", name, withoutPath(err))
			}
			if entries = append(entries, entry); len(entries) > MaxEntries {
				return nil, ErrTooMany
			}
			if total += entry.Size; total > MaxBytes {
				return nil, ErrTooLarge
			}
			if entry.Mode.IsDir() {
				folders = append(folders, name)
			}
		}
	}
	return entries, nil
}

var errSpecial = errors.New("it is a device, socket or pipe; remove it from the package")

func describe(file, name string) (Entry, error) {
	info, err := os.Lstat(file)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Path: name, Mode: info.Mode()}
	switch info.Mode().Type() {
	case fs.ModeDir:
	case fs.ModeSymlink:
		entry.Link, err = os.Readlink(file)
	case 0:
		entry.Size = info.Size()
		entry.Open = func() (io.ReadCloser, error) {
			// It may have become a link or a pipe since.
			return os.OpenFile(file, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		}
	default:
		err = errSpecial
	}
	return entry, err
}

// Check says why entries cannot be a package: a path or link that leaves it, a name used twice, or too much of it.
func Check(entries []Entry) error {
	_, err := plan(entries)
	return err
}

// plan checks entries and returns the folders that they need, each before those inside it.
func plan(entries []Entry) ([]string, error) {
	isFolder := make(map[string]bool, len(entries))
	var folders []string
	var total int64
	for _, e := range entries {
		if err := e.check(); err != nil {
			return nil, fmt.Errorf("file %.200q: %w", e.Path, err)
		}
		if total += e.Size; e.Size < 0 || e.Size > MaxBytes || total > MaxBytes {
			return nil, ErrTooLarge
		}
		for name, folder := e.Path, e.Mode.IsDir(); name != "."; name, folder = path.Dir(name), true {
			was, seen := isFolder[name]
			if seen && was && folder {
				break
			}
			if seen {
				return nil, fmt.Errorf("file %q: the package has two entries of that name; pack it again with one", name)
			}
			if isFolder[name] = folder; folder {
				folders = append(folders, name)
			}
		}
		if len(isFolder) > MaxEntries {
			return nil, ErrTooMany
		}
	}
	slices.Sort(folders)
	return folders, nil
}

func (e Entry) check() error {
	switch {
	case !filepath.IsLocal(e.Path) || path.Clean(e.Path) != e.Path || e.Path == ".":
		return errors.New("its path leaves the package's folder; pack it again with paths inside it")
	case len(e.Path) > maxPath:
		return fmt.Errorf("its path is longer than %d bytes; shorten it", maxPath)
	case strings.ContainsFunc(e.Path, unicode.IsControl):
		return errors.New("its name holds a control character; rename it")
	case e.Mode.Type() == fs.ModeSymlink && !staysInside(e.Path, e.Link):
		return fmt.Errorf("it is a link to %q, which may lie outside the package; replace it with a copy, or a direct relative link", e.Link)
	case e.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return errSpecial
	}
	return nil
}

// staysInside allows ".." only at the start of a target. Later, it could follow another link and climb from there.
func staysInside(name, target string) bool {
	depth, descended := strings.Count(name, "/"), false
	for part := range strings.SplitSeq(target, "/") {
		if part != ".." {
			descended = descended || part != "." && part != ""
		} else if depth--; descended || depth < 0 {
			return false
		}
	}
	return target != "" && !path.IsAbs(target)
}
