package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"paddock/supervisor/ops"
	"paddock/supervisor/store"
)

// addSlow adds a plugin whose tool never ends by itself, and a profile that holds it.
func (r *rig) addSlow() {
	r.write("slow/plugin.toml", `name = "slow"
allow = { exec = "cat", agents = "tools" }
tools = [{ name = "wait", run = "cat ${workspace}/pipe" }]`)
	r.check(syscall.Mkfifo(r.workspace+"/pipe", 0o600))
	r.api("POST /plugins", object{"source": r.dir + "/slow"})
	r.approve("slow")
	r.api("PUT /profiles/some", object{"everything": true})
}

const slowCall = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"plugin_slow_wait"}}`

func (r *rig) sessionOf(token string) (found store.Report) {
	for _, report := range must(r.state.Sessions(r.Context())) {
		if report.Token == token {
			found = report
		}
	}
	return found
}

func (r *rig) awaitSlowCall(token string) {
	until(func() bool {
		s := r.sessionOf(token)
		return s.Profile == "some" && len(s.Children) > 0 && s.Children[0].State == "running"
	})
}

func (r *rig) wantNoSlowCall() {
	r.Helper()
	if _, err := os.OpenFile(r.workspace+"/pipe", os.O_WRONLY|syscall.O_NONBLOCK, 0); !errors.Is(err, syscall.ENXIO) {
		r.Errorf("the tool still reads its pipe: %v", err)
	}
}

// BenchmarkRevocation reports the longest times from revoking a token to its call's 401, and to the end of its session and children.
func BenchmarkRevocation(b *testing.B) {
	r := newRig(b)
	r.addSlow()
	var call, session time.Duration
	for b.Loop() {
		token, headers := r.token(store.Token{Name: "timed", Scope: ops.ScopeCall, Profile: "some"}), []string{"Content-Type", "application/json"}
		headers = append(headers, "Mcp-Session-Id", r.send(token, "POST /mcp", initialize, headers...).header.Get("Mcp-Session-Id"))
		answered := make(chan reply)
		go func() { answered <- r.send(token, "POST /mcp", slowCall, headers...) }()
		r.awaitSlowCall("timed")
		time.Sleep(rand.N(recheckInterval)) // to any moment between two checks
		began := time.Now()
		r.check(ops.RevokeToken(b.Context(), r.state, "timed"))
		r.want(<-answered, http.StatusUnauthorized, "revoked")
		call = max(call, time.Since(began))
		until(func() bool { return r.sessionOf("timed").ID == "" })
		session = max(session, time.Since(began))
		r.wantNoSlowCall()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(call.Milliseconds()), "call-ms")
	b.ReportMetric(float64(session.Milliseconds()), "session-ms")
}

func TestOnlyAHarnessOrATokenHasASessionToEnd(t *testing.T) {
	r := newRig(t)
	until(func() bool { return r.sessionOf("").ID != "" })
	for _, id := range []string{r.sessionOf("").ID, "none", "..%2F"} {
		r.want(r.send(r.admin, "DELETE /api/v1/sessions/"+id, ""), http.StatusNotFound, "no harness or token")
	}
}

func TestACallWhoseStreamHasBegunIsToldThatItsTokenEnded(t *testing.T) {
	r := newRig(t)
	r.addSlow()
	r.add("spare")
	token := r.token(store.Token{Name: "late", Scope: ops.ScopeCall, Profile: "some"})
	id := r.send(token, "POST /mcp", initialize, "Content-Type", "application/json").header.Get("Mcp-Session-Id")
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.URL()+"/mcp", strings.NewReader(slowCall)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Mcp-Session-Id": {id}, "Content-Type": {"application/json"}}
	begun := make(chan io.ReadCloser)
	go func() { begun <- must(http.DefaultClient.Do(request)).Body }()
	r.awaitSlowCall("late")
	r.api("POST /plugins/spare/disable", nil) // the news of that begins the stream
	stream := <-begun
	defer stream.Close()
	r.api("DELETE /tokens/late", nil)
	if got := string(must(io.ReadAll(stream))); !strings.Contains(got, `"id":7,"error":{"code":-32603,"message":"the token is unknown or was revoked`) {
		t.Errorf("the stream was %s", got)
	}
}

func TestAJobIsItsOwnersToCancel(t *testing.T) {
	r := newRig(t)
	r.addSlow()
	var started running
	got := r.send(r.admin, "POST /api/v1/call", `{"tool":"plugin_slow_wait"}`, "Prefer", "respond-async")
	r.check(json.Unmarshal([]byte(got.body), &started))
	job, other := " /api/v1/jobs/"+started.Job, r.token(store.Token{Name: "other", Scope: ops.ScopeAdmin})
	r.want(r.send(other, "GET"+job, ""), http.StatusNotFound, "no job")
	r.want(r.send(other, "DELETE"+job, ""), http.StatusNotFound, "no job")
	r.want(r.send(r.admin, "GET"+job, ""), http.StatusAccepted, started.Job)
	r.want(r.send(r.admin, "DELETE"+job, ""), http.StatusOK, "")
	until(func() bool { got = r.send(r.admin, "GET"+job, ""); return got.status != http.StatusAccepted })
	r.want(got, http.StatusUnprocessableEntity, "cancelled")
	r.want(r.send(r.admin, "GET"+job, ""), http.StatusNotFound, "given once")
}

func TestACallEndsWithItsTokenOrItsSession(t *testing.T) {
	r := newRig(t)
	r.addSlow()
	for _, c := range []struct {
		name, target, body, end string
		status                  int
		text                    string
	}{
		{"mcp", "POST /mcp", slowCall, "/tokens/mcp", http.StatusUnauthorized, "revoked"},
		{"api", "POST /api/v1/call", `{"tool":"plugin_slow_wait"}`, "/tokens/api", http.StatusUnauthorized, "revoked"},
		{"ended", "POST /mcp", slowCall, "/sessions/ID", http.StatusNotFound, "has ended"},
		{"profile", "POST /mcp", slowCall, "/profiles/some", 0, ""}, // it loses its tool and its token together
	} {
		token, headers := r.token(store.Token{Name: c.name, Scope: ops.ScopeCall, Profile: "some"}), []string{"Content-Type", "application/json"}
		if c.body == slowCall {
			headers = append(headers, "Mcp-Session-Id", r.send(token, "POST /mcp", initialize, headers...).header.Get("Mcp-Session-Id"))
		}
		answered := make(chan reply)
		go func() { answered <- r.send(token, c.target, c.body, headers...) }()
		r.awaitSlowCall(c.name)
		r.api("DELETE "+strings.Replace(c.end, "ID", r.sessionOf(c.name).ID, 1), nil)
		got := <-answered
		r.want(got, cmp.Or(c.status, got.status), c.text)
		until(func() bool { return r.sessionOf(c.name).ID == "" })
		r.wantNoSlowCall()
	}
	r.api("PUT /profiles/some", object{"everything": true})
	if tokens := must(ops.Tokens(t.Context(), r.state)); len(tokens) != 1 {
		t.Errorf("a new profile has the old one's tokens: %v", tokens)
	}
}
