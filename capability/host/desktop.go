package host

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/capability"
)

// Editor is the person's running editor.
type Editor interface {
	// Context gives the workspace alone if no editor has one of its files open.
	Context(context.Context) (Context, error)
	Edit(context.Context, EditParams) (Nothing, error)
}

// Context is where the person is working.
type Context struct {
	Workspace string `json:"workspace" jsonschema:"its absolute path; empty if there is none"`
	File      string `json:"file,omitzero" jsonschema:"the editor's current file, within the workspace"`
	Line      int    `json:"line,omitzero" jsonschema:"the cursor's, from 1; only with fs:read:workspace"`
	LineText  string `json:"lineText,omitzero" jsonschema:"that line; only with fs:read:workspace"`
	Selection string `json:"selection,omitzero" jsonschema:"the selected text; only with fs:read:workspace"`
}

func (c *Caller) context(ctx context.Context, _ Nothing) (Context, error) {
	found, err := c.Editor.Context(ctx)
	if !c.Standing().Grants.Has(capability.ReadWorkspace) {
		found = Context{Workspace: found.Workspace, File: found.File}
	}
	return found, err
}

// EditParams are one undo step.
type EditParams struct {
	Path  string `json:"path"`
	Edits []Edit `json:"edits" jsonschema:"each removes some lines, counted from 1 as they stand before the call, and puts text there; if old is given, the removed lines must be that"`
}

// An Edit replaces whole lines.
type Edit struct {
	Line   int     `json:"line"`
	Remove int     `json:"remove,omitzero"`
	Text   string  `json:"text,omitzero"`
	Old    *string `json:"old,omitzero"`
}

func (p EditParams) subject() string { return p.Path }

func (p EditParams) check() error {
	free := 1
	for _, edit := range p.Edits {
		if edit.Line < free || edit.Remove < 0 || max(edit.Line, edit.Remove) > maxPosition {
			return errors.New("edits count lines from 1, go from the top down, and do not overlap")
		}
		free = edit.Line + edit.Remove
	}
	return atMost("edits", len(p.Edits), maxItems)
}

// Clipboard is the person's.
type Clipboard interface {
	Write(context.Context, ClipboardParams) (Nothing, error)
}

// ClipboardParams are the clipboard's new content.
type ClipboardParams struct {
	Text string `json:"text" jsonschema:"up to 1 MiB"`
}

func (p ClipboardParams) check() error { return atMost("text", len(p.Text), maxClipboard) }

// Terminals are those of one plugin.
type Terminals interface {
	Open(context.Context, TerminalParams) (TerminalID, error)
	Show(context.Context, TerminalID) (Nothing, error)
	Close(context.Context, TerminalID) (Nothing, error)
}

// TerminalParams describe a new terminal.
type TerminalParams struct {
	Command string `json:"command,omitzero" jsonschema:"a line for sh, up to 8 KiB; by default the person's shell"`
	Title   string `json:"title,omitzero"`
}

func (p TerminalParams) check() error {
	return errors.Join(atMost("command", len(p.Command), maxWords), noNUL("command", p.Command), atMost("title", len(p.Title), maxLabel))
}

func noNUL(name, text string) error {
	if strings.ContainsRune(text, 0) {
		return fmt.Errorf("%s holds a NUL byte, which no program can be given", name)
	}
	return nil
}

// A TerminalID names a terminal.
type TerminalID struct {
	ID string `json:"id"`
}

func (t TerminalID) subject() string { return t.ID }

// Setup is how the person's harnesses are configured.
type Setup interface {
	// Items returns those of every layer: of one harness, or with no name of all.
	Items(harness string) ([]SetupItem, error)
}

// A SetupItem is all that is told of a harness's configuration. No field takes
// a value, command, argument or address from a file.
type SetupItem struct {
	Harness  string `json:"harness"`
	Layer    string `json:"layer"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Path     string `json:"path"`
	Remote   bool   `json:"remote,omitzero"`
	Disabled bool   `json:"disabled,omitzero"`
	Broken   bool   `json:"broken,omitzero"`
}

// SetupParams choose among the harnesses.
type SetupParams struct {
	Harness string `json:"harness,omitzero" jsonschema:"such as claude-code; by default all"`
}

// LayerParams also choose a layer.
type LayerParams struct {
	Layer string `json:"layer" jsonschema:"user, project or local"`
	SetupParams
}

func (p LayerParams) check() error {
	if p.Layer != "user" && p.Layer != "project" && p.Layer != "local" {
		return errors.New("the layer is not user, project or local")
	}
	return nil
}

// SetupItems are a part of the configuration.
type SetupItems struct {
	Items []SetupItem `json:"items" jsonschema:"kind is instructions, skill, hook, server or settings; broken marks a file that cannot be parsed"`
}

func (c *Caller) setup(ctx context.Context, p SetupParams) (SetupItems, error) {
	return c.layer(ctx, LayerParams{SetupParams: p})
}

func (c *Caller) layer(_ context.Context, p LayerParams) (chosen SetupItems, _ error) {
	items, err := c.Setup.Items(p.Harness)
	for _, item := range items {
		if p.Layer == "" || p.Layer == item.Layer {
			chosen.Items = append(chosen.Items, item)
		}
	}
	return chosen, err
}
