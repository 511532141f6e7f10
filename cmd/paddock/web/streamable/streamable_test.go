package streamable

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	goleak.VerifyTestMain(m)
}

// A rig plays the backend by hand: it hears each line that a backend would, and says what it is given.
type rig struct {
	*testing.T
	url   string
	heard chan jsonscan.Object
	say   chan string
	open  atomic.Int64
}

func (r *rig) Close() { r.open.Add(-1) }

func (r *rig) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			if m := jsonscan.Parse([]byte(lines.Text())); m.Text("method") == "initialize" {
				fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":{}}`+"\n", m.Get("id"))
			} else {
				r.heard <- m
			}
		}
	}()
	for {
		select {
		case line := <-r.say:
			fmt.Fprintln(out, line)
		case <-ctx.Done():
			return nil
		}
	}
}

func newRig(t *testing.T) *rig {
	r, h := &rig{T: t, heard: make(chan jsonscan.Object, 64), say: make(chan string)}, new(Handler)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_ = h.Serve(w, request, Client{Open: func() (Backend, error) { r.open.Add(1); return r, nil }}) // only a client that left
	}))
	r.url = server.URL
	t.Cleanup(func() {
		h.Close()
		server.Close()
		if n := r.open.Load(); n != 0 {
			t.Errorf("%d backends were left open", n)
		}
	})
	return r
}

type reply struct {
	status        int
	session, body string
}

// start sends a request, and later gives its whole response. Headers are names and values in turn.
func (r *rig) start(ctx context.Context, method, body string, headers ...string) <-chan reply {
	request, _ := http.NewRequestWithContext(ctx, method, r.url, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	done := make(chan reply, 1)
	go func() {
		defer close(done)
		if response, err := http.DefaultClient.Do(request); err == nil {
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			done <- reply{response.StatusCode, response.Header.Get(sessionHeader), string(body)}
		}
	}()
	return done
}

func (r *rig) post(body string, headers ...string) <-chan reply {
	return r.start(r.Context(), http.MethodPost, body, headers...)
}

func (r *rig) initialize() (header []string) {
	return []string{sessionHeader, (<-r.post(`{"jsonrpc":"2.0","id":0,"method":"initialize"}`)).session}
}

func (r *rig) want(pending <-chan reply, status int, parts ...string) {
	r.Helper()
	got := <-pending
	rest, found := got.body, true
	for i := 0; found && i < len(parts); i++ {
		_, rest, found = strings.Cut(rest, parts[i])
	}
	if got.status != status || !found {
		r.Errorf("got %d %s, want %d with %q", got.status, got.body, status, parts)
	}
}

func statelessCall(id, arguments string) (body string, headers []string) {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"t","arguments":%s,`+
			`"_meta":{"progressToken":%[1]s,"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`, id, arguments),
		[]string{versionHeader, firstStateless, "Mcp-Method", "tools/call", "Mcp-Name", "=?base64?dA==?="}
}

// Requests to one backend may use the same ids and tokens, and be answered in any order.
func TestEachRequestGetsItsOwnBytes(t *testing.T) {
	t.Run("stateless", func(t *testing.T) { eachRequestGetsItsOwnBytes(newRig(t), statelessCall) })
	t.Run("in a session", func(t *testing.T) {
		r := newRig(t)
		session := r.initialize()
		eachRequestGetsItsOwnBytes(r, func(id, arguments string) (string, []string) {
			return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"arguments":%s,"_meta":{"progressToken":%[1]s}}}`, id, arguments), session
		})
	})
}

func eachRequestGetsItsOwnBytes(r *rig, call func(id, arguments string) (body string, headers []string)) {
	values := rapid.SampledFrom([]string{`9007199254740993`, `1.50e+3`, `"\u00e9<\/"`, `{"b" : 1,  "a":[ ]}`})
	rapid.Check(r.T, func(t *rapid.T) {
		var answers []func()
		for i := range rapid.IntRange(1, 4).Draw(t, "clients") {
			id, arguments := rapid.SampledFrom([]string{`1`, `"1"`, `2`}).Draw(t, "id"), fmt.Sprintf(`{"i":%d, "v":%s}`, i, values.Draw(t, "value"))
			body, headers := call(id, arguments)
			pending, m := r.post(body, headers...), <-r.heard
			params := jsonscan.Parse(m.Get("params"))
			answers = append(answers, func() {
				token := jsonscan.Parse(params.Get("_meta")).Get("progressToken")
				r.say <- fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d}}`, token, i)
				r.say <- fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.Get("id"), params.Get("arguments"))
				r.want(pending, http.StatusOK, fmt.Sprintf(`"progressToken":%s,"progress":%d`, id, i), `"id":`+id+`,"result":`+arguments+"}\n\n")
			})
		}
		for _, answer := range rapid.Permutation(answers).Draw(t, "order") {
			answer()
		}
	})
}

