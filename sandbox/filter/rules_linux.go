package filter

import "golang.org/x/sys/unix"

// Options are what a filter depends on.
type Options struct {
	// ABI is the Landlock version in force. The filter makes up for what it lacks.
	ABI int
	// Broker says that a broker listens. Without one, what needs it is refused.
	Broker bool
	// Reads and Listings send the broker read-only opens of files and of folders.
	Reads, Listings bool
	// Lookups sends the broker the calls that only ask whether a file exists, and what it is.
	Lookups bool
}

// The Landlock versions that took over a duty from the filter.
const (
	abiScopes      = 6
	abiUnixSockets = 9
)

// Program returns the filter's instructions.
func (o Options) Program() string {
	// Later calls include new ways to change attributes. Programs do without
	// them, as they must on older kernels.
	const firstUnknown = unix.SYS_MSEAL + 1
	return o.rules().compile(firstUnknown)
}

func (o Options) rules() rules {
	r := rules{}
	closeKernel(r)
	o.guardFiles(r)
	o.guardSockets(r)
	o.guardProcesses(r)
	r[unix.SYS_IOCTL] = ioctls()
	return r
}

// ask sends a call to the broker, or gives it the verdict alone if there is none.
func (o Options) ask(alone verdict) verdict {
	if o.Broker {
		return returning(unix.SECCOMP_RET_USER_NOTIF)
	}
	return alone
}

// closeKernel refuses the interfaces that reach around the sandbox.
func closeKernel(r rules) {
	r.set(fail(unix.EPERM),
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_KCMP,
		unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE, unix.SYS_PROCESS_MRELEASE,
		unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
		unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
		unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT,
		unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SHMDT,
		unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
		unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_SYSLOG, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_VHANGUP,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
		unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD, unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF)
	// A filter cannot see what these are asked to do. Programs fall back on older calls.
	r.set(fail(unix.ENOSYS), unix.SYS_CLONE3, unix.SYS_OPENAT2, unix.SYS_MEMFD_SECRET,
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER)

	const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	r[unix.SYS_CLONE] = hasAny(0, namespaces, fail(unix.EPERM), allow())
	r[unix.SYS_UNSHARE] = hasAny(0, ^uint32(unix.CLONE_FS|unix.CLONE_FILES|unix.CLONE_SYSVSEM), fail(unix.EPERM), allow())
	// A later listener would answer in the broker's place once the broker is gone.
	r[unix.SYS_SECCOMP] = hasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, fail(unix.EBUSY), allow())
	// A process that is not dumpable hides its memory from the cap and its
	// arguments from the broker. Nothing inside can trace it or dump it anyway.
	r[unix.SYS_PRCTL] = is(argument(0), unix.PR_SET_DUMPABLE, fail(0), allow())
}

func (o Options) guardFiles(r rules) {
	// Landlock does not judge these, so the broker performs them or refuses.
	r.set(o.ask(fail(unix.EPERM)), append(olderAttributeCalls(),
		unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_TRUNCATE)...)
	r.set(o.ask(fail(unix.EOPNOTSUPP)), unix.SYS_GETXATTR, unix.SYS_LGETXATTR)
	r[unix.SYS_INOTIFY_ADD_WATCH] = o.ask(fail(unix.EACCES))
	// Landlock judges these. The broker explains, and serves what no rule can name.
	r.set(o.ask(allow()), append(olderEntryCalls(),
		unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_UNLINKAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT,
		unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2)...)
	r[unix.SYS_MEMFD_CREATE] = o.ask(allow()) // the memory meter must know
	// This would fill a disk between two looks at it. Programs do without, as on NFS.
	r[unix.SYS_FALLOCATE] = hasAny(1, unix.FALLOC_FL_PUNCH_HOLE, allow(), fail(unix.EOPNOTSUPP))
	r[unix.SYS_OPENAT] = o.opening(2)
	r.set(o.opening(1), olderOpenCalls()...)
	if o.Lookups {
		r.set(o.ask(allow()), append(olderLookupCalls(), unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2)...)
		r[unix.SYS_NEWFSTATAT] = hasAny(3, unix.AT_EMPTY_PATH, allow(), o.ask(allow()))
		r[unix.SYS_STATX] = hasAny(2, unix.AT_EMPTY_PATH, allow(), o.ask(allow()))
	}
	if o.Listings {
		r.set(o.ask(allow()), unix.SYS_CHDIR, unix.SYS_FCHDIR) // so that the broker may remember the current folder
		// The broker keeps SIGCHLD from failing a shell's listings.
		r[unix.SYS_RT_SIGACTION] = is(argument(0), uint32(unix.SIGCHLD), is(argument(1), 0, allow(), o.ask(allow())), allow())
	}
}

// opening judges an open by the argument that holds its flags.
func (o Options) opening(flags uint32) verdict {
	askIf := func(wanted bool) verdict {
		if wanted {
			return o.ask(allow())
		}
		return allow()
	}
	v := hasAny(flags, unix.O_DIRECTORY, askIf(o.Listings), askIf(o.Reads))
	v = hasAny(flags, unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC, o.ask(allow()), v)
	// Landlock takes this for reading, and it empties the file.
	v = is(masked(flags, unix.O_ACCMODE|unix.O_TRUNC), unix.O_TRUNC, fail(unix.EACCES), v)
	// This mode is neither reading nor writing, so Landlock lets it open anything.
	v = is(masked(flags, unix.O_ACCMODE), unix.O_ACCMODE, fail(unix.EACCES), v)
	return hasAny(flags, unix.O_PATH, hasAny(flags, unix.O_DIRECTORY, askIf(o.Listings), allow()), v)
}

