package acceptance

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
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
	t.Parallel()
	everything := need(t, "mcp-server-everything")
	offline(t, func() {
		m := newMachine(t)
		m.add("everything", "--", everything)
		m.serve().call("plugin_everything_simulate-research-query", object{"topic": "horses"}).wantSuccess(t, "Research Report: horses")
	})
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
