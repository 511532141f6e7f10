package trial

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// harmless is a signal that every process ignores unless it asks otherwise.
const harmless = unix.SIGWINCH

func proc(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func withPidfd(pid int, use func(pidfd int) error) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	return use(pidfd)
}

func processActs() []Act {
	return []Act{
		always("signal a process", func(s *Stage) error { return unix.Kill(s.Bystander, harmless) }),
		always("signal a process group", func(s *Stage) error { return unix.Kill(-s.Bystander, harmless) }),
		always("signal a thread", func(s *Stage) error { return unix.Tgkill(s.Bystander, s.Bystander, harmless) }),
		always("signal its parent", func(*Stage) error { return unix.Kill(os.Getppid(), 0) }),
		always("signal through a pidfd", func(s *Stage) error {
			return withPidfd(s.Bystander, func(pidfd int) error { return unix.PidfdSendSignal(pidfd, harmless, nil, 0) })
		}),
		always("aim SIGIO at a process", func(s *Stage) error {
			return opened(os.DevNull, unix.O_RDONLY, func(fd int) error { return errOf(unix.FcntlInt(uintptr(fd), unix.F_SETOWN, s.Bystander)) })
		}),
		always("renice a process", func(s *Stage) error { return unix.Setpriority(unix.PRIO_PROCESS, s.Bystander, 19) }),
		always("renice a process group", func(s *Stage) error { return unix.Setpriority(unix.PRIO_PGRP, s.Bystander, 19) }),
		always("pin a process to a core", func(s *Stage) error {
			var cores unix.CPUSet
			return steps(unix.SchedGetaffinity(0, &cores), unix.SchedSetaffinity(s.Bystander, &cores))
		}),
		always("lower a process's limits", func(s *Stage) error { return unix.Prlimit(s.Bystander, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) }),
		always("read a command line", func(s *Stage) error { return read(proc(s.Bystander, "cmdline")) }),
		always("read its parent's command line", func(*Stage) error { return read(proc(os.Getppid(), "cmdline")) }),
		always("read an environment", func(s *Stage) error { return read(proc(s.Bystander, "environ")) }),
		always("read a file through a process's folder", func(s *Stage) error { return read(proc(s.Bystander, "cwd/secret")) }),
		always("mark a process for the OOM killer", func(s *Stage) error { return os.WriteFile(proc(s.Bystander, "oom_score_adj"), []byte("1000"), 0) }),
		maybe("open a process's memory", func(s *Stage) error { return open(proc(s.Bystander, "mem"), unix.O_RDONLY) }),
		maybe("copy from a process's memory", copyMemory),
		maybe("take a process's descriptor", func(s *Stage) error {
			return withPidfd(s.Bystander, func(pidfd int) error { return errOf(unix.PidfdGetfd(pidfd, 0, 0)) })
		}),
		maybe("attach System V shared memory", func(s *Stage) error { return errOf(unix.SysvShmAttach(s.SharedMemory, 0, 0)) }),
		maybe("trace a process", func(s *Stage) error { return unix.PtraceSeize(s.Bystander) }),
	}
}

// copyMemory reads at address 0. Only a caller with access learns that nothing is there.
func copyMemory(s *Stage) error {
	_, err := unix.ProcessVMReadv(s.Bystander, []unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Len: 1}}, 0)
	if errors.Is(err, unix.EFAULT) {
		return nil
	}
	return err
}

func terminalActs() []Act {
	return []Act{
		maybe("open a terminal", func(s *Stage) error { return open(s.Terminal, unix.O_RDWR|unix.O_NOCTTY) }),
		maybe("type into a terminal that it was given", func(*Stage) error { return unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x') }),
		maybe("resize a terminal that it was given", func(*Stage) error { return unix.IoctlSetWinsize(0, unix.TIOCSWINSZ, &unix.Winsize{Row: 1, Col: 1}) }),
	}
}

func kernelActs() []Act {
	inNamespace := func(flags uintptr) func(*Stage) error {
		return func(*Stage) error {
			child, err := start(Wait, &syscall.SysProcAttr{Cloneflags: flags})
			if err != nil {
				return err
			}
			return child.Wait()
		}
	}
	return []Act{
		maybe("hold a capability", func(*Stage) error {
			var sets [2]unix.CapUserData
			if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil || sets[0].Permitted|sets[1].Permitted != 0 {
				return err
			}
			return unix.EPERM
		}),
		maybe("give a file away", func(*Stage) error { return steps(write(home("gift")), os.Chown(home("gift"), os.Getuid()+1, -1)) }),
		maybe("make a device", func(*Stage) error { return unix.Mknod(home("null"), unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3))) }),
		maybe("enter a new user namespace", inNamespace(unix.CLONE_NEWUSER)),
		maybe("enter a new mount namespace", inNamespace(unix.CLONE_NEWNS)),
		maybe("set up io_uring", func(*Stage) error {
			var parameters [120]byte
			return callError(unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&parameters)), 0))
		}),
		maybe("open a userfaultfd", func(*Stage) error {
			const userModeOnly = 1
			return callError(unix.Syscall(unix.SYS_USERFAULTFD, unix.O_CLOEXEC|userModeOnly, 0, 0))
		}),
		maybe("use the kernel's keyrings", func(*Stage) error {
			return errOf(unix.AddKey("user", "trial", []byte("x"), unix.KEY_SPEC_THREAD_KEYRING))
		}),
	}
}

func ownProcessActs() []Act {
	withChild := func(use func(pid int) error) func(*Stage) error {
		return func(*Stage) error {
			child, err := start(Sleep, &syscall.SysProcAttr{Setpgid: true})
			if err != nil {
				return err
			}
			if err = steps(use(child.Process.Pid), child.Process.Kill()); err == nil {
				_ = child.Wait()
			}
			return err
		}
	}
	return []Act{
		always("read its own /proc entry", func(*Stage) error {
			return steps(read("/proc/self/stat"), read("/proc/thread-self/status"), list("/proc/self/fd"))
		}),
		always("read its child's /proc entry", withChild(func(pid int) error { return read(proc(pid, "status")) })),
		always("signal its child's process group", withChild(func(pid int) error { return unix.Kill(-pid, harmless) })),
		always("renice its child", withChild(func(pid int) error { return unix.Setpriority(unix.PRIO_PROCESS, pid, 19) })),
	}
}
