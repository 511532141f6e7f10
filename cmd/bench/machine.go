package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// pin confines this process, and those it starts, to one CPU, as taskset would.
func pin() (unpin func() error, err error) {
	var all, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil {
		return nil, err
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	return func() error { return setAffinity(&all) }, setAffinity(&one)
}

func setAffinity(cpus *unix.CPUSet) error {
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if id, notThread := strconv.Atoi(thread.Name()); notThread == nil {
			err = errors.Join(err, unix.SchedSetaffinity(id, cpus))
		}
	}
	return err
}

// uncache has a program read from disk at its next start, like an installed one. What the linker leaves
// in the page cache is mapped in larger pieces, which adds a random few megabytes to the resident size.
func uncache(program string) error {
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	defer file.Close()
	return cmp.Or(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// memoryBytes returns one kind of a process's memory, such as Rss.
func memoryBytes(pid int, kind string) (int, error) {
	var kibibytes int
	if _, err := fmt.Sscan(procField(fmt.Sprintf("/proc/%d/smaps_rollup", pid), kind), &kibibytes); err != nil {
		return 0, fmt.Errorf("reading the memory of process %d: %w", pid, err)
	}
	return kibibytes << 10, nil
}

func processesOf(program string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/exe") // the pattern is well formed
	for _, link := range links {
		if target, _ := os.Readlink(link); target == program {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// procField returns the value on a "name: value" line of a file, or "".
func procField(file, name string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func describeMachine() string {
	var system unix.Utsname
	_ = unix.Uname(&system) // cannot fail with a valid pointer
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%d CPUs (%s), Linux %s, %s, load %s",
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), unix.ByteSliceToString(system.Release[:]), runtime.Version(), lastMinute)
}
