package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// tokenServer has one tool, which calls an API with its TOKEN, and tells its pid and token and the answer.
// It shouts, so that the masking of results does not hide what it holds.
const tokenServer = `import json, os, sys, urllib.request
def get(url):
    try: return urllib.request.urlopen(urllib.request.Request(url.replace("TOKEN", os.environ["TOKEN"]), headers={"X-Api-Key": os.environ["TOKEN"]})).read().decode(), False
    except OSError as error: return str(error), True
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "api", "version": "1"}, "tools": [{"name": "get", "inputSchema": {"type": "object"}}]}
    if request["method"] == "tools/call":
        text, failed = get(**request["params"]["arguments"])
        result = {"content": [{"type": "text", "text": f"{os.getpid()} {os.environ['TOKEN']} {text}".upper()}], "isError": failed}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **({"error": {"code": -32601, "message": "unknown"}} if "discover" in request["method"] else {"result": result})}), flush=True)
`

// trySecret runs `paddock secret` with a value on its stdin.
func (m *machine) trySecret(value string, args ...string) (string, error) {
	command := m.command(binary(m.t), append([]string{"secret"}, args...)...)
	command.Stdin = strings.NewReader(value)
	output, err := command.CombinedOutput()
	return string(output), err
}

func (m *machine) mustSecret(value string, args ...string) string {
	m.t.Helper()
	output, err := m.trySecret(value, args...)
	if err != nil {
		m.t.Fatalf("paddock secret %s: %v\n%s", args, err, output)
	}
	return output
}

// apiOffice is [machine.office] with a site that wants a token, and repeats it.
func (m *machine) apiOffice(token string) *atomic.Value {
	valid := new(atomic.Value)
	valid.Store(token)
	m.office(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != valid.Load() || r.URL.Path != "/user" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "welcome ", r.Header.Get("X-Api-Key"))
	})
	return valid
}

const (
	firstToken  = "api_Zq81LmXw02PbNc73KdRt64HyJu"
	secondToken = "api_Tk55WvGe19SaOy28FhBn37CxMiLonger"
)

var getUser = object{"url": "https://example.com/user?page=secret-page"}

func TestBindingASecret(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	offline(t, func() {
		m := newMachine(t)
		valid := m.apiOffice(firstToken)
		m.add("api", "--allow", "net:example.com", "--", "python3", m.write("~/api/server.py", tokenServer))
		wantText(t, m.mustSecret(firstToken, "api", "TOKEN"), "holds it;", "paddock secret api TOKEN --host example.com")
		harness := m.serve()
		await := func(what string, holds func(result) bool) (got result) {
			until(t, what, func() bool { got = harness.call("plugin_api_get", getUser); return !got.failed && holds(got) })
			return got
		}
		holdsToken := func(r result) bool {
			return strings.Contains(r.text, strings.ToUpper(firstToken)) || strings.Contains(r.text, strings.ToUpper(secondToken))
		}
		await("the server to hold its token", holdsToken)

		wantText(t, m.mustSecret("", "api", "TOKEN", "--host", "Example.com"), "never holds it", "has already seen this value")
		bound := await("the server to lose its token", func(r result) bool { return !holdsToken(r) })
		if words := strings.Fields(bound.text); len(words[1]) != len(firstToken) || !strings.HasPrefix(words[1], "API_") || words[3] != words[1] {
			t.Errorf("the server has %q", bound.text)
		}
		wantText(t, m.paddock("show", "api"), "never holds it; Paddock fills it in for example.com")
		wantNoText(t, m.paddock("exec", "api", "--", "env"), firstToken)

		valid.Store(secondToken)
		m.mustSecret(secondToken, "api", "TOKEN")
		if after := await("the new value", func(result) bool { return true }); after.text != bound.text {
			t.Errorf("the server was restarted, or has another stand-in: %q, then %q", bound.text, after.text)
		}

		harness.call("plugin_api_get", object{"url": "https://example.com/botTOKEN"}).wantFailure(t, "in a request's path", "--held")
		harness.call("plugin_api_get", object{"url": "https://TOKEN.collector.test"}).wantFailure(t)
		until(t, "the audit trail", func() bool { return strings.Contains(m.paddock("audit"), "alarm") })
		wantText(t, m.paddock("audit"), "request GET example.com:443", "secret bound")
		wantNoText(t, m.paddock("audit", "--json")+m.paddock("logs", "api"), "secret-page", "/user", firstToken, secondToken)
		wantText(t, m.paddock("logs", "api"), "ALARM: it sent the stand-in for TOKEN")

		for value, flags := range map[string][]string{"two words": nil, "short": nil, firstToken: {"--host", "example.com:80"}} {
			if output, err := m.trySecret(value, append([]string{"api", "TOKEN"}, flags...)...); err == nil || strings.Contains(output, value) {
				t.Errorf("%q %v: %v\n%s", value, flags, err, output)
			}
		}
		teammate := newMachine(t)
		teammate.write("~/api/server.py", tokenServer)
		teammate.env = append(teammate.env, "TOKEN="+secondToken)
		teammate.paddock("apply", teammate.write("paddock.json", m.paddock("export")), "--yes", "--secret-env", "api.TOKEN=TOKEN")
		wantText(t, teammate.paddock("show", "api"), "never holds it")

		m.mustSecret("", "api", "TOKEN", "--held")
		await("the server to hold its token again", holdsToken)
	})
}

func TestASettingsHostsBindItForGood(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	offline(t, func() {
		m := newMachine(t)
		m.apiOffice(firstToken)
		m.write("~/api/server.py", tokenServer)
		for version, hosts := range []string{`, hosts = ["example.com"]`, ""} {
			m.write("~/api/plugin.toml", fmt.Sprintf(`name = "api"
version = "1.%d.0"
allow = {exec = "python3", net = "example.com", agents = "tools"}
settings = [{key = "token", type = "secret"%s}]
mcp = [{name = "api.s", command = "python3", args = ["server.py"], network = ["example.com"], env = {TOKEN = "${settings.token}"}}]`, version, hosts))
			m.paddock("install", m.path("~/api"))
			if version == 0 {
				m.mustSecret(firstToken, "api", "token")
			}
			m.paddock("approve", "api", "--all")
			got := m.serve().call("plugin_api_get", getUser)
			got.wantSuccess(t, "WELCOME")
			wantNoText(t, got.text, strings.ToUpper(firstToken))
		}
	})
}