func TestLeavingCancelsAStatelessCall(t *testing.T) {
	r := newRig(t)
	ctx, leave := context.WithCancel(t.Context())
	body, headers := statelessCall(`"mine"`, "{}")
	r.start(ctx, http.MethodPost, body, headers...)
	id := (<-r.heard).Get("id")
	leave()
	if m := <-r.heard; m.Text("method") != "notifications/cancelled" || string(m.Get("params")) != `{"requestId":`+string(id)+`}` {
		t.Errorf("the backend heard %s", m.JSON())
	}
}

func TestASession(t *testing.T) {
	r := newRig(t)
	session := r.initialize()
	call := r.post("{\"jsonrpc\":\"2.0\",\r\n\"id\":1,\"method\":\"tools/call\"}", session...)
	id := (<-r.heard).Get("id")
	r.say <- `{"jsonrpc":"2.0","id":"q","method":"elicitation/create"}`
	r.want(r.post(`{"jsonrpc":"2.0","id":"q","result":{"action":"accept"}}`, session...), http.StatusAccepted)
	r.say <- fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, (<-r.heard).Get("result"))
	r.want(call, http.StatusOK, "elicitation/create", `"id":1,"result":{"action":"accept"}`)

	batch := r.post(`[{"jsonrpc":"2.0","id":2,"method":"ping"},{"jsonrpc":"2.0","id":3,"method":"tools/call"}]`, session...)
	ping, slow := <-r.heard, <-r.heard
	r.say <- fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{}}`, ping.Get("id"))
	r.want(r.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`, session...), http.StatusAccepted)
	r.want(batch, http.StatusOK, `"id":2`)
	if m := <-r.heard; string(m.Get("params")) != `{"requestId":`+string(slow.Get("id"))+`}` {
		t.Errorf("the backend heard %s", m.JSON())
	}

	r.want(r.start(t.Context(), http.MethodDelete, "", session...), http.StatusNoContent)
	r.want(r.post(`{"jsonrpc":"2.0","id":4,"method":"ping"}`, session...), http.StatusNotFound, `"id":4`)
}

func TestTheIdlestSessionMakesRoom(t *testing.T) {
	r := newRig(t)
	first, second := r.initialize(), r.initialize()
	for range MaxBackends - 1 {
		r.initialize()
	}
	r.want(r.start(t.Context(), http.MethodDelete, "", first...), http.StatusNotFound)
	r.want(r.start(t.Context(), http.MethodDelete, "", second...), http.StatusNoContent)
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	call, headers := statelessCall("1", "{}")
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for _, bad := range []struct {
		body    string
		headers []string
		status  int
		text    string
	}{
		{body: `{"jsonrpc":`, text: "-32700"},
		{body: `[]`, text: "empty"},
		{body: `{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}`, text: "-32600"},
		{body: ping, text: "send initialize"},
		{body: ping, headers: append(r.initialize(), versionHeader, "1900-01-01"), text: "1900-01-01"},
		{body: ping, headers: []string{"Content-Type", "text/plain"}, status: http.StatusUnsupportedMediaType},
		{body: call, headers: headers[2:], text: "-32020"},
		{body: call, headers: append(headers, "Mcp-Name", "other"), text: "-32020"},
		{body: "[" + call + "]", headers: headers, text: "one request"},
	} {
		got := <-r.post(bad.body, bad.headers...)
		if got.status != cmp.Or(bad.status, http.StatusBadRequest) || !strings.Contains(got.body, bad.text) || !json.Valid([]byte(got.body)) {
			t.Errorf("%s: got %d %s", bad.body, got.status, got.body)
		}
	}
	r.want(r.start(t.Context(), http.MethodGet, ""), http.StatusMethodNotAllowed)
}
