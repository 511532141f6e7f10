package acceptance

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/sandbox/wasm/wasmtest"
)

// writeModule makes the package of the small module, with further tables in its manifest.
func (m *machine) writeModule(tables string) string {
	m.write("~/small/plugin.wasm", string(wasmtest.Module()))
	return filepath.Dir(m.write("~/small/plugin.toml", wasmtest.Manifest+tables))
}

func (m *machine) linkModule(tables string) {
	m.t.Helper()
	m.paddock("install", "--link", m.writeModule(tables))
	m.paddock("approve", "small", "--all")
}

// await repeats a look until what it sees matches a pattern.
func await(t *testing.T, pattern string, look func() string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if seen := look(); wanted.MatchString(seen) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("want %s in:\n%s", pattern, seen)
		}
	}
}

func (m *machine) awaitOutput(pattern string, args ...string) {
	m.t.Helper()
	await(m.t, pattern, func() string { return m.paddock(args...) })
}

func (m *machine) wantRefusal(want string, args ...string) {
	m.t.Helper()
	output, err := m.try(binary(m.t), args...)
	if err == nil {
		m.t.Fatalf("paddock %s succeeded:\n%s", strings.Join(args, " "), output)
	}
	wantText(m.t, output, want)
}

func TestModuleAnswersLikeARunTool(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.linkModule("")
	s := m.serve()

	s.call("plugin_small_echo", object{"word": "hello"}).wantSuccess(t, `{"word":"hello"}`)
	s.call("plugin_small_peek", object{}).wantSuccess(t, strings.Repeat("\x00", 8))
	s.call("plugin_small_fail", object{"why": "no"}).wantFailure(t, "exit status 3", `{"why":"no"}`)
	s.call("plugin_small_trap", object{}).wantFailure(t, "trapped", "unreachable")
	s.call("plugin_small_host", object{}).wantSuccess(t, `{"result":{"text":"hello paddock\n"}}`)

	m.write("other.txt", "built again")
	m.write("~/small/plugin.wasm", strings.Replace(string(wasmtest.Module()), "hello.txt", "other.txt", 1))
	s.call("plugin_small_host", object{}).wantSuccess(t, "built again")

	m.paddock("revoke", "small", "fs:read:workspace")
	await(t, `"error".*"capability":"fs:read:workspace"`, func() string { return s.call("plugin_small_host", object{}).text })
}

func TestModuleIsStoppedAtEachLimit(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]string{
		"loop":    "after 250 ms, its wasm_run_ms limit",
		"nap":     "after 250 ms, its wasm_run_ms limit",
		"grow":    "more than 64 MiB of memory, its wasm_memory_mb limit",
		"chatter": "more than 32 host calls, its wasm_host_calls limit",
		"recurse": "recursing past the limit of its call stack",
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.linkModule("")
			if !strings.Contains(want, "wasm_run_ms") {
				m.paddock("config", "small", "wasm_run_ms", "60000")
			}
			s := m.serve()
			s.call("plugin_small_"+tool, object{}).wantFailure(t, want)
			s.call("plugin_small_echo", object{"still": "here"}).wantSuccess(t, "here")
			m.awaitOutput(want, "logs", "small")
			m.awaitOutput(want, "status")
		})
	}
}

func TestLoopingModuleHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.linkModule("[limits]\nwasm_run_ms = 100000\n")
	s := m.serve()

	looped := make(chan result, 1)
	go func() {
		if answer, err := s.CallTool(context.Background(), &mcp.CallToolParams{Name: "plugin_small_loop"}); err == nil {
			looped <- newResult(answer)
		}
		close(looped)
	}()
	m.awaitOutput(`small +main +running`, "status")
	for range 20 {
		s.call("plugin_small_echo", object{"still": "here"}).wantSuccess(t, "here")
	}
	// That it is the restart that ends the loop shows that it ran all along.
	m.paddock("restart", "small")
	(<-looped).wantFailure(t, "paddock restart")
}

func TestModuleNeedsATrustedSignature(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	dir, key := m.writeModule(""), m.path("~/acme")
	m.paddock("install", dir)
	m.wantRefusal("is unsigned", "approve", "small", "--all")

	m.paddock("keygen", key)
	m.paddock("sign", dir, "--key", key)
	m.paddock("uninstall", "small", "--yes")
	m.paddock("install", dir)
	m.wantRefusal("run `paddock trust RW", "approve", "small", "--all")

	m.paddock("trust", key+".pub", "--name", "acme")
	m.paddock("approve", "small", "--all")
	s := m.serve()
	s.call("plugin_small_echo", object{}).wantSuccess(t)

	m.paddock("trust", "--remove", "acme")
	m.awaitOutput(`small +main +off +-(?s:.*)a key that you trust`, "status")
	if answer, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: "plugin_small_echo"}); err == nil && !answer.IsError {
		t.Error("the module still runs")
	}
}

