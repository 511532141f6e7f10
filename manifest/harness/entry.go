package harness

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// An Entry is one server. Its texts are as written, so they may hold secrets and the variables of [Harness.Expand].
type Entry struct {
	Name    string
	Command string // empty for a remote server, and for one that a Zed extension runs
	Args    []string
	Env     map[string]string
	URL     string

	Inherited    []string // the names that it is passed from the harness's own environment
	EnvFile      string
	Dir          string
	StartSeconds int

	Disabled      bool
	DisabledTools []string
	OnlyTools     []string // nil: all
}

// An Input is a value for which VS Code asks.
type Input struct {
	Description string
	Default     *string
	Secret      bool
}

// Input returns how the file declares an input.
func (c *Config) Input(id string) Input {
	declared, _ := c.root["inputs"].([]any)
	for _, item := range declared {
		if fields, _ := item.(map[string]any); fields["id"] == id {
			input := Input{Description: text(fields["description"]), Secret: fields["password"] == true}
			if fields["default"] != nil {
				input.Default = new(text(fields["default"]))
			}
			return input
		}
	}
	return Input{}
}

func (c *Config) entry(name string, fields table) Entry {
	e := Entry{
		Name: name, URL: cmp.Or(text(fields["url"]), text(fields["httpUrl"]), text(fields["serverUrl"])),
		Inherited: texts(fields["env_vars"]), EnvFile: text(fields["envFile"]), Dir: text(fields["cwd"]),
		Disabled:      fields["enabled"] == false || fields["disabled"] == true,
		DisabledTools: slices.Concat(texts(fields["disabled_tools"]), texts(fields["excludeTools"]), texts(fields["disabledTools"])),
	}
	for _, key := range []string{"enabled_tools", "includeTools"} {
		if fields[key] != nil {
			e.OnlyTools = append([]string{}, texts(fields[key])...)
		}
	}
	if seconds, err := strconv.ParseFloat(text(fields["startup_timeout_sec"]), 64); err == nil && seconds > 0 {
		e.StartSeconds = int(math.Ceil(min(seconds, math.MaxInt32)))
	}
	switch command := fields["command"].(type) {
	case []any: // opencode
		if words := texts(command); len(words) > 0 {
			e.Command, e.Args = words[0], words[1:]
		}
	case map[string]any: // Zed's older form
		fields = command
		e.Command, e.Args = text(command["path"]), texts(command["args"])
	default:
		e.Command, e.Args = text(command), texts(fields["args"])
	}
	e.Env = map[string]string{}
	for _, key := range []string{"env", "environment"} {
		for name, value := range fields.at(key) {
			if value != nil {
				e.Env[name] = text(value)
			}
		}
	}
	return e
}

// A table is a decoded JSON object or TOML table.
type table map[string]any

// at returns the table at a path, or nil.
func (t table) at(path ...string) table {
	for _, key := range path {
		t, _ = t[key].(map[string]any)
	}
	return t
}

// text gives a string, number or boolean as a program would receive it.
func text(value any) string {
	switch value.(type) {
	case nil, []any, map[string]any:
		return ""
	}
	return fmt.Sprint(value)
}

func texts(value any) (all []string) {
	items, _ := value.([]any)
	for _, item := range items {
		all = append(all, text(item))
	}
	return all
}
