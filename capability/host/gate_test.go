package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"paddock/capability"
)

// callerWith has no backends, so a call that passes its gate panics.
func callerWith(standing Standing) *Caller {
	return &Caller{Standing: func() Standing { return standing }, Refused: func(*Refusal) {}, Changed: func(string, string) {}}
}

func TestNoOtherGrantOpensAMethod(t *testing.T) {
	params := map[string]string{"exec.run": `{"program":"rg"}`, "net.fetch": `{"url":"https://example.com"}`}
	for _, m := range table() {
		if m.Capability == "" {
			continue
		}
		if !slices.ContainsFunc(capability.Table(), func(row capability.Row) bool { return row.Syntax == m.Capability && row.API <= m.API }) {
			t.Errorf("%s needs %s, which the table of capabilities lacks in api %s", m.Name, m.Capability, m.API)
		}
		needed := capability.Capability(strings.NewReplacer("PROGRAM", "rg", "HOST", "example.com").Replace(m.Capability))
		others := capability.Set(capability.Fixed()).With("exec:sh", "net:*.example.com").Without(needed)
		_, err := callerWith(Standing{Grants: others}).Call(t.Context(), m.Name, []byte(params[m.Name]))
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Needs != needed {
			t.Errorf("%s: got %v, want a refusal that needs %s", m.Name, err, needed)
		}
	}
}

func TestGate(t *testing.T) {
	for _, c := range []struct {
		standing             Standing
		method, params, want string
	}{
		{Standing{API: "0.1", Grants: capability.Fixed()}, "agents.transcript", ``, "came with api 0.2"},
		{Standing{Grants: capability.Set{capability.AgentsStart}}, "agents.start", `{"prompt":"x"}`, "needs the capability agents:write"},
		{Standing{Grants: capability.Set{capability.ReadWorkspace}}, "fs.read", `{"path":"x","data":true}`, "needs the capability fs:write:data"},
		{Standing{Grants: capability.Fixed(), Trial: true}, "terminal.open", `{}`, "not yet approved"},
		{Standing{}, "graph.create", `{"name":7}`, "needs the capability graph:write"},
		{Standing{Grants: capability.Fixed()}, "graph.create", `{"name":7}`, "name is not of the right type"},
		{Standing{Grants: capability.Fixed()}, "graph.create", `null`, "name is missing"},
		{Standing{Grants: capability.Fixed()}, "fs.writeData", `{"path":"x"}`, "give one of"},
		{Standing{Grants: capability.Fixed()}, "docs.edit", `{"path":"x","edits":[{"line":1,"remove":2},{"line":2}]}`, "do not overlap"},
		{Standing{}, "fs.write", `{}`, "no method"},
	} {
		if _, err := callerWith(c.standing).Call(t.Context(), c.method, []byte(c.params)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.method, c.params, err, c.want)
		}
	}
}

func TestReach(t *testing.T) {
	grants := capability.Set{"net:*.example.com", "net:example.org:8443", "net:localhost:3000", capability.NetAny}
	for address, want := range map[string]bool{
		"https://API.example.com./x": true, "https://example.org:8443": true, "http://localhost:3000": true, "http://[::1]:3000": true,
		"http://api.example.com": false, "https://a.b.example.com": false, "https://example.com": false, "https://example.org": false,
		"http://localhost": false, "ftp://localhost:3000": false, "https://api.example.com@example.net": false, "https://*.example.com": false,
	} {
		parsed, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if refusal := Reach(grants, parsed); (refusal == nil) != want {
			t.Errorf("%s: got %v, want allowed: %v", address, refusal, want)
		}
	}
}

type endless struct{}

func (endless) Run(ctx context.Context, _ ExecParams) (ExecResult, error) {
	<-ctx.Done()
	return ExecResult{}, ctx.Err()
}

func TestARevokeEndsASlowCallThatHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var revoked atomic.Bool
		c := callerWith(Standing{})
		c.Programs, c.Standing = endless{}, func() Standing {
			if revoked.Load() {
				return Standing{}
			}
			return Standing{Grants: capability.Set{"exec:sh"}}
		}
		time.AfterFunc(time.Hour, func() { revoked.Store(true) })
		replies := serve(c, `{"id":1,"method":"exec.run","params":{"program":"sh"}}`+"\n"+`{"id":2,"method":"fs.stat"}`)
		if len(replies) != 2 || !strings.Contains(replies[0], `"id":2`) || !strings.Contains(replies[1], "needs the capability exec:sh") {
			t.Errorf("got %q", replies)
		}
	})
}

func serve(c *Caller, requests string) []string {
	var replies bytes.Buffer
	Gate(c.Call).Serve(context.Background(), struct {
		io.Reader
		io.Writer
	}{strings.NewReader(requests), &replies})
	return slices.Collect(strings.Lines(replies.String()))
}

func TestABadLineFailsAlone(t *testing.T) {
	const next = `{"jsonrpc":"2.0","id":"next","method":"fs.stat"}` + "\r\n"
	for line, want := range map[string]string{
		`{"id":7,"method":"fs.read","params":{`: `"id":7,"error":{"code":-32700`,
		`[1]`:                                   `"id":null,"error":{"code":-32600`,
		`{"id":7,"method":7}`:                   `"id":7,"error":{"code":-32600`,
		`{"id":7,"method":"fs.stat"} {}`:        `"id":7,"error":{"code":-32700`,
		`{"id":7,"method":"fs.stat","method":"fs.list"}`:           `"id":7,"error":{"code":-32700`,
		`{"params":{}, "\u0069d" : "\"" ,"method":"fs.st\u0061t"}`: `"id":"\"","error":{"code":-32001`,
		`{"id":7}`: `"id":7,"error":{"code":-32600`,
		`{"id":7,"params":"` + strings.Repeat("x", maxRequest) + `"}`: `"id":7,"error":{"code":-32600,"message":"the request is larger`,
	} {
		replies := serve(callerWith(Standing{}), line+"\n\n"+`{"method":"fs.stat"}`+"\n"+next)
		if len(replies) != 2 || !strings.Contains(replies[0], want) || !strings.Contains(replies[1], `"id":"next"`) {
			t.Errorf("%.50s: got %q, want %s and then the next answer", line, replies, want)
		}
	}
}

func checkReplies(t interface{ Errorf(string, ...any) }, requests string) {
	if strings.Contains(requests, "get") { // context.get passes without a grant
		return
	}
	for _, reply := range serve(callerWith(Standing{}), requests) {
		if !json.Valid([]byte(reply)) || !strings.Contains(reply, `"error":{"code":-32`) {
			t.Errorf("%q was answered with %q", requests, reply)
		}
	}
}

func TestWithoutGrantsEveryReplyIsAnError(t *testing.T) {
	pieces := strings.Fields(`{ } [ ] , : "id" "method" "params" "fs.read" "net.fetch" "exec.run" "url" "program" "data" true null 1 "x" {"id":1,"method":`)
	rapid.Check(t, func(t *rapid.T) {
		checkReplies(t, strings.Join(rapid.SliceOf(rapid.SampledFrom(append(pieces, "\n", "\xff"))).Draw(t, "pieces"), ""))
	})
}

func FuzzServe(f *testing.F) {
	f.Add(`{"id":1,"method":"net.fetch","params":{"url":"https://example.com:1/x"}}`)
	f.Add(`{"id":"a","method":"fs.read","params":{"path":"x","data":true}}` + "\n{")
	f.Fuzz(func(t *testing.T, requests string) { checkReplies(t, requests) })
}
