// Package mcpbridge makes many MCP servers appear as one.
//
// Start at [Bridge]: [Bridge.Update] tells it what there is to serve, and
// [Bridge.Serve] serves that to a harness. It knows nothing of processes. When a
// call needs a child it borrows the child's [Link] from a [Peer].
//
// Arguments and results pass as bytes; only ids, names and tokens are
// rewritten. The SDK does the handshakes and nothing else.
//
// A call goes from session.go, which reads the harness, through call.go to
// link.go, which reads the child, and back. While the child is running, those
// two reading goroutines do all the work. Whatever has to wait does so in the
// child's own queue, in route.go. Everything that differs between revisions of
// the protocol is in revision.go. Below this package, jsonscan reads JSON, wire
// frames messages, mask hides secrets, and schema mends schemas and checks arguments.
package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// A Peer lends the bridge a child's link, starting the child if need be.
type Peer interface {
	// TryBorrow returns the running child's link, or nil. It never blocks.
	TryBorrow() *Link
	// Borrow waits for a link. The error's text becomes the failed result.
	Borrow(context.Context) (*Link, error)
	// Return is called once for each borrow. A subscription holds none: see [Link.Subscribed].
	Return(*Link)
}

// A Server is one child and what may be served of it. Across updates it is
// known by Plugin and Name. Its functions may be nil.
type Server struct {
	Plugin, Name string
	Peer         Peer
	Definitions  Definitions
	// Withheld are the own names of tools in Definitions that are not served. Their names pass to no other tool.
	Withheld map[string]bool

	// Changed receives the running child's lists, after its first use and
	// whenever it says that they changed. What is served changes only by Update.
	Changed func(Definitions)
	// Linked reports whether one of its results linked to uri, so that it alone is asked for that.
	Linked func(uri string) bool
	// Failing is called once for a tool call that is about to fail, and may still open a [Dialog] on it.
	Failing func(Call)
	// Finished is called after each tool call, before the harness is answered,
	// and must be quick. A note that it returns is added to the result.
	Finished func(Call) (note string)
}

// A Call is a tool call that has ended.
type Call struct {
	Tool   string // the child's own name for it
	Began  time.Time
	Took   time.Duration
	Failed bool
	// FromHarness is false for a call of [Bridge.CallTool].
	FromHarness bool
	// Cancelled means that nobody will read a note.
	Cancelled bool
	// Complaint is the text with which it failed, unless that is very long.
	Complaint string
}

// A Harness is the client being served.
type Harness struct {
	Name, Version string
	// Roots asks the harness for its folders.
	Roots func(context.Context) ([]string, error)
}

// Options configure a Bridge. Any may be left out.
type Options struct {
	Version     string // Paddock's own
	MaxToolName int    // DefaultMaxToolName if zero
	Only        bool   // serve names as they are, with no prefix

	// Greeted is called once, on a goroutine of its own, when the harness has
	// introduced itself.
	Greeted func(Harness)
	// Ready is called after Greeted. Until it returns, lists wait, and so do
	// calls to what is not yet known.
	Ready func(context.Context)
	// Log receives what an operator should know about a plugin, a line for each thing.
	Log func(plugin, text string)
	// Notice, if set, returns what Paddock itself has to tell the model, before the plugins' instructions.
	Notice func() string
	// WhyAbsent, if set, says why a tool that was called is not served, or nothing if no such tool is known.
	WhyAbsent func(tool string) string
}

// A Bridge serves the servers of its last Update. It is safe for concurrent use.
type Bridge struct {
	options    Options
	catalog    atomic.Pointer[catalog]
	harness    atomic.Pointer[session] // nil unless serving
	declared   atomic.Pointer[string]  // the harness's capabilities, once known
	introduced chan struct{}           // closed then
	created    time.Time

	updating sync.Mutex
	servers  []Server // of the last update
}

// New returns a Bridge with nothing to serve yet.
func New(options Options) *Bridge {
	if options.MaxToolName == 0 {
		options.MaxToolName = DefaultMaxToolName
	}
	b := &Bridge{options: options, introduced: make(chan struct{}), created: time.Now()}
	b.catalog.Store(&catalog{})
	return b
}

