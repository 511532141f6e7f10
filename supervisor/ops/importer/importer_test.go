package importer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/supervisor/state"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newMachine gives the test an empty home and environment, and programs that can be found but not run.
func newMachine(t *testing.T, programs ...string) (st *state.State, workspace string) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		t.Setenv(name, "")
	}
	bin, workspace := filepath.Join(home, "bin"), filepath.Join(home, "ws")
	t.Setenv("HOME", home)
	t.Setenv("PATH", bin)
	check(t, os.Mkdir(bin, 0o700))
	check(t, os.Mkdir(workspace, 0o700))
	for _, program := range programs {
		check(t, os.WriteFile(filepath.Join(bin, program), nil, 0o700))
	}
	st, err = state.Open(t.Context(), filepath.Join(home, "state"))
	check(t, err)
	t.Cleanup(func() { st.Close() })
	return st, workspace
}

func TestEverySampleHasAVerdictAndIsRestored(t *testing.T) {
	for name, verdicts := range map[string][]string{
		"claude-code-bare-terraform.mcp.json": {"container"},
		"claude-code-default-url.mcp.json":    {"remote"},
		"claude-code-defaults.mcp.json":       {"ready"},
		"claude-code-plugin-root.mcp.json":    {"only Claude Code can fill in"},
		"claude-desktop-uart.json":            {"Windows"},
		"claude-desktop-workflow.json":        {"Windows"},
		"codex-ecc.config.toml":               {"ready", "ready", "remote", "ready", "--extension", "ready"},
		"cursor-agent-bridge.mcp.json":        {"ready"},
		"gemini-httpurl.settings.json":        {"ready", "remote"},
		"gemini-stdio.settings.json":          {"ready", "ready"},
		"opencode-dotfiles.jsonc":             {"disabled", "disabled", "disabled", "disabled", "secret context7 CONTEXT7_API_KEY", "disabled"},
		"vscode-comments.mcp.json":            {"ready", "ready"},
		"vscode-inputs.mcp.json":              {"config ado ado_org"},
		"vscode-trailing-comma.mcp.json":      {"ready oraios-serena"},
		"zed-commented-out.settings.json":     {},
	} {
		t.Run(name, func(t *testing.T) {
			original, err := os.ReadFile(filepath.Join("../../../../shared/samples/harness", name))
			if err != nil {
				t.Skip("the samples are not here")
			}
			st, workspace := newMachine(t, "npx", "uvx", "node", "agent-bridge-mcp", "mcp-server-azuredevops")
			path := filepath.Join(workspace, name)
			check(t, os.WriteFile(path, original, 0o644))
			plan, err := Find(t.Context(), st, path, workspace)
			check(t, err)
			if len(plan.Servers) != len(verdicts) {
				t.Fatalf("found %d servers: %v", len(plan.Servers), plan.Unread)
			}
			moved := false
			for i, s := range plan.Servers {
				if got := fmt.Sprintln(s.Verdict, s.Plugin, s.Reason, s.Needs); !strings.Contains(got, verdicts[i]) {
					t.Errorf("%s: got %s, want %s", s.Entry, got, verdicts[i])
				}
				if s.Verdict != Left {
					check(t, s.Install(t.Context(), false))
					s.Verdict, moved = Works, true // starting it takes the real package
				}
			}
			check(t, plan.Commit())
			if edited, _ := os.ReadFile(path); bytes.Equal(edited, original) == moved || bytes.Contains(edited, []byte(st.Dir)) {
				t.Errorf("after importing, it is\n%s", edited)
			}
			edits, err := Edits(st, "")
			check(t, err)
			_, err = Undo(t.Context(), st, edits)
			check(t, err)
			if restored, _ := os.ReadFile(path); !bytes.Equal(restored, original) {
				t.Errorf("after undoing, it is\n%s", restored)
			}
		})
	}
}

func TestTokensAreToldFromOtherValues(t *testing.T) {
	for _, test := range [][3]string{
		{"GITHUB_PAT", "abc", "${settings.GITHUB_PAT}"},
		{"--api-key", "abc", "${settings.API_KEY}"},
		{"", "ghp_" + strings.Repeat("x", 20), "${settings.SECRET}"},
		{"DB", "postgres://me:p@ss@db/x", "postgres://me:${settings.DB}@db/x"},
		{"--header", "Authorization: Bearer abcdefgh1", "Authorization: Bearer ${settings.HEADER}"},
		{"", "https://h/mcp?apiKey=abc&x=1", "https://h/mcp?apiKey=${settings.SECRET}&x=1"},
		{"PGPASS", "abc", "${settings.PGPASS}"},
		{"--header", "Authorization: token abcdefgh1", "Authorization: token ${settings.HEADER}"},
		{"", "https://h/api/s/" + strings.Repeat("a1", 16) + "/mcp", "https://h/api/s/${settings.SECRET}/mcp"},
		{"", "https://" + strings.Repeat("a1", 16) + "@h/1", "https://${settings.SECRET}@h/1"},
		{"", "me:abc@tcp(db:3306)/x", "me:${settings.SECRET}@tcp(db:3306)/x"},
		{"", "Server=db;Pwd=abc;", "Server=db;Pwd=${settings.SECRET};"},
		{"--config", `{"key": "abc"}`, `{"key": "${settings.CONFIG}"}`},
		{"-c", "server --api-key abc --max-tokens 9", "server --api-key ${settings.C} --max-tokens 9"},
		{"--from", "https://h/" + strings.Repeat("a1", 30) + "/x.whl"}, {"--from", "git+https://h/a/b@" + strings.Repeat("a1", 20)},
		{"MAX_TOKENS", "4000"}, {"TOKEN_FILE", "token.txt"}, {"USE_AUTH", "true"}, {"KEYBOARD", "us"},
		{"-y", "@modelcontextprotocol/server-sequential-thinking"}, {"--from", "git+https://github.com/a/b@main"},
	} {
		label, text, want := test[0], test[1], test[2]
		if want == "" {
			want = text
		}
		if got := (&draft{values: map[string]string{}}).conceal(label, text); got != want {
			t.Errorf("%s %s: got %s, want %s", label, text, got, want)
		}
	}
}

func TestConcealingGivesTheServerTheSameText(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a://u:", "@", "token=", "Bearer ", "abcdefgh", "ghp_0123456789abcdefgh", "&", " ", "\"", "/", "1"})
	rapid.Check(t, func(t *rapid.T) {
		d, text := &draft{values: map[string]string{}}, strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		if got := d.expand(d.conceal(rapid.SampledFrom([]string{"", "URL", "--key"}).Draw(t, "label"), text)); got != text {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAProjectCannotHaveCredentialsRead(t *testing.T) {
	st, workspace := newMachine(t, "server")
	check(t, os.WriteFile(filepath.Join(state.UserHome(), ".netrc"), []byte("made up"), 0o600))
	check(t, os.Symlink("../.netrc", filepath.Join(workspace, "link")))
	check(t, os.WriteFile(filepath.Join(workspace, "own"), []byte("mine\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(workspace, "opencode.json"), []byte(`{"mcp": {
		"a": {"command": ["server", "{file:link}"]}, "b": {"command": ["server", "{file:own}"]}}}`), 0o600))
	plan, err := Find(t.Context(), st, "opencode", workspace)
	check(t, err)
	if a, b := plan.Servers[0], plan.Servers[1]; !strings.Contains(a.Reason, ".netrc, which no grant opens") || b.draft.values["SECRET"] != "mine" {
		t.Errorf("got %+v and %+v", a, b)
	}
}
