package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
	"paddock/supervisor/ops/importer"
	"paddock/supervisor/remote"
)

func (a *app) importCommand() *cobra.Command {
	var options importer.Options
	var dryRun, details, undo bool
	command := &cobra.Command{
		Use:   "import [HARNESS | FILE]",
		Short: "Move your harnesses' servers into Paddock",
		Long: `Move the MCP servers that your harnesses already run into Paddock.

Paddock shows what each server would get, and asks. It then starts each server in the sandbox. A
server's entry is removed from the harness only after the server has listed its tools.

Name a HARNESS or a FILE to import only from there. HARNESS is one of:

  ` + harnessNames() + `.`,
		Example: "  paddock import\n  paddock import codex --yes\n  paddock import --only github\n  paddock import --undo",
		Args:    takes("[HARNESS | FILE]"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if options.Target = strings.Join(args, ""); undo {
				waiting, err := importer.Waiting(a.state, options.Target)
				if err != nil {
					return err
				}
				return a.undo(ctx, options.Target, options.Unattended, waiting, func(importer.Edit) bool { return true })
			}
			at, err := a.here()
			if err != nil {
				return err
			}
			if options.BuildHosts, err = ops.ParseHosts(options.BuildHosts); err != nil {
				return usageError{err}
			}
			options.Workspace = at.Workspace
			plan, err := importer.Find(ctx, a.state, options)
			if err != nil {
				return err
			}
			a.presentPlan(plan, details)
			acts := !dryRun && (options.Target != "" || options.Unattended || a.interactive())
			switch count := len(movable(plan)); {
			case count > 0 && acts:
				err = a.moveIn(ctx, plan, options.Unattended, details || len(options.Only) > 0)
			case count > 0:
				a.say("Nothing has changed. Import on a terminal, or with --yes, to move %s.", plural(count, "server"))
			case len(plan.Unread) == 0:
				if a.say("There is no server to move."); acts {
					err = plan.Commit(ctx) // which notes what it has seen
				}
			}
			a.presentRest(ctx, plan, at)
			for _, unread := range plan.Unread {
				err = errors.Join(err, errors.New(unread))
			}
			return errors.Join(err, a.report(plan, func() {}))
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&options.Unattended, "yes", "y", false, "do not ask; grant only what each entry names and its recipe lists")
	flags.StringArrayVar(&options.Only, "only", nil, "only the server `NAME`, even if it failed before; repeatable")
	flags.StringArrayVar(&options.BuildHosts, "build-host", nil, "also let the builds reach `HOST`; repeatable")
	flags.BoolVar(&options.NoRecipe, "no-recipe", false, "do not use Paddock's recipes for well-known servers")
	flags.BoolVar(&options.Untried, "untried", false, "move servers that have not had a successful call, even if their harness cannot show questions")
	flags.BoolVar(&details, "details", false, "show each server's command, and what it gets in full sentences")
	flags.BoolVar(&dryRun, "dry-run", false, "only show what would be moved")
	flags.BoolVar(&undo, "undo", false, "put the entries back, and uninstall their plugins but keep their data")
	command.MarkFlagsMutuallyExclusive("dry-run", "undo")
	command.MarkFlagsMutuallyExclusive("only", "undo")
	return a.inWorkspace(command)
}

func movable(plan *importer.Plan) []*importer.Server {
	return slices.DeleteFunc(slices.Clone(plan.Servers), func(s *importer.Server) bool { return s.Verdict == importer.Left })
}

func (a *app) moveIn(ctx context.Context, plan *importer.Plan, yes, inFull bool) (err error) {
	servers, answer := movable(plan), answerYes
	question := "Move " + plural(len(servers), "server") + " into Paddock?"
	if !yes && !a.interactive() {
		return a.goAhead(ctx, false, question, errDeclined)
	}
	for !yes {
		if answer, err = a.askOneOf(ctx, question, answerDetails, answerChoose); err != nil || answer == answerNo {
			return cmp.Or(err, errDeclined)
		} else if answer != answerDetails {
			break
		}
		a.presentPlan(plan, true)
	}
	for _, s := range servers {
		if err := a.installServer(ctx, s, yes, answer == answerChoose); errors.Is(err, errNoAnswer) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		} else if err != nil {
			s.Leave(err)
		}
	}
	if err := a.startServers(ctx, plan, yes); err != nil {
		return err
	}
	err = plan.Commit(ctx)
	a.presentResult(plan, servers, inFull)
	return err
}