// Update replaces what is served, and tells the harness which lists differ.
// Servers come in manifest order, which settles contested names. Calls in
// flight go on. Update never waits for a harness or a child.
func (b *Bridge) Update(servers []Server) {
	b.updating.Lock()
	defer b.updating.Unlock()
	b.servers = slices.Clone(servers)
	b.rebuild()
}

// rebuild is called with b.updating held.
func (b *Bridge) rebuild() {
	old := b.catalog.Load()
	fresh := b.newCatalog(b.servers, old)
	b.catalog.Store(fresh)
	news := map[string][]string{}
	for _, n := range fresh.notices {
		if !old.noticed[n] {
			news[n.plugin] = append(news[n.plugin], n.text)
		}
	}
	for plugin, lines := range news {
		b.log(plugin, "%s", strings.Join(lines, "\n"))
	}
	if s := b.harness.Load(); s != nil && s.ready.Load() {
		s.announce(fresh.differences(old))
	}
}

// Serve serves one harness until ctx ends or in does. After the end of in,
// requests already read have half a minute to be answered.
//
// A read or write that is blocked when ctx ends is left behind.
func (b *Bridge) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	wire.Widen(out)
	s := b.newSession(ctx, out)
	b.harness.Store(s)
	defer b.harness.CompareAndSwap(s, nil)
	defer s.close()
	go s.announceChanges()

	read := make(chan error, 1)
	go func() { read <- s.read(in) }()
	select {
	case err := <-read:
		b.awaitLists(ctx)
		return err
	case <-s.ctx.Done():
		return nil
	}
}

// Calling returns the tools whose results the harness is waiting for, by name and each once.
func (b *Bridge) Calling() (tools []string) {
	s := b.harness.Load()
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.open {
		if c, ok := open.(*call); ok && c.method == methodCallTool {
			tools = append(tools, c.entry.exposed)
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// A Tool is a tool as it is served.
type Tool struct {
	Name                string // as the harness sees it
	Plugin, Server, Own string
	Definition          json.RawMessage

	namesake bool // an earlier child of its plugin has a tool with the same own name
}

// Answers reports whether a name means this tool within its plugin. An own name means the first that has it.
func (t Tool) Answers(name string) bool { return name == t.Name || name == t.Own && !t.namesake }

// Tools returns the tools being served.
func (b *Bridge) Tools() []Tool {
	entries := b.catalog.Load().tools.entries
	tools := make([]Tool, len(entries))
	for i, e := range entries {
		tools[i] = Tool{e.exposed, e.route.plugin, e.route.name, e.name, jsonscan.Flatten(e.appendTo(nil, latest)), e.namesake}
	}
	return tools
}

// CallTool calls a tool by the path that a harness's call takes. A tool that
// fails gives a result with isError; an error is the protocol's, such as an
// unknown name.
func (b *Bridge) CallTool(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, error) {
	params := jsonscan.Object{}.SetText("name", name)
	if len(arguments) > 0 {
		if err := jsonscan.Validate(arguments); err != nil {
			return nil, fmt.Errorf("the arguments are %w", err)
		}
		params = params.Set("arguments", jsonscan.Flatten(bytes.Clone(arguments)))
	}
	if b.declared.Load() == nil {
		b.declare([]byte(NoCapabilities))
	}
	replies, out := io.Pipe()
	s := b.newSession(ctx, out)
	s.ready.Store(true)
	s.greeted, s.direct = true, true
	defer s.close()
	context.AfterFunc(s.ctx, func() { replies.Close() })
	go s.call(params)

	var reply *wire.Reply
	_ = wire.Read(replies, func(m *wire.Message) { // ends with an error, when replies is closed
		clone := m.Reply.Clone()
		if m.Err != nil {
			clone = wire.Fail(codeInternal, "the result is %v", m.Err)
		}
		reply = &clone
		s.stop()
	}, func() {})
	if b.awaitLists(ctx); reply == nil {
		return nil, context.Cause(ctx)
	} else if err := reply.Err(); err != nil {
		return nil, err
	}
	return reply.JSON(), nil
}

func (b *Bridge) log(plugin, format string, args ...any) {
	if b.options.Log != nil {
		b.options.Log(plugin, fmt.Sprintf(format, args...))
	}
}
