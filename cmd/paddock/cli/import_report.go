package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest/harness"
	"paddock/manifest/launcher"
	"paddock/manifest/needs"
	"paddock/supervisor/ops/importer"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// presentPlan shows a row for each server, under its file.
func (a *app) presentPlan(plan *importer.Plan, details bool) {
	var rows [][]string
	for i, s := range plan.Servers {
		switch {
		case s.Verdict == importer.Left:
			rows = append(rows, []string{s.Entry, "is left: " + fromHome(s.Reason)})
		case details:
			rows = append(rows, []string{s.Entry, "becomes " + s.Plugin + ": " + s.Runs})
			for _, c := range s.Manifest().Allow {
				rows = append(rows, []string{"", "it " + c.Sentence(capability.Details{NoWorkspace: true})})
			}
			if len(s.Secrets) > 0 {
				rows = append(rows, []string{"", "it takes as secrets: " + strings.Join(s.Secrets, ", ")})
			}
		case s.Host() != "":
			rows = append(rows, []string{s.Entry, strings.Join(append([]string{"remote: sends " + s.Host() + " your calls"}, s.Secrets...), ", ")})
		default:
			rows = append(rows, []string{s.Entry, programOf(s) + ": " + gets(s.Gets)})
		}
		for _, input := range s.Needs {
			rows = append(rows, []string{"", "needs a value for " + input.Key})
		}
		if i+1 == len(plan.Servers) || plan.Servers[i+1].File != s.File {
			a.say("%s, %s: %s", s.Harness.Title(), s.Layer, fromHome(s.Path))
			a.table("  ", rows)
			rows = nil
		}
	}
}

// fromHome shortens the paths in a text that lie in the home folder.
func fromHome(text string) string {
	if home := state.UserHome(); len(home) > 1 {
		return strings.ReplaceAll(" "+text, " "+home+"/", " ~/")[1:]
	}
	return text
}

// programOf names what a server runs: its package, or else its program and any script.
func programOf(s *importer.Server) string {
	server := s.Manifest().Servers[0]
	if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil && len(launch.Packages) > 0 {
		return gist(strings.Join(launch.Packages, " "))
	}
	if script := needs.Script(server.Args); script != "" {
		return filepath.Base(server.Command) + " " + filepath.Base(script)
	}
	return filepath.Base(server.Command)
}

// gets says in a few words what some capabilities allow.
func gets(set capability.Set) string {
	verbs, objects := []string{"reads", "writes", "reaches", "runs", "has"}, map[string][]string{}
	for _, c := range set {
		verb, object := "has", string(c)
		if c == capability.ReadPath(capability.Project) && set.Has(capability.ReadWorkspace) {
			continue
		} else if path, write, ok := c.Path(); ok {
			verb, object = map[bool]string{false: "reads", true: "writes"}[write], fromHome(strings.Replace(path, capability.Project, ".", 1))
		} else if host, ok := c.Host(); ok {
			verb, object = "reaches", host
		} else if program, ok := c.Program(); ok {
			verb, object = "runs", filepath.Base(program)
		} else if c == capability.ReadWorkspace || c == capability.WriteWorkspace {
			verb, object = map[bool]string{false: "reads", true: "writes"}[c == capability.WriteWorkspace], "the workspace"
		}
		objects[verb] = append(objects[verb], object)
	}
	var phrases []string
	for _, verb := range verbs {
		if len(objects[verb]) > 0 {
			phrases = append(phrases, verb+" "+strings.Join(objects[verb], ", "))
		}
	}
	if len(objects["reaches"]) > 0 && len(objects["reads"])+len(objects["writes"]) > 0 {
		phrases = append(phrases, "could send what it reads there")
	}
	return cmp.Or(strings.Join(phrases, "; "), "no files, no network")
}

// presentResult says what has become of the servers that were tried. Of a failure's output it shows one line, or all inFull.
func (a *app) presentResult(plan *importer.Plan, tried []*importer.Server, inFull bool) {
	var rows [][]string
	for _, s := range tried {
		seen := "starts confined"
		if s.Host() != "" {
			seen = "answers"
		}
		started := fmt.Sprintf("%s as %s%s, with %s", seen, s.Plugin, fromHome(forProject(s.Place())), plural(s.Tools, "tool"))
		switch {
		case s.Verdict == importer.Starts:
			rows = append(rows, []string{s.Entry, started})
		case s.Verdict == importer.Untried:
			rows = append(rows, []string{s.Entry, started + ", but keeps its entry: " + s.Reason})
		case len(s.Needs) == 0:
			rows = append(rows, []string{s.Entry, "is left: " + fromHome(s.Reason)})
		}
		if inFull {
			for line := range strings.Lines(s.Output) {
				rows = append(rows, []string{"", "| " + strings.TrimLeft(line, " |")})
			}
		} else if s.Output != "" {
			rows = append(rows, []string{"", "| " + gist(s.Cause())})
		}
		for _, input := range s.Needs {
			rows = append(rows, []string{s.Entry, fmt.Sprintf("needs %s: run `%s`, then import again", input.Key, input.Command)})
		}
		for _, note := range s.Notes {
			rows = append(rows, []string{"", fromHome(note)})
		}
	}
	a.section("Result", rows)
	if !inFull && slices.ContainsFunc(tried, func(s *importer.Server) bool { return s.Output != "" }) {
		a.say("`paddock import --only NAME` tries one again, and shows more of its output.")
	}
	a.presentEdits(plan.Edits, "paddock import --undo")
	if slices.ContainsFunc(tried, func(s *importer.Server) bool { return s.Verdict == importer.Untried }) {
		a.say("To move a server that keeps its entry, call one of its tools with `paddock call`, and import again.\n" +
			"Or move it now with `paddock import --untried`, and answer its requests later with `paddock approve`.")
	}
	if slices.ContainsFunc(tried, func(s *importer.Server) bool { return s.Verdict == importer.Starts && s.Layer == harness.Project }) {
		a.say("The project's file no longer lists its servers. For your teammates, run `paddock export %s` and commit that too.", state.ExportName)
	}
}

func (a *app) presentEdits(edits []importer.Edit, undo string) {
	var paths []string
	for _, e := range edits {
		if path := fromHome(e.Path); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) > 0 {
		a.say("Changed %s. Restart the harness; `%s` reverses this.", strings.Join(paths, ", "), undo)
	}
}

// presentRest ends an import with what it has not dealt with.
func (a *app) presentRest(ctx context.Context, plan *importer.Plan, at project.Place) {
	var outside []string
	for _, s := range plan.Servers {
		if s.Unconfined && !slices.Contains(outside, s.Entry) {
			outside = append(outside, s.Entry)
		}
	}
	if len(outside) > 0 {
		a.say("Still outside Paddock: %s.", strings.Join(outside, ", "))
	}
	for _, note := range plan.Notes {
		a.say("%s", note)
	}
	if missing := a.state.Unapplied(ctx, at); missing != "" {
		a.say("%s", missing)
	}
}
