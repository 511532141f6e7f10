package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type fataler interface{ Fatalf(string, ...any) }

func check(t fataler, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func parse(t fataler, h Harness, text string) *Config {
	c, err := File{Harness: h, Layer: User, Path: "file"}.Parse([]byte(text))
	check(t, err)
	return c
}

func TestSamplesGiveWhatIsExpected(t *testing.T) {
	samples, _ := filepath.Abs("../../../shared/samples")
	expected, err := os.ReadFile(filepath.Join(samples, "EXPECTED.tsv"))
	if err != nil {
		t.Skip("the samples are not here")
	}
	for line := range strings.Lines(string(expected)) {
		row := strings.Split(line, "\t")
		if !strings.HasPrefix(row[0], "harness/") {
			continue
		}
		t.Run(row[0], func(t *testing.T) {
			files, err := Identify(filepath.Join(samples, row[0]), Site{})
			check(t, err)
			if h := files[0].Harness; !strings.HasPrefix(row[0], "harness/"+string(h)) {
				t.Errorf("taken for %s's", h)
			}
			c, err := files[0].Read()
			check(t, err)
			names := map[bool][]string{}
			for _, e := range c.Entries {
				names[e.URL != ""] = append(names[e.URL != ""], e.Name)
			}
			if strings.Join(names[false], ",") != row[1] || strings.Join(names[true], ",") != row[2] {
				t.Errorf("got %v, want %q", names, row[1:3])
			}
			moveAndRestore(t, c, regexp.MustCompile(`(?m)(?:^|\s)((?://|#) .*\S)`))
		})
	}
}

// moveAndRestore replaces every entry by Paddock's, and back. No comment and no other key may be lost.
func moveAndRestore(t fataler, original *Config, comment *regexp.Regexp) {
	c := *original
	check(t, c.Connect(Entry{Command: "/bin/paddock", Args: []string{"serve"}}))
	for _, e := range original.Entries {
		if e.Name != OwnName {
			check(t, c.Remove(e.Name))
		}
	}
	if len(c.Entries) != 1 || c.Entries[0].Command != "/bin/paddock" || !slices.Equal(c.Entries[0].Args, []string{"serve"}) {
		t.Fatalf("after moving, the entries are %+v", c.Entries)
	}
	for _, found := range comment.FindAllSubmatch(original.Bytes(), -1) {
		if !bytes.Contains(c.Bytes(), found[1]) {
			t.Fatalf("lost %q from\n%s", found[1], c.Bytes())
		}
	}
	for _, e := range original.Entries {
		check(t, c.Restore(original, e.Name))
	}
	check(t, c.Restore(original, OwnName))
	if len(original.Entries) > 0 && !reflect.DeepEqual(c.root, original.root) {
		t.Fatalf("restored\n%s\nfrom\n%s", c.Bytes(), original.Bytes())
	}
}

func TestEditsKeepTheLayout(t *testing.T) {
	for _, test := range []struct {
		harness       Harness
		before, after string
	}{
		{Cursor, "", "{\n  \"mcpServers\": {\n    \"paddock\": {\n      \"command\": \"p\"\n    }\n  }\n}\n"},
		{
			Zed, "\ufeff{\r\n\t\"context_servers\": {\r\n\t\t// why\r\n\t\t\"old\": {\"command\": \"x\"}, // so\r\n\t},\r\n\t\"z\": 1.0\r\n} // end",
			"\ufeff{\r\n\t\"context_servers\": {\r\n\t\t// why\r\n // so\r\n\t\t\"paddock\": {\r\n\t\t\t\"command\": \"p\"\r\n\t\t},\r\n\t},\r\n\t\"z\": 1.0\r\n} // end",
		},
		{
			Codex, "a = 1\n\n[mcp_servers.old] # one\nargs = [\n  'x', # two\n]\n[mcp_servers.old.env]\nK = '''\n[v]\n'''\n\n# three\n[b]\nc = 2",
			"a = 1\n\n# one\n# two\n\n# three\n[b]\nc = 2\n\n[mcp_servers.paddock]\ncommand = 'p'\nargs = []\n",
		},
		{
			Codex, "[mcp_servers]\nold = { command = 'x' }\nkept.command = 'y'\n",
			"[mcp_servers]\nkept.command = 'y'\n\n[mcp_servers.paddock]\ncommand = 'p'\nargs = []\n",
		},
	} {
		c := parse(t, test.harness, test.before)
		check(t, c.Connect(Entry{Command: "p"}))
		check(t, c.Remove("old"))
		if got := string(c.Bytes()); got != test.after {
			t.Errorf("got  %q\nwant %q", got, test.after)
		}
	}
}

func TestWhatCannotBeEditedIsLeftAlone(t *testing.T) {
	for h, text := range map[Harness]string{Codex: "mcp_servers = { a = { command = 'x' } }\n", Cursor: `{"mcpServers": []}`} {
		c := parse(t, h, text)
		if err := c.Connect(Entry{Command: "p"}); err == nil || string(c.Bytes()) != text {
			t.Errorf("%s: got %v and %s", h, err, c.Bytes())
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, test := range []struct {
		harness    Harness
		text, want string
	}{
		{Cursor, "{\n\"a\": }", "line 2"},
		{Cursor, `{"token": "made\qup"}`, "stray backslash or line break; correct"},
		{Cursor, "[]", "not a JSON object"},
		{Cursor, "\xff\xfe{\x00}\x00", "UTF-16"},
		{Cursor, `{"a":` + strings.Repeat("[", 8<<20), "depth"},
		{Codex, "a = 1\nb = \n", "line 2"},
		{Cursor, `{"a":[` + strings.Repeat("0,", maxValues) + "0]}", "1000000 values"},
		{Codex, "a = " + strings.Repeat("[", maxTOML/2), "nest"},
		{Codex, strings.Repeat("a.", maxKeys) + "a = 1", "20000 keys"},
		{Codex, strings.Repeat("#", maxTOML+1), "larger than 1 MiB"},
	} {
		if _, err := (File{Harness: test.harness}).Parse([]byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.20q: got %v, want %s", test.text, err, test.want)
		}
	}
}

func TestEveryFormOfEntry(t *testing.T) {
	want := Entry{Name: "s", Command: "run", Args: []string{"--port", "8080"}, Env: map[string]string{"N": "1"}, Disabled: true}
	for h, text := range map[Harness]string{
		ClaudeCode: `{"s": {"command": "run", "args": ["--port", "8080"], "env": {"N": "1"}, "disabled": true}}`,
		VSCode:     `{"servers": {"s": {"command": "run", "args": ["--port", 8080], "env": {"N": 1, "GONE": null}, "disabled": true,},},}`,
		Zed:        `{"context_servers": {"s": {"enabled": false, "command": {"path": "run", "args": ["--port", "8080"], "env": {"N": "1"}}}}}`,
		Opencode:   `{"mcp": {"s": {"command": ["run", "--port", "8080"], "environment": {"N": "1"}, "enabled": false}}}`,
		Codex:      "[mcp_servers.s]\ncommand = 'run'\nargs = ['--port', '8080']\nenv = { N = '1' }\nenabled = false",
	} {
		got := parse(t, h, text).Entries
		if got[0].fields = nil; !reflect.DeepEqual(got, []Entry{want}) {
			t.Errorf("%s: got %+v", h, got)
		}
	}
}

func TestFilesByLayer(t *testing.T) {
	site := Site{Home: "/h", Workspace: "/w", Getenv: func(name string) string { return map[string]string{"CODEX_HOME": "/c"}[name] }}
	got := fmt.Sprint(ClaudeCode.Files(site), Codex.Files(site))
	want := "[{claude-code user /h/.claude.json } {claude-code project /w/.mcp.json /w} {claude-code local /h/.claude.json /w}] " +
		"[{codex user /c/config.toml } {codex project /w/.codex/config.toml /w}]"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestVariables(t *testing.T) {
	for h, want := range map[Harness]string{
		Cursor: "0A 0B 1c 3workspaceFolder/ $D {env:E}", Gemini: "0A 0B 1c 3workspaceFolder/ 0D {env:E}",
		VSCode:   "${A:-x} 0B 1c 3workspaceFolder/ $D {env:E}",
		Opencode: "${A:-x} ${env:B} ${input:c} ${workspaceFolder}${/} $D 0E",
		Codex:    "${A:-x} ${env:B} ${input:c} ${workspaceFolder}${/} $D {env:E}",
	} {
		got := h.Expand("${A:-x} ${env:B} ${input:c} ${workspaceFolder}${/} $D {env:E}", func(v Variable) string { return fmt.Sprint(v.Kind, v.Name) })
		if got != want {
			t.Errorf("%s: got %s", h, got)
		}
	}
}

func TestEditsLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := 0
		gap := func() string {
			count++
			return strings.ReplaceAll(rapid.SampledFrom([]string{"", " ", "\n\t", "\r\n", "/* c#; */", " // c#;\n"}).Draw(t, "gap"), "#", fmt.Sprint(count))
		}
		var members []string
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c/d", OwnName}), 1, 4).Draw(t, "names") {
			members = append(members, fmt.Sprintf(`%s%q%s:%s{%s"command": "x"%s}%s`, gap(), name, gap(), gap(), gap(), gap(), gap()))
		}
		comma := rapid.SampledFrom([]string{"", ","}).Draw(t, "comma")
		text := gap() + `{"n": 12345678901234567890, "servers": {` + strings.Join(members, ",") + comma + gap() + "}" + gap() + "}" + gap()
		moveAndRestore(t, parse(t, VSCode, text), regexp.MustCompile(`(c\d+;)`))
	})
}

func FuzzEdit(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "x"}, /* c */}}`, false)
	f.Add("[mcp_servers.a]\ncommand = 'x' # c\n[b]\n", true)
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		c, err := File{Harness: map[bool]Harness{false: ClaudeCode, true: Codex}[isTOML]}.Parse([]byte(text))
		if err != nil {
			return
		}
		if string(c.Bytes()) != text {
			t.Fatalf("read as %q", c.Bytes())
		}
		before := *c
		if c.Connect(Entry{Command: "p"}) != nil || len(before.Entries) == 0 || c.Remove(before.Entries[0].Name) != nil {
			return
		}
		for _, e := range before.Entries[1:] {
			if _, kept := c.Entry(e.Name); !kept {
				t.Fatalf("lost %s from %q", e.Name, c.Bytes())
			}
		}
	})
}
