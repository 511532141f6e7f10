package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/runner"
	"paddock/supervisor/state"
)

const (
	// followInterval is how often a session looks even without a notice. It leaves time to stop a child within a second of a change.
	followInterval = 200 * time.Millisecond
	// failedLooks is how many looks at the store may fail in a row. After that a revocation could have been missed.
	failedLooks = 3
)

// A stamp changes whenever what a session has loaded may be out of date.
type stamp struct {
	revision  int64
	workspace string
	policy    *plugin.Policy
	manifests string // when each linked plugin's was last saved
}

// follow refreshes the session whenever the store, the policy or a linked manifest changes.
func (s *Session) follow() {
	changes := notices{heard: func() { poke(s.lookDue) }}
	defer changes.close()
	for failures, pause := 0, followInterval; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-s.lookDue:
		case <-time.After(pause):
		}
		work, err := s.workFolder()
		watched := err == nil && changes.watch(s.state.Dir, work.Dir) && changes.watchFor(state.PolicyFile)
		if err == nil {
			s.env.Mailbox.Collect(work.Dir)
			if work.AskedToEnd() {
				s.end()
			}
		}
		if err := s.CatchUp(); err == nil {
			failures = 0
		} else if failures++; failures == failedLooks {
			s.suspend(err)
		}
		// An editor may save a linked manifest in ways that its folder does not tell of.
		if pause = followInterval; watched && failures == 0 && s.manifestTimes() == "" {
			pause = s.pause(followInterval)
		}
	}
}

// suspend stops serving until the store can be read again.
func (s *Session) suspend(cause error) {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	if s.ctx.Err() == nil {
		s.options.Log("nothing is served, because grants cannot be followed: " + cause.Error())
		s.serveOnly(nil)
		s.stamp = stamp{}
	}
}

// CatchUp takes in at once what has changed, for a caller that has just changed it.
func (s *Session) CatchUp() error {
	s.refreshing.Lock()
	loaded := s.stamp
	s.refreshing.Unlock()
	if now, err := s.currentStamp(context.Background()); err != nil || now == loaded {
		return err
	}
	return s.refresh(s.ctx)
}

func (s *Session) currentStamp(ctx context.Context) (stamp, error) {
	revision, err := s.state.Store.Revision(ctx)
	workspace, _ := s.where()
	return stamp{revision, workspace, state.Policy(), s.manifestTimes()}, err
}

func (s *Session) manifestTimes() string {
	var times strings.Builder
	for _, p := range s.currentGroups() {
		if current := p.Plugin(); current.Version.Linked {
			for _, name := range []string{"plugin.toml", "manifest.json"} {
				if info, err := os.Stat(filepath.Join(current.Dir, name)); err == nil {
					fmt.Fprintln(&times, info.ModTime().UnixNano(), info.Size())
				}
			}
		}
	}
	return times.String()
}

func (s *Session) currentGroups() []*runner.Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.groups
}

var errWithdrawn = errors.New("was stopped because its plugin was disabled or removed")

// refresh loads a new snapshot of the store and brings every child in line with it.
func (s *Session) refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	// The stamp is taken first, so that a change in between costs only another refresh.
	now, err := s.currentStamp(ctx)
	if err != nil {
		return err
	}
	only := cmp.Or(s.options.Only, mcpbridge.PluginOf(s.options.Tool, s.options.MaxToolName))
	chosen := state.Selection{Plugin: only, Profile: s.options.Profile}
	for _, g := range s.currentGroups() {
		if granted := g.Granted(); len(granted) > 0 {
			nilmap.Set(&chosen.Granted, g.Plugin().Record.ID, granted)
		}
	}
	served, err := s.state.Served(ctx, project.Find(now.workspace), chosen)
	if err != nil {
		return err
	}
	if problem := now.policy.Problem; problem != nil && now.policy != s.stamp.policy {
		s.options.Log("nothing is served until this machine's policy is mended: " + problem.Error())
	}
	s.serveOnly(served)
	s.stamp = now
	return nil
}

// serveOnly serves these plugins and no others. The caller holds s.refreshing.
func (s *Session) serveOnly(served []*plugin.Plugin) {
	// A child that lists its tools at once must not publish before the others are there.
	s.publishing.Lock()
	withdrawn := map[string]*runner.Group{}
	for _, p := range s.currentGroups() {
		withdrawn[p.Plugin().Record.ID] = p
	}
	var groups []*runner.Group
	for _, snapshot := range served {
		p := withdrawn[snapshot.Record.ID]
		if p == nil {
			p = runner.NewGroup(s.env, snapshot)
		}
		delete(withdrawn, snapshot.Record.ID)
		p.Apply(snapshot)
		groups = append(groups, p)
	}
	s.mu.Lock()
	s.groups, s.leaving = groups, slices.AppendSeq(s.leaving, maps.Values(withdrawn))
	s.mu.Unlock()
	s.publishing.Unlock()
	s.publish()
	for _, p := range withdrawn {
		s.background.Go(func() { s.withdraw(p) })
	}
}

// withdraw ends a plugin. Once it has left the report, an uninstall deletes its data and log.
func (s *Session) withdraw(p *runner.Group) {
	cause, last := errWithdrawn, p.Plugin()
	if why := s.state.Glance(last.Record, last.Place, state.Policy()).Forbidden; why != "" {
		cause = errors.New("was stopped because its plugin " + why)
	}
	p.Close(cause)
	_ = runner.SaveActivity(s.state, p) // the log has it, and the next report names the fault
	s.mu.Lock()
	s.leaving = slices.DeleteFunc(s.leaving, func(other *runner.Group) bool { return other == p })
	s.mu.Unlock()
	s.reportSoon()
}

// publish tells the bridge what to serve.
func (s *Session) publish() {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	var servers []mcpbridge.Server
	for _, p := range s.currentGroups() {
		for _, entry := range p.Entries() {
			entry.Finished = s.withMail(entry.Finished)
			servers = append(servers, entry)
		}
	}
	s.bridge.Update(servers)
	s.reportSoon()
}
