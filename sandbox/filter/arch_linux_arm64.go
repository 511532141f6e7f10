package filter

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

// arm64 has only the *at family.

func olderOpenCalls() []uint32      { return nil }
func olderLookupCalls() []uint32    { return nil }
func olderAttributeCalls() []uint32 { return nil }
func olderEntryCalls() []uint32     { return nil }
