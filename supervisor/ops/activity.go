package ops

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Audit returns the entries of the audit trail that a filter lets through, newest first.
func Audit(ctx context.Context, s *state.State, filter store.Filter) ([]store.Entry, error) {
	filter, err := asRecorded(ctx, s, filter)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Entry, error) { return tx.Trail(filter) })
}

// AuditTotals counts what a filter lets through, by kind and outcome.
func AuditTotals(ctx context.Context, s *state.State, filter store.Filter) ([]store.Total, error) {
	filter, err := asRecorded(ctx, s, filter)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, s.Store, func(tx *store.Tx) ([]store.Total, error) { return tx.Totals(filter) })
}

// servedName finds the name that agents see, after any prefix of a harness's. Only the tool's part can have capitals.
var servedName = regexp.MustCompile(`(?i)(plugin_[^_]*)(.*)`)

// asRecorded puts a filter in the trail's terms. That holds a tool's plugin and own name, not the name that agents see.
func asRecorded(ctx context.Context, s *state.State, filter store.Filter) (store.Filter, error) {
	if !slices.Contains([]string{"", store.CallEntry, store.RefusalEntry, store.ChangeEntry}, filter.Kind) {
		return filter, fmt.Errorf("%q is not a kind of entry; choose %s, %s or %s", filter.Kind, store.CallEntry, store.RefusalEntry, store.ChangeEntry)
	}
	filter.Subject, filter.Plugin = strings.TrimSpace(filter.Subject), strings.ToLower(strings.TrimSpace(filter.Plugin))
	parts := servedName.FindStringSubmatch(filter.Subject)
	if parts == nil {
		return filter, nil
	}
	served := strings.ToLower(parts[1]) + parts[2]
	name := mcpbridge.PluginOf(served, 0)
	if name == "" || filter.Plugin != "" && filter.Plugin != name {
		return filter, nil
	}
	if p, err := approvedSomewhere(ctx, s, name, project.Place{}); err == nil {
		filter.Plugin, filter.Subject = name, strings.TrimPrefix(served[len("plugin_"+name):], "_")
		if tool, err := p.FindTool(served); err == nil && tool.Name != "" {
			filter.Subject = tool.Own
		}
	}
	return filter, nil
}

// Figures returns what each named plugin did in the last hour.
func Figures(ctx context.Context, s *state.State, names []string) (map[string]*store.Hour, error) {
	return store.Get(ctx, s.Store, func(tx *store.Tx) (map[string]*store.Hour, error) { return tx.Hours(names, time.Now()) })
}
