package web

import (
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

type configuration struct {
	Settings []plugin.SettingState `json:"settings" jsonschema:"those that it declares"`
	Keys     []plugin.ConfigEntry  `json:"keys" jsonschema:"those, its limits and an added server's own keys"`
	Lacks    []plugin.Question     `json:"lacks" jsonschema:"the paths that its settings name and it is not granted"`
}

func (c *call) config(none) (configuration, error) {
	p, err := c.state.Newest(c.ctx, c.name(), c.place())
	if err != nil {
		return configuration{}, err
	}
	here, err := c.state.Plugin(c.ctx, p.Name, c.place())
	if err != nil {
		return configuration{}, err
	}
	out := configuration{p.SettingStates(), p.Config(), []plugin.Question{}}
	for _, lacking := range here.SettingGrants().Without(here.Grants...) {
		out.Lacks = append(out.Lacks, ops.Question(here, lacking))
	}
	return out, nil
}

type settingValues struct {
	Values map[string]*string `json:"values" jsonschema:"by key; null unsets one"`
}

func (c *call) saveSettings(in settingValues) (outcome, error) {
	return c.changeAndReprobe(reach{}, func(project.Place) error { return ops.SaveSettings(c.ctx, c.state, c.name(), in.Values) })
}

type keyValues struct {
	Key    string   `json:"key"`
	Values []string `json:"values,omitempty" jsonschema:"none unsets it"`
}

func (c *call) configure(in keyValues) (outcome, error) {
	return c.changeAndReprobe(reach{}, func(project.Place) error {
		return ops.Configure(c.ctx, c.state, c.name(), project.Place{}, in.Key, in.Values...)
	})
}

type secretValue struct {
	Key   string   `json:"key"`
	Value string   `json:"value"`
	File  bool     `json:"file,omitempty" jsonschema:"give the plugin the path of a private file that holds it"`
	Hosts []string `json:"hosts,omitempty" jsonschema:"bind it to these, and grant them; an empty value then keeps the stored one"`
	Held  bool     `json:"held,omitempty" jsonschema:"unbind it; an empty value then keeps the stored one"`
}

func (c *call) setSecret(in secretValue) (outcome, error) {
	return c.changeAndReprobe(reach{}, func(project.Place) error {
		_, err := ops.ChangeSecret(c.ctx, c.state, c.name(), in.Key, plugin.SecretChange{Value: in.Value, File: in.File, Hosts: in.Hosts, Held: in.Held})
		return err
	})
}
