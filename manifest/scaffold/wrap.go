package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"paddock/manifest"
)

// Wrap writes a plugin.toml for the server in dir, and changes nothing else.
func Wrap(dir string, p Project) ([]string, error) {
	if len(p.Command) == 0 {
		return nil, errors.New("the project's files do not say how its server starts; give the command after --, as in `paddock init . -- node server.js`")
	} else if err := manifest.CheckName(p.Name); err != nil {
		return nil, err
	}
	return writeAll(dir, map[string]string{"plugin.toml": p.manifest()}, "it is a plugin already")
}

func (p Project) manifest() string {
	var text strings.Builder
	// set leaves out a key that has no value.
	set := func(key, value string) {
		if value != `""` && value != "[]" {
			fmt.Fprintf(&text, "%s = %s\n", key, value)
		}
	}
	set("name", quoted(p.Name))
	set("version", quoted(cmp.Or(p.Version, "0.1.0")))
	set("description", quoted(p.Description))
	if p.Setup != "" {
		text.WriteString("\n# Runs once, confined, before the plugin is approved.\n[setup]\n")
		set("run", quoted(p.Setup))
		if p.noGoWork {
			set("env.GOWORK", quoted("off"))
		}
	}
	text.WriteString("\n# What a person is asked to approve. `paddock capabilities` lists the rest.\n[allow]\nagents = \"tools\"\n")
	set("exec", quoted(p.Command[0]))
	set("net", list(p.Hosts))
	text.WriteString("\n[[mcp]]\nname = \"server\"\n")
	set("command", quoted(p.Command[0]))
	set("args", list(p.Command[1:]))
	set("network", list(p.Hosts))
	for _, variable := range p.Secrets {
		set("env."+variable, quoted(manifest.SettingVariable(strings.ToLower(variable))))
	}
	for _, variable := range p.Secrets {
		fmt.Fprintf(&text, "\n[[settings]]\nkey = %s\ntype = \"secret\"\n", quoted(strings.ToLower(variable)))
		if len(p.Secrets) == 1 { // of several, most are alternatives
			set("required", "true")
		}
	}
	return text.String()
}

// quoted writes a string as JSON does, which TOML reads too.
func quoted(value string) string {
	text, _ := jsontext.AppendQuote(nil, value) // what is not UTF-8 is replaced
	return string(text)
}

func list(values []string) string {
	var items []string
	for _, value := range values {
		items = append(items, quoted(value))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
