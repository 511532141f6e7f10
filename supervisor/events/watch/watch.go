// Package watch turns changes to a workspace's files into events.
//
// Start with [Trees.Watch]. A tree is scanned and followed once, however many subscriptions it feeds (tree.go).
// An event is a difference between the tree and the marks that were stored with a subscription's last events.
// So nothing is lost when the kernel's notifications overflow, or while no process is watching.
package watch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/manifest"
	"paddock/supervisor/backend/walk"
	"paddock/supervisor/events"
	"paddock/supervisor/filemark"
	"paddock/supervisor/store"
)

const (
	// baseline is the mark that says for which globs the others were made. Those are buckets, named by their numbers.
	baseline = "/"
	// markedAtOnce is how many bytes of marks make a transaction.
	markedAtOnce = 4 << 20
)

// Watch feeds one subscription with the changes in a folder. Folders that hide the same files have the same key.
func (t *Trees) Watch(key string, folder walk.Tree, s manifest.Subscription) events.Listen {
	return func(ctx context.Context, inbox *events.Inbox) error {
		f := &feed{folder: folder, inbox: inbox, wanted: selection{name: fmt.Sprintf("%q", s.Paths)}}
		for _, pattern := range s.Paths {
			glob, err := walk.ParseGlob(pattern)
			if err != nil {
				return err
			}
			f.wanted.globs = append(f.wanted.globs, glob)
		}
		shared, leave := t.join(key, folder, f.wanted)
		defer leave()
		for seen := (*view)(nil); ; {
			now, err := shared.next(ctx, seen, f.wanted)
			if err == nil {
				err = f.catchUp(ctx, seen, now, inbox.Marks[baseline] != f.wanted.name && !s.Existing)
			}
			if seen = now; err != nil {
				return err
			}
			inbox.Listening(now.problem)
		}
	}
}

// A selection is the files that a subscription wants.
type selection struct {
	name  string
	globs []walk.Glob // none for all files
}

func (s selection) has(file string) bool {
	return len(s.globs) == 0 || slices.ContainsFunc(s.globs, func(g walk.Glob) bool { return g.Match(file) })
}

type feed struct {
	folder walk.Tree
	wanted selection
	inbox  *events.Inbox
}

// catchUp stores the marks of a view, with an event for each difference unless it is silent. seen is the last view that it stored.
func (f *feed) catchUp(ctx context.Context, seen, now *view, silent bool) error {
	var messages []events.Message
	marks, size := store.Marks{}, 0
	save := func() error {
		slices.SortFunc(messages, func(a, b events.Message) int { return strings.Compare(a.Subject, b.Subject) })
		err := f.inbox.Add(ctx, marks, messages...)
		messages, marks, size = nil, store.Marks{}, 0
		return err
	}
	for i, bucket := range &now.buckets {
		if seen != nil && seen.buckets[i] == bucket {
			continue
		}
		name := strconv.Itoa(i)
		if len(now.selections) > 1 {
			bucket = f.narrow(bucket)
		}
		if f.inbox.Marks[name] == bucket {
			continue
		} else if !silent {
			messages = append(messages, f.differences(f.inbox.Marks[name], bucket)...)
		}
		if marks[name], size = bucket, size+len(bucket); len(messages) >= events.MaxBatch || size >= markedAtOnce {
			if err := save(); err != nil {
				return err
			}
		}
	}
	if f.inbox.Marks[baseline] != f.wanted.name {
		marks[baseline] = f.wanted.name
	}
	return save()
}

// narrow leaves out of a bucket the files that only other subscriptions want.
func (f *feed) narrow(bucket string) string {
	kept, all := map[string]string{}, true
	for file, mark := range filemark.All(bucket) {
		if f.wanted.has(file) {
			kept[file] = mark
		} else {
			all = false
		}
	}
	if all {
		return bucket
	}
	return filemark.Pack(kept)
}

func (f *feed) differences(before, after string) (messages []events.Message) {
	was := filemark.Unpack(before)
	tell := func(kind, file, mark string) {
		data := map[string]any{"path": file, "size": filemark.Size(mark)}
		messages = append(messages, events.Message{Kind: kind, Subject: file, Data: data, Cause: f.inbox.CauseOfChange(f.changedAt(file))})
	}
	for file, mark := range filemark.All(after) {
		if was[file] == "" {
			tell("file.created", file, mark)
		} else if was[file] != mark {
			tell("file.changed", file, mark)
		}
		delete(was, file)
	}
	for file := range was {
		if f.wanted.has(file) && !f.folder.Ignores(file, false) { // one that is no longer watched has not been removed
			tell("file.removed", file, "")
		}
	}
	return messages
}

// changedAt returns when a file changed. For one that is gone, the nearest folder that is left knows.
func (f *feed) changedAt(file string) time.Time {
	for ; ; file = filepath.Dir(file) {
		if info, err := os.Lstat(filepath.Join(f.folder.Root, file)); err == nil {
			return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
		} else if file == "." {
			return time.Time{}
		}
	}
}
