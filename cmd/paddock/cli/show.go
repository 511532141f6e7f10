package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

func (a *app) listCommand() *cobra.Command {
	return a.inWorkspace(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the installed plugins",
		Args:    takes(),
		RunE: a.withState(func(ctx context.Context, _ []string) error {
			at, err := a.here()
			if err != nil {
				return err
			}
			plugins, err := ops.List(ctx, a.state, at)
			if err != nil {
				return err
			}
			return a.report(plugins, func() {
				if len(plugins) == 0 {
					a.say("Nothing is installed. Start with `paddock import`, `paddock add` or `paddock install`.")
					return
				}
				rows := [][]string{{"NAME", "VERSION", "STATE", "DESCRIPTION"}}
				for _, p := range plugins {
					rows = append(rows, []string{p.Name, cmp.Or(p.Version, "-"), standing(p), gist(p.Description)})
				}
				a.table("", rows)
			})
		}),
	})
}

// standing says in a few words whether a plugin is served.
func standing(p ops.Summary) string {
	if p.Forbidden {
		return "forbidden by the policy"
	}
	state := "enabled"
	if !p.Enabled {
		state = "disabled"
	} else if !p.Approved {
		state = "not approved"
	}
	if len(p.Workspaces) > 0 && state != "enabled" {
		state += " here"
	}
	if p.Linked {
		state += ", linked"
	}
	for _, trouble := range p.Troubles {
		if !strings.Contains(state, trouble.Brief) {
			state += ", " + trouble.Brief
		}
	}
	if p.Update {
		state += ", update waits for approval"
	} else if len(p.HeldIn) > 0 {
		state += ", changed definitions wait for approval"
	}
	return state
}

func (a *app) showCommand() *cobra.Command {
	return a.onPlugin(a.inWorkspace(&cobra.Command{
		Use:   "show NAME",
		Short: "Show a plugin's grants, tools, settings and recent refusals",
		Args:  takes("NAME"),
		RunE: a.withState(func(ctx context.Context, args []string) error {
			at, err := a.here()
			if err != nil {
				return err
			}
			d, err := ops.Describe(ctx, a.state, args[0], at)
			if err != nil {
				return err
			}
			err = a.report(d, func() {
				a.showHead(d)
				a.showCapabilities(d)
				a.showChildren(d)
				a.section("Off", offRows(d))
				a.section("Tools", toolRows(d))
				a.section("Settings and limits", settingRows(d))
				a.showRefusals(d)
				a.showRequests(d.Requests)
			})
			return cmp.Or(err, a.mendRefusals(ctx, d.Name))
		}),
	}))
}

// signedLine is empty for a plugin that has no package to sign.
func signedLine(signature state.Signature, hash string) string {
	if hash == "" {
		return ""
	}
	return signature.String()
}

func (a *app) showHead(d *ops.Description) {
	a.say("%s: %s", strings.TrimSpace(d.Name+" "+d.Version), standing(d.Summary))
	rows := [][]string{
		{"says", d.Description}, {"from", d.Source}, {"code", d.Hash}, {"signature", signedLine(d.Signature, d.Hash)},
		{"installed", strings.Join(d.Installed, ", ")}, {"log", d.Log},
		{"workspace", d.Workspace}, {"project", d.Project}, {"own decisions in", strings.Join(d.Workspaces, ", ")},
	}
	a.table("  ", slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	for _, note := range d.Notes {
		a.say("  It %s.", plain.Line(note))
	}
	if d.Problem != "" {
		a.say("\nProblem\n%s", indented("  ", d.Problem))
	}
}

func (a *app) showCapabilities(d *ops.Description) {
	var rows [][]string
	for _, c := range d.Capabilities {
		state := "asked for"
		switch {
		case c.Granted:
			state = "granted"
		case c.Denied:
			state = "denied"
		case c.Refused:
			state = "refused"
		}
		rows = append(rows, []string{state, string(c.Capability), c.Sentence})
		for _, detail := range c.Details {
			rows = append(rows, []string{"", "", detail})
		}
	}
	if a.section("Capabilities", rows); d.Exposure != "" {
		a.say("  With these, %s.", d.Exposure)
	}
}

func (a *app) showChildren(d *ops.Description) {
	var rows [][]string
	for _, child := range d.Children {
		add := func(label, text string) { rows = append(rows, []string{"", label, text}) }
		if child.URL == "" {
			rows = append(rows, []string{child.Name, "runs", cmp.Or(plugin.ShellLine(child.Command...), "a command for each call")})
			add("HOME", cmp.Or(child.Home, "thrown away when it stops"))
		} else if rows = append(rows, []string{child.Name, "is at", child.URL}); child.SignedIn {
			add("sign-in", "kept; `paddock logout "+d.Name+"` forgets it")
		}
		for _, home := range child.Homes {
			if home != child.Home {
				add("elsewhere", home)
			}
		}
		for _, held := range child.Held {
			add("held", fmt.Sprintf("%s was %s after approval; `paddock approve %s` shows it", held, held.How, d.Name))
		}
		for _, problem := range child.Problems {
			add("problem", problem.String())
		}
	}
	for _, workspace := range d.HeldIn {
		if workspace != d.Workspace {
			rows = append(rows, []string{"", "held", fmt.Sprintf("changed definitions in %s; `paddock approve %s` shows them", workspace, d.Name)})
		}
	}
	a.section("Children", rows)
}

func offRows(d *ops.Description) (rows [][]string) {
	if d.Off != "" {
		rows = append(rows, []string{d.Name + " " + d.Off})
	}
	for _, part := range d.OffParts {
		rows = append(rows, []string{part.Name + " " + part.Why})
	}
	return rows
}

func toolRows(d *ops.Description) (rows [][]string) {
	for _, tool := range d.Tools {
		description := gist(tool.Description)
		if !tool.Enabled {
			description = "(disabled) " + description
		}
		rows = append(rows, []string{tool.Name, description})
	}
	return rows
}

func settingRows(d *ops.Description) (rows [][]string) {
	for _, setting := range d.Settings {
		value := "(not set)"
		if setting.Value != nil {
			value = *setting.Value
		} else if setting.Default != nil {
			value = *setting.Default + " (default)"
		}
		rows = append(rows, []string{setting.Key, value, cmp.Or(setting.Custody, gist(setting.Description))})
	}
	for _, key := range d.LimitKeys {
		value, _ := d.Limits.Get(key)
		rows = append(rows, []string{key, strconv.Itoa(value), ""})
	}
	return rows
}

func (a *app) showRefusals(d *ops.Description) {
	if len(d.Refusals) > 0 {
		a.say("\nRecent refusals")
	}
	for _, r := range d.Refusals {
		a.say("  %s  %s: %s (%s)", r.Last.Format(time.DateTime), r.Child, r.Cause(), plural(int(r.Count), "time"))
		if r.Grant != "" {
			a.say("    to allow it: %s", r.Grant)
		}
	}
}
