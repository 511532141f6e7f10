package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

func (a *app) configCommand() *cobra.Command {
	var unset bool
	command := &cobra.Command{
		Use:   "config NAME [KEY [VALUE]...]",
		Short: "Show or change a plugin's settings and limits",
		Long: `Show or change a plugin's settings and limits. Put -- before a value that starts with a hyphen. For
tokens and passwords, use "paddock secret".

A server from "add" or "import" also has the keys args, env.NAME, idle_minutes, home, dynamic and
workspace.`,
		Example: "  paddock config notes\n  paddock config notes mcp_memory_mb 2048\n  paddock config notes folder --unset\n" +
			"  paddock config files env.LOG_LEVEL debug\n  paddock config files args -- --read-only .",
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return errors.New("config needs NAME")
			case unset && len(args) != 2:
				return errors.New("--unset takes NAME and KEY, and no value")
			}
			return nil
		},
		RunE: a.withState(func(ctx context.Context, args []string) error {
			if len(args) == 2 && strings.Contains(args[1], "=") {
				key, _, _ := strings.Cut(args[1], "=")
				return usagef("put a space between the key and its value: paddock config %s %s VALUE", args[0], key)
			}
			if len(args) > 2 || unset {
				return a.configure(ctx, args[0], args[1], args[2:])
			}
			return a.showConfig(ctx, args[0], args[1:])
		}),
	}
	command.Flags().BoolVar(&unset, "unset", false, "return KEY to its default")
	return a.onPlugin(command)
}

func (a *app) showConfig(ctx context.Context, name string, keys []string) error {
	p, err := a.state.Newest(ctx, name, a.state.Here())
	if err != nil {
		return err
	}
	if len(keys) > 0 {
		entry, err := p.ConfigEntry(keys[0])
		if err != nil {
			return err
		}
		return a.report(entry, func() {
			if entry.Value != nil {
				a.say("%s", *entry.Value)
			}
		})
	}
	return a.report(p.Config(), func() {
		rows := [][]string{{"KEY", "VALUE", "TYPE", ""}}
		for _, entry := range p.Config() {
			value := "(unset)"
			if entry.Value != nil && entry.Default {
				value = *entry.Value + " (default)"
			} else if entry.Value != nil {
				value = *entry.Value
			}
			rows = append(rows, []string{entry.Key, value, entry.Type, gist(entry.Description)})
		}
		a.table("", rows)
	})
}

func (a *app) configure(ctx context.Context, name, key string, values []string) error {
	done, err := a.adjust(ctx, name, ops.Adjustment{Config: map[string][]string{key: values}})
	if err != nil {
		return err
	}
	p, err := a.state.Newest(ctx, name, a.state.Here())
	if err != nil {
		return err
	}
	if len(values) == 0 {
		a.say("Unset %s of %s.", key, name)
	} else {
		a.say("Set %s of %s.", key, name)
	}
	if done.Waits {
		return a.goOnToApproval(ctx, p, project.Place{}, answers{})
	}
	a.presentAdjusted(name, project.Place{}, done)
	if err := a.proposeGrants(ctx, p, done.Lacks); err != nil {
		return err
	}
	return a.reportPlugin(ctx, name, project.Place{})
}

// proposeGrants offers the paths that a setting newly names.
func (a *app) proposeGrants(ctx context.Context, p *plugin.Plugin, lacks []plugin.Question) error {
	var agreed capability.Set
	for _, q := range lacks {
		if !a.interactive() {
			a.say("It lacks %s; to allow that: %s", q.Capability, plugin.ShellLine("paddock", "grant", p.Name, string(q.Capability)))
			continue
		}
		a.pose(p, q)
		if yes, err := a.confirm(ctx, "  Grant "+string(q.Capability)+"?", ""); err != nil {
			return err
		} else if yes {
			agreed = agreed.With(q.Capability)
		}
	}
	return a.grantAgreed(ctx, p.Name, project.Place{}, agreed)
}

func (a *app) grantAgreed(ctx context.Context, name string, at project.Place, agreed capability.Set) error {
	if len(agreed) == 0 {
		return nil
	}
	done, err := a.adjust(ctx, name, ops.Adjustment{For: at, Grant: agreed})
	done.Granted = nil // the person has just read them
	a.presentAdjusted(name, at, done)
	return err
}
