package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/manifest/tree"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Belongings are what uninstalling a plugin deletes beside its code.
type Belongings struct {
	DataDir   string   `json:"data_dir"`
	DataFiles int      `json:"data_files"`
	DataBytes int64    `json:"data_bytes"`
	Secrets   []string `json:"secrets"`
}

// BelongingsOf measures a plugin's data and names its secrets.
func BelongingsOf(s *state.State, record *plugin.Record) Belongings {
	b := Belongings{DataDir: s.DataDir(record.ID), Secrets: slices.Sorted(maps.Keys(record.Secrets))}
	_ = filepath.WalkDir(b.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				b.DataFiles++
				b.DataBytes += info.Size()
			}
		}
		return nil // what cannot be read is only left out of the count
	})
	return b
}

// Uninstall removes a plugin with its secrets and log, and its data unless that
// is kept for a later install from the same source. A linked folder is left alone.
func Uninstall(ctx context.Context, s *state.State, name string, keepData bool) error {
	var record *plugin.Record
	err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if record, err = tx.Plugin(name); err != nil {
			return err
		}
		kept, err := tx.Kept()
		if slices.ContainsFunc(kept, func(k store.Kept) bool { return k.ID == record.ID }) {
			keepData = true // it was never approved, so the data is not its own
		} else if _, none := os.Stat(s.DataDir(record.ID)); keepData && none == nil && err == nil {
			err = tx.Keep(store.Kept{Name: name, Origin: record.Current().Origin(), ID: record.ID})
		}
		return errors.Join(err, tx.Delete(name), tx.AuditChange(name, project.Everywhere, "uninstalled", ""))
	})
	if err != nil {
		return err
	}
	awaitStop(ctx, s, name)
	defer s.DropUnusedPackages(ctx) // last, since on a full disk it needs the room that this makes
	return s.RemoveFiles(record, keepData)
}

// awaitStop gives running sessions a moment to stop a plugin, so that it does
// not write to its data and log as they are deleted.
func awaitStop(ctx context.Context, s *state.State, name string) {
	// A child that has only just started is in the log, and not yet in its session's report.
	const reportLag = 300 * time.Millisecond
	if log, err := os.Stat(s.LogPath(name)); err == nil {
		time.Sleep(min(reportLag, reportLag-time.Since(log.ModTime())))
	}
	runs := func(r store.Report) bool {
		return slices.ContainsFunc(r.Children, func(c store.ChildReport) bool { return c.Plugin == name })
	}
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reports, err := s.Sessions(ctx); err != nil || !slices.ContainsFunc(reports, runs) {
			return
		}
	}
}

// KeptData is what an uninstalled plugin has left for a later one.
type KeptData struct {
	store.Kept
	Belongings
}

// Kept returns the data that is kept.
func Kept(ctx context.Context, s *state.State) ([]KeptData, error) {
	kept, err := store.Get(ctx, s.Store, (*store.Tx).Kept)
	all := []KeptData{}
	for _, k := range kept {
		k.Origin = source.Shown(k.Origin)
		all = append(all, KeptData{k, BelongingsOf(s, &plugin.Record{ID: k.ID})})
	}
	return all, err
}

// DeleteKept deletes the kept data that has a plugin's name, or one id.
func DeleteKept(ctx context.Context, s *state.State, name string) error {
	kept, err := store.Get(ctx, s.Store, (*store.Tx).Kept)
	if kept = slices.DeleteFunc(kept, func(k store.Kept) bool { return k.Name != name && k.ID != name }); err == nil && len(kept) == 0 {
		return fmt.Errorf("no data of %q is kept; `paddock data` lists what is", name)
	}
	for _, k := range kept {
		// An approval may have taken it over meanwhile.
		var forgotten bool
		failure := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
			forgotten, err = tx.ForgetKept(k.ID)
			return errors.Join(err, tx.AuditChange(k.Name, project.Everywhere, "data deleted", k.ID))
		})
		if failure == nil && forgotten {
			failure = tree.Remove(s.DataDir(k.ID))
		}
		err = errors.Join(err, failure)
	}
	return err
}
