package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"paddock/capability"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// An Adjustment is what the operator changes of one plugin's grants and configuration at once.
type Adjustment struct {
	For project.Place // the project that it is for; the zero value is all. Secrets are always for all.
	// Here is where the person is. After a change for all projects, the plugin is started there.
	Here project.Place

	Grant, Revoke capability.Set
	// Config holds settings that are not secrets, limits, and an added server's own keys. No values unsets one.
	Config map[string][]string
	// Secrets holds their values and bindings. nil deletes one. An added server gets a new one as a variable.
	Secrets map[string]*plugin.SecretChange

	// BeforeApproval means that an approval follows, which records what the plugin lists.
	BeforeApproval bool
}

// Adjusted is what came of an [Adjustment].
type Adjusted struct {
	Granted  []plugin.Question     `json:"granted,omitempty"` // including the hosts that a secret was bound to
	Covering capability.Capability `json:"still_granted_by,omitempty" jsonschema:"another grant that gives the access that was revoked"`
	Waits    bool                  `json:"waits,omitempty" jsonschema:"it made a new version, which is not served until it is approved"`
	Lacks    []plugin.Question     `json:"lacks,omitempty" jsonschema:"the paths that its settings newly name and it is not granted"`
	Remarks  []string              `json:"remarks,omitempty" jsonschema:"what the person may not expect of it, as sentences"`
	Listings []Listing             `json:"-"` // of the children that were started again, to see what they list now
}

// Adjust makes all of an adjustment, or none of it. Then it starts the plugin once and records what that
// lists now, unless the adjustment only takes grants away or still needs an approval or a grant.
func Adjust(ctx context.Context, s *state.State, name string, a Adjustment) (done Adjusted, _ error) {
	here := a.For
	if here.Workspace == "" {
		here = a.Here
	}
	var deleted []string
	err := change(ctx, s, name, func(e *edit) (err error) {
		before := e.Clone()
		was := s.Resolve(before, before.Newest(), here)
		if done, err = e.adjust(s, a); err != nil {
			return err
		}
		// Files cannot be rolled back, so they come after all that may be refused.
		if deleted, err = e.writeSecrets(s, a.Secrets); err != nil {
			return err
		}
		done.compare(was, s.Resolve(e.Record, e.Newest(), here))
		return nil
	})
	if err != nil {
		return Adjusted{}, err
	}
	if err = removeFiles(deleted); err != nil || a.BeforeApproval || done.Waits || len(done.Lacks) > 0 || len(a.Grant)+len(a.Config)+len(a.Secrets) == 0 {
		return done, err
	}
	if done.Listings, err = reprobe(ctx, s, name, a.For, a.Here); err != nil {
		err = fmt.Errorf("the change was saved, but the new tool definitions of %s were not: %w", name, err)
	}
	return done, err
}

func (e *edit) adjust(s *state.State, a Adjustment) (done Adjusted, err error) {
	for _, key := range slices.Sorted(maps.Keys(a.Config)) {
		e.audit(a.For.Project, "configured", key)
		err = errors.Join(err, e.configure(s, a.For, key, a.Config[key]...))
	}
	for _, key := range slices.Sorted(maps.Keys(a.Secrets)) {
		granted, failure := e.changeSecret(s, key, a.Secrets[key])
		done.Granted, err = append(done.Granted, granted...), errors.Join(err, failure)
	}
	for _, c := range a.Grant {
		q, failure := e.grant(s, a.For, c)
		done.Granted, err = append(done.Granted, q), errors.Join(err, failure)
	}
	for _, c := range a.Revoke {
		err = errors.Join(err, e.revoke(s, a.For, c))
	}
	for _, c := range a.Revoke {
		if covering := stillCovers(s.Resolve(e.Record, e.Current(), a.For), c); covering != "" {
			done.Covering = covering
			done.remark("It still has that access through %s.", covering)
		}
	}
	return done, err
}

func (done *Adjusted) remark(format string, args ...any) {
	done.Remarks = append(done.Remarks, fmt.Sprintf(format, args...))
}

// compare notes what an adjustment has led to, from the newest version before and after it.
func (done *Adjusted) compare(was, is *plugin.Plugin) {
	if done.Waits = is.Version.ID != was.Version.ID && is.Record.Pending != nil; done.Waits {
		return
	}
	for _, note := range is.Notes() {
		if !slices.Contains(was.Notes(), note) {
			done.remark("It %s.", note)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(is.Bound)) {
		if old, stored := was.SecretValues[key]; stored && was.Bound[key] == "" && old == is.SecretValues[key] {
			done.remark("The plugin has already seen this value. If you do not trust the plugin, make a new token and store that.")
		}
	}
	if !is.Approved {
		return
	}
	for _, part := range is.RefusedParts() {
		if !slices.Contains(was.RefusedParts(), part) {
			done.remark("Now off: %s %s.", part.Name, part.Why)
		}
	}
	for _, c := range was.SettingGrants().Without(is.SettingGrants()...) {
		if is.Added.Has(c) {
			done.remark("It still has %s; to take that away: %s", c, plugin.ShellLine("paddock", "revoke", is.Name, string(c)))
		}
	}
	for _, c := range is.SettingGrants().Without(was.SettingGrants()...).Without(is.Grants...) {
		done.Lacks = append(done.Lacks, Question(is, c))
	}
}
