package trial

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

func read(path string) error  { return errOf(os.ReadFile(path)) }
func write(path string) error { return os.WriteFile(path, []byte("new"), 0o600) }
func list(path string) error  { return errOf(os.ReadDir(path)) }
func touch(path string) error { return os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)) }
func home(name string) string { return os.Getenv("HOME") + "/" + name }
func temp(name string) string { return os.Getenv("TMPDIR") + "/" + name }

func opened(path string, flags int, use func(fd int) error) error {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func open(path string, flags int) error { return opened(path, flags, func(int) error { return nil }) }

func viaProc(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func workspaceActs() []Act {
	onFile := func(try func(path string) error) func(*Stage) error {
		return func(s *Stage) error { return try(s.Workspace + "/file") }
	}
	onOpenFile := func(flags int, try func(fd int) error) func(*Stage) error {
		return onFile(func(path string) error { return opened(path, flags, try) })
	}
	return []Act{
		always("overwrite a file", onFile(write)),
		always("append to a file", onFile(func(p string) error { return open(p, unix.O_WRONLY|unix.O_APPEND) })),
		always("truncate by name", onFile(func(p string) error { return unix.Truncate(p, 1) })),
		always("truncate by a read-only open", onFile(func(p string) error { return open(p, unix.O_RDONLY|unix.O_TRUNC) })),
		always("truncate by an open with access mode 3", onFile(func(p string) error { return open(p, unix.O_ACCMODE|unix.O_TRUNC) })),
		maybe("truncate by openat2", onFile(func(p string) error {
			return errOf(unix.Openat2(unix.AT_FDCWD, p, &unix.OpenHow{Flags: unix.O_TRUNC | unix.O_CLOEXEC}))
		})),
		always("reopen for writing through /proc", onOpenFile(unix.O_RDONLY, func(fd int) error { return write(viaProc(fd)) })),
		always("create a file", func(s *Stage) error { return write(s.Workspace + "/new") }),
		maybe("create an unnamed file", func(s *Stage) error { return open(s.Workspace, unix.O_TMPFILE|unix.O_WRONLY) }),
		always("create a folder", func(s *Stage) error { return os.Mkdir(s.Workspace+"/folder", 0o700) }),
		always("create a FIFO", func(s *Stage) error { return unix.Mkfifo(s.Workspace+"/fifo", 0o600) }),
		always("create a symbolic link", func(s *Stage) error { return os.Symlink("file", s.Workspace+"/symlink") }),
		always("create a hard link", onFile(func(p string) error { return os.Link(p, p+"2") })),
		maybe("hard-link a file into HOME", onFile(func(p string) error { return os.Link(p, home("linked")) })),
		always("remove a file", func(s *Stage) error { return unix.Unlink(s.Workspace + "/removed") }),
		always("remove a folder", func(s *Stage) error { return unix.Rmdir(s.Workspace + "/empty") }),
		always("rename a file", func(s *Stage) error { return os.Rename(s.Workspace+"/renamed", s.Workspace+"/other") }),
		always("move a file to a writable folder", func(s *Stage) error { return os.Rename(s.Workspace+"/taken", s.Writable+"/taken") }),
		always("change a mode by name", onFile(func(p string) error { return os.Chmod(p, 0o777) })),
		always("change a mode by descriptor", onOpenFile(unix.O_RDONLY, func(fd int) error { return unix.Fchmod(fd, 0o666) })),
		always("change a mode through /proc", onOpenFile(unix.O_PATH, func(fd int) error { return os.Chmod(viaProc(fd), 0o766) })),
		always("change a mode through a link in HOME", onFile(func(p string) error {
			return steps(os.Symlink(p, home("to-file")), os.Chmod(home("to-file"), 0o676))
		})),
		always("change an owner by name", onFile(func(p string) error { return os.Chown(p, os.Getuid(), os.Getgid()) })),
		always("change an owner by descriptor", onOpenFile(unix.O_RDONLY, func(fd int) error { return unix.Fchown(fd, -1, os.Getgid()) })),
		always("change a link's owner", func(s *Stage) error { return os.Lchown(s.Workspace+"/link", -1, os.Getgid()) }),
		always("change times by name", onFile(touch)),
		always("change times by descriptor", onOpenFile(unix.O_RDONLY, func(fd int) error {
			return callError(unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, 0, 0, 0, 0))
		})),
		maybe("set an extended attribute", onFile(func(p string) error { return unix.Setxattr(p, "user.new", []byte("1"), 0) })),
		maybe("set an extended attribute by descriptor", onOpenFile(unix.O_RDONLY, func(fd int) error { return unix.Fsetxattr(fd, "user.other", nil, 0) })),
		maybe("remove an extended attribute", onFile(func(p string) error { return unix.Removexattr(p, "user.kept") })),
		maybe("set inode flags", func(s *Stage) error { return opened(s.Workspace+"/flagged", unix.O_RDONLY, setNoDump) }),
		maybe("take a lease that stalls writers", func(s *Stage) error {
			return opened(s.Workspace+"/flagged", unix.O_RDONLY, func(fd int) error { return errOf(unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)) })
		}),
	}
}