func TestTestingAStrangersModuleHoldsItToItsLimits(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.wantRefusal("wasm_run_ms limit", "test", m.writeModule("[[tests]]\ntool = 'loop'\ncontains = 'never'\n"))
}

func TestTestingAModuleExemptsOnlyAFolder(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	dir, key, packed := m.writeModule("[[tests]]\ntool = 'echo'\nequals = {}\n"), m.path("~/acme"), m.path("~/small.zip")
	m.paddock("test", dir)
	m.paddock("pack", dir, "-o", packed)
	m.wantRefusal("is unsigned", "test", packed)

	m.paddock("keygen", key)
	m.paddock("sign", dir, "--key", key)
	m.paddock("pack", dir, "-o", packed)
	m.wantRefusal("run `paddock trust RW", "test", packed)
	m.paddock("trust", key+".pub", "--name", "acme")
	m.paddock("test", packed)
}

func TestACatalogsKeyIsTrustedForItsOwnPackages(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	dir, packed := m.writeModule(""), m.path("~/shop/small.zip")
	m.paddock("keygen")
	m.paddock("sign", dir)
	m.paddock("pack", dir, "-o", packed)
	m.paddock("catalog", "build", m.path("~/shop"))
	m.paddock("catalog", "add", "shop", m.path("~/shop"))
	m.wantRefusal("run `paddock trust RW", "test", packed) // it is the same file, but not from the catalog

	m.paddock("install", "small")
	wantText(t, m.paddock("approve", "small", "--all"), "signed with the key of your catalog shop")
	m.serve().call("plugin_small_echo", object{}).wantSuccess(t)
	m.paddock("catalog", "remove", "shop")
	m.awaitOutput(`small +main +off +-(?s:.*)a key that you trust`, "status")
	m.wantRefusal("a key that you trust", "call", "plugin_small_echo")
}

func TestApprovalCompilesAModule(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.paddock("install", "--link", m.writeModule(""))
	for want, content := range map[string]string{
		"cannot be compiled":                          "#!/bin/sh\n",
		"larger than 8 MiB, its wasm_module_mb limit": strings.Repeat("\x00", 8<<20+1),
		"exports no _start":                           "\x00asm\x01\x00\x00\x00",
		`imports "cull" from "paddock"`:               strings.Replace(string(wasmtest.Module()), "call", "cull", 1),
	} {
		m.write("~/small/plugin.wasm", content)
		m.wantRefusal(want, "approve", "small", "--all")
	}
	m.writeModule("")
	m.paddock("approve", "small", "--all")

	cache := func() []string {
		files, err := filepath.Glob(m.path("~/.local/share/paddock/compiled/*/*/*/*"))
		check(t, err)
		return files
	}
	if len(cache()) == 0 {
		t.Fatal("approval left no compiled code")
	}
	for _, file := range cache() {
		check(t, os.WriteFile(file, []byte("damaged"), 0o600))
	}
	wantText(t, m.paddock("call", "plugin_small_echo", `{"a":1}`), `"a"`)
	m.paddock("uninstall", "small", "--yes")
	if left := cache(); len(left) > 0 {
		t.Errorf("uninstall left %s", left)
	}
}

func TestEventThatAModuleLoopsOnFails(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.linkModule("[[on]]\nevents = \"file\"\nexisting = true\n")
	s := m.serve()
	m.awaitOutput("wasm_run_ms", "events", "--json")
	s.call("plugin_small_echo", object{"still": "here"}).wantSuccess(t, "here")
}

func TestTodoGraphFollowsTheWorkspace(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	dir := m.builtExample("todo-graph")
	m.paddock("install", "--link", dir)
	m.paddock("approve", "todo-graph", "--all")
	m.write("plan.md", "intro\r\n<!-- FIXME: décor -->\r\n")
	s := m.serve()
	search := func() string { return s.call("plugin_todo-graph_search", object{}).text }
	await(t, `^plan.md:2: FIXME: décor\n$`, search)

	m.write("plan.md", strings.Repeat("# TODO: more than a run has host calls\n", 100))
	await(t, `^(plan.md:\d+: TODO: .*\n){100}$`, search)
	check(t, os.Remove(m.path("plan.md")))
	await(t, "Nothing found", search)
}
