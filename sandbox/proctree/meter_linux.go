package proctree

import (
	"maps"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a tree holds.
type Usage struct {
	Memory int64 // resident bytes
	Tasks  int   // processes and threads
}

// Holdings say where a tree could keep memory that its processes do not show.
type Holdings struct {
	Own, Granted []string    // writable folders, which count if they are in memory
	MadeMemfd    func() bool // one may be held in nothing but a message
}

// Meter measures one tree again and again. It is not safe for concurrent use.
type Meter struct {
	tree     Tree
	limit    Usage
	holdings Holdings

	started, taken time.Time
	clocks         map[int]int64 // each process's CPU time at the last measurement
	members        []int         // as last seen

	leastShared, lastShared int64 // of the machine's shared memory
	lastProduced            int64 // what the tree had produced, less its private memory
	coinciding              int64 // the growth of shared memory that this could explain
}

// NewMeter returns a meter for a tree that has just started. The limit is where the exact
// figure starts to matter: below it, memory that processes share is counted for each of them.
func NewMeter(tree Tree, limit Usage, holdings Holdings) *Meter {
	shared := sharedOnMachine()
	return &Meter{tree: tree, limit: limit, holdings: holdings, started: time.Now(), leastShared: shared, lastShared: shared}
}

// Stale reports whether the usage may have changed. Asking costs next to nothing:
// a process that has not run has neither allocated nor forked.
func (m *Meter) Stale() bool {
	for pid, before := range m.clocks {
		if cpuTime(pid) != before {
			return true
		}
	}
	return time.Since(m.taken) > time.Minute
}

func cpuTime(pid int) int64 {
	const schedulerClock = 2
	var spent unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent) != nil {
		return -1
	}
	return spent.Nano()
}

// share is one process's part of the tree's memory, in bytes.
type share struct {
	thread int   // one that is alive; a first thread that has left reports nothing
	plain  int64 // private pages. Those of files do not count, since the kernel can drop them.
	shared int64 // mapped pages of memfds, tmpfs files and shared anonymous memory
}

// Measure returns the tree's usage.
func (m *Meter) Measure() (usage Usage) {
	m.taken = time.Now()
	m.clocks = map[int]int64{int(m.tree): cpuTime(int(m.tree))}
	var shares []share
	var members []int
	largest, made := int64(0), produced(int(m.tree))
	memfds := map[uint64]int64{}
	m.tree.walk(func(pid int) bool {
		m.clocks[pid], members = cpuTime(pid), append(members, pid)
		thread, status := liveStatus(pid)
		s := share{thread, status.Number("RssAnon") << 10, status.Number("RssShmem") << 10}
		shares, largest = append(shares, s), max(largest, s.plain+s.shared)
		made += produced(pid) - s.plain
		Descriptors(thread, func(_ int, file *unix.Stat_t) {
			if file.Dev == memfdDevice() {
				memfds[file.Ino] = file.Blocks * 512
			}
		})
		usage.Tasks += int(status.Number("Threads"))
		return usage.Tasks <= m.limit.Tasks
	})
	if len(members) > 0 {
		m.members = members
	}
	held := m.held(shares, memfds, made)
	usage.Memory = total(shares, held)
	// Dividing shared pages takes milliseconds, which a runaway child must not get.
	if usage.Memory > m.limit.Memory && largest <= m.limit.Memory && usage.Tasks <= m.limit.Tasks {
		for i := range shares {
			shares[i].divide()
		}
		usage.Memory = total(shares, held)
	}
	return usage
}

// LastSeen returns the processes that the tree had when it was last seen with
// any. Once the keeper is gone, they can be found in no other way.
func (m *Meter) LastSeen() []int { return m.members }

func liveStatus(pid int) (thread int, status Fields) {
	if status = Status(pid); status.Text("State") == "Z" {
		for _, name := range names(path(pid, "task")) {
			if thread, _ = strconv.Atoi(name); thread != pid {
				return thread, Status(thread)
			}
		}
	}
	return pid, status
}

// divide replaces resident sizes by proportional ones.
func (s *share) divide() {
	rollup := Fields(read(path(s.thread, "smaps_rollup")))
	if len(rollup) > 0 || Status(s.thread).Text("VmRSS") == "" {
		s.shared = rollup.Number("Pss_Shmem") << 10
		s.plain = rollup.Number("Pss_Anon") << 10
	}
}

// held returns the shared memory that the tree keeps, mapped or not.
func (m *Meter) held(shares []share, memfds map[uint64]int64, made int64) int64 {
	onMachine := sharedOnMachine()
	m.coinciding = max(0, m.coinciding+min(onMachine-m.lastShared, max(0, made-m.lastProduced)))
	m.leastShared, m.lastShared, m.lastProduced = min(m.leastShared, onMachine), onMachine, made
	open, growth := sum(memfds), onMachine-m.leastShared
	if growth <= open || total(shares, growth) <= m.limit.Memory/2 { // a closer look would change nothing that matters
		return open
	}
	var threads []int
	possible := map[uint64]int64{}
	for _, s := range shares {
		threads = append(threads, s.thread)
		extents(s.thread, possible)
	}
	maps.Copy(possible, memfds) // their size is known
	own, _ := inMemory(m.holdings.Own, m.started, threads)
	unseen := m.coinciding
	if len(possible) == 0 && !m.holdings.MadeMemfd() { // then only a granted folder can hold it
		_, recent := inMemory(m.holdings.Granted, m.started, threads)
		unseen = min(unseen, recent)
	}
	return max(open, min(growth, max(sum(possible)+own, unseen)))
}

func sum(sizes map[uint64]int64) (bytes int64) {
	for _, size := range sizes {
		bytes += size
	}
	return bytes
}

// total counts shared memory once, whether it is mapped or only held.
func total(shares []share, held int64) int64 {
	var plain, mapped int64
	for _, s := range shares {
		plain, mapped = plain+s.plain, mapped+s.shared
	}
	return plain + max(mapped, held)
}

// memfdDevice is the kernel's own tmpfs, on which every memfd lies.
var memfdDevice = sync.OnceValue(func() uint64 {
	var stat unix.Stat_t
	if fd, err := unix.MemfdCreate("", unix.MFD_CLOEXEC); err == nil {
		_ = unix.Fstat(fd, &stat)
		_ = unix.Close(fd)
	}
	return stat.Dev
})
