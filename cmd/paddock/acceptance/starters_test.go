package acceptance

import (
	"strings"
	"testing"
)

func TestInitGivesPluginsThatPass(t *testing.T) {
	slow(t)
	t.Parallel()
	for language, program := range map[string]string{"go": "go", "wasm": "go", "node": "node", "typescript": "node", "python": "python3", "shell": "sh"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			need(t, program)
			m := newMachine(t)
			m.paddock("init", "words", "--lang", language)
			m.paddock("scan", "words")
			if program == "go" && !*coldSetup {
				m.prebuild(m.path("words"))
			}
			wantText(t, m.paddock("test", "words"), `test 1: count_words`, " 0 failed, 0 skipped")
		})
	}
}

// eventsManifest has main keep each timer's note, and give it back.
const eventsManifest = `name = "notes"
main = "MAIN"
allow = { agents = "tools", fs = "write:data" }
on = [{ events = "timer", every = "1h" }]
tools = [{ name = "last" }]
tests = [
  { tool = "last", fails = true },
  { event = "timer", data = { note = "é\u2028" } },
  { tool = "last", contains = "é\u2028" },
  { event = "timer", fails = true, contains = "note" },
]`

func TestTheClientsServeEvents(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct{ main, code string }{
		"node": {"node main.mjs", `import * as paddock from "./paddock.mjs";
paddock.serve({
  tools: { last: async () => (await Promise.all([1, 2, 3].map(() => paddock.fs.read({ path: "note", data: true }))))[2].text },
  onEvent({ data }) {
    console.log("this must not reach stdout");
    if (!data.note) throw new Error("no note");
    return paddock.fs.writeData({ path: "note", text: data.note });
  },
});`},
		"python": {"python3 main.py", `import paddock
def keep(event):
    print("this must not reach stdout")
    paddock.fs_write_data(path="note", text=event["data"]["note"])
paddock.serve({"last": lambda: paddock.fs_read(path="note", data=True)["text"]}, keep)`},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			program, file, _ := strings.Cut(c.main, " ")
			need(t, program)
			m := newMachine(t)
			m.write("notes/plugin.toml", strings.Replace(eventsManifest, "MAIN", c.main, 1))
			m.write("notes/"+file, c.code)
			m.paddock("generate", "notes", "--lang", language)
			m.paddock("test", "notes")
		})
	}
}

func TestAMainOnPythonsSDKTakesEventsThroughATool(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "python3")
	m := newMachine(t)
	m.write("notes/main.py", `import paddock
from mcp.server.fastmcp import FastMCP
server = FastMCP("notes")
@server.tool()
def on_event(event: dict) -> None:
    paddock.fs_write_data(path="note", text=event["data"]["note"])
@server.tool()
def last() -> str:
    return paddock.fs_read(path="note", data=True)["text"]
server.run()`)
	m.paddock("generate", "notes", "--lang", "python")
	manifest := strings.Replace(eventsManifest, "MAIN", "python3 main.py", 1)
	untested, _, _ := strings.Cut(manifest, "tests =")
	m.write("notes/plugin.toml", untested)
	m.wantRefusal(`via = "on_event"`, "test", "notes")
	m.write("notes/plugin.toml", strings.Replace(manifest, `"1h"`, `"1h", via = "on_event"`, 1))
	m.paddock("test", "notes")
}
