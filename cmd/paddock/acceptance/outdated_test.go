package acceptance

import (
	"strings"
	"testing"
)

func TestOutdatedAndUpdatingAll(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "npx")
	need(t, "uvx")
	const token = "made-up-registry-token"
	m, r := newMachine(t), newRegistry(t, token)
	m.write("~/.npmrc", "registry="+r.URL+"/\n"+strings.TrimPrefix(r.URL, "http:")+"/:_authToken="+token)
	m.write("~/.config/uv/uv.toml", "[[index]]\nurl = \""+r.URL+"/simple\"\ndefault = true\n")
	publish := func(version, greeting, allow string) {
		r.publishPackage(object{"name": "greeter", "version": version + ".0", "bin": object{"greet": "server.js"}}, strings.ReplaceAll(nodeGreeter, "GREETING", greeting))
		r.publishWheel(version, strings.ReplaceAll(pythonGreeter, "GREETING", greeting))
		m.write("~/folder/plugin.toml", `name = "folder"
allow = {exec = "echo", agents = "tools"`+allow+`}
tools = [{name = "greet", description = "Greets.", run = "echo `+greeting+`"}]`)
	}
	publish("1.0", "HELLO", "")
	m.add("node", "--", "npx", "-y", "greeter")
	m.add("python", "--", "uvx", "py-greeter@1.0", "--loud")
	m.paddock("install", m.path("~/folder"))
	m.paddock("approve", "folder", "--all")

	publish("2.0", "HOWDY", `, net = "example.com"`)
	wantText(t, strings.Join(strings.Fields(m.paddock("outdated")), " "), "folder - ", "node greeter 1.0.0 2.0.0", "python py-greeter 1.0 2.0 pinned")
	wantNoText(t, m.paddock("list"), "update waits")
	greets := func(name, want string) {
		t.Helper()
		wantText(t, m.paddock("call", "plugin_"+name+"_greet"), want)
	}

	output, err := m.try(binary(t), "update", "--yes")
	if wantText(t, output, "net:example.com", "python stays at its pinned py-greeter 1.0"); err == nil {
		t.Error("an update that needs a new capability passed")
	}
	greets("folder", "HELLO")
	greets("node", "HOWDY")
	greets("python", "HELLO")

	m.paddock("approve", "folder", "--all")
	m.paddock("update", "--yes", "--latest")
	greets("python", "HOWDY")
	wantText(t, m.paddock("show", "python"), "py-greeter@2.0 --loud")

	r.Close()
	if output, err = m.try(binary(t), "outdated"); err == nil {
		t.Error("a registry that is down passed")
	}
	wantText(t, output, "Up to date: 1 plugin.", "node could not be checked", "python could not be checked")
}
