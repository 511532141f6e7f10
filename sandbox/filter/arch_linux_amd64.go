package filter

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_X86_64

// amd64 keeps the calls from before the *at family.

func olderOpenCalls() []uint32 { return []uint32{unix.SYS_OPEN} }

func olderLookupCalls() []uint32 { return []uint32{unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS} }

func olderAttributeCalls() []uint32 {
	return []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
}

func olderEntryCalls() []uint32 {
	return []uint32{unix.SYS_CREAT, unix.SYS_MKDIR, unix.SYS_MKNOD, unix.SYS_RMDIR, unix.SYS_UNLINK, unix.SYS_SYMLINK, unix.SYS_LINK, unix.SYS_RENAME}
}
