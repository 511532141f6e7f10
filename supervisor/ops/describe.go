package ops

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/capability"
	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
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
	Off         string `json:"off,omitempty"` // why it is not served here; the text follows its name
	// Forbidden means that the machine's policy is why.
	Forbidden bool `json:"forbidden,omitempty"`
	// Update means that a newer version waits for approval.
	Update bool `json:"update"`
	// ProgramGone means that a program which was approved has been removed.
	ProgramGone bool `json:"program_gone,omitempty"`
	// HeldIn are the workspaces in which it has listed definitions that wait for approval.
	HeldIn []string `json:"held_in,omitempty"`
	// Troubles say why it does not work although it is served.
	Troubles []Trouble `json:"troubles,omitempty"`
	// Workspaces are the projects that have decisions of their own.
	Workspaces []string        `json:"workspaces,omitempty"`
	Pages      []manifest.Page `json:"pages,omitempty"`
}

// List returns every installed plugin as it stands in a workspace.
func List(ctx context.Context, s *state.State, at project.Place) ([]Summary, error) {
	summaries, policy := []Summary{}, state.Policy()
	records, err := store.Get(ctx, s.Store, (*store.Tx).Plugins)
	if err != nil {
		return nil, err
	}
	failing, err := failures(ctx, s, at)
	if err != nil {
		return nil, err
	}
	holding, err := store.Get(ctx, s.Store, (*store.Tx).PluginsWithHolds)
	for _, record := range records {
		summary := summarize(s.Glance(record, at, policy), failing)
		if slices.Contains(holding, record.Name) {
			summary.findHolds(ctx, s)
		}
		summaries = append(summaries, summary)
	}
	return summaries, err
}

func (summary *Summary) findHolds(ctx context.Context, s *state.State) {
	held, _ := HeldIn(ctx, s, summary.Name, project.Place{}) // it may have been uninstalled meanwhile
	for _, at := range held {
		summary.HeldIn = append(summary.HeldIn, at.Workspace)
	}
}

func summarize(p *plugin.Plugin, failing map[string][]Trouble) Summary {
	v := p.Version
	summary := Summary{
		Name: p.Name, Version: v.Manifest.Version, Description: v.Manifest.Description, Source: source.Shown(v.Source), Hash: v.Hash, Linked: v.Linked,
		Approved: p.Approved, Enabled: p.Enabled, Off: p.Off, Forbidden: p.Forbidden != "", Update: p.Record.Approved != nil && p.Record.Pending != nil,
		Pages: p.Manifest.Pages, Workspaces: p.Record.Projects(), ProgramGone: state.CheckPrograms(p) != nil,
	}
	if p.Off == "" {
		summary.Troubles = append(troubles(p), failing[p.Name]...)
	}
	return summary
}

// A Description is one plugin whole, as it stands in one workspace. It holds no secret.
type Description struct {
	Summary
	Workspace    string                `json:"workspace,omitempty"`
	Project      string                `json:"project,omitempty"`
	Package      string                `json:"package,omitempty"`
	Signature    state.Signature       `json:"signature"`
	Installed    []string              `json:"installed,omitempty"` // the packages that stand in for its launchers
	InstalledAt  time.Time             `json:"installed_at"`
	ApprovedAt   time.Time             `json:"approved_at,omitzero"`
	Problem      string                `json:"problem,omitempty"`
	Notes        []string              `json:"notes"`
	Capabilities []CapabilityState     `json:"capabilities"`
	Exposure     string                `json:"exposure,omitempty"` // a warning that it could send files away
	Requests     []WaitingRequest      `json:"requests"`
	Children     []ChildState          `json:"children"`
	OffParts     []plugin.Part         `json:"off_parts,omitempty"`
	Tools        []plugin.ToolState    `json:"tools"`
	Settings     []plugin.SettingState `json:"settings"`
	Limits       manifest.Limits       `json:"limits"`
	LimitKeys    []string              `json:"-"` // those that bind anything of it
	Refusals     []RefusalState        `json:"refusals"`
	Log          string                `json:"log"`
	Actions      []manifest.Action     `json:"actions,omitempty"`
	SettingsPage string                `json:"settings_page,omitempty"`
	// Previous is the version that a rollback would serve again.
	Previous string `json:"previous,omitempty"`
}

// A CapabilityState is a capability that a plugin asks for or was given.
type CapabilityState struct {
	plugin.Question
	Granted bool `json:"granted"`
	Added   bool `json:"added,omitempty"`  // the manifest did not ask for it
	Denied  bool `json:"denied,omitempty"` // by the machine's policy
}

