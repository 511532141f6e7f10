package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"paddock/manifest/scan"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
)

// atOnce is how many plugins are built or started together.
const atOnce = 4

// Progress hears the step that a plugin is at, or "" when it is done. It is called from several goroutines.
type Progress func(plugin, step string)

// leads reports whether a server that is ready is the first for its plugin and workspace. Two harnesses often list the same.
func (s *Server) leads() bool { return s.Verdict == Ready && s.leader() == s }

func (s *Server) leader() *Server {
	return s.plan.Servers[slices.IndexFunc(s.plan.Servers, func(other *Server) bool {
		return other == s || other.installed && other.Plugin == s.Plugin && other.Workspace == s.Workspace
	})]
}

// Leaders returns the servers that are ready, one for each approval.
func (p *Plan) Leaders() []*Server {
	return slices.DeleteFunc(slices.Clone(p.Servers), func(s *Server) bool { return !s.leads() })
}

// each does a step for all leaders, side by side, and leaves those for which it fails.
func (p *Plan) each(ctx context.Context, progress Progress, step func(*Server) error) {
	byPlugin := map[string][]*Server{}
	for _, s := range p.Leaders() {
		byPlugin[s.Plugin] = append(byPlugin[s.Plugin], s)
	}
	var running errgroup.Group
	running.SetLimit(atOnce)
	for name, servers := range byPlugin {
		running.Go(func() error {
			defer progress(name, "")
			for _, s := range servers {
				if err := ctx.Err(); err != nil {
					s.Leave(err)
				} else if err := step(s); err != nil {
					s.fail(ctx, err)
				}
			}
			return nil
		})
	}
	_ = running.Wait() // no step returns an error
}

// Build builds the plugins that need it, and takes each as far as its review.
func (p *Plan) Build(ctx context.Context, progress Progress) {
	p.each(ctx, progress, func(s *Server) error {
		served, err := p.state.Plugin(ctx, s.Plugin, s.Place())
		if err != nil {
			return err
		} else if s.approved = served.Approved; s.approved && served.Record.Pending != nil {
			return fmt.Errorf("a new version of %s waits; run `paddock approve %[1]s` and import again", s.Plugin)
		}
		step, err := ops.BeginApproval(ctx, p.state, ops.Request{Name: s.Plugin, For: s.Place(), Here: p.state.Here()})
		if build, ok := step.(*ops.Build); ok {
			step, err = s.build(ctx, build, progress)
		}
		if err != nil {
			return err
		}
		s.review = step.(*ops.Review)
		for _, q := range s.review.Questions {
			if !s.approved && !q.Refused {
				s.review.Granted = s.review.Granted.With(q.Capability)
			}
		}
		s.proposals = s.review.Proposals()
		return nil
	})
}

func (s *Server) build(ctx context.Context, build *ops.Build, progress Progress) (ops.Step, error) {
	s.built = true
	p, err := build.Run(ctx, ops.BuildOptions{Hosts: s.plan.options.BuildHosts, Progress: func(step string) { progress(s.Plugin, step) }})
	if err != nil {
		return nil, err
	}
	progress(s.Plugin, "scanning")
	findings, err := ops.Scan(ctx, p)
	if err != nil {
		return nil, err
	} else if alarms := len(findings.Alarms()); alarms > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("alarms in its code: %d; `paddock scan %s` lists them", alarms, s.Plugin))
	}
	return build.Next(ctx)
}

// Proposals returns what a person should be asked before the server's next start.
func (s *Server) Proposals() []ops.Proposal { return s.proposals }

// Answer takes the proposals that a person has accepted. With no person to ask, call it with asked false.
func (s *Server) Answer(ctx context.Context, accepted []ops.Proposal, asked bool) {
	proposals := s.proposals
	s.proposals, s.retry = nil, len(accepted) > 0
	for _, proposal := range proposals {
		var err error
		switch {
		case slices.ContainsFunc(accepted, func(other ops.Proposal) bool { return other.Sentence == proposal.Sentence }):
			err = s.review.Accept(ctx, proposal)
		case proposal.Login != "" && (proposal.Required || !asked):
			s.wait("it needs a copy of ~/%s; to allow that, run `%s` on a terminal", proposal.Login, s.again())
		case s.trial != nil && !asked && s.Verdict == Ready:
			s.wait("it did not start without %s; to allow that, run `%s` on a terminal", capabilitiesOf(proposals), s.again())
		}
		if err != nil {
			s.Leave(err)
		}
	}
}

func capabilitiesOf(proposals []ops.Proposal) string {
	var names []string
	for _, proposal := range proposals {
		if proposal.Capability != "" {
			names = append(names, string(proposal.Capability))
		}
	}
	return strings.Join(names, " or ")
}

// wait keeps a server's entry, and its plugin as far as that has come, until the person has done something.
func (s *Server) wait(format string, args ...any) {
	s.Verdict, s.Reason = NeedsInput, fmt.Sprintf(format, args...)
}

func (s *Server) again() string { return plugin.ShellLine("paddock", "import", "--only", s.Entry) }

// Start starts each plugin once, confined, unless it has been started with the same grants. It reports whether any
// was. One that fails may have new proposals.
func (p *Plan) Start(ctx context.Context, progress Progress) bool {
	due := func(s *Server) bool { return s.trial == nil || s.retry }
	if !slices.ContainsFunc(p.Leaders(), due) {
		return false
	}
	p.each(ctx, progress, func(s *Server) error {
		if !due(s) {
			return nil
		}
		progress(s.Plugin, "starting")
		step, err := s.review.Next(ctx)
		if err != nil {
			return err
		}
		if s.trial, s.retry = step.(*ops.Trial), false; s.Host() != "" {
			return s.checkSignIn(ctx)
		} else if s.trial.Failure != nil && !s.approved {
			s.proposals = s.trial.Proposals()
		}
		return nil
	})
	return true
}

// Alarms returns what the scan has found in the definitions of a server that has started.
func (s *Server) Alarms() scan.Findings {
	if s.approved || s.trial.Failure != nil {
		return nil
	}
	return s.trial.Findings().Alarms()
}

// Approve approves the plugins that have started, and carries over what their harnesses had switched off.
func (p *Plan) Approve(ctx context.Context) {
	for _, s := range p.Servers {
		leader := s.leader()
		switch {
		case s.Verdict != Ready:
			continue
		case leader != s && !leader.isServed():
			s.Verdict, s.Reason = leader.Verdict, leader.Reason
			continue
		case s.signInNeed == SignInOffered:
			s.wait("its calls may need a sign-in; to sign in or do without, run `%s` on a terminal", s.again())
			continue
		case s.signInNeed == SignInRequired:
			s.wait("it needs a sign-in; run `%s` on a terminal", s.again())
			continue
		}
		var err error
		switch {
		case leader != s:
		case s.trial.Failure != nil && s.Host() != "":
			err = fmt.Errorf("it did not answer: %w", s.trial.Listings[0].Err)
		case s.trial.Failure != nil:
			err = fmt.Errorf("it did not start: %w", s.trial.Listings[0].Err)
		case !s.approved:
			_, err = s.trial.Next(ctx)
		}
		if err == nil {
			err = s.confirm(ctx)
		}
		if err != nil {
			s.fail(ctx, err)
		}
	}
}
