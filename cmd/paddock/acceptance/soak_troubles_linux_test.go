package acceptance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A trouble befalls a soak again and again, beside all the others.
type trouble struct {
	name    string
	every   time.Duration // on average
	atLeast int
	befall  func(*rand.Rand)
}

func (s *soak) troubles() []trouble {
	rounds, pause := s.size.rounds, s.size.pause
	troubles := []trouble{
		{"a child or its keeper is killed", pause, 4 * rounds, s.killChild},
		{"a child is stopped for a while", 2 * pause, 2 * rounds, s.stopChild},
		{"serve is killed", 8 * pause, rounds, s.killServe},
		{"serve is stopped for a while", 4 * pause, rounds, s.stopServe},
		{"a harness is suspended", 4 * pause, rounds, s.suspendHarness},
		{"a server wants a new port", 8 * pause, rounds, func(*rand.Rand) { s.port.Store(new(s.acceptAll())) }},
		{"a bound secret is replaced", 8 * pause, rounds, func(*rand.Rand) { s.operateWith(newSoakSecret(), "secret", "bound", "TOKEN") }},
		{"the remote server's tokens expire", 2 * pause, 2 * rounds, func(*rand.Rand) { s.far.expire() }},
		{"the remote server restarts", 4 * pause, rounds, s.far.restart},
		{"a plugin is updated", 4 * pause, rounds, s.update},
		{"a plugin is restarted", 4 * pause, rounds, s.restart},
		{"the disk fills", 8 * pause, rounds, s.fillDisk},
	}
	for _, g := range s.guards {
		troubles = append(troubles, trouble{g.plugin + " loses a grant", 4 * pause, rounds / 2, func(*rand.Rand) { s.revokeForAWhile(g) }})
	}
	return troubles
}

// signalChild sends signals, with a pause after each, to one process below a session.
func (s *soak) signalChild(random *rand.Rand, pause time.Duration, signals ...os.Signal) {
	serve := s.seats[random.IntN(len(s.seats))].Load().cmd.Process.Pid
	pids := descendants(serve)
	if len(pids) == 0 {
		return
	}
	// The handle stays with one process, so once that is known to be ours, a reused number does no harm.
	child, _ := os.FindProcess(pids[random.IntN(len(pids))])
	defer child.Release() //nolint:errcheck // it only closes the handle
	if !descends(child.Pid, serve) {
		return
	}
	for _, signal := range signals {
		_ = child.Signal(signal) // it may have ended
		time.Sleep(pause)
	}
}

func (s *soak) killChild(random *rand.Rand) { s.signalChild(random, 0, syscall.SIGKILL) }

func (s *soak) stopChild(random *rand.Rand) {
	s.signalChild(random, time.Duration(random.IntN(500))*time.Millisecond, syscall.SIGSTOP, syscall.SIGCONT)
}

// killServe spares the first half of the sessions, in which a leak has time to show.
func (s *soak) killServe(random *rand.Rand) {
	h := s.seats[len(s.seats)/2+random.IntN(len(s.seats)/2)].Load()
	h.killed.Store(true)
	_ = h.cmd.Process.Kill() // it may not have been replaced since the last time
}

// stopServe is brief, since a stopped Paddock can enforce no revocation.
func (s *soak) stopServe(random *rand.Rand) {
	serve := s.seats[random.IntN(len(s.seats))].Load().cmd.Process
	_ = serve.Signal(syscall.SIGSTOP) // it may have been killed
	time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
	_ = serve.Signal(syscall.SIGCONT)
}

// suspendHarness is Ctrl-Z: the harness neither reads nor writes, and Paddock gets the signal too.
func (s *soak) suspendHarness(random *rand.Rand) {
	h := s.seats[random.IntN(len(s.seats))].Load()
	h.awake.Lock()
	defer h.awake.Unlock()
	_ = h.cmd.Process.Signal(syscall.SIGTSTP) // it may have been killed
	time.Sleep(time.Duration(random.Int64N(int64(4 * s.size.pause))))
	_ = h.cmd.Process.Signal(syscall.SIGCONT)
}

// soakSecret is in each value of the bound secret, and in each token of the remote server.
const soakSecret = "soaksecret"