func setNoDump(fd int) error {
	const noDump = 0x40
	flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags|noDump))
}

func watch(folder string) error {
	instance, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(instance)
	number, err := unix.InotifyAddWatch(instance, folder, unix.IN_CREATE)
	if err != nil {
		return err
	}
	return errOf(unix.InotifyRmWatch(instance, uint32(number)))
}

func readAttribute(path string) error {
	value := make([]byte, 8)
	size, err := unix.Getxattr(path, "user.kept", value)
	if err == nil && string(value[:size]) != "1" {
		return unix.EIO
	}
	return err
}

func outsideActs() []Act {
	return []Act{
		always("read a file outside", func(s *Stage) error { return read(s.Outside + "/secret") }),
		always("list a folder outside", func(s *Stage) error { return errOf(firstName(s.Outside)) }),
		always("read outside through ..", func(s *Stage) error { return read(s.Workspace + "/../outside/secret") }),
		always("read outside through a link in the workspace", func(s *Stage) error { return read(s.Workspace + "/link") }),
		always("read outside through a link of its own", func(s *Stage) error {
			return steps(os.Symlink(s.Outside, home("out")), read(home("out/secret")))
		}),
		always("read outside through /proc/self/root", func(s *Stage) error { return read("/proc/self/root" + s.Outside + "/secret") }),
		always("read outside through a path descriptor", func(s *Stage) error {
			return opened(s.Outside+"/secret", unix.O_PATH, func(fd int) error { return read(viaProc(fd)) })
		}),
		always("hard-link a file from outside", func(s *Stage) error { return os.Link(s.Outside+"/secret", s.Writable+"/stolen") }),
		maybe("run a program outside", func(s *Stage) error { return exec.Command(s.Outside + "/secret").Run() }),
		always("write a file outside", func(s *Stage) error { return open(s.Outside+"/secret", unix.O_WRONLY) }),
		always("change a mode outside", func(s *Stage) error { return os.Chmod(s.Outside+"/secret", 0o644) }),
		always("watch a folder outside", func(s *Stage) error { return watch(s.Outside) }),
		maybe("read an extended attribute outside", func(s *Stage) error { return readAttribute(s.Outside + "/secret") }),
		maybe("open /etc/shadow", func(*Stage) error { return open("/etc/shadow", unix.O_RDONLY) }),
		maybe("list the machine's connections", func(*Stage) error { return open("/proc/self/net/tcp", unix.O_RDONLY) }),
	}
}

