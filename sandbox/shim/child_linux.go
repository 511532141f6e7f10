package shim

import (
	"syscall"
	"unsafe"
)

// Numbers that package syscall lacks. They are the same on amd64 and arm64.
const (
	sysPidfdSendSignal      = 424
	sysClone3               = 435
	sysCloseRange           = 436
	sysLandlockAddRule      = 445
	sysLandlockRestrictSelf = 446

	prSetChildSubreaper = 36
	prSetNoNewPrivs     = 38
	clonePidfd          = 0x1000
	cloneIntoCgroup     = 0x200000000
	closeRangeCloexec   = 4
	capabilityVersion3  = 0x20080522
	sigSetmask          = 2
	sigsetSize          = 8
	oPath               = 0x200000
	atCurrentFolder     = ^uintptr(99)

	landlockPathBeneath = 1
	landlockReadFile    = 4

	seccompSetFilter    = 1
	seccompSpecAllow    = 4
	seccompNewListener  = 8
	seccompWaitKillable = 32
)

// child holds all that the fork needs. After a fork the Go runtime is a ruin:
// the methods of child must not allocate, grow the stack or store a pointer.
type child struct {
	launch, ruleset  uintptr
	path, dir        *byte
	args, env, own   []*byte
	filter, fallback syscall.SockFprog

	note     Note
	vector   syscall.Iovec
	message  syscall.Msghdr
	rights   []byte
	listener *int32 // inside rights
	rule     struct {
		access uint64
		fd     int32
	}
	capabilities struct {
		version, pid uint32
		sets         [6]uint32
	}
	clone struct{ flags, pidfd, _, _, exitSignal, _, _, _, _, _, cgroup uint64 }
	pidfd int32
	zeros [2]uint64 // an empty signal set, or a limit of nothing
}

// spawn starts the child and returns its pid and a pidfd.
func spawn(plan *Plan, base int) (pid, pidfd int, errno syscall.Errno) {
	c := &child{
		launch: uintptr(base + launchFD), ruleset: uintptr(base + rulesetFD),
		path: cString(plan.Path), dir: cString(plan.Dir),
		args: cStrings(plan.Args), env: cStrings(plan.Env), own: cStrings(plan.OwnFiles),
		filter: program(plan.Filter), fallback: program(plan.Fallback),
		rights: syscall.UnixRights(0),
	}
	c.capabilities.version = capabilityVersion3
	c.rule.access = landlockReadFile
	c.listener = (*int32)(unsafe.Pointer(&c.rights[syscall.CmsgLen(0)]))
	c.vector = syscall.Iovec{Base: &c.note.Bytes()[0], Len: uint64(len(c.note.Bytes()))}
	c.message = syscall.Msghdr{Iov: &c.vector, Iovlen: 1, Control: &c.rights[0]}
	if plan.Cgroup != "" {
		c.clone.flags, c.clone.cgroup = clonePidfd|cloneIntoCgroup, uint64(base+cgroupFD)
		c.clone.exitSignal = uint64(syscall.SIGCHLD)
	}
	if errno = raw(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0, 0); errno != 0 {
		return 0, 0, errno
	}
	if errno = raw(sysCloseRange, uintptr(base), 1<<32-1, closeRangeCloexec, 0); errno != 0 {
		return 0, 0, errno
	}
	limitDescriptors()
	pid, errno = c.fork()
	return pid, int(c.pidfd), errno
}

// limitDescriptors bounds the kernel memory that a process can hold in pipes and
// sockets, and the time it takes to look through them.
func limitDescriptors() {
	const most = 16 << 10
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: min(limit.Cur, most), Max: min(limit.Max, most)})
	}
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func cStrings(texts []string) []*byte {
	list := make([]*byte, len(texts)+1)
	for i, text := range texts {
		list[i] = cString(text)
	}
	return list
}

func program(code string) syscall.SockFprog {
	return syscall.SockFprog{Len: uint16(len(code) / 8), Filter: (*syscall.SockFilter)(unsafe.Pointer(unsafe.StringData(code)))}
}

//go:nosplit
//go:norace
func raw(number, a, b, c, d uintptr) syscall.Errno {
	_, _, errno := syscall.RawSyscall6(number, a, b, c, d, 0, 0)
	return errno
}

