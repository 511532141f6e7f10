package shim

import (
	"syscall"
	"unsafe"
)

var abandoned []string

// Abandoned is empty except in a keeper that has outlived Paddock. That process
// must remove these folders and exit, which takes packages that this one cannot
// afford to import.
func Abandoned() []string { return abandoned }

func init() {
	tally, isKeeper := syscall.Getenv(marker)
	if !isKeeper {
		return
	}
	if abandoned = keep(len(tally)); len(abandoned) == 0 {
		syscall.Exit(0)
	}
}

// keep is the keeper's whole life. Its own descriptors begin at base. It returns
// the scratch folders that are still there.
func keep(base int) []string {
	launch, leash := base+launchFD, base+leashFD
	plan := readPlan(launch)
	if plan == nil {
		return nil
	}
	pid, pidfd, errno := spawn(plan, base)
	if errno != 0 {
		send(launch, Note{Forking, int32(errno)})
		return nil
	}
	for fd := range leash { // the child's streams must close when the child closes them
		_ = syscall.Close(fd)
	}
	ignoreSignals()

	released := make(chan struct{})
	go func() {
		if !isShut(leash, &syscall.Timespec{Sec: 1}) { // a short run is not worth it
			UnmapProgram()
		}
		isShut(leash, nil)
		_ = raw(sysPidfdSendSignal, uintptr(pidfd), uintptr(syscall.SIGKILL), 0, 0)
		close(released)
	}()
	status := reapUntil(pid)
	if n, _, _ := syscall.Recvfrom(leash, make([]byte, 1), syscall.MSG_DONTWAIT); n == 1 {
		linger(leash)
	}
	sweep()
	send(leash, Note{Ended, int32(status)})
	<-released

	var left []string
	for _, folder := range plan.Scratch {
		if err := syscall.Rmdir(folder); err != nil && err != syscall.ENOENT {
			left = append(left, folder)
		}
	}
	return left
}

func readPlan(fd int) *Plan {
	size := make(decoder, 4)
	if !readFull(fd, size) {
		return nil
	}
	body := make(decoder, size.number())
	if !readFull(fd, body) {
		return nil
	}
	return body.plan()
}

// readFull need not expect EINTR: Go's signal handlers restart system calls.
func readFull(fd int, into []byte) bool {
	for len(into) > 0 {
		n, _ := syscall.Read(fd, into)
		if n <= 0 {
			return false
		}
		into = into[n:]
	}
	return true
}

// send ignores failure, which means that Paddock is gone.
func send(fd int, note Note) {
	_ = syscall.Sendto(fd, note.Bytes(), syscall.MSG_NOSIGNAL, nil)
}

// ignoreSignals keeps the keeper at its post when a service manager signals
// every process at once.
func ignoreSignals() {
	ignore := [4]uintptr{1} // a struct sigaction whose handler is SIG_IGN
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&ignore)), 0, sigsetSize, 0, 0)
	}
}

// reapUntil reaps orphans until the process first ends.
func reapUntil(first int) syscall.WaitStatus {
	for {
		var status syscall.WaitStatus
		if pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil); pid == first || err != nil {
			return status
		}
	}
}

// isShut waits for the other end to shut the socket. A nil timeout is none.
func isShut(socket int, timeout *syscall.Timespec) bool {
	const pollRDHUP = 0x2000
	poll := struct {
		fd             int32
		events, result int16
	}{fd: int32(socket), events: pollRDHUP}
	for {
		ready, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
		if errno != syscall.EINTR {
			return ready != 0
		}
	}
}

// linger gives the rest of the tree time to end by itself. The real server is
// often the child of a launcher that ends first.
func linger(leash int) {
	for {
		var pause syscall.Timespec
		pid, err := syscall.Wait4(-1, nil, syscall.WALL|syscall.WNOHANG, nil)
		if pid == 0 {
			pause.Nsec = 1e6
		}
		if err != nil || isShut(leash, &pause) {
			return
		}
	}
}

// sweep kills until the keeper has no children. Each death hands it the next
// generation. It signals only its own unreaped children, whose pids cannot have
// been reused, and their groups, which stops a burst of forks in one blow.
func sweep() {
	for flags := syscall.WNOHANG; ; {
		pid, err := syscall.Wait4(-1, nil, syscall.WALL|flags, nil)
		if err != nil {
			return
		}
		flags = syscall.WNOHANG
		if pid > 0 {
			continue
		}
		for _, child := range children() {
			if group, err := syscall.Getpgid(child); err == nil && group > 1 {
				_ = syscall.Kill(-group, syscall.SIGKILL)
			}
			_ = syscall.Kill(child, syscall.SIGKILL)
			flags = 0
		}
	}
}

// listing is not allocated for each look, since the keeper collects no garbage.
var listing [4096]byte

// children lists some of the keeper's children. All belong to the main thread,
// on which init runs.
func children() (pids []int) {
	fd, err := syscall.Open("/proc/thread-self/children", syscall.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	n, _ := syscall.Read(fd, listing[:])
	_ = syscall.Close(fd)
	pid := 0
	for _, c := range listing[:max(n, 0)] {
		if c != ' ' {
			pid = pid*10 + int(c-'0')
			continue
		}
		pids, pid = append(pids, pid), 0
	}
	return pids
}
