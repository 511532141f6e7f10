package proctree

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// Tree is the descendants of the keeper with this pid. The keeper is their
// subreaper, so none can leave. It is not itself a member.
type Tree int

// Members lists the tree's processes, parents first.
func (t Tree) Members() (pids []int) {
	t.walk(func(pid int) bool {
		pids = append(pids, pid)
		return true
	})
	return pids
}

// walk visits each process before it looks for that one's children, until visit
// returns false.
func (t Tree) walk(visit func(pid int) bool) {
	seen := map[int]bool{}
	// The second round finds those that were orphaned during the first.
	for range 2 {
		for queue := appendChildren(nil, int(t), strconv.Itoa(int(t))); len(queue) > 0; queue = queue[1:] {
			pid := queue[0]
			if seen[pid] {
				continue
			}
			seen[pid] = true
			if !visit(pid) {
				return
			}
			queue = appendChildren(queue, pid, names(path(pid, "task"))...)
		}
	}
}

func appendChildren(pids []int, parent int, threads ...string) []int {
	for _, thread := range threads {
		for field := range bytes.FieldsSeq(read(path(parent, "task/"+thread+"/children"))) {
			pids = append(pids, int(number(field)))
		}
	}
	return pids
}

// Contains reports whether a process or thread is a member.
func (t Tree) Contains(pid int) bool {
	for pid > 1 {
		if pid = int(Status(pid).Number("PPid")); pid == int(t) {
			return true
		}
	}
	return false
}

// ContainsGroup reports whether a process group is the tree's. No group has
// members on both sides, since the tree's sessions are its own.
func (t Tree) ContainsGroup(group int) (found bool) {
	t.walk(func(pid int) bool {
		its, err := unix.Getpgid(pid)
		found = err == nil && its == group
		return !found
	})
	return found
}

// Descriptors calls visit for each open descriptor of a process.
func Descriptors(pid int, visit func(fd int, file *unix.Stat_t)) {
	folder := path(pid, "fd/")
	for _, name := range names(folder) {
		var stat unix.Stat_t
		if unix.Stat(folder+name, &stat) == nil {
			visit(int(number([]byte(name))), &stat)
		}
	}
}

// OpenFlags returns the flags of a process's descriptor.
func OpenFlags(pid, fd int) int {
	flags, _ := strconv.ParseInt(Fields(read(path(pid, "fdinfo/"+strconv.Itoa(fd)))).Text("flags"), 8, 64)
	return int(flags)
}

// Fields is a file of "Name: value" lines. It is empty if the process is gone.
type Fields []byte

// Status returns a process's or thread's status file.
func Status(pid int) Fields { return read(path(pid, "status")) }

// Text returns the first word of a field that is not on the first line. The
// kernel escapes a line break in the process's name, so it cannot forge one.
func (f Fields) Text(name string) string {
	_, rest, _ := bytes.Cut(f, []byte("\n"+name+":"))
	for word := range bytes.FieldsSeq(rest) {
		return string(word)
	}
	return ""
}

// Number returns a decimal field, or zero.
func (f Fields) Number(name string) int64 { return number([]byte(f.Text(name))) }

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// read and names spare the system calls that package os makes for its poller.
func read(path string) (content []byte) {
	var buffer [4096]byte
	drain(path, buffer[:], unix.Read, func(n int) { content = append(content, buffer[:n]...) })
	return content
}

func names(folder string) (list []string) {
	var buffer [4096]byte
	drain(folder, buffer[:], unix.Getdents, func(n int) { _, _, list = unix.ParseDirent(buffer[:n], -1, list) })
	return list
}

func drain(path string, buffer []byte, fill func(int, []byte) (int, error), use func(n int)) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for n, _ := fill(fd, buffer); n > 0; n, _ = fill(fd, buffer) {
		use(n)
	}
}
