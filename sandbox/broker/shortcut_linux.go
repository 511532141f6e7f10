package broker

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/paths"
)

// Most calls name a file with no link on the way, under one of Landlock's rules. Seeing
// that takes fewer system calls than taking hold of the file. A mistake costs no safety,
// since Landlock judges the call.

// spell returns the full path that a name spells. It is the real one if there is no link in it.
func (c *call) spell(n name) (string, bool) {
	if n.err != nil || n.path == "" {
		return "", false
	} else if filepath.IsAbs(n.path) {
		return n.path, true
	}
	folder, err := c.folderPath(n.folder)
	return folder + "/" + n.path, err == nil && filepath.IsAbs(folder) && !strings.HasSuffix(folder, " (deleted)")
}

// spellQuickly is spell with one look at the current folder for a run of calls.
func (c *call) spellQuickly(n name) (string, bool) {
	if c.caller == nil || !c.SeesListings || n.folder != unix.AT_FDCWD || n.err != nil || n.path == "" || filepath.IsAbs(n.path) {
		return c.spell(n)
	}
	// Another thread's chdir takes a moment after the broker has let it go.
	if t := c.caller; time.Since(t.seen) < checkLasts && t.seen.Sub(c.moved) > checkLasts {
		return t.current + n.path, true
	}
	path, ok := c.spell(n)
	if ok {
		c.caller.current, c.caller.seen = strings.TrimSuffix(path, n.path), time.Now()
	}
	return path, ok
}

// linkless returns the real path of a file that need not exist, if there is no link on the way to it.
func (c *call) linkless(n name) (path string, missing, ok bool) {
	if n.brokered {
		return "", false, false
	} else if path, ok = c.spellQuickly(n); !ok {
		return "", false, false
	}
	// For a file this fails once it has been found, which spares a close.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if n.flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		if how.Flags |= unix.O_NOFOLLOW; !strings.Contains(n.path, "/") {
			return filepath.Clean(path), false, true
		}
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == nil {
		_ = unix.Close(fd)
	}
	missing = errors.Is(err, unix.ENOENT)
	return filepath.Clean(path), missing, err == nil || missing || errors.Is(err, unix.ENOTDIR)
}

// landlockOpens reports whether an open needs nothing from the broker.
func (c *call) landlockOpens(n name, right fsrules.Right, creates bool) bool {
	if creates {
		right = fsrules.Write
	}
	if c.inRuledFolder(n, right) {
		return true
	}
	c.ruledFolder = ruledFolder{} // this may open another folder under its number
	path, missing, ok := c.linkless(n)
	switch {
	case !ok || isGitList(path):
		return false
	case missing && !creates, c.folderEnforced(n, right, path):
		return true
	}
	return !creates && c.Layout.Enforced(right, path)
}

// landlockChanges reports whether making or removing an entry needs nothing from the broker.
func (c *call) landlockChanges(n name) bool {
	if n = n.with(unix.AT_SYMLINK_NOFOLLOW); c.inRuledFolder(n, fsrules.Write) {
		return true
	}
	path, _, ok := c.linkless(n)
	return ok && c.folderEnforced(n, fsrules.Write, path)
}

// A ruledFolder remembers that a thread's descriptor is that of a folder under a rule.
// Programs that walk a tree open one file after another by such a descriptor.
type ruledFolder struct {
	key ruledKey
	at  time.Time
}

type ruledKey struct {
	thread int32
	fd     int
	right  fsrules.Right
}

// isEntry reports whether a name is that of an entry in a folder that the caller has open, and is not followed.
func (n name) isEntry() bool {
	return n.folder >= 0 && n.err == nil && !n.brokered && n.flags&unix.AT_SYMLINK_NOFOLLOW != 0 && n.path != ".." && !strings.Contains(n.path, "/")
}

func (c *call) inRuledFolder(n name, right fsrules.Right) bool {
	return n.isEntry() && c.ruledFolder.key == ruledKey{c.thread, n.folder, right} && time.Since(c.ruledFolder.at) < checkLasts
}

// folderEnforced reports whether a rule covers the folder that holds path, which is where n leads.
func (c *call) folderEnforced(n name, right fsrules.Right, path string) bool {
	enforced := c.enforced(right, filepath.Dir(path))
	if enforced && c.SeesListings && n.isEntry() && n.path != "." {
		c.ruledFolder = ruledFolder{ruledKey{c.thread, n.folder, right}, time.Now()}
	}
	return enforced
}

// A ruleCheck remembers that a folder with a rule had not been replaced.
type ruleCheck struct {
	folder string
	at     time.Time
}

// checkLasts is far less than it takes to replace a folder, and then have a child use it.
const checkLasts = 500 * time.Microsecond

// enforced is [fsrules.Layout.Enforced], with one look for a run of calls in the folders under one rule.
func (c *call) enforced(right fsrules.Right, path string) bool {
	last := &c.checked[right]
	if paths.Within(path, last.folder) && time.Since(last.at) < checkLasts {
		return true
	}
	rule := c.Layout.Rule(right, path)
	if rule != "" {
		*last = ruleCheck{rule, time.Now()}
	}
	return rule != ""
}

// giveLinkless opens a plain file that may be read, for a child whose opens Landlock must not judge.
// The open follows no link, so the file is the one at the path that was judged.
func (c *call) giveLinkless(n name, flags int) (result error, done bool) { //nolint:revive // the result is no failure of this function's
	spelled, ok := c.spell(n)
	path := filepath.Clean(spelled)
	var stat unix.Stat_t
	if !ok || isGitList(path) || strings.HasSuffix(spelled, "/") || strings.Contains(spelled, "..") ||
		unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || !c.Layout.Allows(fsrules.Read, path) {
		return nil, false
	}
	how := unix.OpenHow{Flags: uint64(flags&passedFlags | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil, false
	}
	if flags&unix.O_NONBLOCK == 0 { // it was set in case a FIFO had taken the file's place
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags&passedFlags)
	}
	number, err := c.install(fd, -1, flags)
	if _ = unix.Close(fd); err != nil {
		return err, true
	}
	c.send(number, 0, 0)
	return errAnswered, true
}
