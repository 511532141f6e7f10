package broker

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/sandbox/refusal"
)

// passedFlags are the flags of an open that the broker repeats.
const passedFlags = unix.O_ACCMODE | unix.O_APPEND | unix.O_TRUNC | unix.O_NONBLOCK | unix.O_SYNC | unix.O_DIRECT | unix.O_DIRECTORY

// open leaves to Landlock whatever it is not sure of, unless Landlock would let a private file through.
func (c *call) open(n name, flags int, mode uint32) error {
	if flags&unix.O_PATH != 0 { // it needs no right, and comes here only since it opens a folder
		c.ruledFolder = ruledFolder{}
		return errProceed
	}
	// Landlock grants no writing where a file is guarded, and a folder's listing is no secret.
	n.brokered = n.brokered || flags&(unix.O_ACCMODE|unix.O_DIRECTORY) == 0 && c.Layout.Exposed()
	err := c.tryOpen(n, flags, mode)
	if n.brokered && errors.Is(err, errProceed) {
		return unix.EACCES
	}
	return err
}

func (c *call) tryOpen(n name, flags int, mode uint32) error {
	right, access := fsrules.Read, refusal.Reading
	if flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0 {
		right, access = fsrules.Write, refusal.Writing
	}
	content, replaced := c.Files[n.path]
	if !replaced {
		content, replaced = c.Gateway.File(n.path)
	}
	if replaced && right == fsrules.Read {
		return c.give(flags, func() (int, error) { return memoryFile(content) })
	}
	exclusive := flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	if flags&unix.O_NOFOLLOW != 0 || exclusive {
		n = n.with(unix.AT_SYMLINK_NOFOLLOW)
	}
	c.reportAbsent(n, access)
	if c.landlockOpens(n, right, flags&unix.O_CREAT != 0) {
		return errProceed
	}
	if n.brokered && right == fsrules.Read && flags&unix.O_CREAT == 0 {
		if result, done := c.giveLinkless(n, flags); done {
			return result
		}
	}
	file, err := c.locate(n)
	if errors.Is(err, unix.ENOENT) && flags&unix.O_CREAT != 0 {
		if err := c.create(n, flags, mode); exclusive || !errors.Is(err, unix.EEXIST) {
			return err
		}
		file, err = c.locate(n) // someone else made it first
	}
	if err != nil {
		return n.failed(err)
	}
	defer file.close()
	if right == fsrules.Read && isGitList(file.path) {
		if result, done := c.giveGitList(file, flags); done {
			return result
		}
	}

	switch {
	case exclusive:
		return unix.EEXIST
	case fsrules.Universal(file.path) || file.isAnonymous():
		if !n.brokered || right == fsrules.Write {
			return errProceed
		}
		return c.reopen(file, flags)
	case paths.Within(file.path, "/proc"):
		return c.openInProc(n, file, right, flags)
	case !n.brokered && c.Layout.Enforced(right, file.path):
		return errProceed
	case file.gone && (c.Layout.Guard().MayBePrivate(file.path) || c.Layout.MayBeDraft(file.path)): // what it was can no longer be told
		return unix.EACCES
	case c.Layout.Allows(right, file.path):
		if flags&unix.O_RDWR != 0 && !c.Layout.Allows(fsrules.Read, file.path) { // git's logs may only be added to
			return c.refuse(refusal.Reading, file.path, unix.EACCES)
		}
		return c.reopen(file, flags)
	case file.kind() == unix.S_IFLNK:
		return unix.ELOOP
	case right == fsrules.Read && c.Layout.Granted(right, file.path):
		return c.giveStandIn(file, flags)
	case right == fsrules.Read && file.kind() == unix.S_IFDIR && c.Layout.Above(file.path) && program.IsBun(c.proc("exe")):
		return c.give(flags, c.blankFolder)
	}
	return c.refuse(access, file.path, errProceed)
}

// blankFolder opens an empty folder. It lies in the child's TMPDIR, so the child gains nothing by it.
func (c *call) blankFolder() (int, error) {
	path := filepath.Join(c.Temporary, ".blank")
	_ = unix.Mkdir(path, 0o500) // it is there from the second time on
	return unix.Open(path, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func (c *call) create(n name, flags int, mode uint32) error {
	return c.makeEntry(n, false, func(e entry) error {
		return c.give(flags, func() (int, error) {
			return unix.Openat(e.folder.fd, e.name, flags&passedFlags|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, c.masked(mode))
		})
	})
}

// reopen opens a file for the caller.
func (c *call) reopen(file held, flags int) error {
	const always = unix.O_CLOEXEC | unix.O_NOCTTY
	switch kind := file.kind(); {
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		return unix.EOPNOTSUPP
	case kind == unix.S_IFIFO && flags&unix.O_NONBLOCK == 0 && filepath.IsAbs(file.path):
		return c.openFIFO(file, flags)
	case kind == unix.S_IFCHR || kind == unix.S_IFBLK: // a serial port would keep the broker waiting
		return c.give(flags, func() (int, error) {
			fd, err := unix.Open(file.handle(), flags&passedFlags|always|unix.O_NONBLOCK, 0)
			if err == nil {
				_ = unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0)
			}
			return fd, err
		})
	}
	return c.give(flags, func() (int, error) {
		return unix.Openat(c.descriptors, strconv.Itoa(file.fd), flags&passedFlags|always, 0)
	})
}

// openInProc lets the tree's processes read about each other, and name their threads.
func (c *call) openInProc(n name, file held, right fsrules.Right, flags int) error {
	owner, rest, _ := strings.Cut(strings.TrimPrefix(file.path, "/proc/"), "/")
	pid, err := strconv.Atoi(owner)
	if err != nil && owner == "/proc" && right == fsrules.Read {
		return c.reopen(file, flags)
	} else if err != nil {
		return errProceed
	}
	if pid == os.Getpid() && !strings.Contains(n.path, owner) { // it came by the link "self", as /etc/mtab does
		pid = c.process()
		if file, err = c.locate(name{path: "/proc/" + strconv.Itoa(pid) + "/" + rest}); err != nil {
			return errProceed
		}
		defer file.close()
		if !paths.Within(file.path, "/proc/"+strconv.Itoa(pid)) {
			return errProceed
		}
	}
	last := filepath.Base(rest)
	aboutOthers := strings.Contains("/"+rest, "/net/")
	if aboutOthers || last == "mem" || right == fsrules.Write && last != "comm" || pid != c.process() && !c.Tree.Contains(pid) {
		return errProceed
	}
	return c.reopen(file, flags)
}

// memoryFile returns a file with this content, which the child cannot enlarge.
func memoryFile(content string) (int, error) {
	fd, err := unix.MemfdCreate("paddock", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, err
	}
	if _, err = unix.Pwrite(fd, []byte(content), 0); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
