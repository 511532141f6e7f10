// Package editor stands behind context.get and docs.edit, with the Neovims that the person has running.
//
// Start with [Editor]. What runs inside Neovim is in editor.lua.
package editor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"paddock/capability/host"
	"paddock/supervisor/backend/desktop"
	"paddock/supervisor/backend/files"
)

// An Editor is the open documents of one workspace. It implements [host.Editor].
type Editor struct {
	Workspace string
	Folder    *files.Folder
	// Frozen reports whether a real path is one that no grant lets a plugin change.
	Frozen func(path string) bool
}

// Context returns where the person last worked in the workspace.
func (e Editor) Context(ctx context.Context) (host.Context, error) {
	found, latest := host.Context{Workspace: e.Workspace}, int64(-1)
	if e.Workspace == "" {
		return found, nil
	}
	for _, socket := range sockets() {
		var place struct {
			Path, LineText, Selection string
			Line                      int
			Used                      int64
		}
		// One that is busy has no place to tell.
		if ask(ctx, socket, "place", e.Workspace+"/", &place) != nil || place.Path == "" || place.Used <= latest {
			continue
		}
		if file, err := e.Folder.Real(place.Path); err == nil {
			found.File, found.Line, found.LineText, found.Selection = file, place.Line, place.LineText, place.Selection
			latest = place.Used
		}
	}
	return found, nil
}

// A change is a [host.Edit] in whole lines.
type change struct {
	Line   int      `json:"line"`
	Remove int      `json:"remove"`
	Lines  []string `json:"lines"`
	Old    []string `json:"old,omitzero"`
}

// Edit changes an open buffer, and saves nothing.
func (e Editor) Edit(ctx context.Context, p host.EditParams) (none host.Nothing, _ error) {
	file, err := e.Folder.Real(p.Path)
	if err != nil {
		return none, err
	}
	path := filepath.Join(e.Workspace, file)
	if e.Frozen(path) {
		return none, &host.Refusal{Target: p.Path, Why: "that path is protected, and no capability opens it"}
	}
	if err := e.Folder.Changeable(file); err != nil {
		return none, err
	}
	changes := make([]change, len(p.Edits))
	for i, edit := range p.Edits {
		if changes[i] = (change{edit.Line, edit.Remove, lines(edit.Text), nil}); edit.Old != nil {
			changes[i].Old = lines(*edit.Old)
		}
	}
	running := sockets()
	if _, err := desktop.Neovim.Find(); err != nil && len(running) == 0 {
		return none, err
	}
	var unasked error
	for _, socket := range running {
		var outcome struct {
			Open    bool
			Problem string
		}
		switch err := ask(ctx, socket, "edit", map[string]any{"path": path, "changes": changes}, &outcome); {
		case errors.Is(err, errBusy):
			unasked = err
		case err != nil:
			return none, err
		case outcome.Problem != "":
			return none, fmt.Errorf("%s was not changed: %s", file, outcome.Problem)
		case outcome.Open:
			return none, nil
		}
	}
	return none, cmp.Or[error](unasked, host.NotFound(file+" is not open in Neovim, and only open documents can be edited"))
}

func lines(text string) []string {
	all := []string{}
	for line := range strings.Lines(text) {
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return all
}
