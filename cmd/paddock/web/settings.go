package web

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"paddock/manifest"
	"paddock/supervisor/logbook"
	"paddock/supervisor/ops"
)

type configuration struct {
	Settings []ops.SettingState `json:"settings" jsonschema:"those that it declares"`
	Keys     []ops.ConfigEntry  `json:"keys" jsonschema:"those, its limits and an added server's own keys"`
	Lacks    []ops.Question     `json:"lacks" jsonschema:"the paths that its settings name and it is not granted"`
}

func (c *call) config(none) (configuration, error) {
	p, err := c.state.Newest(c.ctx, c.name())
	if err != nil {
		return configuration{}, err
	}
	here, err := c.state.Plugin(c.ctx, p.Name, c.workspace)
	if err != nil {
		return configuration{}, err
	}
	out := configuration{p.SettingStates(), p.Config(), []ops.Question{}}
	for _, lacking := range here.SettingGrants().Without(here.Grants...) {
		out.Lacks = append(out.Lacks, here.Question(lacking))
	}
	return out, nil
}

type settingValues struct {
	Values map[string]*string `json:"values" jsonschema:"by key; null unsets one"`
}

// saveSettings is also what a plugin's own page saves through, so it touches no limit and no command.
func (c *call) saveSettings(in settingValues) (outcome, error) {
	p, err := c.state.Newest(c.ctx, c.name())
	if err != nil {
		return outcome{}, err
	}
	keys := slices.Sorted(maps.Keys(in.Values))
	for _, key := range keys {
		if setting, declared := p.Manifest.Setting(key); !declared {
			err = errors.Join(err, fmt.Errorf("%s declares no setting %.100q", p.Name, key))
		} else if value := in.Values[key]; value != nil {
			err = errors.Join(err, setting.Check(*value))
		}
	}
	if err != nil {
		return outcome{}, err
	}
	return c.changeAndResurvey(reach{}, func(string) (err error) {
		for _, key := range keys {
			err = errors.Join(err, c.saveSetting(p, key, in.Values[key]))
		}
		return err
	})
}

func (c *call) saveSetting(p *ops.Plugin, key string, value *string) error {
	setting, _ := p.Manifest.Setting(key)
	switch secret := setting.Type == manifest.TypeSecret; {
	case secret && value == nil:
		return c.state.UnsetSecret(c.ctx, p.Name, key)
	case secret && *value == logbook.Masked: // a page has saved what it read
		return nil
	case secret:
		return c.state.SetSecret(c.ctx, p.Name, key, []byte(*value), false)
	case value == nil:
		return c.state.Configure(c.ctx, p.Name, key)
	}
	return c.state.Configure(c.ctx, p.Name, key, *value)
}

type keyValues struct {
	Key    string   `json:"key"`
	Values []string `json:"values,omitempty" jsonschema:"none unsets it"`
}

func (c *call) configure(in keyValues) (outcome, error) {
	return c.changeAndResurvey(reach{}, func(string) error { return c.state.Configure(c.ctx, c.name(), in.Key, in.Values...) })
}

type secretValue struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	File  bool   `json:"file,omitempty" jsonschema:"give the plugin the path of a private file that holds it"`
}

func (c *call) setSecret(in secretValue) (outcome, error) {
	return c.changeAndResurvey(reach{}, func(string) error { return c.state.SetSecret(c.ctx, c.name(), in.Key, []byte(in.Value), in.File) })
}
