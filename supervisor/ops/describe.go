package ops

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/offer"
	"paddock/supervisor/ops/source"
	"paddock/supervisor/pluginlog"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

// A Summary is a plugin in a line, as it stands in one workspace.
type Summary struct {
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	Source      string `json:"source,omitempty"`
	Hash        string `json:"hash,omitempty"`
	Linked      bool   `json:"linked"`
	Approved    bool   `json:"approved"`
	Enabled     bool   `json:"enabled"`
	// Update means that a newer version waits for approval.
	Update bool `json:"update"`
	// Workspaces are those that have decisions of their own.
	Workspaces []string        `json:"workspaces,omitempty"`
	Pages      []manifest.Page `json:"pages,omitempty"`
}

// List returns every installed plugin as it stands in a workspace.
func (s *State) List(ctx context.Context, workspace string) ([]Summary, error) {
	summaries := []Summary{}
	records, err := store.Get(ctx, s.Store, (*store.Tx).Plugins)
	for _, record := range records {
		summaries = append(summaries, summarize(record, workspace))
	}
	return summaries, err
}

func summarize(record *store.Plugin, workspace string) Summary {
	version, scope := record.Current(), effectiveScope(record, workspace)
	return Summary{
		Name: record.Name, Version: version.Manifest.Version, Description: version.Manifest.Description,
		Source: source.Shown(version.Source), Hash: version.Hash, Linked: version.Linked,
		Approved: scope.Approved, Enabled: *scope.Enabled, Update: record.Approved != nil && record.Pending != nil,
		Pages: version.Manifest.Pages,
		Workspaces: slices.DeleteFunc(slices.Sorted(maps.Keys(record.Scopes)), func(w string) bool {
			own := record.Scopes[w]
			return w == store.Everywhere || !own.Approved && own.Enabled == nil && len(own.Grants)+len(own.Tools) == 0
		}),
	}
}

// A Description is one plugin whole, as it stands in one workspace. It holds no secret.
type Description struct {
	Summary
	Workspace    string            `json:"workspace,omitempty"`
	Package      string            `json:"package,omitempty"`
	Signature    Signature         `json:"signature"`
	Installed    []string          `json:"installed,omitempty"` // the packages that stand in for its launchers
	InstalledAt  time.Time         `json:"installed_at"`
	ApprovedAt   time.Time         `json:"approved_at,omitzero"`
	Problem      string            `json:"problem,omitempty"`
	Notes        []string          `json:"notes"`
	Capabilities []CapabilityState `json:"capabilities"`
	Children     []ChildState      `json:"children"`
	Tools        []ToolState       `json:"tools"`
	Settings     []SettingState    `json:"settings"`
	Limits       manifest.Limits   `json:"limits"`
	LimitKeys    []string          `json:"-"` // those that bind anything of it
	Refusals     []RefusalState    `json:"refusals"`
	Log          string            `json:"log"`
	Actions      []manifest.Action `json:"actions,omitempty"`
	SettingsPage string            `json:"settings_page,omitempty"`
	// Previous is the version that a rollback would serve again.
	Previous string `json:"previous,omitempty"`
}

// A CapabilityState is a capability that a plugin asks for or was given.
type CapabilityState struct {
	Question
	Granted bool `json:"granted"`
	Added   bool `json:"added,omitempty"` // the manifest did not ask for it
}

// A ChildState is one thing that a plugin runs.
type ChildState struct {
	Name    string   `json:"name"`
	Command []string `json:"command,omitempty"` // before its variables are expanded
	Home    string   `json:"home,omitempty"`    // in this workspace, if it lasts
	Homes   []string `json:"homes,omitempty"`   // all that exist
	// Off says why it is not served.
	Off      string              `json:"off,omitempty"`
	Held     []offer.Change      `json:"held,omitempty"`
	Problems []mcpbridge.Problem `json:"problems,omitempty"`
}

// A SettingState is a setting with its value, which is masked for a secret.
type SettingState struct {
	manifest.Setting
	Value *string `json:"value"` // nil while it is unset
}

// A RefusalState is a recent refusal, with the command that would allow it if one would.
type RefusalState struct {
	store.Refusal
	Grant string `json:"grant,omitempty"`
}

