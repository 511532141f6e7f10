package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// readBundle reads the manifest.json of an MCPB or DXT bundle.
func readBundle(root *table) *Plugin {
	p := newForeign(root, Bundle)
	p.AskHosts = true
	compatibility := root.table("compatibility")
	if platforms := compatibility.texts("platforms"); len(platforms) > 0 && !slices.Contains(platforms, "linux") {
		compatibility.problem("platforms", "the bundle is only for %s; get one for linux", strings.Join(platforms, " and "))
	}
	config := root.table("user_config")
	for _, key := range config.node.keys {
		p.addSetting(readUserConfig(key, config.table(key)))
	}
	server := root.table("server")
	s, ok := bundleServer(server)
	if !ok {
		return nil
	}
	translate := func(text string) string { return p.translateBundleVariables(server, text) }
	s.Command = p.fixedCommand(translate(s.Command))
	if strings.Contains(s.Command, "${"+settingsPrefix) {
		server.problem("mcp_config", "the command is a setting with no default, so it cannot be approved; unpack the bundle and use `paddock add`")
		return nil
	}
	for i, arg := range s.Args {
		s.Args[i] = p.omitIfEmpty(translate(arg), i > 0 && strings.HasPrefix(s.Args[i-1], "-"))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		s.Env[name] = translate(s.Env[name])
	}
	p.addServer(s)
	return p
}

// bundleServer returns the command for Linux, still in the bundle's own variables.
func bundleServer(server *table) (Server, bool) {
	config := server.table("mcp_config")
	linux := config.table("platform_overrides").table("linux")
	source := func(key string) *table {
		if linux.has(key) {
			return linux
		}
		return config
	}
	s := Server{Command: source("command").text("command"), Args: source("args").texts("args"), Env: source("env").mapping("env")}
	if s.Command != "" {
		return s, true
	}
	entry := server.text("entry_point")
	switch typ := server.text("type"); {
	case entry != "" && typ == "uv":
		s.Command, s.Args = "uv", []string{"run", "--directory", "${__dirname}", entry}
	case entry != "" && (typ == "node" || typ == "python"):
		s.Command, s.Args = typ, []string{"${__dirname}/" + entry}
	case entry != "" && typ == "binary":
		s.Command = "${__dirname}/" + entry
	default:
		server.problem("mcp_config", "the bundle does not say how to start its server; give server.mcp_config a command")
		return s, false
	}
	return s, true
}

func readUserConfig(key string, t *table) Setting {
	s := Setting{
		Key: key, Type: TypeString, Title: t.text("title"), Description: t.text("description"),
		Required: t.flag("required"), Multiple: t.flag("multiple"), Default: readDefault(t),
		Min: t.number("min"), Max: t.number("max"),
	}
	switch typ := t.text("type"); {
	case typ == "directory":
		s.Type, s.Access = TypePath, AccessWrite
	case typ == "file":
		s.Type, s.Access = TypePath, AccessRead
	case t.flag("sensitive"):
		s.Type = TypeSecret
	case typ == TypeNumber || typ == TypeBoolean:
		s.Type = typ
	}
	if s.Default != nil {
		*s.Default = replaceVariables(*s.Default, func(name string) (string, bool) {
			folder, personal := personalFolder(name)
			if personal && s.Type == TypeString {
				s.Type = TypePath
			}
			value := cmp.Or(folder, plainBundleVariable(name))
			return value, value != ""
		})
	}
	return s
}

func personalFolder(variable string) (string, bool) {
	folder, ok := map[string]string{"HOME": "~", "DESKTOP": "~/Desktop", "DOCUMENTS": "~/Documents", "DOWNLOADS": "~/Downloads"}[variable]
	return folder, ok
}

func plainBundleVariable(name string) string {
	switch name {
	case "__dirname":
		return "${plugin}"
	case "/", "pathSeparator":
		return "/"
	}
	return ""
}

// translateBundleVariables turns a bundle's variables into ours. A personal folder becomes a setting, so that
// reaching it is proposed and can be refused.
func (p *Plugin) translateBundleVariables(server *table, text string) string {
	return replaceVariables(text, func(name string) (string, bool) {
		if key, ok := strings.CutPrefix(name, "user_config."); ok {
			if _, declared := p.Setting(key); !declared {
				server.problem("mcp_config", "${%s} is used but not declared; add %q to user_config", name, key)
				return "", true
			}
			return SettingVariable(key), true
		}
		if name == "HOME" {
			p.cannot("${HOME}", "it stands for the server's own private home folder, not yours")
			return "${data}", true
		}
		if folder, ok := personalFolder(name); ok {
			key := strings.ToLower(name) + "_folder"
			if _, declared := p.Setting(key); !declared {
				p.addSetting(Setting{Key: key, Type: TypePath, Access: AccessWrite, Default: &folder})
			}
			return SettingVariable(key), true
		}
		value := plainBundleVariable(name)
		return value, value != ""
	})
}

// fixedCommand puts defaults in place of settings, because an approval is of one program.
func (p *Plugin) fixedCommand(command string) string {
	return replaceVariables(command, func(name string) (string, bool) {
		s, _ := p.Setting(strings.TrimPrefix(name, settingsPrefix))
		if s.Default == nil || !strings.HasPrefix(name, settingsPrefix) {
			return "", false
		}
		p.cannot("choosing the program through setting "+s.Key, "its default is used, because an approval is of one program")
		return *s.Default, true
	})
}

// omitIfEmpty makes "--flag=${settings.KEY}", or a setting that is no flag's value, vanish while the setting is empty.
func (p *Plugin) omitIfEmpty(arg string, followsFlag bool) string {
	start := max(strings.Index(arg, "${"), 0)
	key, isSetting := strings.CutPrefix(wholeVariable(arg[start:]), settingsPrefix)
	prefix := arg[:start]
	vanishes := prefix == "" && !followsFlag || strings.HasPrefix(prefix, "-") && strings.HasSuffix(prefix, "=") && !strings.Contains(prefix, "}")
	if s, _ := p.Setting(key); isSetting && vanishes && s.mayBeEmpty() {
		return optionalVariable(key, prefix)
	}
	return arg
}
