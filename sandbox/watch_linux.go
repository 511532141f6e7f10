package sandbox

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"paddock/sandbox/proctree"
)

// homeGauges has the gauge of each HOME that lasts.
var homeGauges sync.Map

// limitDisk sets the quota, and fails if earlier children have used it up.
func (p *Process) limitDisk(policy Policy) error {
	if p.room = math.MaxInt64; policy.DiskMB == 0 {
		return nil
	}
	p.quota = &proctree.Quota{Limit: int64(policy.DiskMB) << 20, Home: proctree.NewGauge(p.own[0]), Temporary: proctree.NewGauge(p.own[1])}
	if policy.Home != "" {
		kept, _ := homeGauges.LoadOrStore(policy.Home, p.quota.Home)
		p.quota.Home, _ = kept.(*proctree.Gauge)
	}
	room := p.quota.Room(func() []int { return nil })
	switch p.room = room.Least(); {
	case room.UnderLimit < 0:
		return ErrOutOfDisk
	case room.OnDisk < 0:
		return ErrDiskFull
	}
	return nil
}

// watch kills the tree when it passes a limit.
func (p *Process) watch(meter *proctree.Meter, limit proctree.Usage, ended <-chan struct{}) {
	timer := time.NewTimer(16 * time.Millisecond) // many commands are over by then
	defer timer.Stop()
	var room atomic.Int64
	var measuring sync.Mutex // a walk of the folders must not hold up the looks at memory
	room.Store(p.room)
	for usage := (proctree.Usage{}); ; {
		select {
		case <-ended:
			return
		case <-timer.C:
		}
		active := meter.Stale()
		if active {
			usage = meter.Measure()
		}
		p.memory.Store(usage.Memory)
		p.exit.OutOfMemory, p.exit.TooManyTasks = usage.Memory > limit.Memory, usage.Tasks > limit.Tasks
		if p.exit.OutOfMemory || p.exit.TooManyTasks {
			p.keeper.kill()
			return
		}
		headroom := limit.Memory - usage.Memory + limit.Memory/5 // it may pass the limit by a fifth
		if active && p.quota != nil && measuring.TryLock() {
			go func() {
				defer measuring.Unlock()
				left := p.quota.Room(p.tree().Members)
				if room.Store(left.Least()); left.Least() < 0 {
					p.outOfDisk.CompareAndSwap(nil, &left)
					p.keeper.kill()
				}
			}()
		}
		if active {
			headroom = min(headroom/2, room.Load())
		}
		timer.Reset(untilNextLook(headroom))
	}
}

// untilNextLook is about the time that a very fast allocation needs to take so
// many bytes. Waking up is nearly all that an idle child costs, so looks fall on
// a common grid, and children share them.
func untilNextLook(headroom int64) time.Duration {
	const bytesPerMillisecond = 4 << 20
	interval := 256 * time.Millisecond
	for interval.Milliseconds() > max(headroom/bytesPerMillisecond, 4) {
		interval /= 2
	}
	return interval - time.Duration(time.Now().UnixNano())%interval
}
