package proctree

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Shared memory stays when no process has its pages mapped, and then shows only
// in the machine's total. So a tree is charged for what it could be holding, as
// far as that total has grown.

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

// unknownSize is more than any machine has, and small enough to add up.
const unknownSize = math.MaxInt64 >> 20

// inMemory returns the size of the files in those folders that are on a tmpfs,
// and of the files there that the threads have open and removed.
func inMemory(folders []string, threads []int) (size int64) {
	devices := map[uint64]map[uint64]int64{} // the sizes on each, by inode
	for _, folder := range folders {
		var system unix.Statfs_t
		var root unix.Stat_t
		if unix.Statfs(folder, &system) != nil || system.Type != unix.TMPFS_MAGIC || unix.Stat(folder, &root) != nil {
			continue
		}
		if devices[root.Dev] == nil {
			devices[root.Dev] = map[uint64]int64{}
		}
		if addFiles(folder, devices[root.Dev]) != nil { // it has closed a folder to the meter
			return unknownSize
		}
	}
	if len(devices) == 0 {
		return 0
	}
	for _, thread := range threads {
		Descriptors(thread, func(_ int, file *unix.Stat_t) {
			if sizes := devices[file.Dev]; sizes != nil && file.Nlink == 0 {
				sizes[file.Ino] = file.Blocks * 512
			}
		})
	}
	for _, sizes := range devices {
		size += sum(sizes)
	}
	return size
}

func addFiles(folder string, sizes map[uint64]int64) error {
	return filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		var file unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &file)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		sizes[file.Ino] = file.Blocks * 512
		return err
	})
}
