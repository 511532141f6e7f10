package session

import (
	"cmp"
	"context"
	"strings"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/state"
)

// rootsTimeout bounds the wait for a harness that offers roots and never sends them.
const rootsTimeout = 3 * time.Second

// chooseWorkspace takes the named workspace, or the folder that Paddock started
// in. If that is unfit, the choice stays open for the harness's first root.
func (s *Session) chooseWorkspace() (err error) {
	if s.options.Workspace != "" {
		s.report.Workspace, err = state.NamedWorkspace(s.options.Workspace)
	} else if workspace, unfit := s.state.ImpliedWorkspace(); unfit != nil {
		s.report.Notice = unfit.Error()
		return nil
	} else {
		s.report.Workspace = workspace
	}
	close(s.locating)
	return err
}

// greeted learns who the harness is.
func (s *Session) greeted(harness mcpbridge.Harness) {
	s.mu.Lock()
	s.report.Client = cmp.Or(harness.Name, "unknown")
	s.report.Harness = strings.TrimSpace(harness.Name + " " + harness.Version)
	s.mu.Unlock()
	s.reportSoon()
	if !s.located() {
		s.learning.run(func() { s.settleWorkspace(s.firstRoot(harness)) })
	}
}

// firstRoot returns the first of the harness's roots that can be a workspace.
func (s *Session) firstRoot(harness mcpbridge.Harness) string {
	if harness.Roots == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(s.ctx, rootsTimeout)
	defer cancel()
	roots, _ := harness.Roots(ctx) // without them the workspace is empty, and the notice says so
	for _, root := range roots {
		if workspace, err := s.state.FitWorkspace(root); err == nil {
			return workspace
		}
	}
	return ""
}

// settleWorkspace closes the choice, if it is still open. An empty root means no workspace.
func (s *Session) settleWorkspace(root string) {
	s.settle.Do(func() {
		if s.located() {
			return
		}
		defer close(s.locating)
		s.mu.Lock()
		if s.report.Workspace = root; root == "" {
			s.report.Notice += "; the workspace is empty"
		} else {
			s.report.Notice += "; the workspace is the harness's first root"
		}
		notice := s.report.Notice
		s.mu.Unlock()
		s.options.Log(notice)
		if err := s.refresh(s.ctx); err != nil {
			s.options.Log(err.Error())
		}
	})
}

func (s *Session) located() bool {
	select {
	case <-s.locating:
		return true
	default:
		return false
	}
}

// awaitWorkspace holds a child back until the workspace is final, and says why that is not the usual one if it is not.
func (s *Session) awaitWorkspace(ctx context.Context) (notice string, _ error) {
	if !s.located() {
		select {
		case <-s.locating:
		case <-time.After(rootsTimeout): // a harness need not greet before it calls
			s.settleWorkspace("")
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	_, notice = s.where()
	return notice, nil
}

// Workspace returns the workspace, for a caller that has no harness whose roots might be one.
func (s *Session) Workspace() string {
	s.settleWorkspace("")
	workspace, _ := s.where()
	return workspace
}

// where returns the workspace, and why it is not the usual one if it is not.
func (s *Session) where() (workspace, notice string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report.Workspace, s.report.Notice
}