// installServer gets a server ready to be built. If the person chooses, it is also approved, as `approve --details` does.
func (a *app) installServer(ctx context.Context, s *importer.Server, yes, choosing bool) error {
	if choosing {
		if err := a.goAhead(ctx, false, "\nMove "+s.Entry+"?", errors.New("you chose to leave it")); err != nil {
			return err
		}
	}
	if err := s.Install(ctx); err != nil || yes {
		return err
	}
	if err := a.askInputs(ctx, s); err != nil || !choosing || s.Verdict != importer.Ready {
		return err
	}
	if p, err := a.state.Plugin(ctx, s.Plugin, s.Place()); err != nil || p.Approved {
		return err
	}
	step := *a // the import has the one report
	step.stdout, step.json = a.prose(), false
	return step.approve(ctx, s.Plugin, s.Place(), answers{details: true})
}

// startServers takes the servers through their approvals together, so that what they propose is one question.
func (a *app) startServers(ctx context.Context, plan *importer.Plan, yes bool) error {
	a.withProgress(func(report func(name, step string)) { plan.Build(ctx, report) })
	for started := true; started; {
		var all, accepted proposals
		leaders := plan.Leaders()
		for _, s := range leaders {
			all = append(all, proposalsOf(s.Plugin, s.Proposals())...)
		}
		if !yes {
			var err error
			if accepted, err = a.askProposals(ctx, all); err != nil {
				return err
			}
		}
		for _, s := range leaders {
			if s.Answer(ctx, accepted.of(s.Plugin), !yes); !yes && s.SignInNeed() != importer.NoSignIn {
				if err := a.offerSignIn(ctx, s); err != nil {
					return err
				}
			}
		}
		a.withProgress(func(report func(name, step string)) { started = plan.Start(ctx, report) })
	}
	for _, s := range plan.Leaders() {
		if alarms := s.Alarms(); len(alarms) > 0 {
			a.say("\nThe scan of %s's definitions:", s.Plugin)
			a.presentFindings(alarms, 0)
			if err := a.goAhead(ctx, yes, "Approve "+s.Plugin+" anyway?", errors.New("you did not accept its alarms")); err != nil {
				s.Leave(err)
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	plan.Approve(ctx)
	return nil
}

// offerSignIn asks first, since a sign-in holds up the import until it is finished.
func (a *app) offerSignIn(ctx context.Context, s *importer.Server) error {
	const without = "move it without one"
	question, others := "\n%s needs a sign-in to %s. Sign in now?", []string(nil)
	if s.SignInNeed() == importer.SignInOffered {
		question, others = "\n%s lists its tools to anyone, but its calls may need a sign-in to %s. Sign in now?", []string{without}
	}
	answer, err := a.askOneOf(ctx, fmt.Sprintf(question, s.Plugin, s.Host()), others...)
	if answer == without {
		s.SkipSignIn()
	} else if err == nil {
		s.SignIn(ctx, func(in *ops.SignIn, options remote.LoginOptions) error {
			if answer != answerYes {
				return errors.New("it needs a sign-in")
			}
			return a.login(ctx, in, options, true)
		})
	}
	return err
}

// askInputs asks for each value that the server lacks. An empty answer leaves it for later.
func (a *app) askInputs(ctx context.Context, s *importer.Server) error {
	for _, input := range slices.Clone(s.Needs) {
		ask, prompt := a.askLine, fmt.Sprintf("%s needs %s (Enter to skip): ", s.Plugin, input.Key)
		if input.Secret {
			ask = a.askSecret
		}
		value, err := ask(ctx, prompt)
		if err != nil {
			return errNoAnswer
		} else if value == "" {
			return nil
		}
		if err := s.Give(ctx, input.Key, value); err != nil {
			return err
		}
	}
	return nil
}
