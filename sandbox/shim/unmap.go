package shim

import (
	"syscall"
	"unsafe"
)

// elfStart is the start of this program's file, which debug/elf cannot be imported to read.
type elfStart struct {
	_        [16]byte
	kind     uint16
	_        [14]byte
	table    uint64 // where segments is
	_        [16]byte
	count    uint16
	_        [6]byte
	segments [16]struct {
		kind, flags            uint32
		_, address, _, _, size uint64
		_                      uint64
	}
}

// UnmapProgram unmaps this program's read-only pages, most of which only its start has needed.
// They stay in the page cache while there is room, and are mapped again when they are used.
func UnmapProgram() {
	const fixedAddresses, loaded, writable = 2, 1, 2 // ET_EXEC, PT_LOAD, PF_W
	fd, err := syscall.Open("/proc/self/exe", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	var file elfStart
	_, _ = syscall.Read(fd, (*[unsafe.Sizeof(file)]byte)(unsafe.Pointer(&file))[:]) // after a failure it is of no kind
	if syscall.Close(fd); file.kind != fixedAddresses || file.table != uint64(unsafe.Offsetof(file.segments)) {
		return
	}
	for i, segment := range file.segments {
		if i < int(file.count) && segment.kind == loaded && segment.flags&writable == 0 {
			_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, uintptr(segment.address), uintptr(segment.size), syscall.MADV_DONTNEED)
		}
	}
}
