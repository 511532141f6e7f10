package watch

import (
	"context"
	"maps"
	"slices"
	"sync"

	"paddock/supervisor/backend/walk"
	"paddock/supervisor/filemark"
	"paddock/supervisor/nilmap"
)

// Trees are the folders that a process watches. The zero value is ready.
type Trees struct {
	mu   sync.Mutex
	open map[string]*tree
}

// A tree is one folder's files as its scanner last saw them, shared by the feeds that have joined it.
type tree struct {
	feeds int // guarded by Trees.mu
	stop  context.CancelFunc
	widen chan struct{} // a feed wants files that the last scan left out

	mu         sync.Mutex
	selections []selection
	latest     *view
	failure    error
	changed    chan struct{} // closed when either of those two changes
}

// A view is the marks of the files in some selections, at one moment. It never changes.
type view struct {
	buckets    [filemark.Buckets]string
	selections []selection
	problem    error // why changes are found late
}

func covers(selections []selection, wanted selection) bool {
	return slices.ContainsFunc(selections, func(s selection) bool { return s.name == wanted.name })
}

func (t *Trees) join(key string, folder walk.Tree, wanted selection) (_ *tree, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared := t.open[key]
	if shared == nil || !shared.add(wanted) {
		ctx, stop := context.WithCancel(context.Background())
		shared = &tree{stop: stop, widen: make(chan struct{}, 1), selections: []selection{wanted}, changed: make(chan struct{})}
		nilmap.Set(&t.open, key, shared)
		go func() { shared.publish(nil, scan(ctx, folder, shared)) }()
	}
	shared.feeds++
	return shared, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if shared.feeds--; shared.feeds == 0 {
			shared.stop()
			maps.DeleteFunc(t.open, func(_ string, other *tree) bool { return other == shared })
		}
	}
}

// add has a selection scanned too. It reports false if the tree has failed.
func (t *tree) add(wanted selection) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !covers(t.selections, wanted) {
		t.selections = append(slices.Clip(t.selections), wanted)
		select {
		case t.widen <- struct{}{}:
		default:
		}
	}
	return t.failure == nil
}

// wanted returns the selections for a scan that begins now.
func (t *tree) wanted() []selection {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-t.widen:
	default:
	}
	return t.selections
}

func (t *tree) publish(latest *view, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.changed)
	t.latest, t.failure, t.changed = latest, failure, make(chan struct{})
}

// next waits for a view that has the wanted files, and is not the one that was seen.
func (t *tree) next(ctx context.Context, seen *view, wanted selection) (*view, error) {
	for {
		t.mu.Lock()
		latest, failure, changed := t.latest, t.failure, t.changed
		t.mu.Unlock()
		if failure != nil || latest != seen && covers(latest.selections, wanted) {
			return latest, failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
