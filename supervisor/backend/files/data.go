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

	"paddock/capability/host"
)

// The quota of one data folder. Folders count as files.
const (
	maxDataBytes = 64 << 20
	maxDataFiles = 4096
)

// Data is a folder that only Paddock writes, and so holds no links.
type Data struct{ *Folder }

// NewData returns the data folder at a path. It is made at the first write.
func NewData(path string) Data { return Data{NewFolder(path, nil)} }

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
	if err != nil {
		return none, err
	} else if path == "." {
		return none, errors.New("the path is the data folder itself; name a file in it")
	}
	if err := os.MkdirAll(d.tree.Root, 0o700); err != nil {
		return none, err
	}
	// The lock makes the quota hold among sessions.
	lock := flock.New(d.tree.Root, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return none, err
	}
	target := filepath.Join(d.tree.Root, path)
	if p.Remove {
		err = os.Remove(target)
	} else if err = d.checkQuota(path, len(p.Bytes())); err != nil {
		return none, err
	} else if err = os.MkdirAll(filepath.Dir(target), 0o700); err == nil {
		err = renameio.WriteFile(target, p.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(d.tree.Root)))
	}
	if err != nil {
		return none, explain(p.Path, err)
	}
	return none, nil
}

// checkQuota reports whether the folder has room for path to take a size.
func (d Data) checkQuota(path string, size int) error {
	bytes, files := int64(size), strings.Count(path, "/")+1
	err := fs.WalkDir(os.DirFS(d.tree.Root), ".", func(other string, entry fs.DirEntry, err error) error {
		if err != nil || other == "." || strings.HasPrefix(path+"/", other+"/") {
			return err
		}
		files++
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			bytes += info.Size()
		}
		return err
	})
	if err == nil && (bytes > maxDataBytes || files > maxDataFiles) {
		return fmt.Errorf("%s would take the data folder past its quota of %d MiB in %d files; remove some first", path, maxDataBytes>>20, maxDataFiles)
	}
	return err
}
