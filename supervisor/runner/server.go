package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

const defaultIdle = 10 * time.Minute

// A server is a long-lived child, an [[mcp]] server or main, as a peer of the bridge.
type server struct {
	group   *Group
	name    string
	journal *journal
	life    *supervisor.Child[*instance]
	spec    atomic.Pointer[spec]
	// lostState is why the child last stopped after it had been used, until a caller is told.
	lostState atomic.Pointer[error]

	mu      sync.Mutex
	live    *mcpbridge.Definitions // what it last offered in this session
	held    []string               // the definitions of live that wait for approval
	learned bool                   // it has been started just to see that
}

// A spec is a child as one snapshot has it.
type spec struct {
	plugin *plugin.Plugin
	child  plugin.Child
}

func newServer(g *Group, child plugin.Child, j *journal) *server {
	s := &server{group: g, name: child.Name, journal: j}
	s.spec.Store(&spec{g.Plugin(), child})
	s.life = supervisor.New(supervisor.Config[*instance]{
		Start: s.start, Idle: s.idleLimit, Changed: s.changed,
		Needed: func(running *instance) bool { return running.link.Subscribed() },
		// A remote server may be out of reach, or want a sign-in, for hours and through no fault of its own.
		OnDemand: func() bool { return s.spec.Load().child.IsRemote() },
		Abandoned: func(old *instance, why error) {
			old.abandoned.Store(&why)
			j.say("%v %v", old.backing, why)
		},
	})
	return s
}

func (s *server) start(ctx context.Context) (*instance, error) {
	current := s.spec.Load()
	began := time.Now()
	options := s.group.env.LinkOptions(current.plugin.Protocol(current.child))
	started, err := s.group.connect(ctx, *current, options, s.journal, s.explainEnd)
	if err != nil {
		if current.child.IsRemote() { // a crash is logged as its state changes
			s.journal.say("%v", err)
		}
		return nil, err
	}
	supervisor.TrimMemorySoon()
	s.journal.say("started as %v in %v", started.backing, time.Since(began).Round(time.Millisecond))
	if notice, _ := s.group.env.AwaitWorkspace(ctx); notice != "" {
		s.journal.say("%s", notice)
	}
	return started, nil
}

// explainEnd words the failure of the calls that were in flight when the child ended.
func (s *server) explainEnd(ended error) string {
	if status := s.life.Status(); status.State == supervisor.Stopping || status.State == supervisor.Stopped {
		ended = status.Reason
	}
	return fmt.Sprintf("%s %v\nThe call was not repeated, and may or may not have taken effect.", s.title(), ended)
}

func (s *server) title() string { return s.spec.Load().plugin.Title(s.name) }

func (s *server) idleLimit() time.Duration {
	if minutes := s.spec.Load().child.IdleMinutes; minutes != nil {
		return time.Duration(*minutes) * time.Minute
	}
	return defaultIdle
}

func (s *server) changed(status supervisor.Status) {
	if status.State == supervisor.Restarting || status.State == supervisor.CutOff {
		s.journal.crashed()
	}
	switch status.State {
	case supervisor.Restarting, supervisor.Stopping:
		s.journal.say("%v", status.Reason)
	case supervisor.CutOff:
		s.journal.say("%v", status.Reason)
		s.journal.say("is %v; `paddock restart %s` switches it on", supervisor.ErrCutOff, s.group.name)
	case supervisor.Running:
		if status.Reason != nil && s.journal.used() {
			s.lostState.Store(&status.Reason)
		}
	}
	s.group.env.StatusChanged()
}

// TryBorrow implements [mcpbridge.Peer].
func (s *server) TryBorrow() *mcpbridge.Link {
	if running, ok := s.life.TryBorrow(); ok {
		return running.link
	}
	return nil
}

