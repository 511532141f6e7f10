package mcpbridge

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
)

func offering(plugin, server string, names ...string) Server {
	s := Server{Plugin: plugin, Name: server}
	for _, name := range names {
		s.Definitions.Tools = append(s.Definitions.Tools, tool(name, `{"type":"object"}`))
	}
	return s
}

func exposedNames(options Options, servers ...Server) (*Bridge, []string) {
	b := New(options)
	b.Update(servers)
	var names []string
	for _, tool := range b.Tools() {
		name, _, _ := Describe(tool.Definition)
		names = append(names, name)
	}
	return b, names
}

func TestToolNames(t *testing.T) {
	long := strings.Repeat("very_", 12) + "long"
	var log []string
	b, got := exposedNames(Options{Log: func(plugin, text string) { log = append(log, plugin+": "+text) }},
		offering("a", "one", "search", "files:read.all", "x.y", "x_y", long, long+"er"),
		offering("a", "two", "search"),
		offering("b", "one", "search", "größe"))
	want := `^plugin_a_search plugin_a_files_read_all plugin_a_x_y plugin_a_x_y_[0-9a-f]{6} ` +
		`(plugin_a_(very_){6}very_[0-9a-f]{6} ){2}plugin_a_two_search plugin_b_search plugin_b_gr__e$`
	if !regexp.MustCompile(want).MatchString(strings.Join(got, " ")) {
		t.Errorf("names are %q", got)
	}
	if e := b.catalog.Load().tools.byName["plugin_a_"+long]; e == nil || e.name != long {
		t.Error("the uncut name is not taken")
	}
	if len(log) != 1 || !regexp.MustCompile(`^a: tool "x_y" .*\ntool "search" is served as plugin_a_two_search, since another has its name$`).MatchString(log[0]) {
		t.Errorf("logged %q", log)
	}
}

func TestALongPluginNameGivesWayToToolNames(t *testing.T) {
	const plugin = "io-github-chromedevtools-chrome-devtools-mcp"
	b, got := exposedNames(Options{}, offering(plugin, "main", "click", "performance_analyze_insight"), offering("x-"+plugin, "main", "click"))
	want := `^plugin_chrome-devtools--\w{4}_click plugin_devtools--\w{4}_performance_analyze_insight plugin_chrome-devtools--\w{4}_click$`
	if !regexp.MustCompile(want).MatchString(strings.Join(got, " ")) || got[0] == got[2] || b.catalog.Load().tools.byName["plugin_"+plugin+"_click"] == nil {
		t.Errorf("names are %q", got)
	}
}

func TestNamesAreSafeUniqueAndStable(t *testing.T) {
	owns := rapid.SliceOfDistinct(rapid.StringMatching(`(a|b|_|\.|é|s_|a{30}){1,4}`), rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		options := Options{MaxToolName: rapid.IntRange(MinToolName, 64).Draw(t, "limit")}
		servers := []Server{offering("p", "r", owns.Draw(t, "first")...), offering("p", "s", owns.Draw(t, "second")...)}
		b, names := exposedNames(options, servers...)
		safe := regexp.MustCompile(fmt.Sprintf(`^plugin_p_[\w-]{0,%d}$`, options.MaxToolName-len("plugin_p_")))
		for i, tool := range b.Tools() {
			if e := b.catalog.Load().tools.byName[names[i]]; !safe.MatchString(names[i]) || e.name != tool.Own || e.route.name != tool.Server {
				t.Fatalf("%+v is served as %s, which leads to %s", tool, names[i], e.name)
			}
		}
		_, again := exposedNames(options, append([]Server{offering("other", "r", "a")}, servers...)...)
		if len(names) != len(servers[0].Definitions.Tools)+len(servers[1].Definitions.Tools) || !slices.Equal(names, again[1:]) {
			t.Fatalf("%q, and beside another plugin %q", names, again)
		}
	})
}

