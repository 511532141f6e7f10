package proctree

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// reserve is the free space below which a child may take no more than it leaves.
	reserve = 1 << 30
	// negligible is what a child may write however full the disk is.
	negligible = 1 << 20
	// firstWalk is how much a file system grows before a folder's size is first looked at.
	firstWalk = 64 << 20
)

// A Gauge follows the size of one folder. Walking it is slow, so that is put off
// until its file system has grown by enough to matter. It is safe for concurrent use.
type Gauge struct {
	folder string

	mu     sync.Mutex
	files  tally // as of the last walk
	walked bool
	grown  int64 // how much the file system has grown since
	total  int64 // and since the start
	used   int64
	free   int64
}

// NewGauge starts to follow a folder.
func NewGauge(folder string) *Gauge {
	g := &Gauge{folder: folder, files: tally{since: time.Now()}}
	g.look()
	g.grown, g.total = 0, 0
	return g
}

func (g *Gauge) look() {
	var system unix.Statfs_t
	if unix.Statfs(g.folder, &system) != nil {
		return
	}
	used := int64(system.Blocks-system.Bfree)*system.Bsize + int64(system.Files-system.Ffree)*entrySize
	growth := max(used-g.used, 0)
	g.grown, g.total, g.used, g.free = g.grown+growth, g.total+growth, used, int64(system.Bavail)*system.Bsize
	if system.Blocks == 0 { // it has no size to tell
		g.free = unknownSize
	}
}

func (g *Gauge) walk(pids []int) {
	g.files, g.walked, g.grown = tally{since: g.files.since}, true, 0
	g.files.addFolder(g.folder)
	g.files.addRemoved(g.folder, pids)
	if g.files.closed { // it may hold all that the file system has gained
		g.files.all, g.files.recent = max(g.files.all, g.total), max(g.files.recent, g.total)
	}
}

// A Quota bounds what a tree keeps in its HOME and TMPDIR.
type Quota struct {
	Limit int64
	// Home may serve many trees, one after another, so that short ones add up.
	Home, Temporary *Gauge
}

// Room is how many more bytes a tree may at least write.
type Room struct {
	UnderLimit int64 // negative if its folders hold more than the limit
	OnDisk     int64 // negative if it is taking the last of a disk
}

// Least returns the smaller of the two.
func (r Room) Least() int64 { return min(r.UnderLimit, r.OnDisk) }

// Room looks at the folders.
func (q Quota) Room(members func() []int) Room {
	for _, g := range []*Gauge{q.Home, q.Temporary} {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.look()
	}
	if q.estimate().Least() < 0 || !q.Home.walked && q.Home.grown > firstWalk {
		q.Home.walk(nil)
		q.Temporary.walk(members()) // what is open and removed goes with the tree, as TMPDIR does
	}
	return q.estimate()
}

// estimate supposes that all growth since the last walk was the tree's.
func (q Quota) estimate() Room {
	room := Room{UnderLimit: q.Limit, OnDisk: q.Limit}
	for _, g := range []*Gauge{q.Home, q.Temporary} {
		room.UnderLimit -= g.files.all + g.grown
		if taken := g.files.recent + g.grown; taken > negligible {
			room.OnDisk = min(room.OnDisk, max(g.free-reserve, (g.free-taken)/2))
		} else {
			room.OnDisk = min(room.OnDisk, g.free)
		}
	}
	return room
}
