package broker

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/proctree"
	"paddock/sandbox/refusal"
)

// git cannot be told beforehand about a guarded file that a commit adds. It finds out when it has
// changed other files, and then goes on without that one. So the broker records what git changes while
// it holds the lock on its index. If git was refused a file, the broker undoes those changes and refuses
// the new index, which makes git stop before it moves the branch.

const (
	indexLock = "index.lock"
	// maxUndo bounds the bytes that are kept for one checkout. Each change counts as changeSize more.
	maxUndo    = 1 << 30
	changeSize = 4 << 10
	// checkoutsKept bounds the records of gits that were killed, and so never gave up their lock.
	checkoutsKept = 8
)

// checkouts are those under way in one process tree.
type checkouts struct {
	sync.Mutex
	open []*checkout
}

// A checkout is what one git has done to its worktree since it locked the index.
type checkout struct {
	git     int32 // its thread
	lock    string
	changes []change
	saved   *os.File // the contents of the files that it removed
	size    int64    // of saved
	refused bool
}

// A change is an entry that git has made or removed.
type change struct {
	path    string
	removed bool
	// These describe what was removed.
	mode         uint32
	target       string // of a link
	offset, size int64  // of a file's content in saved
}

// drop forgets the checkouts that match.
func (s *checkouts) drop(matches func(*checkout) bool) {
	s.open = slices.DeleteFunc(s.open, func(k *checkout) bool {
		if matches(k) && k.saved != nil {
			k.saved.Close()
		}
		return matches(k)
	})
}

func (s *checkouts) close() {
	s.Lock()
	defer s.Unlock()
	s.drop(func(*checkout) bool { return true })
}

// checkoutOf returns the checkout that an entry of the caller's is part of, or nil.
func (c *call) checkoutOf(e entry) *checkout {
	if len(c.checkouts.open) == 0 || c.inGit(e) {
		return nil
	}
	of := func(git int32) *checkout {
		if at := slices.IndexFunc(c.checkouts.open, func(k *checkout) bool { return k.git == git }); at >= 0 {
			return c.checkouts.open[at]
		}
		return nil
	}
	if k := of(c.thread); k != nil || c.gitCommand() != "checkout--worker" {
		return k
	}
	return of(int32(proctree.Status(int(c.thread)).Number("PPid")))
}

// recorded makes or removes an entry, and records that if it is part of a checkout.
func (c *call) recorded(e entry, removes bool, act func(entry) error) error {
	if removes {
		c.finishCheckout(e)
	}
	c.checkouts.Lock()
	defer c.checkouts.Unlock()
	k, done := c.checkoutOf(e), change{path: e.path(), removed: removes}
	if k != nil && c.prepare(k, e, &done) != nil { // undoing only a part would be worse
		c.checkouts.drop(func(other *checkout) bool { return other == k })
		k = nil
	}
	err := act(e)
	switch {
	case err != nil && !errors.Is(err, errAnswered):
	case k != nil:
		k.changes = append(k.changes, done)
	case !removes && e.name == indexLock && c.program() == "git" && c.inGit(e):
		open := c.checkouts.open
		stale := slices.Clone(open[:max(0, len(open)+1-checkoutsKept)])
		c.checkouts.drop(func(k *checkout) bool { return k.lock == done.path || slices.Contains(stale, k) })
		c.checkouts.open = append(c.checkouts.open, &checkout{git: c.thread, lock: done.path})
	}
	return err
}

// prepare saves what it takes to undo a change.
func (c *call) prepare(k *checkout, e entry, next *change) (err error) {
	room := maxUndo - k.size - int64(len(k.changes))*changeSize
	if room < 0 {
		return unix.EFBIG
	} else if !next.removed {
		return nil
	}
	file := e.hold()
	defer file.close()
	var stat unix.Stat_t
	if unix.Fstat(file.fd, &stat) != nil { // then there is nothing to remove
		return nil
	}
	switch next.mode = stat.Mode; {
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return nil
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		size, err := unix.Readlinkat(file.fd, "", c.buffer[:])
		next.target = string(c.buffer[:max(size, 0)])
		return err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size > room || !c.Layout.Allows(fsrules.Read, file.path):
		return errors.ErrUnsupported
	case k.saved == nil:
		if k.saved, err = os.CreateTemp(c.Temporary, ""); err != nil {
			return err
		}
		_ = os.Remove(k.saved.Name()) // or else it goes with TMPDIR
	}
	content, err := os.Open(file.handle())
	if err != nil {
		return err
	}
	defer content.Close()
	next.offset = k.size
	next.size, err = io.CopyN(k.saved, content, stat.Size)
	k.size += next.size
	return err
}

// spoilCheckout notes the refusal of an entry that nobody can be asked about.
// git tries to remove the folder of each file that it removes, and does not mind failing.
func (c *call) spoilCheckout(e entry) {
	c.checkouts.Lock()
	defer c.checkouts.Unlock()
	if k := c.checkoutOf(e); k != nil && c.describe(refusal.Writing, e.path()).Protected {
		file := e.hold()
		defer file.close()
		k.refused = k.refused || file.kind() != unix.S_IFDIR
	}
}

// finishCheckout ends the checkout whose lock is about to go, and reports whether it was undone.
func (c *call) finishCheckout(lock entry) (undone bool) {
	if lock.name != indexLock {
		return false
	}
	c.checkouts.Lock()
	defer c.checkouts.Unlock()
	path := lock.path()
	for _, k := range c.checkouts.open {
		if k.lock == path && k.git == c.thread && k.refused {
			undone = true
			for _, done := range slices.Backward(k.changes) {
				_ = c.undo(k, done) // what cannot be put back shows in git's status
			}
		}
	}
	c.checkouts.drop(func(k *checkout) bool { return k.lock == path })
	return undone
}

// undo does only what the child itself may do now.
func (c *call) undo(k *checkout, done change) error {
	e, err := c.locateEntry(name{path: done.path})
	if err != nil {
		return err
	}
	defer e.folder.close()
	kind, permissions := done.mode&unix.S_IFMT, done.mode&0o777
	if e.path() != done.path || c.inGit(e) || !c.mayChange(e, kind == unix.S_IFDIR) || kind == unix.S_IFLNK && !c.mayChangeFolder(e) {
		return unix.EACCES
	}
	switch {
	case !done.removed:
		if err := unix.Unlinkat(e.folder.fd, e.name, 0); !errors.Is(err, unix.EISDIR) {
			return err
		}
		return unix.Unlinkat(e.folder.fd, e.name, unix.AT_REMOVEDIR)
	case kind == unix.S_IFDIR:
		return unix.Mkdirat(e.folder.fd, e.name, permissions)
	case kind == unix.S_IFLNK:
		return unix.Symlinkat(done.target, e.folder.fd, e.name)
	}
	fd, err := unix.Openat(e.folder.fd, e.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, permissions)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), done.path)
	_, err = io.Copy(file, io.NewSectionReader(k.saved, done.offset, done.size))
	return errors.Join(err, unix.Fchmod(fd, permissions), file.Close())
}