func TestUnfitToolsAreWithheldOrRepaired(t *testing.T) {
	for _, c := range []struct{ definition, served, problem string }{
		{`{"name":"t","inputSchema":{"properties":{}}}`, `{"name":"t","inputSchema":{"properties":{},"type":"object"}}`, `repaired: its input schema lacks "type"`},
		{`{"name":"t"}`, `{"name":"t","inputSchema":{"type":"object"}}`, "repaired: it has no input schema"},
		{`{"description":null,"name":"t","inputSchema":{"type":"object"}}`, `{"name":"t","inputSchema":{"type":"object"}}`, "repaired: its description is left out"},
		{`{"name":"t","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":"yes"}}`, `{"name":"t","inputSchema":{"type":"object"}}`, "repaired: its annotations"},
		{`{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"type":"dict"}}`, `{"name":"t","inputSchema":{"type":"object"}}`, "repaired: its outputSchema"},
		{`{"name":"t","inputSchema":{"type":"string"}}`, "", `withheld: its input schema is of type "string"`},
		{`{"name":"t","inputSchema":"{}"}`, "", "withheld: its input schema is not a JSON object"},
		{`{"name":"t","inputSchema":{"type":"object","properties":{"a":{"type":"text"}}}}`, `{"name":"t","inputSchema":{"type":"object","properties":{"a":{}}}}`,
			"repaired: its input schema is not valid JSON Schema: /properties/a/type"},
		{`{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/Missing"}}}}`,
			`{"name":"t","inputSchema":{"type":"object"}}`, "repaired: its outputSchema is left out, since it might make a harness refuse every tool: /properties/a/$ref"},
		{`{"name":"t","Name":"plugin_other_search","inputSchema":{"type":"object"}}`, "", "withheld: it must have exactly one name"},
		{`{"name":"good","inputSchema":{"type":"object"}}`, "", "withheld: an earlier tool"},
		{`"t"`, "", "withheld: its definition is not a JSON object"},
	} {
		server := offering("p", "s", "good")
		server.Definitions.Tools = append(server.Definitions.Tools, json.RawMessage(c.definition))
		if problems := server.Definitions.Problems(); len(problems) != 1 || !strings.Contains(problems[0].String(), c.problem) {
			t.Errorf("%s: %v; want %s", c.definition, problems, c.problem)
		}
		b, _ := exposedNames(Options{Only: true}, server)
		want := "[" + strings.TrimSuffix(string(server.Definitions.Tools[0])+","+c.served, ",") + "]"
		if got := b.catalog.Load().tools.list(latest); string(got) != want {
			t.Errorf("served %s\n  want %s", got, want)
		}
	}
}

func TestRealToolLists(t *testing.T) {
	for file, want := range map[string]struct{ served, repaired, withheld int }{
		"kubernetes-core.json":          {19, 0, 0},
		"github-issue_write.json":       {1, 0, 0},
		"vectra-names-with-spaces.json": {25, 0, 0},
		"docker-server-no-type.json":    {19, 19, 0},
	} {
		text, err := os.ReadFile(sharedFolder + "samples/tool-lists/" + file)
		if err != nil {
			t.Skip("the samples are not beside the repository")
		}
		// One is a catalogue's entry, which spells the member its own way.
		text = []byte(strings.ReplaceAll(string(text), `"input_schema"`, `"inputSchema"`))
		listed := Definitions{Tools: append(jsonscan.Split(text), jsonscan.Split(jsonscan.Parse(text).Get("tools"))...)}
		if listed.Tools == nil {
			listed.Tools = []json.RawMessage{text}
		}
		b, names := exposedNames(Options{}, Server{Plugin: "sample", Definitions: listed})
		got := want
		got.served, got.repaired, got.withheld = len(names), 0, 0
		for _, problem := range listed.Problems() {
			if problem.Withheld {
				got.withheld++
			} else {
				got.repaired++
			}
		}
		if got != want {
			t.Errorf("%s: %+v, want %+v: %v", file, got, want, listed.Problems())
		}
		list := string(b.catalog.Load().tools.list(lastHandshaking))
		if strings.Contains(list, "\n") || strings.Contains(strings.Join(names, ""), " ") {
			t.Errorf("%s: a line break in the list, or a space in one of %q", file, names)
		}
		newAuditor(t, lastHandshaking).check(specifications()[lastHandshaking], "ListToolsResult", `{"tools":`+list+`}`)
	}
}

func TestParseDefinitions(t *testing.T) {
	const text = `{"tools":[{"n":1.0},{}],"prompts":[1],"templates":[2],"resources":[3],"instructions":"a\nb","protocol":"p","features":{"logging":true}}`
	listed, err := ParseDefinitions([]byte(text))
	if again, _ := json.Marshal(listed); err != nil || string(again) != text {
		t.Errorf("got %s, %v", again, err)
	}
	for _, damaged := range []string{text[:20], `{"tools":{}}`, `[]`} {
		if _, err := ParseDefinitions([]byte(damaged)); err == nil {
			t.Errorf("%s was accepted", damaged)
		}
	}
}
