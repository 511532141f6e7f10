package acceptance

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"paddock/manifest/tree"
	"paddock/supervisor/store"
)

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of this version's state into testdata/states")

// A state records real paths. Its workspaces are folders that every Linux has, so that it is opened unedited
// anywhere, and the rest lies under a root that is gone by then.
const (
	firstWorkspace  = "/usr/share"
	secondWorkspace = "/usr/lib"
	fixtureRoot     = "/tmp/paddock-fixture"
)

func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("it needs -write-fixture")
	}
	check(t, os.Mkdir(fixtureRoot, 0o700))
	t.Cleanup(func() { check(t, tree.Remove(fixtureRoot)) })
	m := &machine{t: t, home: fixtureRoot + "/home", workspace: fixtureRoot + "/sources"}
	m.env = []string{"PATH=/usr/bin:/bin", "HOME=" + m.home, "PADDOCK_HOME=" + fixtureRoot + "/state", "TZ=UTC"}

	m.writeSources("")
	m.installEveryKind()
	m.useDiary()
	m.paddock("hide", "*.ledger")
	m.paddock("hide", "drafts/", "--workspace", firstWorkspace)
	m.paddock("profile", "set", "telling", "diary:tell", "added")
	m.paddock("profile", "set", "looking", "--read-only")
	m.paddock("token", "create", "watcher", "--scope", "read", "--expires", "2999-01-01")
	m.write("../token", m.paddock("token", "create", "editor", "--scope", "call", "--profile", "telling"))
	m.paddock("agents", "harness", "--", "sh", "-i")
	m.paddock("connect", "codex")

	check(t, tree.Remove(m.home))
	check(t, tree.Remove(m.workspace))
	m.workspace = "/"
	name, err := filepath.Abs(fixtureName(store.Format))
	check(t, err)
	// Native code is for one processor, and is made again.
	m.run("tar", "-czf", name+".tar.gz", "-C", fixtureRoot, "--sort=name", "--owner=0", "--group=0", "--numeric-owner",
		"--exclude=state/compiled", "state", "token", "counter.zip")
	check(t, os.WriteFile(name+".jsonl", m.recordFacts(), 0o644))

	whole := m.run("tar", "-xzOf", name+".tar.gz")
	for _, own := range []string{buildDir, os.Getenv("HOME") + "/", example(t, "..")} {
		if strings.Contains(whole, own) {
			t.Errorf("the fixture names %s", own)
		}
	}
}

// writeSources writes some small plugins, with a prefix to their names.
func (m *machine) writeSources(prefix string) {
	sources, err := txtar.ParseFile("testdata/states/sources.txtar")
	check(m.t, err)
	for _, file := range sources.Files {
		m.write(prefix+file.Name, string(file.Data))
	}
	for _, plugin := range []string{"greeter", "bundle", "counter"} {
		m.run("cp", m.path(prefix+"server.sh"), m.path(prefix+plugin))
	}
}

func (m *machine) installEveryKind() {
	approved := func(name string, install ...string) {
		m.paddock(append([]string{"install", "--name", name}, install...)...)
		m.paddock("approve", name, "--all")
	}
	m.paddock("keygen")
	m.paddock("trust", fixtureRoot+"/state/signing.key.pub", "--name", "acme")
	check(m.t, os.Mkdir(m.path("catalog"), 0o700))
	m.paddock("pack", m.writeModule(""), "-o", "catalog/small.zip")
	m.paddock("sign", "catalog/small.zip")
	m.paddock("catalog", "build", "catalog")
	m.paddock("catalog", "add", "acme", "catalog")
	approved("small", "acme/small")
	m.paddock("disable", "small", "--tool", "loop")

	approved("greeter", "greeter")
	m.run("sed", "-i", "s/2.0.0/2.1.0/; s/former/main/", "greeter/plugin.toml")
	m.paddock("update", "greeter", "--all")
	m.paddock("pack", "bundle", "-o", "bundle.mcpb")
	approved("bundle", "bundle.mcpb", "--set", "whom=wörld")
	m.paddock("disable", "bundle", "--workspace", secondWorkspace)
	m.paddock("add", "added", "--yes", "--env", "WORD=there", "--idle-minutes", "0", "--", "sh", "-c", m.run("cat", "server.sh"), "sh", "you")
	m.paddock("grant", "added", "fs:read:/usr/bin")
	m.paddock("grant", "added", "net:added.example", "--workspace", firstWorkspace)
	m.run("sh", "-c", `echo made-up-bound-token | "$0" secret added BOUND --host bound.example`, binary(m.t))
	far := httptest.NewServer(whoServer())
	defer far.Close()
	m.paddock("add", "far", "--yes", "--url", far.URL, "--header", "Authorization: Bearer made-up-remote-token")
	approved("linked", "--link", "counter")
	m.paddock("install", "counter", "--name", "unapproved")
	m.paddock("pack", "counter", "-o", "../counter.zip")
	m.paddock("sign", "../counter.zip")
	approved("counter", "../counter.zip")
	for _, tool := range []string{"greeter_greet", "greeter_shared_greet", "bundle_greet", "added_greet", "counter_greet"} {
		m.paddock(callIn(firstWorkspace, tool, "{}")...)
	}
	m.paddock("uninstall", "counter", "--keep-data", "--yes")
}

