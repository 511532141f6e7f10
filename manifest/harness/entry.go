package harness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Entry is one server. Its texts are as written, so they may hold secrets and the variables of [Harness.Expand].
type Entry struct {
	Name    string
	Command string // empty for one that a Zed extension runs
	Args    []string
	Env     map[string]string
	Remote  // which counts if it has a URL

	Inherited []string // the names that it is passed from the harness's own environment
	EnvFile   string
	Dir       string
	Elsewhere bool // the harness runs it on another machine, or takes variables from there

	StartTimeout time.Duration // zero: the harness's default
	CallTimeout  time.Duration

	Disabled      bool
	DisabledTools []string
	OnlyTools     []string // nil: all

	// Unknown are its keys that nothing here reads.
	Unknown []string
	// Fault says which of its values is of the wrong kind, and so was not read.
	Fault error

	fields  table
	ignored []string // the patterns of the tools that mcp-remote hides
}

// IsPlaceholder reports whether [Config.LeavePlaceholder] wrote the entry.
func (e Entry) IsPlaceholder() bool { return e.Command == placeholderCommand }

// An Input is a value for which VS Code asks.
type Input struct {
	Description string
	Default     *string
	Secret      bool
}

// Input returns how the file declares an input.
func (c *Config) Input(id string) Input {
	beside := c.key()
	for _, item := range items(c.root.at(beside[:max(len(beside)-1, 0)]...)["inputs"]) {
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

// knownKeys are those that [Harness.entry] and [Settings.Carry] read, or that only say how an entry is to be read.
const knownKeys = `type source command args env environment env_vars envFile cwd enabled disabled
	disabled_tools excludeTools disabledTools enabled_tools includeTools startup_timeout_sec startup_timeout_ms
	tool_timeout_sec timeout`

func (h Harness) entry(name string, fields table) Entry {
	e := Entry{
		Name: name, Remote: h.remote(fields),
		EnvFile: text(fields["envFile"]), Dir: text(fields["cwd"]), fields: fields,
		Elsewhere:     fields["experimental_environment"] == "remote",
		Disabled:      fields["enabled"] == false || fields["disabled"] == true,
		DisabledTools: slices.Concat(texts(fields["disabled_tools"]), texts(fields["excludeTools"]), texts(fields["disabledTools"])),
		StartTimeout:  cmp.Or(duration(fields["startup_timeout_sec"], time.Second), duration(fields["startup_timeout_ms"], time.Millisecond)),
		CallTimeout:   duration(fields[h.dialect().timeout.key], h.dialect().timeout.unit),
	}
	for _, key := range []string{"enabled_tools", "includeTools"} {
		if fields[key] != nil {
			e.OnlyTools = append([]string{}, texts(fields[key])...)
		}
	}
	for _, item := range items(fields["env_vars"]) {
		variable, _ := item.(map[string]any)
		e.Inherited = append(e.Inherited, cmp.Or(text(item), text(variable["name"])))
		e.Elsewhere = e.Elsewhere || variable["source"] == "remote"
	}
	known := strings.Fields(knownKeys + " " + h.dialect().entryKeys)
	if e.URL != "" {
		known = append(known, strings.Fields(h.remoteKeys())...)
	}
	if h == Gemini || h == Opencode { // whose one timeout also bounds the start
		e.StartTimeout = e.CallTimeout
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if slices.Contains(known, key) {
			e.Fault = cmp.Or(e.Fault, checkKind(key, fields[key]))
		}
		if !slices.Contains(known, key) || key == "timeout" && h.dialect().timeout.key != key {
			e.Unknown = append(e.Unknown, key)
		}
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
	e.Env = table(fields.at("env").merged(fields.at("environment"))).texts()
	return e
}

// checkKind refuses a value that would otherwise count as absent, since it may be a restriction.
func checkKind(key string, value any) error {
	_, isList := value.([]any)
	_, isTable := value.(map[string]any)
	_, isBoolean := value.(bool)
	_, notNumber := strconv.ParseFloat(text(value), 64)
	switch is := func(keys string) bool { return value != nil && slices.Contains(strings.Fields(keys), key) }; {
	case !isList && is("args env_vars disabled_tools excludeTools disabledTools enabled_tools includeTools"):
		return fmt.Errorf("its %s is not a list in [brackets]; correct that", key)
	case !isTable && is("env environment headers http_headers env_http_headers"):
		return fmt.Errorf("its %s is not a table of names and values in {braces}; correct that", key)
	case !isBoolean && is("enabled disabled"):
		return fmt.Errorf("its %s is neither true nor false, without quotes; correct that", key)
	case notNumber != nil && is("timeout tool_timeout_sec startup_timeout_sec startup_timeout_ms"):
		return fmt.Errorf("its %s is not a number; correct that", key)
	}
	return nil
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

// texts returns the table's values as texts, without those that are null.
func (t table) texts() map[string]string {
	all := map[string]string{}
	for key, value := range t {
		if value != nil {
			all[key] = text(value)
		}
	}
	return all
}

// text gives a string, number or boolean as a program would receive it.
func text(value any) string {
	switch value.(type) {
	case nil, []any, map[string]any:
		return ""
	}
	return fmt.Sprint(value)
}

func items(value any) []any {
	list, _ := value.([]any)
	return list
}

func texts(value any) (all []string) {
	for _, item := range items(value) {
		all = append(all, text(item))
	}
	return all
}

// duration reads a number of units. Anything but a positive number is zero, and none is more than a day.
func duration(value any, unit time.Duration) time.Duration {
	if number, err := strconv.ParseFloat(text(value), 64); err == nil && number > 0 {
		return time.Duration(min(number*float64(unit), float64(24*time.Hour)))
	}
	return 0
}

// merged returns t with the values of over, table by table.
func (t table) merged(over table) map[string]any {
	sum := map[string]any{}
	maps.Copy(sum, t)
	for key, value := range over {
		if inner, ok := value.(map[string]any); ok {
			value = t.at(key).merged(inner)
		}
		sum[key] = value
	}
	return sum
}
