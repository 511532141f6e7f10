// Package plugin is the model of an installed plugin. It is pure: it reads no file and starts nothing.
//
// A [Record] is all that is stored of a plugin: its immutable [Version] values, and the [Decisions]
// that the operator made for everywhere and for single projects. Its methods are the rules by which
// those change. [Resolve] works out what the plugin gets in one place, and why each other part is
// off. The sandbox, show and the page all read the [Plugin] that it returns.
package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/signature"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/project"
)

// A Record is all that is stored of one installed plugin. Its JSON is part of the state's format.
type Record struct {
	Name string `json:"name"`
	// ID names its data and secrets, so that a later plugin of the same name does not inherit them.
	ID string `json:"id"`

	Approved *Version `json:"approved,omitzero"` // the one that is served
	Pending  *Version `json:"pending,omitzero"`  // installed, and waiting for approval
	Previous *Version `json:"previous,omitzero"` // the one approved before
	// Publisher is the key that its next version must be signed by, if one is pinned.
	Publisher signature.PublicKey `json:"publisher,omitempty"`

	Decisions []*Decisions      `json:"decisions,omitempty"` // one for each scope that has any
	Secrets   map[string]Secret `json:"secrets,omitempty"`

	// Imported is a digest of the harness's entry that it was made from, by which that entry is known again.
	Imported string `json:"imported,omitempty"`
	// Restarts counts the requests to restart it. Sessions act on a change.
	Restarts int `json:"restarts,omitzero"`
}

// New returns the record of a plugin that is about to be installed. One that is for a project is off elsewhere.
func New(name, id string, scope project.Scope) *Record {
	r := &Record{Name: name, ID: id}
	if scope != project.Everywhere {
		r.decisionsFor(project.Everywhere).Enabled = new(false)
	}
	return r
}

// Clone returns a copy that can be changed apart from r.
func (r *Record) Clone() *Record {
	clone := *r
	clone.Secrets, clone.Decisions = maps.Clone(r.Secrets), nil
	for _, d := range r.Decisions {
		clone.Decisions = append(clone.Decisions, d.clone())
	}
	return &clone
}

// Newest returns the version that was installed last.
func (r *Record) Newest() *Version { return cmp.Or(r.Pending, r.Approved) }

// Current returns the version that is served, or else the one that waits for approval.
func (r *Record) Current() *Version { return cmp.Or(r.Approved, r.Pending) }

// Versions returns the versions that r holds.
func (r *Record) Versions() []*Version {
	return slices.DeleteFunc([]*Version{r.Approved, r.Pending, r.Previous}, func(v *Version) bool { return v == nil })
}

// Install makes v the version that waits for approval, unless it is the approved one over again
// and again is false. A project's scope also enables the plugin there.
func (r *Record) Install(scope project.Scope, v *Version, again bool) error {
	same := !again && SameSource(r.Approved, v)
	if scope != project.Everywhere && !same && v.Source == "" && r.ApprovedBeyond(scope) {
		return fmt.Errorf("%s is already added for other projects, and a plugin has the same command in all projects; "+
			"choose another name, or change it for all projects", r.Name)
	}
	if r.Pending = v; same {
		moved := *r.Approved
		moved.Source = v.Source
		r.Approved, r.Pending = &moved, nil
	}
	if scope != project.Everywhere {
		r.decisionsFor(scope).Enabled = new(true)
	}
	if v.IsAdded() {
		r.dropContradicted(scope, v.Manifest)
	}
	return nil
}

// Approve serves v, which is the newest version with what its review found, and records the answers to that review.
func (r *Record) Approve(scope project.Scope, v *Version, answers map[capability.Capability]Grant) {
	if r.Pending != nil && r.Approved != nil {
		// These were kept for a rollback to the previous version, which is now dropped.
		for _, d := range r.Decisions {
			maps.DeleteFunc(d.Grants, func(c capability.Capability, g Grant) bool {
				return g.Decision == Granted && !r.Approved.Manifest.Allow.Has(c)
			})
		}
		r.Previous = r.Approved
	}
	r.Approved, r.Pending, r.Publisher = v, nil, cmp.Or(r.Publisher, v.Publisher)
	own := r.decisionsFor(scope)
	own.Approved = true
	for c, answer := range answers {
		// Refusing again is no new decision, and must not undo what a project was granted meanwhile.
		if answer.Decision != Refused || own.Grants[c].Decision != Refused {
			r.Decide(scope, c, answer)
		}
	}
}

// Rollback drops the version that waits or, if none does, serves the one that was approved before.
// A second rollback undoes the first. The operator's decisions and overrides stay as they are.
func (r *Record) Rollback() error {
	switch {
	case r.Pending != nil && r.Approved != nil:
		r.Pending = nil
	case r.Pending == nil && r.Previous != nil:
		r.Approved, r.Previous = r.Previous, r.Approved
	default:
		return fmt.Errorf("%s has no earlier approved version to return to; `paddock uninstall %[1]s` removes it", r.Name)
	}
	return nil
}

// SetSecret notes that a secret has a value. An added server takes any secret, as a variable.
func (r *Record) SetSecret(key string, secret Secret) (manifest.Setting, error) {
	m := r.Newest().Manifest
	if r.Newest().IsAdded() {
		m = withSecrets(m, []string{key})
		if err := m.Validate(); err != nil {
			return manifest.Setting{}, err
		}
	}
	setting, _ := m.Setting(key)
	if setting.Type != manifest.TypeSecret {
		return setting, fmt.Errorf("%s has no secret %q; `paddock config %[1]s` lists its settings", r.Name, key)
	}
	nilmap.Set(&r.Secrets, key, secret)
	if r.dropOverride(project.Everywhere, envPrefix+key); r.Newest().IsAdded() {
		// It takes the place of a variable that the command gives as plain text.
		if plain, given := r.Newest().Manifest.Servers[0].Env[key]; given && len(manifest.SettingsUsed(plain)) == 0 {
			r.override(project.Everywhere, envPrefix+key, new(manifest.SettingVariable(key)))
		}
	}
	if secret.File {
		r.Restarts++ // its path stays the same, so nothing else would tell a session
	}
	return setting, nil
}

// UnsetSecret notes that a secret has no value. An added server also loses the variable that held it.
func (r *Record) UnsetSecret(key string) error {
	if _, set := r.Secrets[key]; !set {
		return fmt.Errorf("%s has no value for a secret %q; `paddock config %[1]s` lists its settings", r.Name, key)
	}
	delete(r.Secrets, key)
	r.Restarts++
	if v := r.Newest(); v.IsAdded() && v.Manifest.Servers[0].Env[key] != "" {
		r.override(project.Everywhere, envPrefix+key, nil)
	}
	return nil
}
