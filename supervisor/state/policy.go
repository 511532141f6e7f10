package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/bounded"
	"paddock/manifest/catalog"
	"paddock/sandbox/guard"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
)

// PolicyFile holds the rules for every user of this machine. Nothing names another.
const PolicyFile = "/etc/paddock/policy.toml"

// A loadedPolicy is a policy with the text that it was read from.
type loadedPolicy struct {
	text   string
	policy *plugin.Policy
}

var lastPolicy atomic.Pointer[loadedPolicy]

// Policy returns the machine's policy as it is now. It is the same pointer for as long as the file stays the same.
func Policy() *plugin.Policy {
	// The text is compared, since two saves can have the same time and size.
	var text string
	if info, err := os.Stat(PolicyFile); err == nil && info.Mode().IsRegular() {
		content, err := bounded.ReadFile(PolicyFile, manifest.MaxSize)
		if text = "text " + string(content); err != nil {
			text = err.Error()
		}
	} else if !isMissing(PolicyFile) {
		text = "no file"
	}
	if last := lastPolicy.Load(); last != nil && last.text == text {
		return last.policy
	}
	loaded := &loadedPolicy{text, &plugin.Policy{}}
	if text != "" {
		loaded.policy = ReadPolicy(PolicyFile)
	}
	lastPolicy.Store(loaded)
	return loaded.policy
}

// isMissing is false where something may be there: behind a folder that cannot be opened, or a link that leads nowhere.
func isMissing(path string) bool {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	_, broken := os.Stat(filepath.Dir(path))
	return broken == nil || isMissing(filepath.Dir(path))
}

// ReadPolicy reads a policy for this user. A path in it also means where it leads, and "~" each of the user's home folders.
func ReadPolicy(file string) *plugin.Policy {
	read, err := manifest.LoadPolicy(file, guard.CheckPattern)
	if err != nil {
		return &plugin.Policy{File: file, Problem: err}
	}
	policy := &plugin.Policy{Policy: read, File: file}
	policy.Deny, policy.Hide = nil, nil
	for _, home := range append(project.Homes(), "") {
		resolve := func(path string) string {
			if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
				path = filepath.Join(home, rest)
			}
			if home == "" || !filepath.IsAbs(path) {
				return path
			}
			return project.RealPrefix(path)
		}
		for _, rule := range read.Deny {
			if rule = capability.Pattern(plugin.MapGrant(capability.Capability(rule), resolve)); !slices.Contains(policy.Deny, rule) && !strings.Contains(string(rule), ":~/") {
				policy.Deny = append(policy.Deny, rule)
			}
		}
		for _, pattern := range read.Hide {
			if pattern = resolve(pattern); !slices.Contains(policy.Hide, pattern) && !strings.HasPrefix(pattern, "~/") {
				policy.Hide = append(policy.Hide, pattern)
			}
		}
	}
	return policy
}

// policyFacts returns the facts by which the policy judges a version.
func (s *State) policyFacts(v *plugin.Version, at project.Place, policy *plugin.Policy) plugin.Facts {
	facts := plugin.Facts{Place: at, Policy: *policy}
	if facts.Policy.File == "" {
		return facts
	}
	facts.UserHome = s.site().Home
	if spec, listed := strings.CutPrefix(v.Source, source.CatalogPrefix); listed && facts.Policy.Sources != nil {
		name, entry, _ := strings.Cut(spec, "/")
		if from, found, _ := s.Catalogs().Named(name); found {
			facts.Listed = source.Public(catalog.Locate(from.Location, entry))
		}
	}
	return facts
}

// Glance is [State.Resolve] under a policy, for a list: it reads none of the plugin's files or secrets.
func (s *State) Glance(record *plugin.Record, at project.Place, policy *plugin.Policy) *plugin.Plugin {
	return plugin.Resolve(record, record.Current(), s.policyFacts(record.Current(), at, policy))
}
