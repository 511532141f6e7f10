package proctree

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// unknownSize is more than any machine has, and small enough to add up.
const unknownSize = math.MaxInt64 >> 20

// entrySize is the least that a file counts for, so that empty ones cannot use up the inodes.
const entrySize = 4 << 10

// A tally adds up files, each once.
type tally struct {
	since       time.Time
	all, recent int64 // the latter were changed after since
	closed      bool  // a folder could not be read
	counted     map[[2]uint64]bool
}

func (t *tally) add(file *unix.Stat_t) {
	if id := [2]uint64{file.Dev, file.Ino}; file.Nlink != 1 {
		if t.counted[id] {
			return
		} else if t.counted == nil {
			t.counted = map[[2]uint64]bool{}
		}
		t.counted[id] = true
	}
	size := max(file.Blocks*512, entrySize)
	// A file's times come from a clock that lags by a tick.
	if t.all += size; time.Unix(file.Ctim.Unix()).After(t.since.Add(-10 * time.Millisecond)) {
		t.recent += size
	}
}

func (t *tally) addFolder(folder string) {
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		var file unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &file)
		}
		if err == nil {
			t.add(&file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			t.closed = true
		}
		return nil
	})
}

// addRemoved adds the files that processes hold open, and that are gone from the file system of a folder.
func (t *tally) addRemoved(folder string, pids []int) {
	var root unix.Stat_t
	if unix.Stat(folder, &root) != nil {
		return
	}
	for _, pid := range pids {
		Descriptors(pid, func(_ int, file *unix.Stat_t) {
			if file.Dev == root.Dev && file.Nlink == 0 {
				t.add(file)
			}
		})
	}
}
