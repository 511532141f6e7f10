package ops

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/supervisor/pluginlog"
	"paddock/supervisor/store"
)

// Belongings are what uninstalling a plugin deletes beside its code.
type Belongings struct {
	DataDir   string   `json:"data_dir"`
	DataFiles int      `json:"data_files"`
	DataBytes int64    `json:"data_bytes"`
	Secrets   []string `json:"secrets"`
}

// Belongings measures a plugin's data and names its secrets.
func (p *Plugin) Belongings() Belongings {
	b := Belongings{DataDir: p.DataDir, Secrets: slices.Sorted(maps.Keys(p.Record.Secrets))}
	_ = filepath.WalkDir(p.DataDir, func(_ string, entry fs.DirEntry, err error) error {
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
func (s *State) Uninstall(ctx context.Context, name string, keepData bool) error {
	bin, err := s.Claim()
	if err != nil {
		return err
	}
	defer bin.Release()
	var id string
	err = s.Store.Change(ctx, func(tx *store.Tx) error {
		record, err := tx.Plugin(name)
		if err != nil {
			return err
		}
		if id = record.ID; keepData {
			err = tx.Keep(name, origin(record.Current()), id)
		}
		return errors.Join(err, tx.Delete(name), tx.AuditChange(name, store.Everywhere, "uninstalled", ""))
	})
	if err != nil {
		return err
	}
	s.dropUnusedPackages(ctx)
	err = bin.discard(s.path(secretsDir, id))
	s.awaitStop(ctx, name)
	err = errors.Join(err, bin.discard(s.path(compiledDir, id)))
	if !keepData {
		err = errors.Join(err, bin.discard(s.path(dataDir, id)))
	}
	for _, file := range pluginlog.Files(s.LogPath(name)) {
		err = errors.Join(err, os.RemoveAll(file))
	}
	return err
}

// awaitStop gives running sessions a moment to stop a plugin, so that it does
// not write to its data and log as they are deleted.
func (s *State) awaitStop(ctx context.Context, name string) {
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
