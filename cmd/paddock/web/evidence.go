package web

import (
	"paddock/manifest/scan"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
)

// How much of an update's code one review holds. `paddock approve --diff` shows all of it.
const (
	maxFiles   = 300
	maxPatches = 1 << 20
)

// evidence is what is known of a version before any of it runs.
type evidence struct {
	Version     string           `json:"version,omitempty"`
	Hash        string           `json:"hash,omitempty"`
	Description string           `json:"description,omitempty"`
	Author      string           `json:"author,omitempty" jsonschema:"as the package claims"`
	Source      string           `json:"source,omitempty"`
	Commands    []string         `json:"commands,omitempty"`
	Signature   *state.Signature `json:"signature,omitempty" jsonschema:"absent if there is no package to sign"`
	Scanned     bool             `json:"scanned"`
	Findings    scan.Findings    `json:"findings,omitempty"`
	Update      *update          `json:"update,omitempty" jsonschema:"how it differs from the version that is served"`
}

type update struct {
	Version   string        `json:"version,omitempty" jsonschema:"the one that is served"`
	Hash      string        `json:"hash,omitempty"`
	Cautions  []string      `json:"cautions,omitempty" jsonschema:"why it may not be the update that was meant"`
	Drops     []string      `json:"drops,omitempty" jsonschema:"what it no longer asks for"`
	Files     []changedFile `json:"files,omitempty"`
	MoreFiles int           `json:"more_files,omitempty" jsonschema:"how many are left out"`
	Installed int           `json:"installed_files,omitempty" jsonschema:"how many differ in what was installed for it"`
}

type changedFile struct {
	Path  string `json:"path"`
	How   string `json:"how" jsonschema:"changed, added or removed"`
	Patch string `json:"patch,omitempty" jsonschema:"absent for a file that is large or not text"`
}

func (c *call) gather(p *plugin.Plugin) (e evidence, err error) {
	m := p.Manifest
	e = evidence{Version: m.Version, Hash: p.Version.Hash, Description: m.Description, Author: m.Author, Source: source.Shown(p.Version.Source)}
	for _, server := range m.Servers {
		if !server.IsRemote() { // a note says where its calls go
			e.Commands = append(e.Commands, plugin.ShellLine(server.CommandLine()...))
		}
	}
	if p.Version.SourceHash() != "" {
		e.Signature = new(c.state.Signature(p.Version))
	}
	if e.Scanned = p.Dir != ""; e.Scanned {
		if e.Findings, err = ops.Scan(c.ctx, p); err != nil {
			return e, err
		}
	}
	changes, err := ops.Compare(c.ctx, c.state, p.Name)
	if changes != nil {
		e.Update = updateOf(changes)
	}
	return e, err
}

func updateOf(changes *ops.Changes) *update {
	u := &update{Version: changes.From.Manifest.Version, Hash: changes.From.Hash, Installed: changes.Installed, Cautions: changes.Cautions()}
	for _, dropped := range changes.Drops {
		u.Drops = append(u.Drops, string(dropped))
	}
	room, shown := maxPatches, min(len(changes.Files), maxFiles)
	u.MoreFiles = len(changes.Files) - shown
	for _, change := range changes.Files[:shown] {
		file := changedFile{Path: change.Path, How: change.How}
		if room > 0 {
			file.Patch = changes.Patch(change.Path)
		}
		u.Files, room = append(u.Files, file), room-len(file.Patch)
	}
	return u
}