// Borrow implements [mcpbridge.Peer].
func (s *server) Borrow(ctx context.Context) (*mcpbridge.Link, error) {
	if _, err := s.group.env.AwaitWorkspace(ctx); err != nil {
		return nil, err
	}
	running, err := s.life.Borrow(ctx)
	if errors.Is(err, supervisor.ErrCutOff) {
		return nil, fmt.Errorf("%s is %w\nAsk the person to look at `paddock logs %s`; `paddock restart %[3]s` switches it on", s.title(), err, s.group.name)
	} else if err != nil {
		return nil, fmt.Errorf("%s %w", s.title(), err)
	}
	return running.link, nil
}

// Return implements [mcpbridge.Peer].
func (s *server) Return(link *mcpbridge.Link) {
	s.life.Return(func(lent *instance) bool { return lent.link == link })
}

// finished notes a call, and returns what its caller should know beside the result.
func (s *server) finished(call mcpbridge.Call) string {
	note := s.journal.finished(call)
	if call.Failed {
		note = joinLines(note, s.takeUpNewProgram())
	}
	if s.lostState.Load() == nil {
		return note
	}
	// A server that is known to hold state always says so; another only when it may explain a failure.
	if reason := s.lostState.Swap(nil); reason != nil && (call.Failed || s.idleLimit() == 0) {
		note = joinLines(note, fmt.Sprintf("Paddock: %s has been started again since the last call, so what it held in memory is gone. It %s.",
			s.title(), strings.TrimSuffix(supervisor.Summary(*reason), ".")))
	}
	return note
}

// takeUpNewProgram restarts a child that cannot run a granted program, since
// that appeared after its start. It returns what to tell the caller, if it did.
func (s *server) takeUpNewProgram() string {
	running, ok := s.life.Current()
	if !ok || running.NewProgram() == "" {
		return ""
	}
	path := running.NewProgram()
	s.life.Retire(fmt.Errorf("was stopped to take up %s", path))
	return fmt.Sprintf("Paddock: %s is newer than the sandbox of %s, which is being started again. The call may work if it is repeated.", path, s.title())
}

// apply moves the server to a new snapshot, stopping its process if that is due.
func (s *server) apply(next *plugin.Plugin, child plugin.Child, restart bool) {
	before := s.spec.Swap(&spec{next, child})
	s.life.Reconsider()
	defer s.learn()
	site := s.group.env.State.Site
	if restart || !before.sameStart(next, child, site) || !before.plugin.AcceptedAt(child).Equal(next.AcceptedAt(child)) {
		s.mu.Lock()
		s.live, s.held, s.learned = nil, nil, false
		s.mu.Unlock()
	}
	switch running, ok := s.life.Current(); {
	case restart:
		s.life.Stop(errRestarted)
	case child.Off != "":
		s.life.Stop(errRevoked)
	case !ok:
		// One that is starting is doing so under the old terms, and one that is cut off may now work.
		if !before.sameStart(next, child, site) {
			s.life.Stop(errOutdated)
		}
	default:
		switch running.reconcile(next, child, site(next.Workspace)) {
		case revoked:
			s.life.Stop(errRevoked)
		case outdated:
			s.life.Retire(errOutdated)
		}
	}
	// These come last, since the one that was running may have gone among them meanwhile.
	for _, old := range s.life.Draining() {
		if restart {
			s.life.StopDraining(errRestarted)
		} else if child.Off != "" || old.reconcile(next, child, site(next.Workspace)) == revoked {
			s.life.StopDraining(errRevoked)
		}
	}
}

func (s *server) report(report *store.ChildReport) {
	status := s.life.Status()
	report.State, report.Crashes, report.Held = string(status.State), status.Crashes, s.heldNames()
	for _, old := range s.life.Draining() {
		if pid := old.PID(); pid != 0 {
			report.Draining = append(report.Draining, pid)
		}
	}
	if status.Reason != nil {
		report.Reason = status.Reason.Error()
	}
	if running, ok := s.life.Current(); ok {
		report.PID, report.MemoryMB = running.PID(), running.Memory()>>20
	}
}

func (s *server) close(reason error) { s.life.Close(reason) }
