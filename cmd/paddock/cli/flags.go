package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/capability"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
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
			plugins, _ := ops.List(command.Context(), a.state, project.Place{}) // a shell has nowhere to show an error
			for _, p := range plugins {
				names = append(names, p.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return command
}

// scoped gives a command that changes something the flag that limits it to one project.
func (a *app) scoped(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.workspace, "workspace", "", "only for the project that `DIR` is in (default all projects)")
	return command
}

// scope returns the place whose project a change is for. The zero value is all.
func (a *app) scope() (project.Place, error) { return state.NamedPlace(a.workspace) }

// inWorkspace gives a command that looks or runs the flag that says where.
func (a *app) inWorkspace(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.workspace, "workspace", "", "use `DIR` as the workspace (default $CLAUDE_PROJECT_DIR, else the current folder)")
	return command
}

// here returns the place that the person is looking at. Outside any workspace, they see what holds everywhere.
func (a *app) here() (project.Place, error) {
	if a.workspace != "" {
		return a.scope()
	}
	return a.state.Here(), nil
}

// pairs reads the values of a repeated KEY=VALUE flag.
func pairs(flag string, values []string) (map[string]string, error) {
	var all map[string]string
	for _, pair := range values {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usagef("--%s %q is not KEY=VALUE", flag, pair)
		}
		nilmap.Set(&all, key, value)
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
