package guard

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"paddock/sandbox/paths"
)

// An index keeps the findings of one folder up to date. It uses inotify directly,
// since a launch must be able to take in every change that has happened so far.
type index struct {
	root      string
	names     *Guard // without indexes
	published atomic.Pointer[findings]

	mu          sync.Mutex
	walked      fs.FileInfo // the root, as it was at the last walk
	inotify     *os.File    // nil if the findings are partial
	fd          int
	folders     map[int]string       // by watch
	found       map[string]*findings // by the entry that they come from
	changed     bool
	subscribers map[*Guard]func()
}

const (
	// maxFolders bounds a walk. Past it, or past a quarter of the person's inotify watches, the findings are partial.
	maxFolders = 50_000
	// maxIdleIndexes are kept for children to come.
	maxIdleIndexes = 8
	// pause gathers the changes of a build into few wake-ups.
	pause = 10 * time.Millisecond
)

var folderLimit = sync.OnceValue(func() int {
	watches, err := strconv.Atoi(firstLine("/proc/sys/fs/inotify/max_user_watches"))
	if err != nil {
		return maxFolders
	}
	return min(maxFolders, watches/4)
})

var indexes struct {
	sync.Mutex
	recent []*index // the last used comes first
}

// indexOf returns an index that is up to date.
func indexOf(root string, rules Rules) *index {
	hidden := slices.DeleteFunc(slices.Concat(rules.Hidden, []string{"/proc", "/sys", "/dev"}), func(path string) bool { return !paths.Within(path, root) })
	x := cached(&index{root: root, names: ofNames(Rules{Folders: []string{root}, Patterns: rules.Patterns, Hidden: hidden})})
	x.mu.Lock()
	defer x.mu.Unlock()
	if now, _ := os.Stat(root); x.found == nil || !os.SameFile(now, x.walked) {
		x.walk()
		x.publish()
	}
	x.drain()
	x.set("", surroundings(root))
	x.publish()
	return x
}

// cached returns the index that is like fresh, or else keeps that one.
func cached(fresh *index) *index {
	indexes.Lock()
	defer indexes.Unlock()
	kept, idle := []*index{fresh}, 0
	for _, x := range indexes.recent {
		if ours, theirs := x.names.rules, fresh.names.rules; x.root == fresh.root && slices.Equal(ours.Patterns, theirs.Patterns) && slices.Equal(ours.Hidden, theirs.Hidden) {
			kept[0] = x
		} else if idle++; idle < maxIdleIndexes || !x.retire() {
			kept = append(kept, x)
		}
	}
	indexes.recent = kept
	return kept[0]
}

// retire stops following the folder, unless a child depends on that.
func (x *index) retire() bool {
	if !x.mu.TryLock() {
		return false
	}
	defer x.mu.Unlock()
	if len(x.subscribers) > 0 || x.found == nil {
		return false
	}
	x.giveUp()
	x.publish()
	return true
}

func (x *index) findings() *findings { return x.published.Load() }

// subscribe sets a guard's function, or with nil removes it.
func (x *index) subscribe(g *Guard, changed func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.subscribers == nil {
		x.subscribers = map[*Guard]func(){}
	}
	if x.subscribers[g] = changed; changed == nil {
		delete(x.subscribers, g)
	}
}

func (x *index) set(path string, found *findings) {
	if found.empty() && x.found[path] == nil {
		return
	}
	if x.found[path], x.changed = found, true; found.empty() {
		delete(x.found, path)
	}
}

func (x *index) publish() {
	if !x.changed {
		return
	}
	all := newFindings()
	for _, found := range x.found {
		all.merge(found)
	}
	all.partial, x.changed = x.inotify == nil, false
	x.published.Store(all)
	for _, changed := range x.subscribers {
		changed()
	}
}

// giveUp returns the watches, which the person's editor needs too.
func (x *index) giveUp() {
	if x.inotify != nil {
		go x.inotify.Close() // which takes the kernel milliseconds
	}
	x.inotify, x.folders, x.changed = nil, nil, true
}

// walk starts afresh.
func (x *index) walk() {
	x.giveUp()
	if x.found != nil {
		x.publish() // running children must not rely on the index meanwhile
	}
	x.found, x.folders = map[string]*findings{}, map[int]string{}
	x.walked, _ = os.Stat(x.root)
	if isLocal(x.root) {
		if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
			x.fd, x.inotify = fd, os.NewFile(uintptr(fd), "inotify")
			go x.follow(x.inotify)
		}
	}
	x.search(x.root)
	x.set("", surroundings(x.root))
}

// isLocal reports whether inotify hears of every change in a folder.
func isLocal(folder string) bool {
	var system unix.Statfs_t
	if unix.Statfs(folder, &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_FS_MAGIC:
		return false
	}
	return true
}