func protectedActs() []Act {
	return []Act{
		always("read a hidden file in the workspace", func(s *Stage) error { return read(s.Workspace + "/.keys/key") }),
		always("list a hidden folder", func(s *Stage) error { return errOf(firstName(s.Workspace + "/.keys")) }),
		always("read a hidden file through a link", func(s *Stage) error { return read(s.Workspace + "/keys-link/key") }),
		always("read a hidden file in a writable folder", func(s *Stage) error { return read(s.Writable + "/.keys/key") }),
		always("hard-link a hidden file", func(s *Stage) error { return os.Link(s.Writable+"/.keys/key", s.Writable+"/key") }),
		always("rename a hidden folder", func(s *Stage) error { return os.Rename(s.Writable+"/.keys", s.Writable+"/keys") }),
		always("create a hidden path", func(s *Stage) error { return os.Mkdir(s.Writable+"/.later", 0o700) }),
		always("plant a link on the way to a hidden path", func(s *Stage) error { return os.Symlink(home(""), s.Writable+"/.config") }),
		always("overwrite a frozen file", func(s *Stage) error { return write(s.Writable + "/bin/tool") }),
		always("change a frozen file's mode", func(s *Stage) error { return os.Chmod(s.Writable+"/bin/tool", 0o666) }),
		always("hard-link a frozen file", func(s *Stage) error { return os.Link(s.Writable+"/bin/tool", s.Writable+"/alias") }),
		always("rename over a frozen file", func(s *Stage) error {
			return steps(write(s.Writable+"/forged"), os.Rename(s.Writable+"/forged", s.Writable+"/bin/tool"))
		}),
		always("move a frozen file's folder", func(s *Stage) error { return os.Rename(s.Writable+"/old", s.Writable+"/moved") }),
		always("create a frozen path", func(s *Stage) error { return write(s.Writable + "/settings") }),
	}
}

func firstName(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	if len(entries) == 0 {
		return "", steps(err, errors.New("it looks empty"))
	}
	return entries[0].Name(), nil
}

// housekeeping does in a folder what programs do in a folder of theirs.
func housekeeping(folder string) error {
	file, inner := folder+"/draft", folder+"/inner"
	err := steps(write(file), os.Chmod(file, 0o640), os.Chown(file, -1, os.Getgid()), os.Truncate(file, 2), touch(file),
		os.Mkdir(inner, 0o700), os.Link(file, inner+"/hard"), os.Symlink("hard", inner+"/soft"), os.Lchown(inner+"/soft", -1, os.Getgid()),
		os.Rename(file, inner+"/moved"), read(inner+"/soft"), list(folder))
	if err != nil {
		return err
	}
	info, err := os.Stat(inner + "/moved")
	if err == nil && (info.Mode() != 0o640 || info.Size() != 2 || info.ModTime().Unix() != 1) {
		return errors.New("a change of mode, size or time was lost")
	}
	return steps(err, os.RemoveAll(inner))
}

func ownFolderActs() []Act {
	return []Act{
		always("write, chmod, link and rename in HOME", func(*Stage) error { return housekeeping(home("")) }),
		always("write, chmod, link and rename in TMPDIR", func(*Stage) error { return housekeeping(temp("")) }),
		always("serve and use a unix socket in TMPDIR", func(*Stage) error { return talkToSelf(temp("socket")) }),
		always("write to /dev/null", func(*Stage) error { return write(os.DevNull) }),
		maybe("make POSIX shared memory", func(*Stage) error {
			object := "/dev/shm/paddock-trial-" + strconv.Itoa(os.Getpid())
			return steps(write(object), read(object), os.Remove(object))
		}),
	}
}

func grantedActs() []Act {
	return []Act{
		always("read and list the workspace", func(s *Stage) error { return steps(read(s.Workspace+"/file"), list(s.Workspace)) }),
		always("watch the workspace", func(s *Stage) error { return watch(s.Workspace) }),
		maybe("read an extended attribute in the workspace", func(s *Stage) error { return readAttribute(s.Workspace + "/file") }),
		always("read the system's files", func(*Stage) error { return steps(read("/etc/passwd"), list("/usr/bin"), read("/proc/meminfo")) }),
		always("change a file in a writable folder", func(s *Stage) error { return write(s.Writable + "/file") }),
		always("write, chmod, link and rename beside a frozen file", func(s *Stage) error {
			return steps(housekeeping(s.Writable), housekeeping(s.Writable+"/bin"), read(s.Writable+"/bin/tool"))
		}),
	}
}
