package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"paddock/supervisor/backend/walk"
	"paddock/supervisor/events"
	"paddock/supervisor/filemark"
	"paddock/supervisor/nilmap"
)

const (
	// A file has settled when it has been left alone for quiet, or has kept changing for restless.
	quiet    = 200 * time.Millisecond
	restless = 5 * time.Second
	// blindInterval is how often the tree is scanned if the kernel cannot watch all of it.
	blindInterval = 5 * time.Second
	// rewatchInterval is how often the kernel is then asked again.
	rewatchInterval = time.Minute
)

// A scanner keeps a tree up to date. The kernel's notifications only tell it where to look.
type scanner struct {
	folder walk.Tree
	tree   *tree
	view   // the next to be published
	shared [filemark.Buckets]unique.Handle[string]

	dirty map[string]span // the paths to look at once they have settled
	blind error           // why the kernel does not watch
	asked time.Time       // when it was last asked to

	// These start afresh with each scan of the whole tree.
	kernel  *fsnotify.Watcher // nil if there is none to be had
	folders map[string]bool   // false for one that may not be read
	stale   span              // when folders or ignore rules changed, which calls for such a scan
}

// A span is when something was first and last seen to change.
type span struct{ first, last time.Time }

func (s span) again(now time.Time) span {
	if s.first.IsZero() {
		s.first = now
	}
	return span{s.first, now}
}

func (s span) settled(now time.Time) bool {
	return !s.first.IsZero() && (now.Sub(s.last) >= quiet || now.Sub(s.first) >= restless)
}

// scan publishes views of a folder until ctx ends or the folder cannot be read.
func scan(ctx context.Context, folder walk.Tree, t *tree) error {
	s := &scanner{folder: folder, tree: t, dirty: map[string]span{}}
	err := events.Sleep(ctx, quiet/4) // for the other plugins that start with this one
	for err == nil {
		err = s.follow(ctx)
	}
	return err
}

// follow scans the whole tree, and follows it until it needs another scan.
func (s *scanner) follow(ctx context.Context) error {
	known := s.selections
	s.folders, s.stale, s.selections = map[string]bool{}, span{}, s.tree.wanted()
	if s.blind == nil || time.Since(s.asked) > rewatchInterval {
		s.kernel, s.blind = fsnotify.NewWatcher()
		s.asked = time.Now()
	}
	defer s.unwatch()
	// No notice says that the root has been replaced, as long as the old one is some process's current folder.
	root, _ := os.Stat(s.folder.Root) // one that is missing is never the same
	if err := s.scanAll(ctx, known); err != nil {
		return err
	}
	var look <-chan time.Time
	check := time.Tick(blindInterval)
	for {
		if look == nil && (len(s.dirty) > 0 || !s.stale.first.IsZero()) {
			look = time.After(quiet / 2)
		}
		var notices <-chan fsnotify.Event
		var faults <-chan error
		if s.kernel != nil {
			notices, faults = s.kernel.Events, s.kernel.Errors
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.tree.widen:
			return nil
		case <-check:
			if now, _ := os.Stat(s.folder.Root); s.blind != nil || !os.SameFile(root, now) {
				return nil
			}
		case notice := <-notices:
			s.notice(notice)
		case <-faults: // such as an overflow
			s.stale = s.stale.again(time.Now())
		case <-look:
			if look = nil; s.stale.settled(time.Now()) {
				return nil
			} else if s.stale.first.IsZero() { // or else which folders there are is in doubt
				s.markSettled(ctx)
			}
		}
	}
}

func (s *scanner) notice(notice fsnotify.Event) {
	now := time.Now()
	file, _ := filepath.Rel(s.folder.Root, notice.Name) // both are absolute
	readable, isFolder := s.folders[file]
	// Create is the only notice of a folder that another has been renamed over.
	replaced := isFolder && notice.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename)
	if path.Base(file) == ".gitignore" || replaced || isFolder && !readable && notice.Has(fsnotify.Chmod) {
		s.stale = s.stale.again(now)
	}
	if s.wants(file) || notice.Has(fsnotify.Create) { // the latter may be a folder
		s.dirty[file] = s.dirty[file].again(now)
	}
}

func (s *scanner) suspect(file string) {
	if _, dirty := s.dirty[file]; !dirty {
		s.dirty[file] = span{}.again(time.Now())
	}
}

func (s *scanner) wants(file string) bool { return anyHas(s.selections, file) }

func anyHas(selections []selection, file string) bool {
	return slices.ContainsFunc(selections, func(s selection) bool { return s.has(file) })
}