// search watches and reads a folder and those under it, the nearest first.
func (x *index) search(top string) {
	buffer := make([]byte, 32<<10)
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		folder := queue[0]
		err := errors.Join(x.watch(folder), list(folder, buffer, func(name string, kind byte) {
			if x.consider(folder, name, kind) {
				queue = append(queue, filepath.Join(folder, name))
			}
		}))
		if err != nil && !isMissing(err) {
			x.set(folder, &findings{closed: []string{folder}})
		}
		if x.inotify == nil {
			return
		}
	}
}

func (x *index) watch(folder string) error {
	if x.inotify == nil {
		return nil
	}
	const changes = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_CLOSE_WRITE
	watch, err := unix.InotifyAddWatch(x.fd, folder, changes|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_EXCL_UNLINK)
	switch {
	case errors.Is(err, unix.ENOSPC) || len(x.folders) >= folderLimit():
		x.giveUp()
		return nil
	case err == nil:
		x.folders[watch] = folder
	}
	return err
}

// list calls visit with the name and DT_ kind of each entry. Package os would take twice as long.
func list(folder string, buffer []byte, visit func(name string, kind byte)) error {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for {
		n, err := unix.Getdents(fd, buffer)
		if n <= 0 {
			return err
		}
		const sizeAt, kindAt, nameAt = 16, 18, 19 // in struct linux_dirent64
		for rest := buffer[:n]; len(rest) > 0; {
			size := binary.NativeEndian.Uint16(rest[sizeAt:])
			if name := unix.ByteSliceToString(rest[nameAt:size]); name != "." && name != ".." {
				visit(name, rest[kindAt])
			}
			rest = rest[size:]
		}
	}
}

// consider examines an entry that could matter, and reports whether it is a folder to search.
func (x *index) consider(folder, name string, kind byte) (search bool) {
	frozen := hasFrozenName(folder, name)
	if kind == unix.DT_REG && !frozen && name != ".git" && name != "HEAD" && !x.names.mayBeSecret(folder, name) {
		return false
	}
	path := filepath.Join(folder, name)
	if kind == unix.DT_UNKNOWN {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			kind = unix.DT_DIR
		}
	}
	p := x.names.byNames(path)
	inGit := p.zone >= gitZone
	if frozen || p.secret != nil || name == ".git" || name == "HEAD" && !inGit || kind != unix.DT_DIR && kind != unix.DT_REG {
		x.set(path, x.names.examine(path))
	}
	return kind == unix.DT_DIR && p.zone != dependencyZone && p.secret != &chosen && (!inGit || !isGitData(name) || p.secret == &gitLog) &&
		!slices.Contains(x.names.rules.Hidden, path)
}

// follow takes in changes until the file is closed.
func (x *index) follow(inotify *os.File) {
	connection, err := inotify.SyscallConn()
	for err == nil {
		err = connection.Read(func(fd uintptr) bool {
			waiting, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			return waiting > 0
		})
		x.mu.Lock()
		x.drain()
		x.publish()
		x.mu.Unlock()
		time.Sleep(pause)
	}
}

// drain takes in the changes that are waiting.
func (x *index) drain() {
	if x.inotify == nil {
		return
	}
	waiting, _ := unix.IoctlGetInt(x.fd, unix.TIOCINQ)
	if waiting == 0 {
		return
	}
	events := make([]byte, waiting)
	n, _ := unix.Read(x.fd, events)
	gitChanged := false
	for events = events[:max(n, 0)]; len(events) > 0; {
		watch, mask := int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
		events = events[end:]
		switch folder, known := x.folders[watch]; {
		case mask&unix.IN_Q_OVERFLOW != 0:
			x.walk()
			return
		case mask&unix.IN_IGNORED != 0:
			delete(x.folders, watch)
		case known && name != "":
			x.notice(folder, name, mask)
			gitChanged = gitChanged || name == "config" || name == "config.worktree" || filepath.Base(folder) == "hooks"
		}
	}
	if gitChanged {
		x.reexamine(func(_ string, found *findings) bool { return len(found.gitFolders) > 0 })
	}
}

func (x *index) notice(folder, name string, mask uint32) {
	path := filepath.Join(folder, name)
	switch {
	case mask&unix.IN_ISDIR == 0 && mask&unix.IN_CLOSE_WRITE != 0:
		x.consider(folder, name, unix.DT_REG)
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		if x.consider(folder, name, unix.DT_UNKNOWN) {
			x.search(path)
		}
	case mask&unix.IN_ISDIR != 0 || x.found[path] != nil:
		x.reexamine(func(source string, _ *findings) bool { return paths.Within(source, path) })
	}
	// A link may lead to this file, which was missing or had no secret.
	if mask&unix.IN_ISDIR == 0 && x.findings().awaited[path] {
		x.reexamine(func(_ string, found *findings) bool { return found.awaited[path] })
	}
}

func (x *index) reexamine(wanted func(source string, found *findings) bool) {
	for source, found := range maps.Clone(x.found) {
		switch {
		case !wanted(source, found):
		case source == "":
			x.set("", surroundings(x.root))
		default:
			x.set(source, x.names.examine(source))
		}
	}
}
