package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/signature"
	"paddock/sandbox/program"
)

// Everywhere stands for all workspaces where one is asked for.
const Everywhere = ""

// A Plugin is all that is recorded of one installed plugin.
type Plugin struct {
	Name string `json:"name"`
	// ID names its data and secrets, so that a later plugin of the same name does not inherit them.
	ID string `json:"id"`

	Approved *Version `json:"approved,omitzero"` // the one that is served
	Pending  *Version `json:"pending,omitzero"`  // installed, and waiting for approval
	Previous *Version `json:"previous,omitzero"` // the one approved before

	// Publisher is the key that its next version must be signed by, if approval or the person has pinned one.
	Publisher signature.PublicKey `json:"publisher,omitempty"`

	Scopes   map[string]*Scope `json:"scopes,omitempty"` // by workspace, or Everywhere
	Settings map[string]string `json:"settings,omitempty"`
	Secrets  map[string]Secret `json:"secrets,omitempty"`
	Limits   manifest.Limits   `json:"limits,omitzero"` // the operator's, over the manifest's
	// Paths gives where each granted path led when it was granted, so that a
	// link made later cannot move a grant.
	Paths map[string]string `json:"paths,omitempty"`
	// Imported is a digest of the harness's entry that it was made from, by which the same entry is known again.
	Imported string `json:"imported,omitempty"`
	// Restarts counts the requests to restart it. Sessions act on a change.
	Restarts int `json:"restarts,omitzero"`
}

// A Version is a plugin's code and manifest as they were installed.
type Version struct {
	ID       string           `json:"id"`
	Manifest *manifest.Plugin `json:"manifest"`
	Source   string           `json:"source,omitempty"` // empty for a server that was added as a command
	Hash     string           `json:"hash,omitempty"`   // of its package, if Paddock holds one
	Linked   bool             `json:"linked,omitzero"`  // Source is a folder that is used in place
	// Publisher signed the package as it was installed. It is empty if nobody did.
	Publisher signature.PublicKey `json:"publisher,omitempty"`
	Build     *Build              `json:"build,omitzero"` // nil until it is built, and if it needs no build
	// Programs were found at approval. A relative path lies in the package.
	Programs    map[string]program.Program `json:"programs,omitempty"`
	InstalledAt time.Time                  `json:"installed_at"`
	ApprovedAt  time.Time                  `json:"approved_at,omitzero"`
}

// A Build is what was made of a version before it was reviewed. The version's Hash is that of the product.
type Build struct {
	From string `json:"from,omitempty"` // the hash before; an added server had none
	// Commands gives, by a launcher's key, the words that run in its place.
	Commands map[string][]string `json:"commands,omitempty"`
	Packages []string            `json:"packages,omitempty"` // those that were asked for, each with its version
}

// SourceHash returns the hash of the package as it was installed, before any build.
func (v *Version) SourceHash() string {
	if v.Build != nil {
		return v.Build.From
	}
	return v.Hash
}

// Installs returns the commands of its build, if it had one.
func (v *Version) Installs() map[string][]string {
	if v.Build == nil {
		return nil
	}
	return v.Build.Commands
}

// A Scope is what was decided for one workspace, or for all. What a
// workspace's own scope leaves open, the one for all decides.
type Scope struct {
	Approved bool                               `json:"approved,omitzero"`
	Enabled  *bool                              `json:"enabled,omitzero"`
	Grants   map[capability.Capability]Decision `json:"grants,omitempty"`
	Tools    map[string]bool                    `json:"tools,omitempty"` // whether each is enabled
	// Disables counts the times that it was disabled. Events do not catch up across a change.
	Disables int `json:"disables,omitzero"`
}

// A Decision is a person's answer about one capability.
type Decision string

// The decisions.
const (
	Granted Decision = "granted" // holds while the manifest asks for it
	Added   Decision = "added"   // holds although the manifest did not ask
	Refused Decision = "refused"
)

// A Secret describes a secret whose value is kept outside the database.
type Secret struct {
	File bool `json:"file,omitzero"` // the child is given a path, not the value
}

// Newest returns the version that was installed last.
func (p *Plugin) Newest() *Version { return cmp.Or(p.Pending, p.Approved) }