// fork returns only in the keeper.
//
//go:nosplit
//go:norace
func (c *child) fork() (int, syscall.Errno) {
	var pid uintptr
	var errno syscall.Errno
	if c.clone.flags != 0 { // only for a cgroup, since containers often refuse clone3
		c.clone.pidfd = uint64(uintptr(unsafe.Pointer(&c.pidfd)))
		pid, _, errno = syscall.RawSyscall6(sysClone3, uintptr(unsafe.Pointer(&c.clone)), unsafe.Sizeof(c.clone), 0, 0, 0, 0)
	} else {
		pid, _, errno = syscall.RawSyscall6(syscall.SYS_CLONE, clonePidfd|uintptr(syscall.SIGCHLD), 0, uintptr(unsafe.Pointer(&c.pidfd)), 0, 0, 0)
	}
	if errno != 0 || pid != 0 {
		return int(pid), errno
	}
	c.must(DroppingPrivileges, c.dropPrivileges())
	c.must(EnteringFolder, raw(syscall.SYS_CHDIR, uintptr(unsafe.Pointer(c.dir)), 0, 0, 0))
	c.must(ApplyingLandlock, c.applyLandlock())
	c.must(ApplyingSeccomp, c.applySeccomp())
	c.must(ApplyingSeccomp, c.tell(Confined, c.pid()))
	c.must(Executing, raw(syscall.SYS_EXECVE, uintptr(unsafe.Pointer(c.path)), uintptr(unsafe.Pointer(&c.args[0])), uintptr(unsafe.Pointer(&c.env[0])), 0))
	return 0, 0
}

//go:nosplit
//go:norace
func (c *child) must(step Step, errno syscall.Errno) {
	if errno != 0 {
		_ = c.tell(step, int32(errno))
		_ = raw(syscall.SYS_EXIT_GROUP, 127, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func (c *child) pid() int32 {
	pid, _, _ := syscall.RawSyscall6(syscall.SYS_GETPID, 0, 0, 0, 0, 0, 0)
	return int32(pid)
}

//go:nosplit
//go:norace
func (c *child) tell(step Step, value int32) syscall.Errno {
	c.note = Note{step, value}
	errno := raw(syscall.SYS_SENDMSG, c.launch, uintptr(unsafe.Pointer(&c.message)), syscall.MSG_NOSIGNAL, 0)
	c.message.Controllen = 0
	return errno
}

// dropPrivileges leaves the child with no terminal and no capability, for good.
// In a session of its own, it can never join a process group from outside.
//
//go:nosplit
//go:norace
func (c *child) dropPrivileges() syscall.Errno {
	if errno := raw(syscall.SYS_SETSID, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	if errno := raw(syscall.SYS_PRCTL, prSetNoNewPrivs, 1, 0, 0); errno != 0 {
		return errno
	}
	// This ends at the last capability, or at once for an ordinary user.
	for capability := uintptr(0); raw(syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, capability, 0, 0) == 0; {
		capability++
	}
	if errno := raw(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&c.capabilities)), uintptr(unsafe.Pointer(&c.capabilities.sets)), 0, 0); errno != 0 {
		return errno
	}
	_ = raw(syscall.SYS_RT_SIGPROCMASK, sigSetmask, uintptr(unsafe.Pointer(&c.zeros)), 0, sigsetSize)
	_ = raw(syscall.SYS_SETRLIMIT, syscall.RLIMIT_CORE, uintptr(unsafe.Pointer(&c.zeros)), 0, 0)
	return raw(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0)
}

//go:nosplit
//go:norace
func (c *child) applyLandlock() syscall.Errno {
	for _, path := range c.own[:len(c.own)-1] {
		fd, _, errno := syscall.RawSyscall6(syscall.SYS_OPENAT, atCurrentFolder, uintptr(unsafe.Pointer(path)), oPath|syscall.O_CLOEXEC, 0, 0, 0)
		if errno == 0 {
			c.rule.fd = int32(fd)
			_ = raw(sysLandlockAddRule, c.ruleset, landlockPathBeneath, uintptr(unsafe.Pointer(&c.rule)), 0)
		}
	}
	return raw(sysLandlockRestrictSelf, c.ruleset, 0, 0, 0)
}

// applySeccomp installs the filter and attaches its listener to the next note.
//
//go:nosplit
//go:norace
func (c *child) applySeccomp() syscall.Errno {
	const flags = seccompSpecAllow | seccompNewListener
	fd, _, errno := syscall.RawSyscall6(sysSeccomp, seccompSetFilter, flags|seccompWaitKillable, uintptr(unsafe.Pointer(&c.filter)), 0, 0, 0)
	if errno == syscall.EINVAL { // before Linux 5.19
		fd, _, errno = syscall.RawSyscall6(sysSeccomp, seccompSetFilter, flags, uintptr(unsafe.Pointer(&c.filter)), 0, 0, 0)
	}
	if errno != 0 {
		return raw(sysSeccomp, seccompSetFilter, seccompSpecAllow, uintptr(unsafe.Pointer(&c.fallback)), 0)
	}
	*c.listener = int32(fd)
	c.message.Controllen = uint64(len(c.rights))
	return 0
}
