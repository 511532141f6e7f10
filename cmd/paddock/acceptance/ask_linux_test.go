package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A forecast is a server with no grants, whose one tool needs a port, and a model that calls it.
type forecast struct {
	port     string
	modelURL string
	visits   atomic.Int32
}

func (m *machine) addForecast() *forecast {
	f := &forecast{}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		f.visits.Add(1)
		_, _ = io.WriteString(w, "sunny spells")
	}))
	m.t.Cleanup(service.Close)
	f.port = service.URL[strings.LastIndex(service.URL, ":")+1:]
	m.add("weather", append([]string{"--"}, m.scripted("weather", fmt.Sprintf(`import urllib.request
LISTS = {"tools": [{"name": "today", "inputSchema": {"type": "object"}}]}
def call(name, arguments):
    try: return text(urllib.request.urlopen("http://127.0.0.1:" + "%s").read().decode())
    except OSError: return text("no forecast")`, f.port))...)...)
	// The model would also repeat the question or the answer, if it were shown them.
	f.modelURL = model{
		tool: regexp.MustCompile(`plugin_weather_today$`), arguments: object{},
		answer: regexp.MustCompile(`wants to reach|Allow for this session|sunny spells|no forecast`),
	}.start(m.t)
	return f
}

func TestHarnessShowsTheQuestion(t *testing.T) {
	slow(t)
	type step struct{ await, keys string }
	for program, harness := range map[string]struct {
		configure func(m *machine, modelURL string) []string
		steps     []step
	}{
		"claude": {func(m *machine, modelURL string) []string {
			m.write("~/.claude.json", toJSON(object{
				"hasCompletedOnboarding": true, "customApiKeyResponses": object{"approved": []string{"made-up"}},
				"projects": object{m.workspace: object{"hasTrustDialogAccepted": true}},
			}))
			return append(claudeCode(m, m.serveCommand(), modelURL)[1:], "--permission-mode", "manual")
		}, []step{{"Allow it", "Right"}, {"Always allow", "Down"}, {"❯ ◯ Allow for this session", "Enter"}, {"❯ Accept", "Enter"}}},
		"codex": {func(m *machine, modelURL string) []string {
			codex(m, m.serveCommand(), modelURL)
			m.write("~/.codex/config.toml", m.read("~/.codex/config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", m.workspace))
			return []string{"add"}
		}, []step{{"2. Allow for this session", "2"}}},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path := need(t, program)
			need(t, "tmux")
			offline(t, func() {
				m := newMachine(t)
				f := m.addForecast()
				args := harness.configure(m, f.modelURL)
				tmux := m.startTmux()
				tmux(slices.Concat([]string{"new-window", path}, args)...)
				screen, prompts := "", 1
				defer func() { t.Log(strings.TrimSpace(screen)) }()
				await := func(text string) {
					until(t, text, func() bool {
						// Claude Code may send its first prompt before it has the tools.
						if screen = tmux("capture-pane", "-p", "-S", "-"); strings.Count(screen, "No tool matches") >= prompts {
							prompts++
							tmux("send-keys", "again", "Enter")
						}
						return strings.Contains(screen, text)
					})
				}
				if await("weather wants to reach localhost:" + f.port); f.visits.Load() > 0 {
					t.Error("the service was reached before the answer")
				}
				for _, step := range harness.steps {
					await(step.await)
					tmux("send-keys", step.keys)
				}
				until(t, "the result", func() bool {
					tmux("send-keys", "Enter") // Claude Code ignores one that comes too soon after the last
					screen = tmux("capture-pane", "-p")
					return strings.Contains(screen, "RESULT: ")
				})
				wantText(t, screen, "RESULT: sunny spells")
			})
		})
	}
}

func TestNobodyAnswersForThePerson(t *testing.T) {
	slow(t)
	for program, harness := range map[string]struct {
		configure  recipe
		fullAccess string
	}{
		"claude": {claudeCode, "--dangerously-skip-permissions"},
		"codex":  {codex, "--dangerously-bypass-approvals-and-sandbox"},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path := need(t, program)
			offline(t, func() {
				m := newMachine(t)
				f := m.addForecast()
				args := harness.configure(m, m.serveCommand(), f.modelURL)
				m.env = append(m.env, "IS_SANDBOX=1") // Claude Code otherwise refuses full access to root
				wantText(t, m.run(path, args...), "RESULT: no forecast")
				wantText(t, m.run(path, append(args, harness.fullAccess)...), "RESULT: no forecast")
				if f.visits.Load() > 0 {
					t.Error("the service was reached")
				}
				wantText(t, m.paddock("status"), "weather wants to reach localhost:"+f.port)
			})
		})
	}
}
