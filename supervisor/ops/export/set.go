// Package export writes the approved plugins to a file, and reproduces or checks them on another machine.
//
// Start with [Export], and on the other side [Read], [Set.Compare] and [Set.Apply].
package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/bounded"
	"paddock/manifest/launcher"
	"paddock/manifest/secret"
	"paddock/mcpbridge"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
)

const (
	format  = 2
	maxSize = 64 << 20
)

// A Set is what is approved in one workspace. It holds no secret.
type Set struct {
	Format   int              `json:"paddock"`
	Plugins  []Plugin         `json:"plugins"`
	Profiles []plugin.Profile `json:"profiles,omitempty"`

	state   *state.State
	here    project.Place
	limited bool // to the project, so that no other is changed
}

// A Plugin is one member of a set.
type Plugin struct {
	Name string `json:"name"`
	Terms
	// ThisWorkspace means that it is approved for the workspace alone.
	ThisWorkspace bool                             `json:"this_workspace,omitempty"`
	Disabled      bool                             `json:"disabled,omitempty"`
	DisabledTools []string                         `json:"disabled_tools,omitempty"`
	Secrets       []string                         `json:"secrets,omitempty"`      // their keys
	SecretFiles   []string                         `json:"secret_files,omitempty"` // those of Secrets that it is given as files
	SecretHosts   map[string][]string              `json:"secret_hosts,omitempty"` // where each is bound; none for one that is held on purpose
	Limits        manifest.Limits                  `json:"limits,omitzero"`
	Version       string                           `json:"version,omitempty"` // of one from a catalog
	Hash          string                           `json:"hash,omitempty"`    // of its package, before any build
	Locks         map[string]string                `json:"locks,omitempty"`
	Offers        map[string]mcpbridge.Definitions `json:"offers,omitempty"` // by child

	shared    bool // it is served in other projects too
	inProject bool // it names files of the project
}

// Terms are the parts of a plugin that may name the paths of one machine.
type Terms struct {
	Source   string            `json:"source,omitempty"`
	Catalog  *Catalog          `json:"catalog,omitempty"`
	Linked   bool              `json:"linked,omitempty"`
	Server   *manifest.Plugin  `json:"server,omitempty"` // of one that is only a command
	Grants   capability.Set    `json:"grants"`
	Settings map[string]string `json:"settings,omitempty"`
}

// Export returns the file for what is approved in a workspace.
func Export(ctx context.Context, st *state.State, here project.Place) ([]byte, error) {
	set, secrets, err := current(ctx, st, here)
	if err != nil {
		return nil, err
	}
	for i, p := range set.Plugins {
		if err := p.checkForTokens(); err != nil {
			return nil, err
		}
		if p.Catalog, err = set.catalogToShare(p); err != nil {
			return nil, err
		}
		if set.Plugins[i].Terms, err = p.rewrite(portable(p.Terms, here.Checkout)); err != nil {
			return nil, err
		}
	}
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(set); err != nil {
		return nil, err
	}
	for value, name := range secrets {
		if distinctive(value) && bytes.Contains(file.Bytes(), []byte(value)) {
			return nil, fmt.Errorf("a secret of %s also stands in a setting, argument or tool definition; take it out of that, or uninstall %[1]s", name)
		}
	}
	return file.Bytes(), nil
}

// distinctive reports whether a secret could not turn up by chance, as a short one can, or a word such as "postgres".
func distinctive(value string) bool {
	const short, longestWord = 8, 12
	return len(value) > longestWord || len(value) >= short && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") != ""
}

// current returns the set as it stands on this machine, and whose each secret value is.
func current(ctx context.Context, st *state.State, here project.Place) (*Set, map[string]string, error) {
	set, secrets := &Set{Format: format, Plugins: []Plugin{}, state: st}, map[string]string{}
	installed, err := ops.List(ctx, st, here)
	if err != nil {
		return nil, nil, err
	}
	for _, summary := range slices.DeleteFunc(installed, func(s ops.Summary) bool { return !s.Approved }) {
		p, err := st.Plugin(ctx, summary.Name, here)
		if err != nil {
			return nil, nil, err
		}
		if scopes := p.Record.Scopes(); !p.Enabled && len(scopes) > 0 && !slices.Contains(scopes, project.Everywhere) && p.Record.Find(here.Project) == nil {
			continue // it is another project's
		}
		member, err := describe(p)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		set.Plugins = append(set.Plugins, member)
		for _, value := range p.Secrets() {
			secrets[value] = p.Name
		}
	}
	set.Profiles, err = ops.Profiles(ctx, st)
	return set, secrets, err
}

