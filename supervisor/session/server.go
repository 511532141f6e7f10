package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor"
	"paddock/supervisor/offer"
	"paddock/supervisor/ops"
	"paddock/supervisor/policy"
)

const defaultIdle = 10 * time.Minute

// A server is a long-lived child, an [[mcp]] server or main, as a peer of the bridge.
type server struct {
	plugin  *plugin
	name    string
	journal *journal
	life    *supervisor.Child[*instance]
	spec    atomic.Pointer[spec]
	// lostState is why the child last stopped after it had been used, until a caller is told.
	lostState atomic.Pointer[error]

	mu      sync.Mutex
	live    *mcpbridge.Offer // what it last offered in this session
	held    []string         // the definitions of live that wait for approval
	learned bool             // it has been started just to see that
}

// A spec is a child as one snapshot has it.
type spec struct {
	*ops.Plugin
	child policy.Child
}

func newServer(p *plugin, snapshot *ops.Plugin, child policy.Child) *server {
	s := &server{plugin: p, name: child.Name, journal: newJournal(p, child.Name)}
	s.spec.Store(&spec{snapshot, child})
	s.life = supervisor.New(supervisor.Config[*instance]{
		Start: s.start, Idle: s.idleLimit, Changed: s.changed,
		Needed: func(running *instance) bool { return running.link.Subscribed() },
	})
	return s
}

func (s *server) start(ctx context.Context) (*instance, error) {
	current := s.spec.Load()
	began := time.Now()
	protocol := s.plugin.session.bridge.Protocol(current.LastOffer(current.child))
	started, err := s.plugin.connect(ctx, current, protocol, s.journal, s.explainEnd)
	if err != nil {
		return nil, err
	}
	s.journal.say("started as process %d in %v", started.PID(), time.Since(began).Round(time.Millisecond))
	if _, notice := s.plugin.session.where(); notice != "" {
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

func (s *server) title() string { return s.spec.Load().Title(s.name) }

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
		s.journal.say("is %v; `paddock restart %s` switches it on", supervisor.ErrCutOff, s.plugin.name)
	case supervisor.Running:
		if status.Reason != nil && s.journal.used() {
			s.lostState.Store(&status.Reason)
		}
	}
	s.plugin.session.reportSoon()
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
	if err := s.plugin.session.awaitWorkspace(ctx); err != nil {
		return nil, err
	}
	running, err := s.life.Borrow(ctx)
	if errors.Is(err, supervisor.ErrCutOff) {
		return nil, fmt.Errorf("%s is %w\nAsk the person to look at `paddock logs %s`; `paddock restart %[3]s` switches it on", s.title(), err, s.plugin.name)
	} else if err != nil {
		return nil, fmt.Errorf("%s %w", s.title(), err)
	}
	return running.link, nil
}

// Return implements [mcpbridge.Peer].
func (s *server) Return(*mcpbridge.Link) { s.life.Return() }

func (s *server) entry() mcpbridge.Server {
	current := s.spec.Load()
	entry := current.Entry(current.child, s.liveOffer())
	entry.Peer, entry.Changed, entry.Finished = s, s.offered, s.finished
	return entry
}

func (s *server) liveOffer() *mcpbridge.Offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live
}

// offered takes in what the running child offers now.
func (s *server) offered(live mcpbridge.Offer) {
	current := s.spec.Load()
	held := current.Held(current.child, &live)
	s.journal.saw(current, live)
	if len(held) > 0 {
		// At once, since a grant records anew whatever the store does not know to be held.
		_ = s.plugin.session.saveActivity(s.plugin) // a store that cannot take this takes no grant either
	}
	s.mu.Lock()
	known := s.held
	s.live, s.held = &live, names(held)
	s.mu.Unlock()
	for _, change := range held {
		if !slices.Contains(known, change.String()) {
			s.journal.say("%s was %s after approval and is held; `paddock approve %s` shows it", change, change.How, current.Name)
		}
	}
	s.plugin.session.publish()
}

// heldNames names the definitions that wait for approval.
func (s *server) heldNames() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.spec.Load(); s.live == nil {
		return names(current.Held(current.child, nil))
	}
	return s.held
}

func names(changes []offer.Change) (all []string) {
	for _, change := range changes {
		all = append(all, change.String())
	}
	return all
}

// finished notes a call, and returns what its caller should know beside the result.
func (s *server) finished(call mcpbridge.Call) string {
	note := s.journal.finished(call)
	if call.Failed && note != "" {
		note = joinLines(note, s.takeUpNewPath())
	}
	if s.lostState.Load() == nil {
		return note
	}
	// A server that is known to hold state always says so; another only when it may explain a failure.
	if reason := s.lostState.Swap(nil); reason != nil && (call.Failed || s.idleLimit() == 0) {
		note = joinLines(note, fmt.Sprintf("Paddock: %s has been started again since the last call, so what it held in memory is gone. It %s.",
			s.title(), strings.TrimSuffix(firstLine((*reason).Error()), ".")))
	}
	return note
}

// takeUpNewPath restarts a child that cannot open what it was granted, since
// that appeared after its start. It returns what to tell the caller, if it did.
func (s *server) takeUpNewPath() string {
	running, ok := s.life.Current()
	if !ok {
		return ""
	}
	i := slices.IndexFunc(running.absent, exists)
	if i < 0 {
		return ""
	}
	path := running.absent[i]
	s.life.Retire(fmt.Errorf("was stopped to take up %s", path))
	return fmt.Sprintf("Paddock: %s is newer than the sandbox of %s, which is being started again. The call may work if it is repeated.", path, s.title())
}

var (
	errRestarted = errors.New("was stopped by `paddock restart`")
	errRevoked   = errors.New("was stopped because a grant was revoked")
	errOutdated  = errors.New("was stopped to take up new code, settings or grants")
)

// apply moves the server to a new snapshot, stopping its process if that is due.
func (s *server) apply(next *ops.Plugin, child policy.Child, restart bool) {
	before := s.spec.Swap(&spec{next, child})
	s.life.Reconsider()
	site := s.plugin.session.state.Site
	if restart || !before.sameLaunch(next, child, site) || !before.SameRecord(next, child) {
		s.mu.Lock()
		s.live, s.held, s.learned = nil, nil, false
		s.mu.Unlock()
	}
	switch running, ok := s.life.Current(); {
	case restart:
		s.life.Stop(errRestarted)
	case next.Off(child) != "":
		s.life.Stop(errRevoked)
	case !ok:
		// One that is starting is doing so under the old terms, and one that is cut off may now work.
		if !before.sameLaunch(next, child, site) {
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
}

// learnIfUnrecorded starts the child, once, if that is the only way to know its offer.
func (s *server) learnIfUnrecorded() {
	current := s.spec.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live != nil || s.learned || !current.Unrecorded(current.child) {
		return
	}
	s.learned = true
	session := s.plugin.session
	session.learning.run(func() {
		link, err := s.Borrow(session.ctx)
		if err != nil {
			return // the log has the cause
		}
		defer s.Return(link)
		if live, err := survey(session.ctx, link, current.Plugin); err == nil {
			s.offered(live)
		} else if session.ctx.Err() == nil {
			s.journal.say("%v", err)
		}
	})
}
