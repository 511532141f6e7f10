package ops

import (
	"context"
	"fmt"
	"slices"

	"paddock/capability"
	"paddock/manifest"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// A PolicyReport is a machine's policy, and what it takes from the installed plugins.
type PolicyReport struct {
	File    string          `json:"file,omitempty"` // empty if there is none
	Problem string          `json:"problem,omitempty"`
	Rules   manifest.Policy `json:"rules"`
	Effects []plugin.Part   `json:"effects"` // each part is a plugin
}

// ExplainPolicy says what a policy does, or would do, to the plugins in a place.
func ExplainPolicy(ctx context.Context, s *state.State, policy *plugin.Policy, at project.Place) (PolicyReport, error) {
	report := PolicyReport{File: policy.File, Rules: policy.Policy, Effects: []plugin.Part{}}
	if policy.Problem != nil {
		report.Problem = policy.Problem.Error()
		return report, nil
	}
	records, err := store.Get(ctx, s.Store, (*store.Tx).Plugins)
	for _, record := range records {
		p := s.Glance(record, at, policy)
		effects := p.Restrictions()
		if p.Forbidden != "" {
			effects = []string{p.Forbidden}
		}
		for _, effect := range effects {
			report.Effects = append(report.Effects, plugin.Part{Name: p.Name, Why: effect})
		}
	}
	return report, err
}

// checkPolicy refuses a build that would reach what the policy denies. The person's own registries are no grant.
func (b *Build) checkPolicy(options BuildOptions) error {
	var needs capability.Set
	for _, host := range slices.Concat(b.Beyond, options.Hosts) {
		needs = append(needs, capability.Net(host)) // "any" too
	}
	for _, path := range b.Paths {
		needs = append(needs, capability.ReadPath(project.RealPrefix(path)))
	}
	for _, c := range needs {
		if why := b.Plugin.Denies(c); why != "" {
			return fmt.Errorf("%s was not built: its build needs %s, which %s", b.Plugin.Name, c, why)
		}
	}
	return nil
}