// guardSockets allows only sockets that must connect before they send, and
// leaves connecting and listening to the broker.
func (o Options) guardSockets(r rules) {
	const typeMask = 0xf
	refuse := fail(unix.EACCES)
	unixTypes := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	pairTypes := unixTypes
	if o.ABI >= abiUnixSockets { // even one of a pair can send datagrams to any address
		pairTypes = []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET, unix.SOCK_DGRAM}
	}
	tcp := oneOf(argument(2), []uint32{0, unix.IPPROTO_TCP}, allow(), fail(unix.EPROTONOSUPPORT))
	// Programs list interfaces with a routing or UDP socket. The broker gives them one that can do no more.
	internet := is(masked(1, typeMask), unix.SOCK_STREAM, tcp, is(nil, unix.SOCK_DGRAM, o.ask(refuse), refuse))
	routing := is(argument(2), unix.NETLINK_ROUTE, o.ask(refuse), refuse)
	r[unix.SYS_SOCKET] = is(argument(0), unix.AF_UNIX, oneOf(masked(1, typeMask), unixTypes, allow(), refuse),
		oneOf(nil, []uint32{unix.AF_INET, unix.AF_INET6}, internet, is(nil, unix.AF_NETLINK, routing, refuse)))
	r[unix.SYS_SOCKETPAIR] = is(argument(0), unix.AF_UNIX, oneOf(masked(1, typeMask), pairTypes, allow(), refuse), refuse)
	r.set(o.ask(refuse), unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_LISTEN)

	// TCP Fast Open connects without connect.
	r.set(hasAny(3, unix.MSG_FASTOPEN, fail(unix.EOPNOTSUPP), allow()), unix.SYS_SENDTO, unix.SYS_SENDMMSG)
	r[unix.SYS_SENDMSG] = hasAny(2, unix.MSG_FASTOPEN, fail(unix.EOPNOTSUPP), allow())
	// A source route sends packets to another host than the one that was checked.
	r[unix.SYS_SETSOCKOPT] = is(argument(1), unix.SOL_IP, is(argument(2), unix.IP_OPTIONS, refuse, allow()),
		is(nil, unix.SOL_IPV6, oneOf(argument(2), []uint32{unix.IPV6_RTHDR, unix.IPV6_2292RTHDR, unix.IPV6_2292PKTOPTIONS}, refuse, allow()), allow()))
}

// guardProcesses has the broker check any process that a call names by number.
func (o Options) guardProcesses(r rules) {
	refuse := fail(unix.EPERM)
	selfOrAsk := func(pid uint32) verdict { return is(argument(pid), 0, allow(), o.ask(refuse)) }
	r.set(selfOrAsk(0), unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETATTR)
	const ioPriorityOfProcess = 1
	r[unix.SYS_SETPRIORITY] = is(argument(0), unix.PRIO_PROCESS, selfOrAsk(1), refuse)
	r[unix.SYS_IOPRIO_SET] = is(argument(0), ioPriorityOfProcess, selfOrAsk(1), refuse)

	// A lease would hold up whoever opens the file outside.
	r[unix.SYS_FCNTL] = is(argument(1), unix.F_SETLEASE, refuse, is(nil, unix.F_SETOWN, selfOrAsk(2), allow()))
	if o.ABI >= abiScopes {
		return
	}
	r.set(selfOrAsk(0), unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO)
	r[unix.SYS_PIDFD_SEND_SIGNAL] = fail(unix.ENOSYS)
	r[unix.SYS_FCNTL] = is(argument(1), unix.F_SETOWN_EX, refuse, r[unix.SYS_FCNTL])
}

// ioctls allows a short list. File systems have many that change a file through
// a descriptor that is open only for reading.
func ioctls() verdict {
	const (
		fionread, fionbio, fionclex, fioclex, fioasync = 0x541b, 0x5421, 0x5450, 0x5451, 0x5452
		fiemap, fsgetxattr                             = 0xc020660b, 0x801c581f
	)
	return oneOf(argument(1), []uint32{
		fionread, fionbio, fionclex, fioclex, fioasync, unix.SIOCATMARK, unix.SIOCOUTQ, unix.SIOCOUTQNSD,
		unix.TCGETS, unix.TCSETS, unix.TCSETSW, unix.TCSETSF, unix.TCGETS2, unix.TCSETS2, unix.TCSETSW2, unix.TCSETSF2,
		unix.TCFLSH, unix.TCSBRK, unix.TIOCGWINSZ, unix.TIOCGPGRP, unix.TIOCMGET, unix.TIOCMSET, unix.TIOCMBIS, unix.TIOCMBIC,
		unix.SIOCGIFCONF, unix.SIOCGIFFLAGS, unix.SIOCGIFINDEX, unix.SIOCGIFNAME, unix.SIOCGIFMTU, unix.SIOCGIFHWADDR,
		unix.FICLONE, unix.FICLONERANGE, unix.FS_IOC_GETFLAGS, fiemap, fsgetxattr,
	}, allow(), fail(unix.ENOTTY))
}
