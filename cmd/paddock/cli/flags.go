package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

// takes checks for a command's arguments by name. One in brackets may be left out.
func takes(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return fmt.Errorf("%s does not take the argument %q", command.Name(), args[len(names)])
		}
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s needs %s", command.Name(), names[len(args)])
		}
		return nil
	}
}

// onPlugin completes a command whose first argument is an installed plugin.
func (a *app) onPlugin(command *cobra.Command) *cobra.Command {
	command.ValidArgsFunction = func(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 && a.open(command.Context()) == nil {
			defer a.state.Close()
			plugins, _ := a.state.List(command.Context(), store.Everywhere) // a shell has nowhere to show an error
			for _, plugin := range plugins {
				names = append(names, plugin.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

// scoped gives a command that changes something the flag that limits it to one workspace.
func (a *app) scoped(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.workspace, "workspace", "", "only for the workspace `DIR` (default all)")
	return command
}

// scope returns the workspace that a change is for.
func (a *app) scope() (string, error) {
	if a.workspace == "" {
		return store.Everywhere, nil
	}
	return ops.NamedWorkspace(a.workspace)
}

// inWorkspace gives a command that looks or runs the flag that says where.
func (a *app) inWorkspace(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.workspace, "workspace", "", "the workspace `DIR` (default $CLAUDE_PROJECT_DIR, else the current folder)")
	return command
}

// here returns the workspace that the person is looking at.
func (a *app) here() (string, error) {
	if a.workspace != "" {
		return ops.NamedWorkspace(a.workspace)
	}
	workspace, _ := a.state.ImpliedWorkspace() // outside any, they see what holds everywhere
	return workspace, nil
}

// pairs reads the values of a repeated KEY=VALUE flag.
func pairs(flag string, values []string) (map[string]string, error) {
	var all map[string]string
	for _, pair := range values {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usagef("--%s %q is not KEY=VALUE", flag, pair)
		}
		store.Set(&all, key, value)
	}
	return all, nil
}

func capabilities(texts []string) (capability.Set, error) {
	set, err := ops.ParseCapabilities(texts)
	if err != nil {
		return nil, usageError{err}
	}
	return set, nil
}

// The directions in which a span can lead from now.
const back, ahead = -1, 1

// moment reads a time, or a span from now.
func moment(flag, text string, direction int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.Atoi(strings.TrimSuffix(text, "d")); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, direction*days), nil
	}
	if span, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(time.Duration(direction) * span), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if when, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return when, nil
		}
	}
	return time.Time{}, usagef("--%s %q is not a time; write it as 2h, 7d or 2027-01-31", flag, text)
}
