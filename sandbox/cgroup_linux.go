package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// delegatedCgroup returns the cgroup v2 under which children get theirs. Paddock
// takes one only if it has it to itself, and never reaches outside it.
var delegatedCgroup = sync.OnceValues(func() (string, error) {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	name, unified := strings.CutPrefix(strings.TrimSpace(string(membership)), "0::")
	if !unified {
		return "", errors.New("this machine does not use cgroup v2 alone")
	}
	own, self := filepath.Join("/sys/fs/cgroup", name), strconv.Itoa(os.Getpid())
	members, _ := os.ReadFile(own + "/cgroup.procs")
	controllers, _ := os.ReadFile(own + "/cgroup.controllers")
	if strings.TrimSpace(string(members)) != self || !strings.Contains(string(controllers), "memory") {
		return "", errors.New("it has no cgroup of its own with a memory controller")
	}
	// A cgroup that hands controllers down may hold no process itself.
	leaf := own + "/paddock"
	err := os.MkdirAll(leaf, 0o755)
	if err == nil {
		err = errors.Join(setControl(leaf, "cgroup.procs", self), setControl(own, "cgroup.subtree_control", "+memory"))
	}
	if err != nil {
		return "", fmt.Errorf("its cgroup is not delegated to it: %w", err)
	}
	_ = setControl(own, "cgroup.subtree_control", "+pids") // the watcher counts tasks too
	return own, nil
})

func setControl(folder, name, value string) error {
	return os.WriteFile(folder+"/"+name, []byte(value), 0)
}

// cgroup is the folder of a child's cgroup, or empty if it has none.
type cgroup string

func newCgroup(memoryMB int) (cgroup, error) {
	parent, err := delegatedCgroup()
	if err != nil || memoryMB <= 0 {
		return "", nil
	}
	folder, err := os.MkdirTemp(parent, "child-")
	if err != nil {
		return "", fmt.Errorf("make its cgroup: %w", err)
	}
	// These two files are missing without swap and without the pids controller.
	// The second leaves the watcher room to see the limit passed, and say so.
	_ = setControl(folder, "memory.swap.max", "0")
	_ = setControl(folder, "pids.max", strconv.Itoa(MaxTasks+MaxTasks/8))
	return cgroup(folder), errors.Join(setControl(folder, "memory.oom.group", "1"), setControl(folder, "memory.max", strconv.Itoa(memoryMB)+"M"))
}

func (c cgroup) open() (int, error) { return unix.Open(string(c), unix.O_PATH|unix.O_CLOEXEC, 0) }

// ranOutOfMemory reports whether the kernel killed the tree at its cap.
func (c cgroup) ranOutOfMemory() bool {
	if c == "" {
		return false
	}
	events, _ := os.ReadFile(string(c) + "/memory.events")
	return strings.Contains(string(events), "\noom_kill ") && !strings.Contains(string(events), "\noom_kill 0")
}
