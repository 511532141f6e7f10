package web

import (
	"cmp"

	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// A reach says which workspaces a change is for.
type reach struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"only for the project that holds this folder; by default for all"`
}

func (r reach) resolve() (project.Place, error) { return state.NamedPlace(r.Workspace) }

// An outcome is a plugin as it stands after a change.
type outcome struct {
	*ops.Description
	ops.Adjusted
	Offers []offered `json:"offers,omitempty" jsonschema:"what its children offer, if the change had them started again to see"`
}

// change makes a change to the plugin, and describes the result.
func (c *call) change(r reach, act func(at project.Place) error) (outcome, error) {
	at, err := r.resolve()
	if err == nil {
		err = act(at)
	}
	if err != nil {
		return outcome{}, err
	}
	description, err := c.show(where(r))
	return outcome{Description: description}, err
}

func (c *call) adjust(r reach, a ops.Adjustment) (outcome, error) {
	var done ops.Adjusted
	out, err := c.change(r, func(at project.Place) (err error) {
		a.For, a.Here = at, c.place()
		done, err = ops.Adjust(c.ctx, c.state, c.name(), a)
		return err
	})
	out.Adjusted, out.Offers = done, offersOf(done.Listings)
	return out, err
}

type grantChange struct {
	Capability string `json:"capability"`
	reach
}

func (c *call) previewGrant(in grantChange) (plugin.Question, error) {
	named, err := ops.ParseCapability(in.Capability)
	at, unnamed := in.resolve()
	if err = cmp.Or(err, unnamed); err != nil {
		return plugin.Question{}, err
	}
	return ops.PreviewGrant(c.ctx, c.state, c.name(), at, named)
}

func (c *call) grant(in grantChange) (outcome, error) {
	named, err := ops.ParseCapability(in.Capability)
	if err != nil {
		return outcome{}, err
	}
	return c.adjust(in.reach, ops.Adjustment{Grant: capability.Set{named}})
}

func (c *call) revoke(in grantChange) (outcome, error) {
	named, err := ops.ParseCapability(in.Capability)
	if err != nil {
		return outcome{}, err
	}
	return c.adjust(in.reach, ops.Adjustment{Revoke: capability.Set{named}})
}

type switching struct {
	Tool string `json:"tool,omitempty" jsonschema:"only this tool"`
	reach
}

func (c *call) enable(in switching) (outcome, error) { return c.turn(in, true) }

func (c *call) disable(in switching) (outcome, error) { return c.turn(in, false) }

func (c *call) turn(in switching, on bool) (outcome, error) {
	return c.change(in.reach, func(at project.Place) error {
		if in.Tool != "" {
			_, err := ops.SetToolEnabled(c.ctx, c.state, c.name(), at, in.Tool, on)
			return err
		}
		return ops.SetEnabled(c.ctx, c.state, c.name(), at, on)
	})
}

func (c *call) restart(none) (outcome, error) {
	return c.change(reach{}, func(project.Place) error { return ops.Restart(c.ctx, c.state, c.name()) })
}

func (c *call) rollback(none) (outcome, error) {
	return c.change(reach{}, func(project.Place) error {
		_, _, err := ops.Rollback(c.ctx, c.state, c.name())
		return err
	})
}

type removal struct {
	KeepData bool `json:"keep_data,omitempty" jsonschema:"keep its data for a later install from the same source"`
}

func (c *call) uninstall(in removal) (none, error) {
	return none{}, ops.Uninstall(c.ctx, c.state, c.name(), in.KeepData)
}

func (c *call) keptData(none) ([]ops.KeptData, error) { return ops.Kept(c.ctx, c.state) }

func (c *call) deleteKeptData(none) (none, error) {
	return none{}, ops.DeleteKept(c.ctx, c.state, c.name())
}

type profileContents struct {
	ReadOnly   bool                `json:"read_only,omitempty"`
	Everything bool                `json:"everything,omitempty"`
	Plugins    map[string][]string `json:"plugins,omitempty" jsonschema:"each plugin's tools; with none, all of it"`
}

func (c *call) setProfile(in profileContents) (plugin.Profile, error) {
	if err := ops.SetProfile(c.ctx, c.state, plugin.Profile{Name: c.name(), ReadOnly: in.ReadOnly, Everything: in.Everything, Plugins: in.Plugins}); err != nil {
		return plugin.Profile{}, err
	}
	return c.state.Profile(c.ctx, c.name())
}

func (c *call) deleteProfile(none) (none, error) {
	return none{}, ops.DeleteProfile(c.ctx, c.state, c.name())
}
