package session

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/sandbox/paths"
)

// noticed leaves out plain writes, which every session's reports make. A commit that sessions must
// act on touches the database; if its process dies first, the kernel's close of the file tells of it.
const noticed = unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MOVE_SELF

// notices tell a session when to look for changes, so that it need not keep looking.
// fsnotify cannot leave out writes, and so would wake every session for each report of any other.
type notices struct {
	heard func() // is called after each change in a folder that is watched

	file *os.File // opened late, since closing it takes longer than a short session
	fd   int
}

// watch reports whether changes in all of the folders will be heard of. Watching one again costs little.
func (n *notices) watch(folders ...string) bool {
	if n.file == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return false
		}
		n.fd, n.file = fd, os.NewFile(uintptr(fd), "inotify")
		go n.listen()
	}
	for _, folder := range folders {
		if _, err := unix.InotifyAddWatch(n.fd, folder, noticed); err != nil {
			return false
		}
	}
	return true
}

// watchFor is watch for a file that may be yet to be made with its folder.
// A link on the way to the file could be changed in a folder that is not watched.
func (n *notices) watchFor(file string) bool {
	for _, path := range []string{filepath.Dir(filepath.Dir(file)), filepath.Dir(file), file} {
		if _, err := os.Stat(path); !os.IsNotExist(err) && !n.watch(path) {
			return false
		}
	}
	return len(paths.WithTargets([]string{file})) == 1
}

func (n *notices) listen() {
	for buffer := make([]byte, 4096); ; n.heard() {
		if _, err := n.file.Read(buffer); err != nil {
			return
		}
	}
}

func (n *notices) close() { n.file.Close() }
