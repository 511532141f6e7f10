// Package watch turns changes to a workspace's files into events.
//
// Start with [Watch]. The kernel's notifications only say where to look: an event is a
// difference between a file and the mark that was stored with the last event about it. So
// nothing is lost when notifications overflow, or while no process is watching.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"paddock/manifest"
	"paddock/supervisor/backend/walk"
	"paddock/supervisor/events"
	"paddock/supervisor/store"
)

const (
	// A file has settled when it has been left alone for quiet, or has kept changing for restless.
	quiet    = 200 * time.Millisecond
	restless = 5 * time.Second
	// blindInterval is how often the tree is scanned if the kernel cannot watch all of it.
	blindInterval = 5 * time.Second
	// rewatchInterval is how often the kernel is then asked again.
	rewatchInterval = time.Minute
	// baseline is the mark that says for which globs the others were made. No path is spelt so.
	baseline = "/"
)

// Watch feeds one subscription with the changes in a tree.
func Watch(tree walk.Tree, s manifest.Subscription) events.Listen {
	return func(ctx context.Context, inbox *events.Inbox) error {
		w := &watcher{tree: tree, inbox: inbox, subscription: s, dirty: map[string]stir{}}
		for _, pattern := range s.Paths {
			glob, err := walk.ParseGlob(pattern)
			if err != nil {
				return err
			}
			w.globs = append(w.globs, glob)
		}
		for {
			if err := w.watch(ctx); err != nil {
				return err
			}
		}
	}
}

type watcher struct {
	tree         walk.Tree
	subscription manifest.Subscription
	globs        []walk.Glob
	inbox        *events.Inbox

	dirty map[string]stir // the paths to look at once they have settled
	blind error           // why the kernel does not watch
	asked time.Time       // when it was last asked to

	// These start afresh with each scan of the whole tree.
	kernel  *fsnotify.Watcher // nil if there is none to be had
	folders map[string]bool
	stale   stir // when folders or ignore rules changed, which calls for such a scan
}

// A stir is when something was first and last seen to change.
type stir struct{ first, last time.Time }

func (s stir) again(now time.Time) stir {
	if s.first.IsZero() {
		s.first = now
	}
	return stir{s.first, now}
}

func (s stir) settled(now time.Time) bool {
	return !s.first.IsZero() && (now.Sub(s.last) >= quiet || now.Sub(s.first) >= restless)
}

// watch scans the tree, and follows it until it needs another scan.
func (w *watcher) watch(ctx context.Context) error {
	w.folders, w.stale = map[string]bool{}, stir{}
	if w.blind == nil || time.Since(w.asked) > rewatchInterval {
		w.kernel, w.blind = fsnotify.NewWatcher()
		w.asked = time.Now()
	}
	defer w.unwatch()
	// No notice says that the root has been replaced, as long as the old one is some process's current folder.
	root, _ := os.Stat(w.tree.Root) // one that is missing is never the same
	if err := w.scanAll(ctx); err != nil {
		return err
	}
	var look <-chan time.Time
	check := time.Tick(blindInterval)
	for {
		if look == nil && (len(w.dirty) > 0 || !w.stale.first.IsZero()) {
			look = time.After(quiet / 2)
		}
		var notices <-chan fsnotify.Event
		var faults <-chan error
		if w.kernel != nil {
			notices, faults = w.kernel.Events, w.kernel.Errors
		} else {
			w.inbox.Listening(fmt.Errorf("changes are found by a scan every %v, since not all folders can be watched (%w); "+
				"raise the fs.inotify limits, or ignore large folders", blindInterval, w.blind))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check:
			if now, _ := os.Stat(w.tree.Root); w.blind != nil || !os.SameFile(root, now) {
				return nil
			}
		case notice := <-notices:
			w.notice(notice)
		case <-faults: // such as an overflow
			w.stale = w.stale.again(time.Now())
		case <-look:
			look = nil
			if err := w.reportSettled(ctx); err != nil || w.stale.settled(time.Now()) {
				return err
			}
		}
	}
}

func (w *watcher) notice(notice fsnotify.Event) {
	now := time.Now()
	file, _ := filepath.Rel(w.tree.Root, notice.Name) // both are absolute
	if path.Base(file) == ".gitignore" || w.folders[file] && notice.Has(fsnotify.Remove|fsnotify.Rename) {
		w.stale = w.stale.again(now)
	}
	if w.wants(file) || notice.Has(fsnotify.Create) { // the latter may be a folder
		w.dirty[file] = w.dirty[file].again(now)
	}
}

func (w *watcher) wants(file string) bool {
	return len(w.globs) == 0 || slices.ContainsFunc(w.globs, func(g walk.Glob) bool { return g.Match(file) })
}

// scan watches a folder and those under it, each before it is read, and returns the files that are wanted.
func (w *watcher) scan(ctx context.Context, under string) ([]walk.Entry, error) {
	var mu sync.Mutex
	keep := func(entry walk.Entry) bool {
		if entry.Folder {
			mu.Lock()
			defer mu.Unlock()
			w.add(entry.Path)
		}
		return !entry.Folder && w.wants(entry.Path)
	}
	w.add(under)
	return w.tree.Find(ctx, under, keep)
}

func (w *watcher) add(folder string) {
	if w.folders[folder] = true; w.kernel == nil {
		return
	}
	if err := w.kernel.Add(filepath.Join(w.tree.Root, folder)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		w.blind = err
		w.unwatch() // the limit is the person's, and their editor needs watches too
	}
}

func (w *watcher) unwatch() {
	if w.kernel != nil {
		w.kernel.Close()
		w.kernel = nil
	}
}

// scanAll makes dirty each file that differs from its mark. The first time, it only makes the marks.
func (w *watcher) scanAll(ctx context.Context) error {
	found, err := w.scan(ctx, ".")
	if err != nil {
		return err
	}
	differing := store.Marks{}
	for file := range w.inbox.Marks {
		differing[file] = ""
	}
	for _, entry := range found {
		if differing[entry.Path] = w.stat(entry.Path).mark; differing[entry.Path] == w.inbox.Marks[entry.Path] {
			delete(differing, entry.Path)
		}
	}
	delete(differing, baseline)
	if globs := fmt.Sprintf("%q", w.subscription.Paths); w.inbox.Marks[baseline] != globs {
		if !w.subscription.Existing {
			err, differing = w.markSilently(ctx, differing), nil
		}
		if err == nil {
			err = w.inbox.Add(ctx, store.Marks{baseline: globs})
		}
	}
	for file := range differing {
		w.suspect(file)
	}
	if err == nil && w.blind == nil {
		w.inbox.Listening(nil)
	}
	return err
}

func (w *watcher) suspect(file string) {
	if _, known := w.dirty[file]; !known {
		w.dirty[file] = stir{}.again(time.Now())
	}
}

func (w *watcher) markSilently(ctx context.Context, marks store.Marks) error {
	for files := range slices.Chunk(slices.Collect(maps.Keys(marks)), 10*events.MaxBatch) {
		some := store.Marks{}
		for _, file := range files {
			some[file] = marks[file]
		}
		if err := w.inbox.Add(ctx, some); err != nil {
			return err
		}
	}
	return nil
}
