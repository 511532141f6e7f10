package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"paddock/supervisor/ops"
)

func (a *app) installCommand() *cobra.Command {
	var options ops.InstallOptions
	var settings []string
	command := &cobra.Command{
		Use:   "install SOURCE",
		Short: "Install a plugin from a folder, without running any of it",
		Long:  "Copy and hash a plugin, without running any of it. On a terminal, go on to approve it.",
		Args:  takes("SOURCE"),
		RunE: a.withState(func(ctx context.Context, args []string) (err error) {
			if options.Settings, err = pairs("set", settings); err != nil {
				return err
			}
			if options.Workspace, err = a.scope(); err != nil {
				return err
			}
			p, err := a.state.Install(ctx, args[0], options)
			if err != nil {
				return err
			}
			return a.installed(ctx, p, answers{})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Name, "name", "", "install it as `NAME`")
	flags.BoolVar(&options.Link, "link", false, "use the folder in place, for its author: neither code nor definitions are pinned")
	flags.StringArrayVar(&settings, "set", nil, "give a setting, as `KEY=VALUE`; repeatable")
	flags.BoolP("yes", "y", false, "install without asking; approval is still a step of its own")
	return a.scoped(command)
}

// installed reports an install, and goes on to approval if there is someone to answer.
func (a *app) installed(ctx context.Context, p *ops.Plugin, given answers) error {
	title := strings.TrimSpace(p.Name + " " + p.Manifest.Version)
	switch {
	case p.Approved:
		a.say("%s is already installed and approved.", title)
	case p.Version.Linked:
		a.say("Linked %s to %s.", title, p.Dir)
	case p.Pinned():
		a.say("Installed %s (%s).", title, shortHash(p.Version.Hash))
	default:
		a.say("Added %s.", title)
	}
	return a.goOnToApproval(ctx, p, given)
}

func (a *app) goOnToApproval(ctx context.Context, p *ops.Plugin, given answers) error {
	if !p.Approved && (given.unattended() || a.interactive()) {
		return a.approve(ctx, p.Name, p.Workspace, given)
	}
	if !p.Approved {
		a.say("Nothing of it runs until you approve it: %s", a.approveLine(p.Name))
	}
	return a.reportPlugin(ctx, p.Name, p.Workspace)
}

func shortHash(hash string) string { return hash[:min(len(hash), 12)] }

func (a *app) approveLine(name string) string {
	if a.workspace != "" {
		return ops.ShellLine("paddock", "approve", name, "--workspace", a.workspace)
	}
	return ops.ShellLine("paddock", "approve", name)
}

// reportPlugin ends a change by giving those who asked for JSON the plugin as it now stands.
func (a *app) reportPlugin(ctx context.Context, name, workspace string) error {
	if !a.json {
		return nil
	}
	description, err := a.state.Describe(ctx, name, workspace)
	if err != nil {
		return err
	}
	return a.report(description, nil)
}
