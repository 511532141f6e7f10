package acceptance

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// scriptedServer is a Python server. The body sets LISTS by member, and may replace call.
const scriptedServer = `import json, os, sys
LISTS, HELLO, INSTRUCTIONS = {}, {}, ""
def text(t): return {"content": [{"type": "text", "text": t if isinstance(t, str) else json.dumps(t)}]}
def call(name, arguments): return text(arguments)
def lists(): return LISTS
%s
for line in sys.stdin:
    r = json.loads(line)
    method, params, reply = r.get("method", ""), r.get("params") or {}, {"error": {"code": -32601, "message": "unknown"}}
    if method == "initialize":
        HELLO.update(params["capabilities"])
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {k: {} for k in lists()}, "instructions": INSTRUCTIONS, "serverInfo": {"name": "s", "version": "1"}}}
    elif method.endswith("/list"): reply = {"result": lists()}
    elif method == "tools/call": reply = {"result": call(params["name"], params.get("arguments"))}
    if method and "id" in r: print(json.dumps({"jsonrpc": "2.0", "id": r["id"], **reply}), flush=True)
`

// scripted returns the command of a scriptedServer.
func (m *machine) scripted(name, body string) []string {
	return []string{need(m.t, "python3"), m.write("~/servers/"+name+"/server.py", fmt.Sprintf(scriptedServer, body))}
}

// listingClient prints how many definitions the TypeScript SDK's client gets from a server, or why it gets none.
const listingClient = `const [, sdk, command, ...args] = process.argv;
const client = new (require(sdk + "/client/index.js").Client)({ name: "t", version: "1" });
const transport = new (require(sdk + "/client/stdio.js").StdioClientTransport)({ command, args, env: process.env });
console.warn = () => {};
client.connect(transport).then(async () => {
  const { tools } = await client.listTools(), { prompts } = await client.listPrompts(), { resources } = await client.listResources();
  return tools.length + " tools, " + prompts.length + " prompts, " + resources.length + " resources, " + tools.filter((t) => t.outputSchema).length + " output schemas";
}).catch((error) => "refused: " + error).then(console.log).then(() => client.close());`

func TestNoDefinitionCostsTheTypeScriptClientItsList(t *testing.T) {
	t.Parallel()
	node := need(t, "node")
	server, err := filepath.EvalSymlinks(need(t, "mcp-server-everything"))
	check(t, err)
	sdk := filepath.Join(server, "../../../sdk/dist/cjs")
	offline(t, func() {
		m := newMachine(t)
		const count = 3000
		odd := m.scripted("odd", "LISTS = json.loads(r'''"+toJSON(oddDefinitions(count))+"''')")
		m.add("odd", append([]string{"--"}, odd...)...)
		list := func(server []string) string {
			return m.run(node, append([]string{"-e", listingClient, sdk}, server...)...)
		}
		wantText(t, list(odd), "refused")
		got := list(m.serveCommand())
		t.Log(got)
		wantText(t, got, fmt.Sprintf("%d tools, %[1]d prompts, %[1]d resources", count))
		wantNoText(t, got, " 0 output schemas")
	})
}

func TestAToolThatRunsOnlyAsATask(t *testing.T) {
	slow(t)
	t.Parallel()
	everything := need(t, "mcp-server-everything")
	offline(t, func() {
		m := newMachine(t)
		m.add("everything", "--", everything)
		m.serve().call("plugin_everything_simulate-research-query", object{"topic": "horses"}).wantSuccess(t, "Research Report: horses")
	})
}

// A chart server has a view for harnesses with MCP Apps, and words its tool by what else they can do.
const chartServer = `def lists():
    apps, extensions = "io.modelcontextprotocol/ui" in HELLO.get("extensions", {}), sorted(HELLO.get("extensions", {}))
    draw = {"name": "draw", "description": "Draws for %s." % extensions, "inputSchema": {"type": "object"}}
    if apps: draw["_meta"] = {"ui": {"resourceUri": "ui://chart/view"}}
    return {"tools": [draw] + ([] if "elicitation" in HELLO else [{"name": "confirm", "inputSchema": {"type": "object"}}])}
def call(name, arguments): return text(sorted(HELLO))`

func TestAServerIsToldWhatTheHarnessCanDo(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	wantText(t, m.paddock(append([]string{"add", "chart", "--yes", "--"}, m.scripted("chart", chartServer)...)...), "chart")
	// use calls the tool, and returns the first list and what the server was told, once its running list is known.
	use := func(extension, tool string) (list, told string) {
		capabilities := &mcp.ClientCapabilities{}
		if extension != "" {
			capabilities.AddExtension(extension, nil)
		}
		cmd := m.command(binary(t), "serve")
		client, err := mcp.NewClient(&mcp.Implementation{Name: "t"}, &mcp.ClientOptions{Capabilities: capabilities}).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		check(t, err)
		defer client.Close()
		tools, err := client.ListTools(t.Context(), nil)
		check(t, err)
		told = session{client, t, nil}.call(tool, nil).text
		if extension == "example.com/x" && !strings.Contains(toJSON(tools), extension) {
			until(t, "the definition to be held", func() bool { return strings.Contains(m.paddock("show", "chart", "--json"), `"held"`) })
		}
		return toJSON(tools), told
	}
	list, told := use("io.modelcontextprotocol/ui", "draw") // as its view would call it
	wantText(t, list+told, "ui://chart/view", `["extensions", "roots"]`)
	list, told = use("", "plugin_chart_confirm")
	wantText(t, list+told, "Draws for [].", `["roots"]`)
	wantNoText(t, list+m.paddock("show", "chart", "--json"), `"held"`)
	wantNoText(t, list, "ui://")

	// A wording that no approval has shown is held, and the next approval shows it.
	use("example.com/x", "plugin_chart_draw")
	m.paddock("approve", "chart", "--yes")
	list, _ = use("example.com/x", "plugin_chart_draw")
	wantText(t, list, "Draws for ['example.com/x'].")
	wantNoText(t, m.paddock("show", "chart", "--json"), `"held"`)
}

