package wasm

import (
	"fmt"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

const (
	pageSize = 64 << 10
	// keptMemory stays with the worker between runs, since zeroing a page costs less than faulting it in.
	keptMemory = 8 << 20
)

// A memory is the one mapping that serves as each instance's linear memory in turn. Growing it copies nothing.
type memory struct {
	mapping []byte
	used    int
	full    func() // does not return
}

func (m *memory) reserve(limit int, full func()) (err error) {
	m.full = full
	if m.mapping, err = unix.Mmap(-1, 0, limit, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE); err != nil {
		return fmt.Errorf("cannot be given %d MiB of memory: %w", limit>>20, err)
	}
	return nil
}

// Allocate implements [experimental.MemoryAllocator]. An instance has at most one memory.
func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements [experimental.LinearMemory].
func (m *memory) Reallocate(size uint64) []byte {
	if size > uint64(len(m.mapping)) {
		m.full()
	}
	m.used = int(size)
	return m.mapping[:size:size]
}

// Free implements [experimental.LinearMemory]. The work is left to wipe, which no caller waits for.
func (m *memory) Free() {}

// wipe leaves nothing of one run for the next.
func (m *memory) wipe() error {
	kept, used := min(m.used, keptMemory), m.used
	clear(m.mapping[:kept])
	if m.used = 0; used == kept {
		return nil
	}
	return unix.Madvise(m.mapping[kept:used], unix.MADV_DONTNEED)
}