// Describe returns all that is known of a plugin in a workspace.
func (s *State) Describe(ctx context.Context, name, workspace string) (*Description, error) {
	p, err := s.Plugin(ctx, name, workspace)
	if err != nil {
		return nil, err
	}
	d := &Description{
		Summary: summarize(p.Record, workspace), Workspace: workspace, Package: p.Dir, Signature: s.Signature(p.Version),
		InstalledAt: p.Version.InstalledAt, ApprovedAt: p.Version.ApprovedAt,
		Notes: append([]string{}, p.Notes()...), Capabilities: p.capabilityStates(), Children: p.childStates(),
		Tools: p.toolStates(), Settings: p.SettingStates(), Limits: p.Limits, LimitKeys: p.limitKeys(),
		Refusals: []RefusalState{}, Log: s.LogPath(name),
	}
	if d.Pages, d.Actions = p.Manifest.Pages, p.Manifest.Actions; p.HasFile(manifest.SettingsPage) {
		d.SettingsPage = manifest.SettingsPage
	}
	if previous := p.Record.Previous; previous != nil {
		d.Previous = cmp.Or(previous.Manifest.Version, "the version of "+previous.InstalledAt.Format("2 Jan 15:04"))
	}
	if p.Version.Build != nil {
		d.Installed = p.Version.Build.Packages
	}
	if problem := cmp.Or(p.Problem, p.CheckSettings()); problem != nil {
		d.Problem = problem.Error()
	}
	refusals, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Refusal, error) { return tx.Refusals(name) })
	for _, r := range refusals {
		if !p.Grants.Has(r.Needs) || r.Why != "" {
			d.Refusals = append(d.Refusals, RefusalState{r, p.GrantCommand(r)})
		}
	}
	return d, err
}

func (p *Plugin) limitKeys() []string {
	return slices.DeleteFunc(manifest.LimitKeys(), func(key string) bool {
		return strings.HasPrefix(key, "wasm_") && !p.Manifest.HasModule() ||
			key == "agent_starts" && !p.Manifest.Allow.Has(capability.AgentsStart) ||
			key == "run_seconds" && p.IsAdded()
	})
}

func (p *Plugin) capabilityStates() []CapabilityState {
	states := []CapabilityState{}
	for _, c := range p.Manifest.Allow.With(p.Added...) {
		states = append(states, CapabilityState{p.Question(c), p.Grants.Has(c), p.Added.Has(c)})
	}
	return states
}

// Question words one capability for the plugin.
func (p *Plugin) Question(c capability.Capability) Question {
	return Question{Capability: c, Sentence: p.sentence(c), Details: p.details(c), Refused: p.decisions[c] == store.Refused}
}

func (p *Plugin) childStates() []ChildState {
	states := []ChildState{}
	if i := slices.IndexFunc(p.Manifest.Tools, func(t manifest.Tool) bool { return len(t.Run) > 0 }); i >= 0 {
		state := p.childState(policy.RunChild(p.Manifest.Tools[i]))
		state.Problems = p.RunEntry().Offer.Problems()
		states = append(states, state)
	}
	for _, child := range p.Children() {
		state := p.childState(child)
		state.Command = child.CommandLine()
		if p.Approved {
			state.Off, state.Held, state.Problems = p.Off(child), p.Held(child, nil), p.Entry(child, nil).Offer.Problems()
		}
		states = append(states, state)
	}
	return states
}

func (p *Plugin) childState(child policy.Child) ChildState {
	state := ChildState{Name: child.Name}
	state.Home, _ = p.Home(child, p.Workspace)
	folder := filepath.Join(p.DataDir, child.Name)
	entries, _ := os.ReadDir(folder) // there is none until it has run
	for _, entry := range entries {
		state.Homes = append(state.Homes, filepath.Join(folder, entry.Name()))
	}
	return state
}

// SettingStates returns the plugin's settings with their values.
func (p *Plugin) SettingStates() []SettingState {
	states := []SettingState{}
	for _, setting := range p.Manifest.Settings {
		state := SettingState{Setting: setting}
		if value, set := p.Settings[setting.Key]; set && setting.Type == manifest.TypeSecret {
			state.Value = new(pluginlog.Masked)
		} else if set {
			state.Value = &value
		}
		states = append(states, state)
	}
	return states
}
