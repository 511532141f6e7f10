package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Copy copies what is [Shipped] of from with [Write], and returns its hash.
func Copy(ctx context.Context, from, to string) (hash string, err error) {
	if holds(from, filepath.Dir(to)) {
		return "", fmt.Errorf("%s holds the folder that it would be copied to, %s; keep Paddock's state outside the package", from, filepath.Dir(to))
	}
	entries, err := Shipped(ctx, from, nil)
	if err != nil {
		return "", err
	}
	return hashOf(Write(ctx, entries, to))
}

func holds(outer, inner string) bool {
	resolve := func(dir string) string {
		dir, _ = filepath.Abs(dir)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		return strings.TrimSuffix(dir, "/") + "/"
	}
	return strings.HasPrefix(resolve(inner), resolve(outer))
}

// Write makes a read-only package of entries in a new or empty folder. It writes nothing unless they pass [Check],
// and leaves no folder if it fails later. Being read-only, the folder can be renamed only within its parent.
func Write(ctx context.Context, entries []Entry, to string) (listing Listing, err error) {
	folders, err := plan(entries)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return nil, err
	}
	if present, err := os.ReadDir(to); err != nil {
		return nil, err
	} else if len(present) > 0 {
		return nil, fmt.Errorf("%s: %w; name a new folder", to, fs.ErrExist)
	}
	if listing, err = write(ctx, entries, folders, to); err != nil {
		return nil, errors.Join(err, Remove(to))
	}
	return listing, nil
}

func write(ctx context.Context, entries []Entry, folders []string, to string) (Listing, error) {
	for _, folder := range folders {
		if err := os.Mkdir(filepath.Join(to, folder), 0o755); err != nil {
			return nil, fmt.Errorf("folder %q: %w", folder, withoutPath(err))
		}
	}
	listing, err := digest(ctx, entries, func(name string, executable bool) (io.WriteCloser, error) {
		// With O_NONBLOCK, package os spares each file four system calls.
		return os.OpenFile(filepath.Join(to, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, sealedMode(executable))
	})
	if err != nil {
		return nil, err
	}
	// Links come last, so that nothing is written through one.
	for _, f := range listing {
		if f.Link != "" {
			if err := os.Symlink(f.Link, filepath.Join(to, f.Path)); err != nil {
				return nil, fmt.Errorf("link %q: %w", f.Path, errors.Unwrap(err))
			}
		}
	}
	for _, folder := range append(folders, ".") {
		if err := os.Chmod(filepath.Join(to, folder), sealedMode(true)); err != nil {
			return nil, err
		}
	}
	return listing, nil
}

func sealedMode(executable bool) fs.FileMode {
	if executable {
		return 0o555
	}
	return 0o444
}

// Seal makes a folder that was built in place into a read-only package, without its litter, and returns its hash.
// Nothing may be running in it. Unlike [Copy] it keeps links that lead outside, such as a virtual environment's to
// its interpreter: the sandbox decides what those reach, and whoever reads the package outside it must not follow them.
func Seal(ctx context.Context, dir string) (hash string, err error) {
	if err := unlockFolders(dir); err != nil {
		return "", err
	}
	entries, err := walk(ctx, dir, Ignored, os.RemoveAll)
	if err != nil {
		return "", err
	}
	listing, err := Read(ctx, entries)
	if err != nil {
		return "", err
	}
	for _, f := range listing {
		if f.Link == "" {
			if err := os.Chmod(filepath.Join(dir, f.Path), sealedMode(f.Executable)); err != nil {
				return "", err
			}
		}
	}
	err = chmodAll(dir, func(mode fs.FileMode) (fs.FileMode, bool) { return sealedMode(true), mode.IsDir() })
	return hashOf(listing, err)
}

// Unseal makes a package writable again, for a build step that [Seal] then follows.
func Unseal(dir string) error {
	return chmodAll(dir, func(mode fs.FileMode) (fs.FileMode, bool) { return mode.Perm() | 0o600, true })
}

// Remove deletes a folder and all that it holds, also when they are read-only. One that is absent is no error.
func Remove(dir string) error {
	if err := unlockFolders(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}

func unlockFolders(dir string) error {
	return chmodAll(dir, func(mode fs.FileMode) (fs.FileMode, bool) { return 0o755, mode.IsDir() })
}

// chmodAll offers change everything under dir but links, each folder before it is read.
func chmodAll(dir string, change func(fs.FileMode) (fs.FileMode, bool)) error {
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		if _, wanted := change(entry.Type()); !wanted {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mode, _ := change(info.Mode())
		return os.Chmod(file, mode)
	})
}
