package importer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/manifest"
	"paddock/manifest/harness"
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
		"claude-code-default-url.mcp.json":    {"ready tlsradar"},
		"claude-code-defaults.mcp.json":       {"ready"},
		"claude-code-plugin-root.mcp.json":    {"only Claude Code can fill in"},
		"claude-desktop-uart.json":            {"Windows"},
		"claude-desktop-workflow.json":        {"Windows"},
		"codex-ecc.config.toml":               {"ready", "ready", "ready exa", "ready", "--extension", "ready"},
		"cursor-agent-bridge.mcp.json":        {"ready"},
		"gemini-httpurl.settings.json":        {"ready", "only Gemini CLI can fill in"},
		"gemini-stdio.settings.json":          {"ready", "ready"},
		"opencode-dotfiles.jsonc":             {"disabled", "disabled", "disabled", "disabled", "secret context7 CONTEXT7_API_KEY", "disabled"},
		"vscode-comments.mcp.json":            {"ready", "ready"},
		"vscode-inputs.mcp.json":              {"config ado ado_org"},
		"vscode-trailing-comma.mcp.json":      {"ready serena"},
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
			plan, err := Find(t.Context(), st, Options{Target: path, Workspace: workspace})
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
					check(t, s.Install(t.Context()))
					s.Verdict, moved = Starts, true // starting it takes the real package
				}
			}
			check(t, plan.Commit(t.Context()))
			if edited, _ := os.ReadFile(path); bytes.Equal(edited, original) == moved || bytes.Contains(edited, []byte(st.Dir)) {
				t.Errorf("after importing, it is\n%s", edited)
			}
			edits, err := Edits(st, "")
			check(t, err)
			_, err = Undo(t.Context(), st, edits, nil)
			check(t, err)
			if restored, _ := os.ReadFile(path); !bytes.Equal(restored, original) {
				t.Errorf("after undoing, it is\n%s", restored)
			}
		})
	}
}

func TestConcealingGivesTheServerTheSameText(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a://u:", "@", "token=", "Bearer ", "abcdefgh", "ghp_0123456789abcdefgh", "&", " ", "\"", "/", "1", "${cd}", "${data}", "${", "}"})
	rapid.Check(t, func(t *rapid.T) {
		d, text := &draft{values: map[string]string{}, config: &harness.Config{File: harness.File{Harness: harness.Codex}}}, strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		converted := d.convert(rapid.SampledFrom([]string{"", "URL", "--key"}).Draw(t, "label"), text)
		if got := (manifest.Variables{Data: "/data", Settings: d.values}).Expand(converted); got != text {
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
	plan, err := Find(t.Context(), st, Options{Target: "opencode", Workspace: workspace})
	check(t, err)
	if a, b := plan.Servers[0], plan.Servers[1]; !strings.Contains(a.Reason, ".netrc, which no grant opens") || b.draft.values["SECRET"] != "mine" {
		t.Errorf("got %+v and %+v", a, b)
	}
}

// draftOf returns the one server of a file in the workspace.
func draftOf(t *testing.T, files map[string]string) *Server {
	st, workspace := newMachine(t, "server")
	for name, text := range files {
		check(t, write(filepath.Join(workspace, name), []byte(text)))
	}
	plan, err := Find(t.Context(), st, Options{Workspace: workspace})
	check(t, err)
	return plan.Servers[0]
}

func TestEnvFilesAreReadAsTheEditorsDo(t *testing.T) {
	const entry = `{"servers": {"s": {"command": "server", "envFile": "${workspaceFolder}/.env"}}}`
	for line, want := range map[string]string{
		"A=x  # note": "x", `A="say \"hi\""`: `say "hi"`, `A="a\nb"`: "a\nb", "A=\"a\nb\"": "a\nb", `A='a\nb'`: `a\nb`, `A="C:\temp\\x"`: `C:\temp\\x`,
		"A=p$HOME${env:HOME}${data}": "p$HOME${env:HOME}${data}", `A={"a":"b"}`: `{"a":"b"}`, "\ufeff# c\r\nexport A = it's\r\n": "it's",
	} {
		s := draftOf(t, map[string]string{".vscode/mcp.json": entry, ".env": line})
		if got := (manifest.Variables{Settings: s.draft.values}).Expand(s.draft.Server.Env["A"]); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
	if s := draftOf(t, map[string]string{".vscode/mcp.json": entry, ".env": "\nMY-K=made-up"}); !strings.Contains(s.Reason, "line 2 is not NAME=VALUE") || strings.Contains(s.Reason, "made-up") {
		t.Errorf("got %q", s.Reason)
	}
}

func TestCodexFillsInNoVariables(t *testing.T) {
	s := draftOf(t, map[string]string{".codex/config.toml": `[mcp_servers.s]
		command = "server"
		env = {DB_PW = "a${cd}b"}
		env_vars = ["A", {name = "B", source = "local"}]`})
	if got := fmt.Sprint(s.Verdict, s.Secrets, s.draft.values, s.draft.Server.Env); got != "ready[DB_PW] map[DB_PW:a${cd}b] map[A:${settings.A} B:${settings.B} DB_PW:${settings.DB_PW}]" {
		t.Errorf("got %s", got)
	}
}

func TestNamesAreShort(t *testing.T) {
	for entry, want := range map[string]string{
		"io.github.ChromeDevTools/chrome-devtools-mcp": "chrome-devtools", "com.supabase/mcp": "supabase", "@playwright/mcp": "playwright",
		"github.com/modelcontextprotocol/servers/tree/main/src/memory": "memory", "mcp-server-git": "git", "my.tracker": "my-tracker",
		"awslabs.aws-documentation-mcp-server": "aws-documentation", "sequential-thinking": "sequential-thinking", "日本": "server", "mcp": "server",
		"a-very-long-name-that-goes-on": "a-very-long-name", strings.Repeat("x", 70): strings.Repeat("x", 20),
	} {
		if got := shortName(entry); got != want {
			t.Errorf("%s: got %s", entry, got)
		}
	}
}

func TestPaddockIsKnownUnderTheNameOfItsDownload(t *testing.T) {
	for command, want := range map[string]bool{
		"paddock": true, "/opt/paddock_0.1.0_linux_amd64": true, "/opt/paddock-0.1.0": true, "paddock-horses": false, "mypaddock": false,
	} {
		if got := isPaddock(harness.Entry{Command: command, Args: []string{"serve"}}); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}
