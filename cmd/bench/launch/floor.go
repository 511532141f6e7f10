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

// A floor is the least that Landlock and seccomp can cost.
type floor int

const (
	noFloor floor = iota
	allowingFloor
	trappingFloor // each open waits for a broker that reads its path and lets it go on
)

// startOnFloor starts a command under a Landlock ruleset and a seccomp filter that both allow everything.
// The folders get rules of their own, since Landlock walks up from a file until it meets one.
func startOnFloor(command *exec.Cmd, folders []string, kind floor) error {
	filter := allowEveryCall
	if kind == trappingFloor {
		filter = trapOpens
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread is confined, and ends with this goroutine
		err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), allowReading(append([]string{"/"}, folders...)), filter())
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

func trapOpens() error {
	code := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_OPENAT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	go letOpensProceed(listener)
	return nil
}

func hasEvent(watched []unix.PollFd) bool {
	n, _ := unix.Poll(watched, 0)
	return n > 0
}

func letOpensProceed(listener uintptr) {
	defer unix.Close(int(listener))
	_ = unix.IoctlSetInt(int(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	path := make([]byte, 256)
	local := []unix.Iovec{{Base: &path[0], Len: uint64(len(path))}}
	for calls := 0; ; calls++ {
		var call struct {
			id     uint64
			thread uint32
			_      [5]uint32
			args   [6]uint64
		}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
			if ended := []unix.PollFd{{Fd: int32(listener)}}; errno == unix.EINTR || errno == unix.ENOENT && !hasEvent(ended) {
				continue // a signal took the call back
			}
			return
		}
		_, _ = unix.ProcessVMReadv(int(call.thread), local, []unix.RemoteIovec{{Base: uintptr(call.args[1]), Len: len(path)}}, 0)
		answer := struct {
			id, _    uint64
			_, flags uint32
		}{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		if calls%256 == 0 {
			runtime.Gosched() // as the broker does, and for its reason
		}
	}
}
