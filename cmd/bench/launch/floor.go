//go:build linux

package main

import (
	"errors"
	"os/exec"
	"runtime"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// startOnFloor starts a command under a Landlock ruleset and a seccomp filter that both allow everything.
// The folders get rules of their own, since Landlock walks up from a file until it meets one.
func startOnFloor(command *exec.Cmd, folders []string) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread is confined, and ends with this goroutine
		err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), allowReading(append([]string{"/"}, folders...)), allowEveryCall())
		if err == nil {
			err = command.Start()
		}
		started <- err
	}()
	return <-started
}

func allowReading(folders []string) error {
	const reading = ll.AccessFSReadFile | ll.AccessFSReadDir
	ruleset, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: reading}, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	for _, folder := range folders {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		if err := ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{AllowedAccess: reading, ParentFd: fd}, 0); err != nil {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allowEveryCall() error {
	program := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
