package wasm

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// leastInterval keeps a meter calm while a run that is nearly out of time waits for the host.
const leastInterval = 2 * time.Millisecond

// A meter watches the time that one run spends. It is the kernel that counts,
// so the worker has no say in it, and neither has the load on the machine.
type meter struct {
	pid     int
	before  time.Duration // the worker's processor time at the start
	expired func()

	mu    sync.Mutex
	left  time.Duration // for computing
	timer *time.Timer   // nil once stopped
}

func startMeter(pid int, limit time.Duration, expired func()) *meter {
	m := &meter{pid: pid, before: processorTime(pid), expired: expired, left: limit}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer = time.AfterFunc(limit, m.look)
	return m
}

func (m *meter) look() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timer == nil {
		return
	}
	if left := m.left - (processorTime(m.pid) - m.before); left > 0 {
		m.timer.Reset(max(left, leastInterval))
	} else {
		m.expired()
	}
}

// add charges the run for a sleep that it is about to take.
func (m *meter) add(sleep time.Duration) {
	m.mu.Lock()
	m.left = max(0, m.left-max(0, sleep))
	m.mu.Unlock()
	m.look()
}

func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timer.Stop()
	m.timer = nil
}

// processorTime is zero for a process that is gone.
func processorTime(pid int) time.Duration {
	const scheduled = 2 // with the pid, this names a clock, as in clock_getcpuclockid(3)
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|scheduled), &used)
	return time.Duration(used.Nano())
}
