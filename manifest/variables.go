package manifest

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const settingsPrefix = "settings."

// Variables are the values of ${plugin}, ${workspace}, ${project}, ${data} and ${settings.KEY}. Any other ${...} stays
// as it is, for a shell's sake, and a value that the person gave is never expanded.
//
// ${settings.KEY?TEXT} is TEXT followed by the value, or nothing if the setting is empty: it carries an optional flag.
// If TEXT ends in a space, it is an argument of its own.
type Variables struct {
	Plugin, Workspace, Data string
	Project                 string            // empty for a plugin that is not approved for a project
	Settings                map[string]string // a key that is absent is unset
	// Declared is the plugin's Settings. It supplies defaults, and says which values are lists and paths.
	Declared []Setting
	// Home is the person's home folder, for a path setting that starts with ~/.
	Home string
}

// Expand replaces the variables in text. An unset setting is empty, and a list is joined with commas.
func (v Variables) Expand(text string) string {
	return replaceVariables(text, func(name string) (string, bool) {
		switch name {
		case "plugin":
			return v.Plugin, true
		case "workspace":
			return v.Workspace, true
		case "project":
			return v.Project, v.Project != ""
		case "data":
			return v.Data, true
		}
		items, ok := v.reference(name)
		return strings.Join(items, ","), ok
	})
}

// ExpandAll expands a command's arguments. One that is only a setting becomes as many arguments as that has items.
// So that the others keep their places, an unset setting is an empty argument, unless it is a list or has a "?".
func (v Variables) ExpandAll(args []string) []string {
	var expanded []string
	for _, arg := range args {
		if items, ok := v.reference(wholeVariable(arg)); ok {
			expanded = append(expanded, items...)
		} else {
			expanded = append(expanded, v.Expand(arg))
		}
	}
	return expanded
}

// ExpandEnv expands a child's environment into sorted NAME=value pairs. A name whose value is only a setting that is
// empty is left out, so that the program uses its own default.
func (v Variables) ExpandEnv(env map[string]string) []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if value := v.Expand(env[name]); value != "" || !strings.HasPrefix(wholeVariable(env[name]), settingsPrefix) {
			pairs = append(pairs, name+"="+value)
		}
	}
	return pairs
}

// reference returns the items that the variable "settings.KEY" or "settings.KEY?TEXT" stands for.
func (v Variables) reference(name string) ([]string, bool) {
	name, ok := strings.CutPrefix(name, settingsPrefix)
	if !ok {
		return nil, false
	}
	key, text, optional := strings.Cut(name, "?")
	items := v.items(key)
	if !optional {
		return items, true
	}
	var words []string
	for _, item := range items {
		if item == "" {
			continue
		}
		if flag, apart := strings.CutSuffix(text, " "); apart {
			words = append(words, flag, item)
		} else {
			words = append(words, text+item)
		}
	}
	return words, true
}

func (v Variables) items(key string) []string {
	setting, _ := (&Plugin{Settings: v.Declared}).Setting(key)
	value, set := v.Settings[key]
	if setting.Default != nil && (!set || value == *setting.Default) {
		value = Variables{Plugin: v.Plugin, Workspace: v.Workspace, Data: v.Data}.Expand(*setting.Default)
	}
	items := setting.Items(value)
	for i, item := range items {
		if setting.Type == TypePath && v.Home != "" && (item == "~" || strings.HasPrefix(item, "~/")) {
			items[i] = filepath.Join(v.Home, item[1:])
		}
	}
	return items
}

// InitParams returns what a server with SettingsInInitialize expects in initialize. It holds every setting's value,
// secrets too, as its own JSON type.
func (p *Plugin) InitParams(v Variables) map[string]any {
	v.Declared = p.Settings
	settings := map[string]any{}
	for _, s := range p.Settings {
		switch value := strings.Join(v.items(s.Key), ","); {
		case value == "":
		case (s.Type == TypeNumber || s.Type == TypeBoolean) && json.Valid([]byte(value)):
			settings[s.Key] = json.RawMessage(value)
		default:
			settings[s.Key] = value
		}
	}
	return map[string]any{
		"settings": settings, "pluginId": cmp.Or(p.ID, p.Name), "resourceDir": v.Plugin, "dataDir": v.Data, "logLevel": "info",
	}
}

// SettingVariable returns the variable that stands for a setting.
func SettingVariable(key string) string { return "${" + settingsPrefix + key + "}" }

// SettingsUsed returns the keys of the settings that texts refer to, each once.
func SettingsUsed(texts ...string) []string {
	var keys []string
	for _, text := range texts {
		replaceVariables(text, func(name string) (string, bool) {
			if name, ok := strings.CutPrefix(name, settingsPrefix); ok {
				if key, _, _ := strings.Cut(name, "?"); !slices.Contains(keys, key) {
					keys = append(keys, key)
				}
			}
			return "", false
		})
	}
	return keys
}

// wholeVariable returns NAME if text is exactly ${NAME}.
func wholeVariable(text string) string {
	if strings.LastIndex(text, "${") != 0 || strings.IndexByte(text, '}') != len(text)-1 {
		return ""
	}
	return text[2 : len(text)-1]
}

// replaceVariables replaces each ${NAME} for which value has an answer.
func replaceVariables(text string, value func(name string) (string, bool)) string {
	var out strings.Builder
	for piece := range strings.SplitAfterSeq(text, "}") {
		if start := strings.LastIndex(piece, "${"); start >= 0 && strings.HasSuffix(piece, "}") {
			if replacement, ok := value(piece[start+2 : len(piece)-1]); ok {
				piece = piece[:start] + replacement
			}
		}
		out.WriteString(piece)
	}
	return out.String()
}