func describe(p *plugin.Plugin) (member Plugin, err error) {
	own := p.Record.Find(p.Place.Project)
	member = Plugin{
		Name: p.Name, Hash: p.Version.SourceHash(), Limits: p.Overrides.Limits, shared: p.Record.ApprovedBeyond(p.Place.Project),
		Terms:         Terms{Source: p.Version.Source, Linked: p.Version.Linked, Grants: absoluteGrants(p.Grants, p.Place), Settings: p.Overrides.Settings},
		ThisWorkspace: p.Workspace != "" && own != nil && (own.Approved || own.Enabled != nil || len(own.Grants) > 0),
		Disabled:      !p.Enabled, DisabledTools: slices.Sorted(maps.Keys(p.DisabledTools)), Secrets: slices.Sorted(maps.Keys(p.Record.Secrets)),
	}
	member.SecretFiles = slices.DeleteFunc(slices.Clone(member.Secrets), func(key string) bool { return !p.Record.Secrets[key].File })
	for key, secret := range p.Record.Secrets {
		if secret.Held || len(secret.Hosts) > 0 {
			nilmap.Set(&member.SecretHosts, key, append([]string{}, secret.Hosts...))
		}
	}
	for _, child := range p.Children {
		if o := p.Accepted(plugin.Child{Server: child.Server}); p.Pins(child) && child.Off == "" {
			nilmap.Set(&member.Offers, child.Name, mcpbridge.Definitions{Tools: o.Tools, Prompts: o.Prompts, Templates: o.Templates, Instructions: o.Instructions, Fallbacks: o.Fallbacks})
		}
	}
	if source.CatalogOf(member.Source) != "" {
		member.Version = p.Manifest.Version
	}
	locks, err := ops.Locks(p)
	if !p.Version.IsAdded() {
		member.Locks = locks
		return member, err
	}
	server, failure := Terms{Server: p.Manifest}.rewrite(func(text string) string { return strings.ReplaceAll(text, capability.Project, p.Project) })
	member.Server, err = server.Server, errors.Join(err, failure)
	for name, text := range locks {
		nilmap.Set(&member.Locks, path.Base(name), text)
	}
	return member, err
}

// absoluteGrants spells each path in full, so that a file's grants can be compared with this machine's.
func absoluteGrants(grants capability.Set, at project.Place) capability.Set {
	absolute := capability.Set{}
	for _, c := range grants {
		absolute = append(absolute, ops.AbsoluteGrant(c, at))
	}
	slices.Sort(absolute)
	return slices.Compact(absolute)
}

// localLocks returns the locks as a build here names them. The file holds an added server's without their folder,
// whose name depends on the paths in its command.
func (p Plugin) localLocks() (locks map[string]string) {
	if p.Server == nil {
		return p.Locks
	}
	server := p.Server.Servers[0]
	if launch, _ := launcher.Recognize(server.CommandLine()); launch != nil {
		for name, text := range p.Locks {
			nilmap.Set(&locks, path.Join(launch.Key(), name), text)
		}
	}
	return locks
}

// checkForTokens refuses a token that was given as plain text.
func (p Plugin) checkForTokens() error {
	if isAddress := source.IsURL(p.Source) || strings.Contains(p.Source, "?"); isAddress && secret.In("", p.Source) {
		return fmt.Errorf("%s was installed from an address with what looks like a token in it; install it from a copy within the project", p.Name)
	}
	var labels []string
	look := func(label, text string) {
		if secret.In(label, text) {
			labels = append(labels, label)
		}
	}
	for key, value := range p.Settings {
		look(key, value)
	}
	if p.Server != nil {
		server := p.Server.Servers[0]
		for _, values := range []map[string]string{server.Env, server.Headers, {"its address": server.URL}} {
			for name, value := range values {
				look(name, value)
			}
		}
		for _, arg := range secret.Arguments(server.Args) {
			look(cmp.Or(arg.Label, "an argument"), arg.Value)
		}
		for _, setting := range p.Server.Settings {
			look(setting.Key, *cmp.Or(setting.Default, new("")))
		}
	}
	if len(labels) > 0 {
		return fmt.Errorf("%s has what looks like a token as plain text, in %s; keep it with `paddock secret %[1]s KEY`, and write ${settings.KEY} in its place", p.Name, slices.Min(labels))
	}
	return nil
}

// Read reads an exported file for a place, finding on this machine the programs and folders that it names.
// A set that is limited changes nothing outside that project.
func Read(st *state.State, file io.Reader, here project.Place, limited bool) (*Set, error) {
	data, err := bounded.Read(file, maxSize)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("%w; name a file from `paddock export`", err)
	} else if err != nil {
		return nil, err
	}
	set := &Set{state: st, here: here, limited: limited}
	if err := decode(bytes.TrimPrefix(data, []byte("\ufeff")), set); err != nil {
		return nil, fmt.Errorf("%w; mend that, or name a file from `paddock export`, saved as UTF-8", err)
	} else if set.Format != 1 && set.Format != format {
		return nil, fmt.Errorf("it is not in format 1 or %d of `paddock export`; export it again with this version", format)
	}
	top := set.top()
	for i, p := range set.Plugins {
		if err := manifest.CheckName(p.Name); err != nil {
			return nil, err
		}
		if p.Server == nil && p.Source == "" || p.Server != nil && len(p.Server.Servers) != 1 {
			return nil, fmt.Errorf("%s has neither a source nor one server; export it again", p.Name)
		}
		set.Plugins[i].inProject = strings.Contains(encode(Terms{Server: p.Server, Grants: p.Grants, Settings: p.Settings}), workspaceMark)
		if set.Plugins[i].Terms, err = p.localize(top); err == nil {
			err = set.Plugins[i].checkCatalog()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		set.Plugins[i].Grants = absoluteGrants(set.Plugins[i].Grants, here)
	}
	return set, nil
}

// MayReplace reports whether an export loses nothing by taking a path: it is free, empty, or starts as an export does.
// So one that a merge has left broken counts too.
func MayReplace(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return err != nil
	}
	data, err := os.ReadFile(path)
	return err == nil && (len(data) == 0 || regexp.MustCompile(`^\x{feff}?\s*\{\s*"paddock"\s*:\s*\d`).Match(data))
}

// decode says where a file is wrong. It refuses an unknown key, which may be a mistyped restriction.
func decode(data []byte, set *Set) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(set)
}
