package watch

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"paddock/supervisor/events"
	"paddock/supervisor/store"
)

// A state is what is at a path now.
type state struct {
	mark    string // differs when a file does; empty if there is no file
	folder  bool
	size    int64
	changed time.Time
}

func (w *watcher) stat(file string) state {
	var info unix.Stat_t
	// A folder that the scan did not find may be a link, which is never followed.
	if !w.folders[path.Dir(file)] || unix.Lstat(filepath.Join(w.tree.Root, file), &info) != nil {
		return state{}
	}
	changed := time.Unix(info.Ctim.Unix())
	if kind := info.Mode & unix.S_IFMT; kind != unix.S_IFREG && kind != unix.S_IFLNK {
		return state{folder: kind == unix.S_IFDIR, changed: changed}
	}
	mark := fmt.Sprintf("%x %x %x", info.Size, info.Mtim.Nano(), info.Ctim.Nano())
	return state{mark: mark, size: info.Size, changed: changed}
}

// reportSettled stores an event for each dirty path that has settled and differs from its mark.
func (w *watcher) reportSettled(ctx context.Context) error {
	if !w.stale.first.IsZero() {
		return nil // which folders there are is in doubt until the next scan
	}
	now := time.Now()
	settled := slices.DeleteFunc(slices.Sorted(maps.Keys(w.dirty)), func(file string) bool { return !w.dirty[file].settled(now) })
	for files := range slices.Chunk(settled, events.MaxBatch) {
		var messages []events.Message
		marks := store.Marks{}
		for _, file := range files {
			if message, happened := w.compare(ctx, file, marks); happened {
				messages = append(messages, message)
			}
		}
		if err := w.inbox.Add(ctx, marks, messages...); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// compare looks at one dirty path, and puts its new mark in marks.
func (w *watcher) compare(ctx context.Context, file string, marks store.Marks) (_ events.Message, happened bool) {
	was, is := w.inbox.Marks[file], w.stat(file)
	// Its notice may be yet to come.
	if s := w.dirty[file]; is.mark != "" && time.Since(is.changed).Abs() < quiet && time.Since(s.first) < restless {
		return events.Message{}, false
	}
	delete(w.dirty, file)
	if is.folder && !w.folders[file] && !w.tree.Ignores(file, true) {
		found, _ := w.scan(ctx, file) // if it has gone again, a notice follows
		for _, entry := range found {
			w.suspect(entry.Path)
		}
	}
	if is.mark == "" && was == "" || !w.wants(file) || w.tree.Ignores(file, false) {
		if was != "" {
			marks[file] = "" // it is no longer watched, which is not a removal
		}
		return events.Message{}, false
	}
	kind := "file.changed"
	switch {
	case is.mark == was:
		return events.Message{}, false
	case is.mark == "":
		kind = "file.removed"
	case was == "":
		kind = "file.created"
	}
	marks[file] = is.mark
	data := map[string]any{"path": file, "size": is.size}
	return events.Message{Kind: kind, Subject: file, Data: data, Cause: w.inbox.CauseOfChange(w.changedAt(file, is))}, true
}

// changedAt returns when a file changed. For one that is gone, the nearest folder that is left knows.
func (w *watcher) changedAt(file string, is state) time.Time {
	for is.changed.IsZero() && file != "." {
		file = path.Dir(file)
		is = w.stat(file)
	}
	return is.changed
}
