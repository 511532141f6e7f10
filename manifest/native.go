package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"paddock/capability"
)

// readNative reads plugin.toml. A new table needs a line here, its rules in validate.go, and its keys in
// docs/plugin.schema.json and docs/manifest.md.
func readNative(root *table) *Plugin {
	p := &Plugin{
		Format:      Native,
		Name:        root.text("name"),
		Version:     root.text("version"),
		API:         root.typed("api", kindString, kindNumber).text,
		Description: root.text("description"),
		Author:      root.text("author"),
		Main:        checkedCommand(root, "main"),
		Limits:      readLimits(root.table("limits")),
		Tools:       readAll(root, "tools", readTool),
		Settings:    readAll(root, "settings", readSetting),
		Pages:       readAll(root, "pages", readPage),
		Actions:     readAll(root, "actions", readAction),
		On:          readAll(root, "on", readSubscription),
		Sources:     readAll(root, "sources", readSource),
		Tests:       readAll(root, "tests", readTest),
	}
	p.Allow = readAllow(root.table("allow"), p.API)
	p.Servers = readAll(root, "mcp", func(t *table) Server { return readServer(t, p.Name) })
	if root.has("setup") {
		t := root.table("setup")
		p.Setup = &Setup{Run: checkedCommand(t, "run"), Network: readNetwork(t), Env: readEnv(t)}
	}
	root.reader.reportUnknownKeys()
	return p
}

func readAll[T any](t *table, key string, read func(*table) T) []T {
	var all []T
	for _, item := range t.tables(key) {
		all = append(all, read(item))
	}
	return all
}

// readAllow takes its keys from the capability table.
func readAllow(t *table, api string) capability.Set {
	var allow capability.Set
	isFlag := map[string]bool{}
	for _, row := range capability.Table() {
		key, _, hasValue := strings.Cut(row.Syntax, ":")
		isFlag[key] = !hasValue
		t.get(key)
	}
	add := func(n *node, text string) {
		if c, err := parseCapability(text, api); err != nil {
			t.reader.report(n, "%v", err)
		} else if !allow.Has(c) && len(allow) <= maxItems {
			allow = append(allow, c)
		}
	}
	for _, key := range t.node.keys {
		switch flag, known := isFlag[key]; {
		case flag && t.flag(key):
			add(t.get(key), key)
		case known && !flag:
			for _, item := range t.each(key) {
				if t.expect(key, item, kindString) {
					add(item, key+":"+item.text)
				}
			}
		}
	}
	return allow
}

func readLimits(t *table) Limits {
	var limits Limits
	for _, key := range LimitKeys() {
		if n := t.typed(key, kindNumber); n.kind == kindNumber {
			if err := limits.Set(key, n.text); err != nil {
				t.problem(key, "%v", err)
			}
		}
	}
	return limits
}

func readTool(t *table) Tool {
	return Tool{
		Name:        t.text("name"),
		Description: t.text("description"),
		Run:         checkedCommand(t, "run"),
		Parameters:  t.object("parameters"),
		Annotations: t.object("annotations"),
		Network:     readNetwork(t),
		Env:         readEnv(t),
	}
}

func readServer(t *table, plugin string) Server {
	s := Server{
		Name:        strings.TrimPrefix(t.text("name"), plugin+"."),
		Command:     programName(t.text("command")),
		Args:        t.texts("args"),
		URL:         t.text("url"),
		Headers:     t.mapping("headers"),
		Network:     readNetwork(t),
		Env:         readEnv(t),
		NoWorkspace: t.typed("workspace", kindBoolean).text == "false" || t.has("url"),
		IdleMinutes: t.integer("idle_minutes"),
		Dynamic:     t.flag("dynamic"),
	}
	if n := t.get("args"); n != nil && n.kind == kindString && strings.Contains(n.text, " ") {
		t.problem("args", "args is one string that holds spaces; write a list, with one string for each argument")
	}
	checkSpelling(t, "args", s.Args)
	checkSpelling(t, "url", []string{s.URL})
	checkSpelling(t, "headers", slices.Sorted(maps.Values(s.Headers)))
	switch home := t.text("home"); home {
	case "", "workspace":
	case "shared":
		s.SharedHome = true
	default:
		t.problem("home", `home cannot be %q; write "shared", or "workspace" for one HOME in each workspace`, home)
	}
	return s
}

func readNetwork(t *table) Network {
	if n := t.get("network"); n != nil && n.kind == kindBoolean {
		return Network{Any: t.flag("network")}
	}
	var network Network
	for _, item := range t.each("network") {
		if item.text == "true" || item.text == "false" {
			t.reader.report(item, "%q is not a host; write network = %[1]s, without quotes or brackets", item.text)
		} else if host, err := capability.ParseHost(item.text); err != nil {
			t.reader.report(item, "host %q: %v", item.text, err)
		} else {
			network.Hosts = append(network.Hosts, host)
		}
	}
	return network
}

func readEnv(t *table) map[string]string {
	env := t.mapping("env")
	for _, value := range slices.Sorted(maps.Values(env)) {
		checkSpelling(t, "env", []string{value})
	}
	return env
}

func readSetting(t *table) Setting {
	return Setting{
		Key:         t.text("key"),
		Type:        cmp.Or(t.text("type"), TypeString),
		Title:       t.text("title"),
		Description: t.text("description"),
		Required:    t.flag("required"),
		Default:     readDefault(t),
		Choices:     t.texts("choices"),
		Min:         t.number("min"),
		Max:         t.number("max"),
		Multiple:    t.flag("multiple"),
		Access:      t.text("access"),
		Hosts:       t.texts("hosts"),
	}
}

// readDefault takes an empty string or list for no default.
func readDefault(t *table) *string {
	if value := strings.Join(t.texts("default"), "\n"); value != "" {
		return &value
	}
	return nil
}

func checkedCommand(t *table, key string) []string {
	words := t.command(key)
	checkSpelling(t, key, words)
	return words
}

// checkSpelling reports each ${...} that is nearly one of ours. The others may be meant for the program, as is
// everything in a script.
func checkSpelling(t *table, key string, words []string) {
	ours := []string{"plugin", "workspace", "data", "settings"}
	for i, word := range words {
		if i > 0 && slices.Contains([]string{"-c", "-e", "-ec", "--eval"}, words[i-1]) {
			continue
		}
		replaceVariables(word, func(name string) (string, bool) {
			head, _, dotted := strings.Cut(name, ".")
			_, distance := nearest(head, ours)
			valid := head == "settings" && dotted || head != "settings" && slices.Contains(ours, name)
			if !valid && (dotted || distance <= 2 && name != strings.ToUpper(name) || name == "__dirname") {
				t.problem(key, "${%s} is not a variable; use ${plugin}, ${workspace}, ${data} or ${settings.KEY}", name)
			}
			return "", false
		})
	}
}