// useDiary leaves diary with a previous, an approved and a pending version, and all that a plugin stores.
func (m *machine) useDiary() {
	m.paddock("install", "diary")
	m.paddock("approve", "diary", "--all")
	m.paddock("config", "diary", "colour", "green")
	m.paddock("config", "diary", "sizes", "1", "2.5")
	m.paddock("config", "diary", "run_seconds", "90")
	m.run("sh", "-c", `echo made-up-token | "$0" secret diary token`, binary(m.t))
	m.paddock("secret", "diary", "certificate", "--file", m.write("certificate", "made-up-certificate\n"))
	m.paddock("revoke", "diary", "net:diary.example")
	m.paddock("revoke", "diary", "graph:read", "--workspace", secondWorkspace)
	m.run("sed", "-i", "s/1.0.0/1.1.0/", "diary/plugin.toml", "diary/diary.sh")
	m.paddock("update", "diary", "--yes")
	m.run("sed", "-i", "s/1.1.0/1.2.0/", "diary/plugin.toml", "diary/diary.sh")
	m.paddock("update", "diary")

	events := m.serve("--workspace", firstWorkspace)
	m.awaitOutput(`timer +done`, "events")
	for _, request := range []string{
		`{"method":"fs.writeData","params":{"path":"days/monday","text":"It rained."}}`,
		`{"method":"graph.create","params":{"name":"Plan","description":"What comes next"}}`,
		`{"method":"graph.create","params":{"name":"Step","parent":"node:1","links":[{"to":"node:1","label":"serves"}]}}`,
	} {
		wantText(m.t, m.paddock(callIn(firstWorkspace, "diary_host", request)...), `"result"`)
	}
	m.paddock(callIn(firstWorkspace, "diary_tell", "{}")...)
	m.wantRefusal("/var/diary", callIn(firstWorkspace, "diary_snoop", "{}")...)
	m.paddock(callIn(secondWorkspace, "diary_host", `{"method":"graph.node"}`)...)
	wantText(m.t, m.paddock(callIn(firstWorkspace, "diary_host", `{"method":"net.fetch","params":{"url":"https://wanted.example"}}`)...), "The request waits")
	m.awaitOutput("2 failed", "events")
	check(m.t, events.Close())
}

func callIn(workspace, tool, arguments string) []string {
	return []string{"call", "plugin_" + tool, arguments, "--workspace", workspace}
}

// recordFacts notes all that the commands say of the state, and then what using it must give.
func (m *machine) recordFacts() []byte {
	looks := []string{
		"list", "list --workspace " + secondWorkspace, "tools --workspace " + firstWorkspace, "tools --profile telling", "tools --profile looking",
		"show diary --workspace " + secondWorkspace, "profile", "token", "trust", "catalog", "agents harness", "hide", "data", "approve", "audit -n 0", "events -n 0",
		"graph --export --workspace " + firstWorkspace,
	}
	for _, name := range []string{"added", "bundle", "diary", "far", "greeter", "linked", "small", "unapproved"} {
		looks = append(looks, "show "+name+" --workspace "+firstWorkspace)
	}
	facts := []fact{{Run: []string{"logs", "diary"}, Text: m.paddock("logs", "diary")}}
	for _, look := range looks {
		args := append(strings.Fields(look), "--json")
		facts = append(facts, fact{Run: args, JSON: withoutProse(m.document(fixtureRoot+"/state", args))})
	}
	tell := callIn(firstWorkspace, "diary_tell", "{}")
	facts = append(facts, []fact{
		{Run: tell, Text: "1.1.0 green 1 2.5 ******** ********"},
		{Run: callIn(firstWorkspace, "diary_host", `{"method":"fs.read","params":{"data":true,"path":"days/monday"}}`), Text: "It rained."},
		{Run: callIn(firstWorkspace, "diary_host", `{"method":"graph.search","params":{"query":"comes next"}}`), Text: `"name":"Plan"`},
		{Run: callIn(secondWorkspace, "diary_host", `{"method":"graph.node"}`), Text: `"capability":"graph:read"`},
		{Run: callIn(firstWorkspace, "greeter_greet", "{}"), Text: "hello main  2"},
		{Run: callIn(secondWorkspace, "greeter_shared_greet", "{}"), Text: "hello shared  2"},
		{Run: callIn(firstWorkspace, "bundle_greet", "{}"), Text: "hello wörld  2"},
		{Run: callIn(firstWorkspace, "added_greet", "{}"), Text: "hello you there 2"},
		{Run: callIn(firstWorkspace, "small_echo", `{"still":"signed"}`), Text: "signed"},
		{Run: []string{"rollback", "greeter"}},
		{Run: callIn(firstWorkspace, "greeter_greet", "{}"), Text: "hello former  3"},
		{Run: []string{"approve", "diary", "--yes"}},
		{Run: tell, Text: "1.2.0 green"},
		{Run: []string{"install", "$STATE/../counter.zip"}},
		{Run: []string{"approve", "counter", "--all"}},
		{Run: callIn(firstWorkspace, "counter_greet", "{}"), Text: "hello   2"},
		{Run: []string{"events", "replay", "--all", "--json"}, JSON: object{"replayed": 2}},
		{Run: []string{"connect", "codex", "--undo"}, Text: "/.codex/config.toml"},
	}...)
	var lines bytes.Buffer
	for _, fact := range facts {
		check(m.t, json.NewEncoder(&lines).Encode(fact))
	}
	return lines.Bytes()
}

// withoutProse drops what is worded at each look, and not stored.
func withoutProse(value any) any {
	switch value := value.(type) {
	case object:
		for _, key := range []string{"sentence", "details", "notes", "problem", "off", "grant", "question", "lasting", "exposure", "custody", "troubles"} {
			delete(value, key)
		}
		for _, member := range value {
			withoutProse(member)
		}
	case []any:
		for _, item := range value {
			withoutProse(item)
		}
	}
	return value
}

func fixtureName(format int) string { return fmt.Sprintf("testdata/states/format-%d", format) }
