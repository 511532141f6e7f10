package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"paddock/capability/host"
	"paddock/sandbox/guard"
)

// The quota of one data folder. Folders count as files.
const (
	maxDataBytes = 64 << 20
	maxDataFiles = 4096
)

// maxDataPath leaves the folder's own path room within the kernel's limit.
const maxDataPath = 1 << 10

// Data is a folder that only Paddock writes, and so holds no links.
type Data struct{ *Folder }

// NewData returns the data folder at a path. It is made at the first write.
func NewData(path string) Data { return Data{NewFolder(path, guard.Rules{})} }

// List implements [host.Folder].
func (d Data) List(path string) ([]host.Entry, error) {
	entries, err := d.Folder.List(path)
	if errors.Is(err, fs.ErrNotExist) && filepath.Clean(path) == "." {
		return nil, nil
	}
	return entries, err
}

// Write implements [host.Data].
func (d Data) Write(_ context.Context, p host.WriteParams) (none host.Nothing, _ error) {
	path, err := d.Local(p.Path)
	switch {
	case err != nil:
		return none, err
	case path == ".":
		return none, errors.New("the path is the data folder itself; name a file in it")
	case len(path) > maxDataPath:
		return none, tooLong(path, maxDataPath)
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return none, err
	}
	// The lock makes the quota hold among sessions.
	lock := flock.New(d.path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return none, err
	}
	target := filepath.Join(d.path, path)
	if p.Remove {
		err = os.Remove(target)
	} else if err = d.reserve(path, int64(len(p.Bytes()))); err != nil {
		return none, err
	} else if err = os.MkdirAll(filepath.Dir(target), 0o700); err == nil {
		err = renameio.WriteFile(target, p.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(d.path)))
	}
	if err != nil {
		return none, explain(p.Path, err)
	}
	return none, nil
}

// A usage is what a data folder holds.
type usage struct{ bytes, files int64 }

func (u usage) fits() bool { return u.bytes <= maxDataBytes && u.files <= maxDataFiles }

// usageNote is the attribute of a data folder that says the most that it can be holding.
const usageNote = "user.paddock.usage"

// reserve makes room in the quota for path to take a size. The files are counted only if the note is missing, or would refuse.
func (d Data) reserve(path string, size int64) (err error) {
	var used usage
	note := make([]byte, 64)
	length, _ := unix.Getxattr(d.path, usageNote, note)
	_, unread := fmt.Sscan(string(note[:max(length, 0)]), &used.bytes, &used.files)
	if info, err := os.Lstat(filepath.Join(d.path, path)); err == nil && info.Mode().IsRegular() {
		used.bytes += max(size-info.Size(), 0)
	} else {
		used.bytes, used.files = used.bytes+size, used.files+depth(path)
	}
	if unread != nil || !used.fits() {
		if used, err = d.count(path, size); err != nil {
			return err
		} else if !used.fits() {
			return fmt.Errorf("%s would take the data folder past its quota of %d MiB in %d files; remove some first", path, maxDataBytes>>20, maxDataFiles)
		}
	}
	if unix.Setxattr(d.path, usageNote, fmt.Append(nil, used.bytes, used.files), 0) != nil {
		_ = unix.Removexattr(d.path, usageNote) // a file system that has no such attributes has no note
	}
	return nil
}

func depth(path string) int64 { return int64(strings.Count(path, "/") + 1) }

// count returns what the folder would hold if path had a size.
func (d Data) count(path string, size int64) (usage, error) {
	used := usage{size, depth(path)}
	err := fs.WalkDir(os.DirFS(d.path), ".", func(other string, entry fs.DirEntry, err error) error {
		if err != nil || other == "." || strings.HasPrefix(path+"/", other+"/") {
			return err
		}
		used.files++
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			used.bytes += info.Size()
		}
		return err
	})
	return used, err
}