// A ChildState is one thing that a plugin runs.
type ChildState struct {
	Name    string   `json:"name"`
	Command []string `json:"command,omitempty"` // before its variables are expanded
	// URL is a remote server's, with its settings unexpanded.
	URL      string   `json:"url,omitempty"`
	SignedIn bool     `json:"signed_in,omitempty"`
	Home     string   `json:"home,omitempty"`  // in this workspace, if it lasts
	Homes    []string `json:"homes,omitempty"` // all that exist
	// Off says why it is not served.
	Off      string               `json:"off,omitempty"`
	Held     []definitions.Change `json:"held,omitempty"`
	Problems []mcpbridge.Problem  `json:"problems,omitempty"`
}

// A RefusalState is a recent refusal, with the command that would allow it if one would.
type RefusalState struct {
	store.Refusal
	Grant string `json:"grant,omitempty"`
}

// Describe returns all that is known of a plugin in a workspace.
func Describe(ctx context.Context, s *state.State, name string, at project.Place) (*Description, error) {
	p, err := s.Plugin(ctx, name, at)
	if err != nil {
		return nil, err
	}
	failing, err := failures(ctx, s, at)
	if err != nil {
		return nil, err
	}
	d := &Description{
		Summary: summarize(p, failing), Workspace: at.Workspace, Project: at.Project.String(), Package: p.Dir, Signature: s.Signature(p.Version),
		InstalledAt: p.Version.InstalledAt, ApprovedAt: p.Version.ApprovedAt,
		Notes: append([]string{}, p.Notes()...), Capabilities: capabilityStates(p), Children: childStates(s, p),
		Tools: p.ToolStates(), Settings: p.SettingStates(), Limits: p.Limits, LimitKeys: LimitKeys(p),
		Refusals: []RefusalState{}, Log: s.LogPath(name),
	}
	if d.Pages, d.Actions = p.Manifest.Pages, p.Manifest.Actions; p.HasFile(manifest.SettingsPage) {
		d.SettingsPage = manifest.SettingsPage
	}
	if d.findHolds(ctx, s); p.Approved {
		d.OffParts, d.Exposure = p.OffParts(), p.Exposure()
	}
	if previous := p.Record.Previous; previous != nil {
		d.Previous = cmp.Or(previous.Manifest.Version, "the version of "+previous.InstalledAt.Format("2 Jan 15:04"))
	}
	if p.Version.Build != nil {
		d.Installed = p.Version.Build.Packages
	}
	if problem := cmp.Or(p.Problem, state.CheckPrograms(p), p.CheckSettings()); problem != nil {
		d.Problem = problem.Error()
	}
	if d.Requests, err = Requests(ctx, s, name); err != nil {
		return nil, err
	}
	forSessions, err := sessionGrants(ctx, s, name)
	if err != nil {
		return nil, err
	}
	d.Notes = append(d.Notes, forSessions...)
	refusals, err := store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Refusal, error) { return tx.Refusals(name) })
	for _, r := range refusals {
		if !p.Grants.Has(r.Needs) && stillCovers(p, r.Needs) == "" || r.Why != "" {
			d.Refusals = append(d.Refusals, RefusalState{r, state.GrantCommand(p, r)})
		}
	}
	return d, err
}

// LimitKeys returns the keys of the limits that bind anything of a plugin.
func LimitKeys(p *plugin.Plugin) []string {
	return slices.DeleteFunc(manifest.LimitKeys(), func(key string) bool {
		return strings.HasPrefix(key, "wasm_") && !p.Manifest.HasModule() ||
			key == "agent_starts" && !p.Manifest.Allow.Has(capability.AgentsStart) ||
			(key == "mcp_memory_mb" || key == "disk_mb") && len(p.Manifest.Commands()) == 0 ||
			key == "start_seconds" && len(p.Manifest.Servers)+len(p.Manifest.Main) == 0 ||
			key == "run_seconds" && len(p.Manifest.Tools)+len(p.Manifest.Main)+len(p.Manifest.On) == 0
	})
}

func capabilityStates(p *plugin.Plugin) []CapabilityState {
	states := []CapabilityState{}
	for _, c := range p.Manifest.Allow.With(p.Added...) {
		states = append(states, CapabilityState{Question(p, c), p.Grants.Has(c), p.Added.Has(c), p.Denies(c) != ""})
	}
	return states
}

func childStates(s *state.State, p *plugin.Plugin) []ChildState {
	states := []ChildState{}
	for _, child := range p.Children {
		c := ChildState{Name: child.Name}
		if c.Home, _ = p.Home(child); child.Command != "" {
			c.Command = child.CommandLine()
		}
		if c.URL = child.URL; child.IsRemote() {
			server, err := s.Remote(p, child)
			c.SignedIn = err == nil && server.SignedIn()
		}
		folder := filepath.Join(p.DataDir, child.Name)
		entries, _ := os.ReadDir(folder) // there is none until it has run
		for _, entry := range entries {
			c.Homes = append(c.Homes, filepath.Join(folder, entry.Name()))
		}
		if c.Problems = p.Entry(child, nil).Definitions.Problems(); p.Approved {
			c.Off, c.Held = child.Off, p.Held(child)
		}
		states = append(states, c)
	}
	return states
}
