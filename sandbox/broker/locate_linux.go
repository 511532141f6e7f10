package broker

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/fsrules"
)

// name is a file as the caller named it.
type name struct {
	folder int    // the caller's descriptor, or AT_FDCWD
	link   string // in place of folder: a link in /proc, such as a process's exe
	path   string
	flags  int // AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH
	// brokered says that the kernel must not act on it: the path is not the caller's, or Landlock would allow too much.
	brokered bool
	err      error // why the path could not be read
}

// at decodes a folder descriptor and the path after it.
func (c *call) at(index int) name {
	n := c.path(index + 1)
	n.folder = c.int(index)
	return n
}

func (c *call) path(index int) name {
	n := name{folder: unix.AT_FDCWD}
	n.path, n.err = c.text(c.args[index])
	// POSIX semaphores and shared memory, such as Python's multiprocessing uses,
	// are files in a folder that all programs share. The child gets its own.
	if object, found := strings.CutPrefix(n.path, "/dev/shm/"); found && object != "" && !strings.Contains(object, "/") && !c.Layout.Allows(fsrules.Read, n.path) {
		n.path, n.brokered = c.Temporary+"/shm."+object, true
	}
	return n
}

func (c *call) descriptor(index int) name {
	return name{folder: c.int(index), flags: unix.AT_EMPTY_PATH}
}

// atOrDescriptor decodes the first two arguments of a call whose path may be null.
func (c *call) atOrDescriptor() name {
	if c.args[1] == 0 {
		return c.descriptor(0)
	}
	return c.at(0)
}

func (n name) with(flags int) name {
	n.flags |= flags
	return n
}

// failed is the answer when the broker cannot find the file. The kernel may know better.
func (n name) failed(err error) error {
	if n.brokered {
		return err
	}
	return errProceed
}

// held is a file that the broker has hold of. Whatever happens to its names, it
// stays the same file.
type held struct {
	fd   int    // opened with O_PATH, or a copy of the caller's
	path string // its real path
	gone bool   // it has been removed from there
}

func (h held) close() { _ = unix.Close(h.fd) }

// handle is a path that leads to this file and no other.
func (h held) handle() string { return "/proc/self/fd/" + strconv.Itoa(h.fd) }

// isAnonymous reports whether the file is a pipe or a memfd, which only a descriptor of the caller's leads to.
func (h held) isAnonymous() bool {
	return !filepath.IsAbs(h.path) || h.gone && strings.HasPrefix(h.path, "/memfd:")
}

func (h held) kind() uint32 {
	var stat unix.Stat_t
	_ = unix.Fstat(h.fd, &stat)
	return stat.Mode & unix.S_IFMT
}

// locate takes hold of the file that the caller means.
func (c *call) locate(n name) (held, error) {
	if n.err != nil {
		return held{}, n.err
	}
	fd, err := c.walk(c.asCaller(n))
	if err != nil {
		return held{}, err
	}
	size, err := unix.Readlinkat(c.descriptors, strconv.Itoa(fd), c.buffer[:])
	if err != nil {
		_ = unix.Close(fd)
		return held{}, err
	}
	file := held{fd: fd, path: string(c.buffer[:size])}
	// A protected file that has just been replaced must still count as protected.
	if former, marked := strings.CutSuffix(file.path, " (deleted)"); marked && !file.isAt(file.path) {
		file.path, file.gone = former, true
	}
	return file, nil
}

func (h held) isAt(path string) bool {
	var it, there unix.Stat_t
	return unix.Fstat(h.fd, &it) == nil && unix.Lstat(path, &there) == nil && it.Dev == there.Dev && it.Ino == there.Ino
}

// asCaller rewrites the paths that would mean something else in Paddock's process.
func (c *call) asCaller(n name) name {
	path := n.path
	if rest, found := strings.CutPrefix(path, "/dev/fd/"); found {
		path = "/proc/self/fd/" + rest
	} else if stream := slices.Index([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, path); stream >= 0 {
		path = "/proc/self/fd/" + strconv.Itoa(stream)
	}
	rest, found := strings.CutPrefix(path, "/proc/")
	if !found {
		return n
	}
	owner, rest, _ := strings.Cut(rest, "/")
	pid, _ := strconv.Atoi(owner)
	switch {
	case owner == "thread-self", owner == "self" && strings.HasPrefix(rest, "fd/"):
		pid = int(c.thread)
	case owner == "self":
		pid = c.process()
	case !c.Tree.Contains(pid):
		return n
	}
	folder := "/proc/" + strconv.Itoa(pid) + "/"
	link, inner, _ := strings.Cut(rest, "/")
	isLink := link == "exe" || link == "cwd" || link == "root"
	if link == "fd" {
		link, inner, _ = strings.Cut(inner, "/")
		_, err := strconv.Atoi(link)
		link, isLink = "fd/"+link, err == nil
	}
	if isLink && (inner != "" || n.flags&unix.AT_SYMLINK_NOFOLLOW == 0) {
		return name{link: folder + link, path: strings.TrimLeft(inner, "/"), flags: n.flags | unix.AT_EMPTY_PATH}
	}
	n.path = folder + rest
	return n
}

func (c *call) proc(entry string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + entry }

func (c *call) walk(n name) (int, error) {
	start := unix.AT_FDCWD
	if !filepath.IsAbs(n.path) {
		var err error
		if start, err = c.openStart(n); err != nil || n.path == "" && n.flags&unix.AT_EMPTY_PATH != 0 {
			return start, err
		}
		defer unix.Close(start)
	}
	// The links in /proc would lead to Paddock's own descriptors.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if n.flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(start, n.path, &how)
}

// openStart takes hold of what a relative name starts from.
func (c *call) openStart(n name) (int, error) {
	if n.link != "" {
		return unix.Open(n.link, unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if fd, ok := c.borrowQuickly(n.folder); ok {
		return fd, nil
	}
	link := "cwd"
	if n.folder != unix.AT_FDCWD {
		link = "fd/" + strconv.Itoa(n.folder)
	}
	fd, err := unix.Open(c.proc(link), unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return -1, unix.EBADF
	}
	return fd, err
}

// entry is a name in a folder that the broker has hold of. It need not exist.
type entry struct {
	folder   held
	name     string
	brokered bool
}

func (e entry) path() string { return filepath.Join(e.folder.path, e.name) }

func (e entry) exists() bool {
	return unix.Fstatat(e.folder.fd, e.name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil
}

// hold takes hold of what is at the entry, without following a link. If there is nothing, every use of the result fails.
func (e entry) hold() held {
	fd, _ := unix.Openat(e.folder.fd, e.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	return held{fd: fd, path: e.path()}
}

func (c *call) locateEntry(n name) (entry, error) {
	folder, last := filepath.Split(strings.TrimRight(n.path, "/"))
	if last == "" || last == "." || last == ".." {
		return entry{}, unix.EINVAL
	}
	file, err := c.locate(name{folder: n.folder, path: folder + ".", err: n.err})
	return entry{file, last, n.brokered}, err
}
