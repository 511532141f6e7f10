package web

import (
	"net/http"
	"slices"

	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
)

type configuration struct {
	Settings []plugin.SettingState  `json:"settings" jsonschema:"those that it declares"`
	Keys     []plugin.ConfigEntry   `json:"keys" jsonschema:"those, the limits that bind it and an added server's own keys"`
	Lacks    []plugin.Question      `json:"lacks" jsonschema:"the paths that its settings name and it is not granted"`
	Args     []string               `json:"args,omitempty" jsonschema:"an added server's, as they will be once a waiting change is approved"`
	Added    bool                   `json:"added,omitempty" jsonschema:"it was added as a command, so it takes any secret, and any variable as env.NAME"`
	Secrets  map[string]secretState `json:"secrets,omitempty" jsonschema:"by key, those that have a value"`
}

type secretState struct {
	File  bool `json:"file,omitempty"`
	Bound bool `json:"bound,omitempty" jsonschema:"to the hosts of its setting"`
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
	out := configuration{Settings: p.SettingStates(), Lacks: []plugin.Question{}, Secrets: map[string]secretState{}}
	out.Keys = slices.DeleteFunc(p.Config(), func(e plugin.ConfigEntry) bool {
		return e.Type == "limit" && !slices.Contains(ops.LimitKeys(p), e.Key)
	})
	if p.Version.IsAdded() && !p.Manifest.Servers[0].IsRemote() {
		out.Added, out.Args = true, p.Manifest.Servers[0].Args
	}
	for key := range p.SecretValues {
		out.Secrets[key] = secretState{p.SecretFiles[key], p.Bound[key] != ""}
	}
	for _, lacking := range here.SettingGrants().Without(here.Grants...) {
		out.Lacks = append(out.Lacks, ops.Question(here, lacking))
	}
	return out, nil
}

type settingValues struct {
	Values map[string]*string `json:"values" jsonschema:"by key; null unsets one"`
}

func (c *call) saveSettings(in settingValues) (outcome, error) {
	a, err := ops.SettingsAdjustment(c.ctx, c.state, c.name(), in.Values)
	if err != nil {
		return outcome{}, err
	}
	return c.adjust(reach{}, a)
}

type keyValues struct {
	Key    string              `json:"key,omitempty"`
	Values []string            `json:"values,omitempty" jsonschema:"none unsets it"`
	Keys   map[string][]string `json:"keys,omitempty" jsonschema:"instead, several keys with their values; all are saved or none"`
}

func (c *call) configure(in keyValues) (outcome, error) {
	if (in.Key == "") == (in.Keys == nil) || in.Keys != nil && in.Values != nil {
		return outcome{}, failf(http.StatusBadRequest, "give either key with its values, or keys")
	} else if in.Keys == nil {
		in.Keys = map[string][]string{in.Key: in.Values}
	}
	return c.adjust(reach{}, ops.Adjustment{Config: in.Keys})
}

type secretValue struct {
	Key   string   `json:"key"`
	Value string   `json:"value"`
	File  bool     `json:"file,omitempty" jsonschema:"give the plugin the path of a private file that holds it"`
	Hosts []string `json:"hosts,omitempty" jsonschema:"bind it to these, and grant them; an empty value then keeps the stored one"`
	Held  bool     `json:"held,omitempty" jsonschema:"unbind it; an empty value then keeps the stored one"`
}

func (c *call) setSecret(in secretValue) (outcome, error) {
	change := &plugin.SecretChange{Value: in.Value, File: in.File, Hosts: in.Hosts, Held: in.Held}
	return c.adjust(reach{}, ops.Adjustment{Secrets: map[string]*plugin.SecretChange{in.Key: change}})
}
