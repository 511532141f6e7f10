package proctree

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Shared memory stays when no process has its pages mapped, and then shows only
// in the machine's total. So a tree is charged for what it could be holding, as
// far as that total has grown. Where nothing shows how much that could be, it is
// charged for the growth that came while it was writing or touching as much.

// sharedOnMachine returns the bytes in all memfds, tmpfs files and shared anonymous memory.
func sharedOnMachine() int64 { return Fields(read("/proc/meminfo")).Number("Shmem") << 10 }

// extents adds the size of the memfds and shared anonymous memory that a process
// has mapped, by inode, whether or not their pages are.
func extents(thread int, sizes map[uint64]int64) {
	hex := func(text []byte) uint64 {
		n, _ := strconv.ParseUint(string(text), 16, 64)
		return n
	}
	for line := range bytes.Lines(read(path(thread, "maps"))) {
		fields := bytes.Fields(line) // addresses, access, offset, device, inode
		if len(fields) < 5 {
			continue
		}
		major, minor, _ := bytes.Cut(fields[3], []byte(":"))
		if unix.Mkdev(uint32(hex(major)), uint32(hex(minor))) == memfdDevice() {
			start, end, _ := bytes.Cut(fields[0], []byte("-"))
			inode := uint64(number(fields[4]))
			sizes[inode] = max(sizes[inode], int64(min(hex(fields[2])+hex(end)-hex(start), unknownSize)))
		}
	}
}

// produced returns how many bytes a process and its reaped children have written, or touched for the first time.
func produced(pid int) int64 {
	stat := read(path(pid, "stat"))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const ownFaults, childrenFaults = 7, 8
	if len(fields) <= childrenFaults {
		return 0
	}
	return (number(fields[ownFaults])+number(fields[childrenFaults]))*int64(os.Getpagesize()) + Fields(read(path(pid, "io"))).Number("wchar")
}

// inMemory adds up the files in those folders that are on a tmpfs, with
// the files there that the threads have open and removed.
func inMemory(folders []string, since time.Time, threads []int) (all, recent int64) {
	files := tally{since: since}
	for _, folder := range folders {
		var system unix.Statfs_t
		if unix.Statfs(folder, &system) == nil && system.Type == unix.TMPFS_MAGIC {
			files.addFolder(folder)
			files.addRemoved(folder, threads)
		}
	}
	if files.closed {
		return unknownSize, unknownSize
	}
	return files.all, files.recent
}
