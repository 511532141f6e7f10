package wire

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// linger is how long the memory of a long line is kept for the next one.
const linger = time.Second

// regions lends buffers that hold the longest line. They are mapped, not
// allocated: only the pages in use cost memory, a line is never copied to grow,
// and the collector does not size the heap by them.
var regions regionPool

type regionPool struct {
	mu    sync.Mutex
	free  [][]byte
	timer *time.Timer
}

func (p *regionPool) borrow() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.free) - 1; last >= 0 {
		region := p.free[last]
		p.free = p.free[:last]
		return region, nil
	}
	region, err := unix.Mmap(-1, 0, MaxMessage+len("\n"), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("finding memory for a long message: %w", err)
	}
	return region, nil
}

func (p *regionPool) giveBack(region []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, region)
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer = time.AfterFunc(linger, p.release)
}

// release returns to the system the idle regions, and any copies of long lines
// that were made on the heap.
func (p *regionPool) release() {
	p.mu.Lock()
	idle := p.free
	p.free = nil
	p.mu.Unlock()
	for _, region := range idle {
		_ = unix.Munmap(region) // fails only for a region that was never mapped
	}
	debug.FreeOSMemory()
}
