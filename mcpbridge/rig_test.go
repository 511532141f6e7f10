package mcpbridge

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"paddock/mcpbridge/jsonscan"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	goleak.VerifyTestMain(m)
}

// timeout is how long a test waits for what must happen.
const timeout = 30 * time.Second

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func pipe(t testing.TB) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Error(err)
	}
	return r, w
}

// An end is the test's side of a connection with the bridge.
type end struct {
	t     testing.TB
	to    *os.File
	from  *os.File
	lines *bufio.Reader
}

// newEnd also returns the other side's files.
func newEnd(t testing.TB) (e *end, theyRead, theyWrite *os.File) {
	theyRead, to := pipe(t)
	from, theyWrite := pipe(t)
	return &end{t, to, from, bufio.NewReader(from)}, theyRead, theyWrite
}

func (e *end) send(format string, args ...any) { fmt.Fprintf(e.to, format+"\n", args...) }

func (e *end) next() (string, error) {
	_ = e.from.SetReadDeadline(time.Now().Add(timeout))
	line, err := e.lines.ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
}

func (e *end) receive() string {
	e.t.Helper()
	line, err := e.next()
	if err != nil {
		e.t.Fatalf("no message: %v", err)
	}
	return line
}

// expect receives a message that must contain each of the parts.
func (e *end) expect(parts ...string) string {
	e.t.Helper()
	line := e.receive()
	for _, part := range parts {
		if !strings.Contains(line, part) {
			e.t.Fatalf("got %.500s\nwant it to contain %.500s", line, part)
		}
	}
	return line
}

func (e *end) close() {
	e.to.Close()
	e.from.Close()
}

// member returns the value at a path of member names.
func member(document string, path ...string) string {
	value := []byte(document)
	for _, name := range path {
		value = jsonscan.Parse(value).Get(name)
	}
	return string(value)
}

// A child is a server that the test plays, and the Peer that lends it. It does
// its handshake by itself.
type child struct {
	t      testing.TB
	server Server
	// Set before the child first starts.
	options      LinkOptions
	capabilities string
	gate         chan error // if not nil, each start waits for a value

	loans, starts atomic.Int64
	starting      chan struct{}
	link          atomic.Pointer[Link]
	stdio         atomic.Pointer[end]
}

func newChild(t testing.TB, plugin string, protocol revision, tools ...string) *child {
	c := &child{t: t, starting: make(chan struct{}, 1), capabilities: `{"tools":{}}`}
	c.options = LinkOptions{Protocol: string(protocol), Capabilities: `{"elicitation":{"form":{},"url":{}},"sampling":{}}`,
		Roots: []string{"/work space"}, Cause: func() string { return plugin + " crashed: boom" }}
	c.server = Server{Plugin: plugin, Name: "main", Peer: c, Definitions: Definitions{Protocol: string(protocol)}}
	for _, name := range tools {
		c.server.Definitions.Tools = append(c.server.Definitions.Tools, tool(name, `{"type":"object"}`))
	}
	t.Cleanup(c.crash)
	return c
}

func tool(name, schema string) json.RawMessage {
	return fmt.Appendf(nil, `{"name":%s,"inputSchema":%s}`, jsonscan.Quote(name), schema)
}

func (c *child) TryBorrow() *Link {
	l := c.link.Load()
	if l == nil || l.ended() {
		return nil
	}
	c.loans.Add(1)
	return l
}

func (c *child) Borrow(ctx context.Context) (*Link, error) {
	c.starting <- struct{}{}
	defer func() { <-c.starting }()
	if l := c.TryBorrow(); l != nil {
		return l, nil
	}
	if c.gate != nil {
		select {
		case err := <-c.gate:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	c.starts.Add(1)
	stdio, stdout, stdin := newEnd(c.t)
	var greeting sync.WaitGroup
	greeting.Go(func() { c.greet(stdio) })
	l, err := Connect(context.Background(), stdout, stdin, c.options)
	if err != nil {
		return nil, err
	}
	greeting.Wait()
	c.stdio.Store(stdio)
	c.link.Store(l)
	c.loans.Add(1)
	return l, nil
}

func (c *child) Return(*Link) {
	if c.loans.Add(-1) < 0 {
		c.t.Error("a link was returned more often than it was borrowed")
	}
}

func (c *child) greet(stdio *end) {
	line, _ := stdio.next()
	if revision(c.options.Protocol).stateless() {
		stdio.send(`{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":%s}}`, member(line, "id"), c.capabilities)
		return
	}
	stdio.send(`{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":%q,"capabilities":%s,"serverInfo":{"name":"child","version":"1"}}}`,
		member(line, "id"), c.options.Protocol, c.capabilities)
	_, _ = stdio.next() // notifications/initialized
}

// running waits for the child to have been started.
func (c *child) running() *end {
	c.t.Helper()
	eventually(c.t, c.server.Plugin+" runs", func() bool { return c.stdio.Load() != nil })
	return c.stdio.Load()
}

func (c *child) crash() {
	if stdio := c.stdio.Swap(nil); stdio != nil {
		l := c.link.Load()
		stdio.close()
		<-l.Done()
	}
}

// A rig is a bridge that is serving the test, as its harness.
type rig struct {
	*end
	bridge *Bridge
	served chan error
}

func newRig(t testing.TB, options Options, children ...*child) *rig {
	harness, in, out := newEnd(t)
	r := &rig{end: harness, bridge: New(options), served: make(chan error, 1)}
	r.update(children...)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		r.served <- r.bridge.Serve(ctx, in, out)
		in.Close()
		out.Close()
		close(r.served)
	}()
	t.Cleanup(func() {
		cancel()
		harness.close()
		for range r.served {
			continue
		}
		for _, c := range children {
			c.crash()
			eventually(t, c.server.Plugin+"'s links are all returned", func() bool { return c.loans.Load() == 0 })
		}
	})
	return r
}

func (r *rig) update(children ...*child) {
	var servers []Server
	for _, c := range children {
		servers = append(servers, c.server)
	}
	r.bridge.Update(servers)
}

func (r *rig) initialize(version revision, capabilities string) string {
	r.t.Helper()
	r.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"test","version":"1"}}}`, version, capabilities)
	line := r.expect(`"protocolVersion":"` + string(version))
	r.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return line
}

func (r *rig) call(id int, name, arguments string) {
	r.send(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, name, arguments)
}

// reply answers the child's next request, and returns that request.
func (e *end) reply(result string) string {
	e.t.Helper()
	request := e.receive()
	e.send(`{"jsonrpc":"2.0","id":%s,"result":%s}`, member(request, "id"), result)
	return request
}

// expectSilence shows that nothing more was sent: an unknown request's refusal
// is the next thing to arrive.
func (e *end) expectSilence() {
	e.t.Helper()
	e.send(`{"jsonrpc":"2.0","id":"fence","method":"fence"}`)
	e.expect(`"id":"fence"`)
}

func (r *rig) expectEnd() {
	r.t.Helper()
	if line, err := r.next(); !errors.Is(err, io.EOF) {
		r.t.Fatalf("got %q, %v; want the end of output", line, err)
	} else if err := <-r.served; err != nil {
		r.t.Fatal(err)
	}
}