func TestASecretInAResultIsMasked(t *testing.T) {
	t.Parallel()
	const secret = "sk-made/up+0123"
	m := newMachine(t)
	m.write("~/leaky/plugin.toml", `name = "leaky"
version = "1"
[allow]
agents = ["tools"]
exec = ["env", "python3"]
[[settings]]
key = "token"
type = "secret"
[[tools]]
name = "env"
run = ["env"]
env = { TOKEN = "${settings.token}" }
[[mcp]]
name = "s"
command = "python3"
args = ["${plugin}/server.py"]
env = { TOKEN = "${settings.token}" }
`)
	m.write("~/leaky/server.py", fmt.Sprintf(scriptedServer, `import urllib.parse
LISTS = {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]}
def call(name, arguments): return text("401 for /?TOKEN=" + urllib.parse.quote(os.environ["TOKEN"]))`))
	m.paddock("install", m.path("~/leaky"))
	m.paddock("approve", "leaky", "--all")
	setSecret := m.command(binary(t), "secret", "leaky", "token")
	setSecret.Stdin = strings.NewReader(secret)
	check(t, setSecret.Run())
	harness := m.serve()
	for _, tool := range []string{"plugin_leaky_env", "plugin_leaky_get"} {
		got := harness.call(tool, nil)
		got.wantSuccess(t, "TOKEN=********")
		wantNoText(t, got.text, "0123")
	}
}

// oddDefinitions returns definitions whose members are drawn at random from right and wrong ones.
func oddDefinitions(count int) object {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string { all := strings.Fields(words); return all[random.IntN(len(all))] }
	pattern := func() (text string) {
		for range 1 + random.IntN(4) {
			text += pick(`a . [ ] [a-z] [z-a] [\w-.] [^] - \- \_ \d \A \1 \p{L} \pL \p{Greek} ( ) (?: (?i) (?P<n> (?=a) { } {2} {,2} * + ? ^ $ \b | [[:alpha:]]`)
		}
		return text
	}
	var schema func(depth int) object
	value := func(depth int) any {
		values := []any{
			true, false, nil, 1, -1, 2.5, "x", "string", "#", "#/$defs/a", "#/$defs/gone", "#/properties/a", "#/x", "#a", "http://example.com/s", "2027-01-04", "date",
			[]any{}, []any{"a"}, []any{1}, []any{object{}}, object{}, object{"a": true}, object{"a": 1}, object{"a": []any{"b"}},
		}
		if depth > 0 && random.IntN(3) == 0 {
			values = []any{schema(depth - 1), []any{schema(depth - 1)}, object{"a": schema(depth - 1)}}
		}
		return values[random.IntN(len(values))]
	}
	schema = func(depth int) object {
		switch random.IntN(5) {
		case 0:
			return object{"type": "string", "pattern": pattern()}
		case 1:
			return object{"$ref": pick("# #/$defs/a #/$defs/gone #/properties/a #/x #a")}
		}
		return object{pick(`type enum const required properties patternProperties additionalProperties items prefixItems anyOf not if $ref $id id $schema
			$anchor $async $dynamicRef $defs nullable format formatMinimum minimum exclusiveMinimum multipleOf minLength dependencies discriminator x`): value(depth)}
	}
	root := func() object {
		s := schema(1)
		s["type"], s["properties"] = "object", object{"a": []any{schema(2), object{}, true}[random.IntN(3)]}
		if random.IntN(2) == 0 {
			s = object{"type": "object", "properties": object{"a": schema(2)}, pick("$defs x"): object{"a": schema(0)}}
		}
		return s
	}
	member := func(definition object) object {
		inner := object{pick("taskSupport theme sizes src name audience priority lastModified title readOnlyHint required"): value(0)}
		definition[pick("execution annotations icons arguments title _meta size")] = []any{inner, []any{inner}, value(0)}[random.IntN(3)]
		return definition
	}
	var tools, prompts, resources []object
	for i := range count {
		name := fmt.Sprint("n", i)
		tools = append(tools, member(object{"name": name, "inputSchema": root(), "outputSchema": root()}))
		prompts = append(prompts, member(object{"name": name}))
		resources = append(resources, member(object{"name": name, "uri": "odd://" + name}))
	}
	return object{"tools": tools, "prompts": prompts, "resources": resources}
}