// walk watches a folder and those under it, each before it is read. It calls found, from several goroutines, for each wanted file.
func (s *scanner) walk(ctx context.Context, under string, found func(file string)) error {
	var mu sync.Mutex
	s.add(under)
	_, err := s.folder.Find(ctx, under, func(entry walk.Entry) bool {
		if entry.Folder {
			mu.Lock()
			defer mu.Unlock()
			s.add(entry.Path)
		} else if s.wants(entry.Path) {
			found(entry.Path)
		}
		return false
	})
	return err
}

func (s *scanner) add(folder string) {
	if s.folders[folder] = true; s.kernel == nil {
		return
	}
	if err := s.kernel.Add(filepath.Join(s.folder.Root, folder)); errors.Is(err, fs.ErrPermission) {
		s.folders[folder] = false
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.blind = err
		s.unwatch() // the limit is the person's, and their editor needs watches too
	}
}

func (s *scanner) unwatch() {
	if s.kernel != nil {
		s.kernel.Close()
		s.kernel = nil
	}
}

// stat returns the mark of the file at a path, which is empty if there is none, and when it changed.
func (s *scanner) stat(file string) (mark string, isFolder bool, changed time.Time) {
	var info unix.Stat_t
	if unix.Lstat(s.folder.Root+"/"+file, &info) != nil {
		return "", false, changed
	}
	kind := info.Mode & unix.S_IFMT
	if kind == unix.S_IFREG || kind == unix.S_IFLNK {
		mark = filemark.Of(info.Size, info.Mtim.Nano(), info.Ctim.Nano())
	}
	return mark, kind == unix.S_IFDIR, time.Unix(info.Ctim.Unix())
}

// scanAll looks at every file. Those in the known selections have been scanned before, so a
// difference there must settle like any other. The rest are marked at once.
func (s *scanner) scanAll(ctx context.Context, known []selection) error {
	var mu sync.Mutex
	var found [filemark.Buckets]map[string]string
	err := s.walk(ctx, ".", func(file string) {
		if mark, _, _ := s.stat(file); mark != "" {
			mu.Lock()
			defer mu.Unlock()
			nilmap.Set(&found[filemark.BucketOf(file)], file, mark)
		}
	})
	if err != nil {
		return err
	}
	for i := range found {
		marks := filemark.Unpack(s.buckets[i])
		for file := range marks {
			if found[i][file] == "" {
				s.suspect(file)
			}
		}
		for file, mark := range found[i] {
			if !anyHas(known, file) {
				marks[file] = mark
			} else if marks[file] != mark {
				s.suspect(file)
			}
		}
		s.put(i, marks)
		found[i] = nil
	}
	s.publish()
	return nil
}

// markSettled marks the dirty paths that have settled.
func (s *scanner) markSettled(ctx context.Context) {
	now, touched := time.Now(), map[int]map[string]string{}
	var mu sync.Mutex
	var inNewFolders []string
	for file, changing := range s.dirty {
		if !changing.settled(now) {
			continue
		}
		mark, isFolder, changed := s.stat(file)
		if !s.folders[path.Dir(file)] { // a folder that no scan found may be a link, which is never followed
			mark, isFolder = "", false
		} else if mark != "" && time.Since(changed).Abs() < quiet && time.Since(changing.first) < restless {
			continue // its notice is yet to come
		}
		if delete(s.dirty, file); isFolder && !s.folders[file] && !s.folder.Ignores(file, true) {
			_ = s.walk(ctx, file, func(below string) { // if it has gone again, a notice follows
				mu.Lock()
				defer mu.Unlock()
				inNewFolders = append(inNewFolders, below)
			})
		}
		i := filemark.BucketOf(file)
		if touched[i] == nil {
			touched[i] = filemark.Unpack(s.buckets[i])
		}
		if delete(touched[i], file); mark != "" && s.wants(file) && !s.folder.Ignores(file, false) {
			touched[i][file] = mark
		}
	}
	for _, file := range inNewFolders {
		s.dirty[file] = s.dirty[file].again(now)
	}
	for i, marks := range touched {
		s.put(i, marks)
	}
	if len(touched) > 0 {
		s.publish()
	}
}

// put shares a bucket's memory with every equal one, such as those that the feeds have loaded.
func (s *scanner) put(i int, marks map[string]string) {
	s.shared[i] = unique.Make(filemark.Pack(marks))
	s.buckets[i] = s.shared[i].Value()
}

func (s *scanner) publish() {
	if s.problem = nil; s.blind != nil {
		s.problem = fmt.Errorf("changes are found by a scan every %v, since not all folders can be watched (%w); "+
			"raise the fs.inotify limits, or ignore large folders", blindInterval, s.blind)
	}
	s.tree.publish(new(s.view), nil)
}