// Current returns the version that is served, or else the one that waits for approval.
func (p *Plugin) Current() *Version { return cmp.Or(p.Approved, p.Pending) }

// Versions returns the versions that p holds.
func (p *Plugin) Versions() []*Version {
	return slices.DeleteFunc([]*Version{p.Approved, p.Pending, p.Previous}, func(v *Version) bool { return v == nil })
}

// Scope returns the scope of a workspace, ready to be changed.
func (p *Plugin) Scope(workspace string) *Scope {
	scope := p.Scopes[workspace]
	if scope == nil {
		scope = &Scope{}
		Set(&p.Scopes, workspace, scope)
	}
	return scope
}

// Set sets a key in one of a record's maps, which are nil while they are empty.
func Set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// ErrNotInstalled is wrapped by the error for a name that no plugin has.
var ErrNotInstalled = errors.New("is not installed; `paddock list` shows what is")

// Plugins returns every plugin, by name.
func (t *Tx) Plugins() ([]*Plugin, error) {
	return selectAll(t, asDocument[*Plugin], `SELECT record FROM plugins ORDER BY name`)
}

// PluginsNamed returns those of some plugins that are installed, by name.
func (t *Tx) PluginsNamed(names []string) ([]*Plugin, error) {
	return selectAll(t, asDocument[*Plugin], `SELECT record FROM plugins WHERE name`+inList+` ORDER BY name`, document{names})
}

// Places returns where each plugin came from, and the hash of every version. It is several times quicker than [Tx.Plugins].
func (t *Tx) Places() (sources, hashes map[string]bool, _ error) {
	type version struct {
		Source string `json:"source"`
		Hash   string `json:"hash"`
	}
	type outline struct {
		Approved version `json:"approved"`
		Pending  version `json:"pending"`
		Previous version `json:"previous"`
	}
	records, err := selectAll(t, asDocument[outline], `SELECT record FROM plugins`)
	sources, hashes = map[string]bool{}, map[string]bool{}
	for _, r := range records {
		sources[cmp.Or(r.Approved.Source, r.Pending.Source)] = true
		hashes[r.Approved.Hash], hashes[r.Pending.Hash], hashes[r.Previous.Hash] = true, true, true
	}
	return sources, hashes, err
}

// Plugin returns one plugin.
func (t *Tx) Plugin(name string) (*Plugin, error) {
	p, found, err := selectOne(t, asDocument[*Plugin], `SELECT record FROM plugins WHERE name = ?`, name)
	if err == nil && !found {
		err = fmt.Errorf("plugin %q %w", name, ErrNotInstalled)
	}
	return p, err
}

// Put saves a plugin, and forgets the offers of versions that it no longer has.
func (t *Tx) Put(p *Plugin) error {
	if err := t.exec(`REPLACE INTO plugins VALUES (?, ?)`, p.Name, document{p}); err != nil {
		return err
	}
	var versions []string
	for _, version := range p.Versions() {
		versions = append(versions, version.ID)
	}
	return t.exec(`DELETE FROM offers WHERE plugin = ? AND version NOT`+inList,
		p.Name, document{versions})
}

// Delete forgets a plugin. Its audit trail stays.
func (t *Tx) Delete(name string) error {
	return errors.Join(
		t.exec(`DELETE FROM plugins WHERE name = ?`, name),
		t.deleteEvents(name),
		t.exec(`DELETE FROM offers WHERE plugin = ?`, name),
		t.exec(`DELETE FROM hours WHERE plugin = ?`, name),
		t.exec(`DELETE FROM refusals WHERE plugin = ?`, name))
}

// Keep remembers that the data under id may pass to a later plugin of the same name and origin.
func (t *Tx) Keep(name, origin, id string) error {
	return t.exec(`REPLACE INTO kept VALUES (?, ?, ?)`, name, origin, id)
}

// Reclaim returns and forgets the id that was kept for a name and origin. It is empty if there is none.
func (t *Tx) Reclaim(name, origin string) (string, error) {
	id, _, err := selectOne(t, asValue[string], `DELETE FROM kept WHERE name = ? AND origin = ? RETURNING id`, name, origin)
	return id, err
}
