package web

import (
	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

// A reach says which workspaces a change is for.
type reach struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"only for this one; by default for all"`
}

func (r reach) resolve() (string, error) {
	if r.Workspace == "" {
		return store.Everywhere, nil
	}
	return ops.NamedWorkspace(r.Workspace)
}

// An outcome is a plugin as it stands after a change.
type outcome struct {
	*ops.Description
	Offers []offered `json:"offers,omitempty" jsonschema:"what its children offer, if the change had them started again to see"`
}

// change makes a change to the plugin, and describes the result.
func (c *call) change(r reach, act func(workspace string) error) (outcome, error) {
	workspace, err := r.resolve()
	if err == nil {
		err = act(workspace)
	}
	if err != nil {
		return outcome{}, err
	}
	description, err := c.show(where(r))
	return outcome{Description: description}, err
}

// changeAndResurvey is for a change that may alter what the plugin offers.
func (c *call) changeAndResurvey(r reach, act func(workspace string) error) (outcome, error) {
	var surveys []ops.Survey
	out, err := c.change(r, func(workspace string) (err error) {
		if err = act(workspace); err == nil {
			surveys, err = c.state.Resurvey(c.ctx, c.name(), workspace)
		}
		return err
	})
	out.Offers = offersOf(surveys)
	return out, err
}

type grantChange struct {
	Capability string `json:"capability"`
	reach
}

func (c *call) grant(in grantChange) (outcome, error) {
	return c.changeAndResurvey(in.reach, c.onCapability(in, func(workspace string, named capability.Capability) error {
		_, err := c.state.Grant(c.ctx, c.name(), workspace, named)
		return err
	}))
}

func (c *call) revoke(in grantChange) (outcome, error) {
	return c.change(in.reach, c.onCapability(in, func(workspace string, named capability.Capability) error {
		return c.state.Revoke(c.ctx, c.name(), workspace, named)
	}))
}

func (c *call) onCapability(in grantChange, act func(string, capability.Capability) error) func(string) error {
	return func(workspace string) error {
		named, err := ops.ParseCapability(in.Capability)
		if err != nil {
			return err
		}
		return act(workspace, named)
	}
}

type switching struct {
	Tool string `json:"tool,omitempty" jsonschema:"only this tool"`
	reach
}

func (c *call) enable(in switching) (outcome, error) { return c.turn(in, true) }

func (c *call) disable(in switching) (outcome, error) { return c.turn(in, false) }

func (c *call) turn(in switching, on bool) (outcome, error) {
	return c.change(in.reach, func(workspace string) error {
		if in.Tool != "" {
			return c.state.SetToolEnabled(c.ctx, c.name(), workspace, in.Tool, on)
		}
		return c.state.SetEnabled(c.ctx, c.name(), workspace, on)
	})
}

func (c *call) restart(none) (outcome, error) {
	return c.change(reach{}, func(string) error { return c.state.Restart(c.ctx, c.name()) })
}

func (c *call) rollback(none) (outcome, error) {
	return c.change(reach{}, func(string) error {
		_, _, err := c.state.Rollback(c.ctx, c.name())
		return err
	})
}

type removal struct {
	KeepData bool `json:"keep_data,omitempty" jsonschema:"keep its data for a later install from the same source"`
}

func (c *call) uninstall(in removal) (none, error) {
	return none{}, c.state.Uninstall(c.ctx, c.name(), in.KeepData)
}

type profileContents struct {
	ReadOnly   bool                `json:"read_only,omitempty"`
	Everything bool                `json:"everything,omitempty"`
	Plugins    map[string][]string `json:"plugins,omitempty" jsonschema:"each plugin's tools; with none, all of it"`
}

func (c *call) setProfile(in profileContents) (store.Profile, error) {
	if err := c.state.SetProfile(c.ctx, store.Profile{Name: c.name(), ReadOnly: in.ReadOnly, Everything: in.Everything, Plugins: in.Plugins}); err != nil {
		return store.Profile{}, err
	}
	return c.state.Profile(c.ctx, c.name())
}

func (c *call) deleteProfile(none) (none, error) {
	return none{}, c.state.DeleteProfile(c.ctx, c.name())
}
