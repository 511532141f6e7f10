package acceptance

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"paddock/cmd/paddock/cli"
	"paddock/supervisor/store"
)

// A fact is a command that succeeds on a fixture, after those before it, with what it must print.
// $STATE stands for the state folder.
type fact struct {
	Run  []string `json:"run"`
	Text string   `json:"text,omitempty"` // a part of its output
	JSON any      `json:"json,omitempty"` // its output, whose objects may have gained members
}

// unpackFixture makes a fixture the machine's state, and returns that folder.
func (m *machine) unpackFixture(format int) string {
	m.t.Helper()
	archive, err := filepath.Abs(fixtureName(format) + ".tar.gz")
	check(m.t, err)
	if _, err := os.Stat(archive); err != nil {
		m.t.Fatalf("%v; docs/development.md says how to write it", err)
	}
	dir := m.path("~/moved here")
	check(m.t, os.Mkdir(dir, 0o700))
	m.run("tar", "-xzpf", archive, "--no-same-owner", "-C", dir)
	m.env = append(m.env, "PADDOCK_HOME="+dir+"/state", "TZ=UTC")
	return dir + "/state"
}

// document runs a command that prints JSON.
func (m *machine) document(state string, args []string) (document any) {
	m.t.Helper()
	cmd := m.command(binary(m.t), args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal([]byte(strings.ReplaceAll(string(output), state, "$STATE")), &document)
	}
	if err != nil {
		m.t.Fatalf("paddock %s: %v\n%s%s", args, err, output, &stderr)
	}
	return document
}

func TestEveryFormatOfTheStateOpensWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			state := m.unpackFixture(format)
			m.checkFacts(format, state)
			m.checkToken(strings.TrimSpace(m.run("cat", state+"/../token")))

			m.paddock("--home", m.path("~/fresh"), "list")
			if got, want := schema(t, state), schema(t, m.path("~/fresh")); got != want {
				t.Errorf("its tables differ from a new state's; add a migration, as docs/development.md says\ngot:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func (m *machine) checkFacts(format int, state string) {
	lines, err := os.ReadFile(fixtureName(format) + ".jsonl")
	check(m.t, err)
	away := *m
	away.workspace = "/" // which is no workspace, as when the facts were recorded
	for line := range strings.Lines(string(lines)) {
		var f fact
		check(m.t, json.Unmarshal([]byte(line), &f))
		for i, arg := range f.Run {
			f.Run[i] = strings.ReplaceAll(arg, "$STATE", state)
		}
		if f.JSON == nil {
			// A result is masked only where it holds the very secret that is stored.
			masked := strings.NewReplacer("made-up-token", "********", "made-up-certificate", "********")
			wantText(m.t, away.paddock(f.Run...), masked.Replace(f.Text))
		} else {
			wantHeld(m.t, strings.Join(f.Run, " ")+": ", away.document(state, f.Run), f.JSON)
		}
	}
}

// wantHeld checks that got holds all of want.
func wantHeld(t *testing.T, place string, got, want any) {
	t.Helper()
	members, _ := got.(object)
	items, _ := got.([]any)
	if wanted, ok := want.(object); ok && members != nil {
		for key, member := range wanted {
			wantHeld(t, place+"."+key, members[key], member)
		}
	} else if wanted, ok := want.([]any); ok && items != nil && len(items) == len(wanted) {
		for i, item := range wanted {
			wantHeld(t, fmt.Sprintf("%s[%d]", place, i), items[i], item)
		}
	} else if toJSON(got) != toJSON(want) {
		t.Errorf("%s is %s, want %s", place, toJSON(got), toJSON(want))
	}
}

// checkToken checks that a token still signs in, and is still tied to its profile.
func (m *machine) checkToken(token string) {
	page := m.ui()
	for route, want := range map[string]int{"/tools": http.StatusOK, "/plugins": http.StatusForbidden} {
		request, err := http.NewRequest(http.MethodGet, page.URL+"/api/v1"+route, nil)
		check(m.t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		check(m.t, err)
		if response.Body.Close(); response.StatusCode != want {
			m.t.Errorf("%s: got %s, want %d", route, response.Status, want)
		}
	}
}

func openDatabase(t *testing.T, state string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(state, "paddock.db")+"?_pragma=busy_timeout(30000)")
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func schema(t *testing.T, state string) (text string) {
	check(t, openDatabase(t, state).QueryRow(`SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_schema`).Scan(&text))
	return text
}

// upgrade does to a state what a newer Paddock would. While the test runs, the change is only in SQLite's log.
func upgrade(t *testing.T, state string) {
	_, err := openDatabase(t, state).Exec(fmt.Sprintf(`PRAGMA user_version = %d`, store.Format+1))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(state, "paddock.db.format"), fmt.Appendln(nil, store.Format+1), 0o600))
}

func TestNewerStateIsRefusedUntouched(t *testing.T) {
	commands := everyCommand(cli.Commands())
	t.Parallel()
	m := newMachine(t)
	running := m.unpackFixture(store.Format)
	upgrade(t, running)
	// A copy is what a crash leaves. A newer format may also have other folders and modes.
	state := m.path("~/newer")
	m.run("cp", "-a", running, state)
	m.run("rm", "-r", state+"/blank", state+"/plugins")
	check(t, os.Chmod(state, 0o750))
	m.env = append(m.env, "PADDOCK_HOME="+state)
	before := snapshot(t, state)

	stateless := []string{"init", "generate", "pack", "capabilities", "api", "version", "completion"}
	particular := map[string][]string{"add": {"x", "--", "true"}, "exec": {"x", "--", "true"}, "ui": {"--listen", "0"}}
	for _, command := range commands[1:] {
		words := strings.Fields(command.CommandPath())[1:]
		if slices.Contains(stateless, words[0]) {
			continue
		}
		args, found := particular[strings.Join(words, " ")]
		for !found && command.ValidateArgs(args) != nil {
			args = append(args, "x")
		}
		m.wantRefusal("upgrade Paddock", append(words, args...)...)
	}
	if names := m.paddock(cobra.ShellCompRequestCmd, "show", ""); strings.Contains(names, "diary") {
		t.Errorf("completion read the state: %s", names)
	}

	after := snapshot(t, state)
	for path, was := range before {
		if after[path] != was {
			t.Errorf("%s was changed", path)
		}
	}
}

// snapshot gives the mode, time and content of all that is in a folder. A new file changes its folder's time.
func snapshot(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // a folder has none
			all[path] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		}
		return err
	}))
	return all
}

func TestServeStopsServingWhenTheStateIsUpgraded(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	state := m.unpackFixture(store.Format)
	s := m.serve("--profile", "telling")
	s.call("plugin_added_greet", object{}).wantSuccess(t, "hello")
	upgrade(t, state)
	await(t, `^\[\]$`, func() string {
		listed, err := s.ListTools(t.Context(), nil)
		check(t, err)
		return toJSON(listed.Tools)
	})
}
