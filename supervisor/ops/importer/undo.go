package importer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"paddock/manifest/harness"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// The journal is a folder of the state, with one folder for each edit: the backup, and the edit itself.
const (
	journalDir = "backups"
	editFile   = "paddock-edit.json"
)

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func lockJournal(st *state.State) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(st.Dir, journalDir+".lock"))
	return lock, lock.Lock()
}

func record(st *state.State, e *Edit, before []byte) error {
	dir := filepath.Join(st.Dir, journalDir, time.Now().UTC().Format("20060102-150405.000000000"))
	e.Backup = filepath.Join(dir, filepath.Base(e.Path))
	encoded, err := json.Marshal(e)
	if err == nil {
		err = write(e.Backup, before)
	}
	if err == nil {
		err = write(filepath.Join(dir, editFile), encoded)
	}
	return err
}

// forget keeps the backup, which may hold the only copy of a token.
func forget(e Edit) error { return os.Remove(filepath.Join(filepath.Dir(e.Backup), editFile)) }

// Edits returns the edits that can be undone, newest first: those to one harness's files, to one file, or all.
func Edits(st *state.State, target string) ([]Edit, error) {
	journal := os.DirFS(filepath.Join(st.Dir, journalDir))
	names, _ := fs.Glob(journal, "*/"+editFile)
	edits := []Edit{}
	for _, name := range slices.Backward(names) {
		var e Edit
		data, err := fs.ReadFile(journal, name)
		if err == nil {
			err = json.Unmarshal(data, &e)
		}
		if err != nil {
			return nil, fmt.Errorf("the record %s in %s cannot be read: %w", name, filepath.Join(st.Dir, journalDir), err)
		}
		// The state may have been moved since.
		e.Backup = filepath.Join(st.Dir, journalDir, filepath.Dir(name), filepath.Base(e.Backup))
		if isTarget(target, e.Harness, e.Path, e.For) {
			edits = append(edits, e)
		}
	}
	return edits, nil
}

// isTarget reports whether what a person typed means a harness or one of its paths. Nothing means all.
func isTarget(target string, h harness.Harness, paths ...string) bool {
	named, _ := harness.Named(target)
	path, _ := filepath.Abs(target)
	return target == "" || named == h || slices.Contains(paths, inRealFolder(path))
}

// Undo reverses edits in the order given. A file that has not changed since is restored byte for byte; in one that has,
// only the entries are put back. It returns the plugins that it uninstalled, keeping their data, since no entry needs them:
// those of the edits, and those of the waiting entries.
func Undo(ctx context.Context, st *state.State, edits []Edit, waiting []Kept) (uninstalled []string, err error) {
	lock, err := lockJournal(st)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	standing, err := Edits(st, "")
	if err != nil {
		return nil, err
	}
	standing = slices.DeleteFunc(standing, func(e Edit) bool {
		return slices.ContainsFunc(edits, func(undone Edit) bool { return undone.Backup == e.Backup })
	})
	var plugins []string
	for _, e := range edits {
		// Servers that were moved later, and stay moved, still need Paddock's entry.
		keepOwn := slices.ContainsFunc(standing, func(other Edit) bool {
			return other.Harness == e.Harness && e.Layer != harness.Project && len(other.Moved) > 0 && other.Backup > e.Backup
		})
		if keepOwn && e.Connected {
			return nil, fmt.Errorf("servers that were imported since need Paddock's entry; run `paddock import %s --undo`", e.Harness)
		}
		if err := e.reverse(keepOwn); err != nil {
			return nil, fmt.Errorf("%w; the file as it was is %s", err, e.Backup)
		}
		if err := forget(e); err != nil {
			return nil, err
		}
		plugins = slices.AppendSeq(plugins, maps.Values(e.Moved))
	}
	return uninstallUnused(ctx, st, plugins, standing, waiting)
}

func uninstallUnused(ctx context.Context, st *state.State, plugins []string, standing []Edit, waiting []Kept) (uninstalled []string, _ error) {
	kept, err := readKept(st.Dir)
	for i, k := range kept {
		if slices.Contains(waiting, k) {
			plugins, kept[i].Plugin = append(plugins, k.Plugin), ""
		}
	}
	if err == nil && len(waiting) > 0 {
		err = writeKept(st, kept)
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(plugins)
	for _, name := range slices.Compact(plugins) {
		needed := slices.ContainsFunc(standing, func(e Edit) bool { return slices.Contains(slices.Collect(maps.Values(e.Moved)), name) })
		if p, err := st.Newest(ctx, name, project.Place{}); needed || errors.Is(err, store.ErrNotInstalled) || err == nil && p.Record.Imported == "" {
			continue
		}
		if err := ops.Uninstall(ctx, st, name, true); err != nil {
			return uninstalled, err
		}
		uninstalled = append(uninstalled, name)
	}
	return uninstalled, nil
}

// reverse leaves Paddock's entry if keepOwn.
func (e Edit) reverse(keepOwn bool) error {
	backup := e.File
	backup.Path = e.Backup
	before, err := backup.Read()
	if err != nil {
		return err
	}
	now, err := e.Read()
	switch gone := errors.Is(err, fs.ErrNotExist); {
	case gone:
		return nil // whoever deleted it wanted none of its entries
	case err != nil:
		return err
	case keepOwn:
	case digestOf(now.Bytes()) == e.After && e.Created:
		return os.Remove(e.Path)
	case digestOf(now.Bytes()) == e.After:
		return write(e.Path, before.Bytes())
	}
	for _, entry := range before.Entries {
		if current, back := now.Entry(entry.Name); e.Moved[entry.Name] != "" && (!back || current.IsPlaceholder()) {
			err = errors.Join(err, now.Restore(before, entry.Name))
		}
	}
	for _, addition := range e.Added {
		err = errors.Join(err, now.Drop(addition))
	}
	if !now.Same(before, harness.OwnName) && !keepOwn && e.For == "" {
		err = errors.Join(err, now.Restore(before, harness.OwnName))
	}
	if err != nil {
		return err
	}
	return write(e.Path, now.Bytes())
}