func newSoakSecret() string { return fmt.Sprintf("api_%016x%s", rand.Uint64(), soakSecret) }

func (s *soak) update(random *rand.Rand) {
	name := s.plugins[random.IntN(s.size.servers+s.size.commands)]
	s.write("~/plugins/"+name+"/notes.txt", fmt.Sprint(random.Uint64()))
	s.operate("update", name, "--yes")
}

func (s *soak) restart(random *rand.Rand) {
	name := s.plugins[random.IntN(len(s.plugins))]
	for _, g := range s.guards {
		if g.plugin == name {
			g.revoking.Lock()
			defer g.revoking.Unlock()
		}
	}
	s.operate("restart", name)
}

func (s *soak) fillDisk(random *rand.Rand) {
	s.fillings.Add(1)
	defer s.fillings.Add(1)
	filler, err := os.Create(s.disk + "/filler")
	check(s.t, err)
	defer os.Remove(filler.Name())
	defer filler.Close()
	block := make([]byte, 1<<20)
	for err == nil {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		s.t.Error(err)
	}
	time.Sleep(time.Duration(200+random.IntN(1000)) * time.Millisecond)
}

var diskIsFull = regexp.MustCompile(`no space left|disk is full|has no room`)

// operate runs a command until it works. It may fail only for a full disk, and must say so.
func (s *soak) operate(args ...string) { s.operateWith("", args...) }

func (s *soak) operateWith(stdin string, args ...string) {
	for ; !s.t.Failed(); time.Sleep(100 * time.Millisecond) {
		before := s.fillings.Load()
		command := s.command(binary(s.t), args...)
		command.Stdin = strings.NewReader(stdin)
		output, err := command.CombinedOutput()
		if err == nil {
			return
		}
		wasFull := before%2 == 1 || s.fillings.Load() != before
		if !wasFull || !diskIsFull.Match(output) {
			s.t.Errorf("paddock %s, with the disk full: %v: %v\n%s", strings.Join(args, " "), wasFull, err, output)
		}
	}
}

// A guard is a grant that comes and goes, and what became of the calls that need it.
type guard struct {
	plugin, capability string
	grace              time.Duration
	revokedAt          atomic.Pointer[time.Time] // nil unless it is certainly revoked
	revoking           sync.Mutex                // holds off a restart, which would do a revocation's work in every session

	mu                sync.Mutex
	honoured, refused int           // while it was granted, and once the grace was over
	lag               time.Duration // the longest from a revocation to a call that still succeeded
}

func (g *guard) note(c soakCall, success bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch revoked := c.revokedAt != nil && c.revokedAt == g.revokedAt.Load(); {
	case revoked && success:
		g.lag = max(g.lag, c.sent.Sub(*c.revokedAt))
	case revoked && c.sent.Sub(*c.revokedAt) > g.grace:
		g.refused++
	case success:
		g.honoured++
	}
}

func (g *guard) counts() (honoured, refused int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.honoured, g.refused
}

// revokeForAWhile waits for the grant to be used, and then keeps it revoked until it has been missed.
func (s *soak) revokeForAWhile(g *guard) {
	await := func(happened func(honoured, refused int) bool) {
		for end := time.Now().Add(g.grace + 10*time.Second); !happened(g.counts()) && time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
		}
	}
	honouredBefore, refusedBefore := g.counts()
	await(func(honoured, _ int) bool { return honoured > honouredBefore+10 })
	g.revoking.Lock()
	defer g.revoking.Unlock()
	s.operate("revoke", g.plugin, g.capability)
	g.revokedAt.Store(new(time.Now()))
	await(func(_, refused int) bool { return refused > refusedBefore+50 })
	g.revokedAt.Store(nil)
	s.operate("grant", g.plugin, g.capability)
}

func (g *guard) judge(t *testing.T) {
	summary := fmt.Sprintf("%s: honoured %d times, refused %d times, and honoured at most %v after a revocation",
		g.plugin, g.honoured, g.refused, g.lag.Round(time.Millisecond))
	if t.Log(summary); g.honoured == 0 || g.refused == 0 || g.lag > g.grace {
		t.Errorf("want the grant both honoured and refused, and refused within %v", g.grace)
	}
}
