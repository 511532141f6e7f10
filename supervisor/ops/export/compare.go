package export

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

// A Difference is one way in which this machine is not as the set says.
type Difference struct {
	Plugin  string `json:"plugin,omitempty"`
	Profile string `json:"profile,omitempty"`
	What    string `json:"what"`
	// Extra means that the set does not have it at all. Only pruning removes it.
	Extra bool `json:"extra,omitempty"`
}

// Compare returns how this machine differs from the set. It changes nothing and starts nothing.
func (s *Set) Compare(ctx context.Context) ([]Difference, error) {
	here, _, err := current(ctx, s.state, s.here)
	if err != nil {
		return nil, err
	}
	differences := []Difference{}
	for _, want := range s.Plugins {
		have, approved := here.plugin(want.Name)
		ways := want.differences(have, approved)
		if approved {
			if err := s.verify(ctx, want.Name); err != nil {
				ways = append(ways, err.Error())
			}
		}
		ways = append(ways, s.sideEffects(ctx, want, have, len(ways) > 0)...)
		if _, found, err := s.ownCatalog(want); err != nil {
			return nil, err
		} else if !found && want.Catalog != nil && len(ways) > 0 { // its lack alone is no difference
			ways = append(ways, fmt.Sprintf("comes from the catalog %s, which is added if need be: %s, with the key %s, which is then trusted for its modules",
				source.CatalogOf(want.Source), want.Catalog.Location, want.Catalog.Key))
		}
		for _, what := range ways {
			differences = append(differences, Difference{Plugin: want.Name, What: what})
		}
	}
	for _, have := range here.Plugins {
		if _, wanted := s.plugin(have.Name); !wanted && (!have.Disabled || !have.shared && !s.limited) {
			differences = append(differences, Difference{Plugin: have.Name, What: "is approved here, and not in the file", Extra: true})
		}
	}
	// Profiles belong to no project, so a limited set leaves the others alone.
	profiles := slices.DeleteFunc(compareProfiles(s.Profiles, here.Profiles), func(d Difference) bool { return d.Extra && s.limited })
	return append(differences, profiles...), nil
}

// sideEffects says how other projects bear on a plugin that differs, and it on them.
func (s *Set) sideEffects(ctx context.Context, want, have Plugin, differs bool) (ways []string) {
	record, err := s.state.Record(ctx, want.Name)
	if err != nil || !differs || !record.ApprovedBeyond(s.here.Project) {
		return nil
	}
	if want.Hash != record.Current().SourceHash() || want.Server != nil && have.Server != nil &&
		!slices.Equal(want.Server.Servers[0].CommandLine(), have.Server.Servers[0].CommandLine()) {
		ways = append(ways, "will change in your other projects too, because all projects share one version")
	}
	if all := record.Find(project.Everywhere); s.limited && all != nil && encode(all.Overrides) != "{}" {
		ways = append(ways, "has configuration for all projects, which this leaves as it is; see `paddock config "+want.Name+"`")
	}
	return ways
}

func (s *Set) verify(ctx context.Context, name string) error {
	record, err := s.state.Record(ctx, name)
	if err != nil {
		return err
	}
	return s.state.Verify(ctx, name, record.Current())
}

func compareProfiles(wanted, had []plugin.Profile) (differences []Difference) {
	members := map[string]string{}
	for _, have := range had {
		members[have.Name] = have.Members()
	}
	for _, want := range wanted {
		if members[want.Name] != want.Members() {
			differences = append(differences, Difference{Profile: want.Name, What: "should hold " + want.Members()})
		}
		delete(members, want.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		differences = append(differences, Difference{Profile: name, What: "exists here, and not in the file", Extra: true})
	}
	return differences
}

func (s *Set) plugin(name string) (Plugin, bool) {
	if i := slices.IndexFunc(s.Plugins, func(p Plugin) bool { return p.Name == name }); i >= 0 {
		return s.Plugins[i], true
	}
	return Plugin{}, false
}

// differences lists what a person agrees to by applying p, so one that is new shows its code and every grant.
func (p Plugin) differences(have Plugin, approved bool) (ways []string) {
	note := func(differs bool, format string, args ...any) {
		if differs {
			ways = append(ways, fmt.Sprintf(format, args...))
		}
	}
	note(!approved, "is not approved here")
	note(!p.sameCode(have), "should run %s", p.code())
	for _, c := range p.Grants.Without(have.Grants...) {
		note(true, "should be granted %s", c)
	}
	for _, c := range have.Grants.Without(p.Grants...) {
		note(true, "should not be granted %s", c)
	}
	for _, key := range keysOf(p.Settings, have.Settings) {
		note(p.Settings[key] != have.Settings[key], "should have the setting %s = %q", key, p.Settings[key])
	}
	for _, key := range p.Secrets {
		_, decided := have.SecretHosts[key]
		note(!decided && len(p.SecretHosts[key]) > 0, "should have the secret %s bound to %s", key, strings.Join(p.SecretHosts[key], ", "))
		if slices.Contains(p.SecretFiles, key) {
			note(!slices.Contains(have.SecretFiles, key), "should have the secret %s, as a file", key)
		} else {
			note(!slices.Contains(have.Secrets, key) || slices.Contains(have.SecretFiles, key), "should have the secret %s", key)
		}
	}
	for _, key := range manifest.LimitKeys() {
		note(limit(p.Limits, key) != limit(have.Limits, key), "should have the limit %s = %s", key, cmp.Or(limit(p.Limits, key), "its default"))
	}
	note(p.Disabled && !have.Disabled, "should be disabled")
	note(!p.Disabled && have.Disabled, "should be enabled")
	note(!slices.Equal(p.DisabledTools, have.DisabledTools), "should have exactly these tools disabled: %q", p.DisabledTools)
	if p.Server != nil && have.Server != nil {
		had := plugin.ServerConfig(have.Server.Servers[0])
		for _, entry := range plugin.ServerConfig(p.Server.Servers[0]) {
			same := slices.ContainsFunc(had, func(old plugin.ConfigEntry) bool { return old.Key == entry.Key && *old.Value == *entry.Value })
			note(!same && !strings.HasPrefix(entry.Key, "env.") && entry.Key != plugin.ArgsKey, "should have %s = %s", entry.Key, *entry.Value)
		}
	}
	if approved {
		ways = append(ways, p.offerChanges(have.Offers)...)
	}
	return ways
}

func (p Plugin) sameCode(have Plugin) bool {
	return p.Hash == have.Hash && p.Linked == have.Linked && (!p.Linked || p.Source == have.Source) &&
		encode(p.Server) == encode(have.Server) && maps.Equal(p.Locks, have.Locks)
}

func (p Plugin) code() string {
	code := p.location() + " " + p.Hash
	if p.Server != nil {
		server := p.Server.Servers[0]
		var words []string
		for _, name := range slices.Sorted(maps.Keys(server.Env)) {
			words = append(words, name+"="+server.Env[name])
		}
		for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
			words = append(words, name+": "+server.Headers[name])
		}
		code = plugin.ShellLine(slices.Concat(words, []string{server.Command + server.URL}, server.Args)...)
	}
	if len(p.Locks) > 0 {
		code += ", with the file's locked packages"
	}
	return code
}

func (p Plugin) offerChanges(offers map[string]mcpbridge.Definitions) (ways []string) {
	for _, child := range keysOf(p.Offers, offers) {
		for _, change := range definitions.Diff(p.Offers[child], offers[child]) {
			ways = append(ways, fmt.Sprintf("%s is %s here", change, change.How))
		}
	}
	return ways
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // it was read from JSON
	return string(encoded)
}
