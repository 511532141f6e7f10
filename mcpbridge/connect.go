package mcpbridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/mask"
	"paddock/mcpbridge/wire"
)

// discoverTimeout is how long a child process may ignore server/discover before it is
// tried with initialize. One that was only slow loses nothing by that.
const discoverTimeout = 2 * time.Second

// ErrDiscoverFatal says that a child ended after being asked which revisions it
// speaks. Some do: start it again with [ProtocolInitialize].
var ErrDiscoverFatal = errors.New("the server ended when sent server/discover")

// LinkOptions say how to talk to a child. Any may be left out.
type LinkOptions struct {
	Protocol     string         // from [Bridge.LinkOptions]; if empty, the child is asked
	Capabilities string         // likewise; [AllCapabilities] if empty
	Version      string         // Paddock's own
	Roots        []string       // the folders that the child is told of
	Sampling     func() bool    // whether it may ask for sampling now
	InitParams   map[string]any // added to the params of initialize
	Masker       *mask.Masker   // hides secrets in all that the child says

	// Generalize is applied to its lists whenever they are read.
	Generalize func(Definitions) Definitions
	// Gone is closed when the child's processes have ended, which its stdout may not show.
	Gone <-chan struct{}
	// Junk receives the start of each line that is no message.
	Junk func(line []byte)
	// Cause says why the child ended, for the calls in flight. It may block briefly.
	Cause func() string
}

// open does the handshake, or closes the link. A child that ignores server/discover until the timeout is tried with initialize.
func (l *Link) open(ctx context.Context, timeout time.Duration) (*Link, error) {
	options := &l.options
	opening := revision(options.Protocol)
	if len(options.InitParams) > 0 || opening != "" && !opening.stateless() {
		opening = lastHandshaking
	} else {
		opening = latest
	}
	err := l.handshake(ctx, opening, timeout)
	// A stateless child refuses initialize, also one that was slow to answer server/discover.
	if refusal := (*jsonrpc.Error)(nil); errors.As(err, &refusal) && !l.ended() && l.handshake(ctx, latest, timeout) == nil {
		err = nil
	}
	if err == nil {
		return l, nil
	}
	defer l.Close()
	if isRemoteError(err) {
		return nil, err
	}
	if l.ended() && options.Protocol == "" && opening.stateless() {
		return nil, ErrDiscoverFatal
	}
	return nil, fmt.Errorf("no MCP handshake: %w", err)
}

// handshake lends the link to an SDK client for as long as it takes to connect.
func (l *Link) handshake(ctx context.Context, opening revision, timeout time.Duration) error {
	client := mcp.NewClient(implementation(l.options.Version), nil)
	g := &greeter{link: l, ctx: ctx, timeout: timeout}
	tap := newTap(g.write)
	g.tap = tap
	session, err := client.Connect(ctx, tap, &mcp.ClientSessionOptions{ProtocolVersion: string(opening)})
	tap.Close()
	if g.err != nil {
		return g.err
	} else if err != nil {
		return err
	}
	defer session.Close()
	l.settle(session.InitializeResult(), g.result)
	return nil
}

func (l *Link) settle(agreed *mcp.InitializeResult, result jsonscan.Object) {
	supported := jsonscan.Split(result.Get("supportedVersions"))
	l.revision = revision(agreed.ProtocolVersion)
	if agreed.Capabilities != nil {
		l.capabilities = *agreed.Capabilities
	}
	resources := l.capabilities.Resources
	l.greeting = Definitions{Instructions: agreed.Instructions, Protocol: agreed.ProtocolVersion, Capabilities: l.options.Capabilities, Features: Features{
		Resources:   resources != nil,
		Subscribe:   resources != nil && resources.Subscribe,
		Completions: l.capabilities.Completions != nil || l.revision < withAudio, // not declared before then
		Logging:     l.capabilities.Logging != nil,                               //nolint:staticcheck // deprecated, and what servers use
		Tasks:       takesTasks(jsonscan.Parse(result.Get("capabilities")), l.revision),
		Initialize: l.revision.stateless() && slices.ContainsFunc(supported, func(version json.RawMessage) bool {
			return !revision(jsonscan.Text(version)).stateless()
		}),
	}}
}

func implementation(version string) *mcp.Implementation {
	if version == "" {
		version = "devel"
	}
	return &mcp.Implementation{Name: "paddock", Version: version}
}

// A greeter carries an SDK client's handshake over a link.
type greeter struct {
	ctx     context.Context
	link    *Link
	tap     *tap
	timeout time.Duration   // of server/discover
	result  jsonscan.Object // the child's answer, with what the SDK does not know
	err     error           // why the child gave no answer
}

func (g *greeter) write(message jsonrpc.Message) {
	request, ok := message.(*jsonrpc.Request)
	if !ok {
		return
	}
	if !request.IsCall() {
		if request.Method == notifyInitialized {
			g.link.notify(request.Method, nil)
		}
		return
	}
	reply := g.exchange(request)
	response := &jsonrpc.Response{ID: request.ID, Error: reply.Err()}
	if response.Error == nil {
		response.Result = reply.JSON()
	}
	g.tap.deliver(response)
}

func (g *greeter) exchange(request *jsonrpc.Request) wire.Reply {
	if g.err != nil { // the SDK goes on to initialize after any failure of server/discover
		return wire.Fail(codeInternal, "no answer")
	}
	params := jsonscan.Parse(request.Params)
	var silence <-chan time.Time
	if request.Method == methodDiscover {
		params = withMeta(params, mcp.MetaKeyClientCapabilities, g.link.capabilitiesToTell())
		g.link.identity, silence = jsonscan.Parse(params.Get("_meta")), time.After(g.timeout)
	} else if params, g.err = withExtras(params.Set("capabilities", g.link.capabilitiesToTell()), g.link.options.InitParams); g.err != nil {
		return wire.Fail(codeInternal, "%v", g.err)
	}
	id, box := g.link.post(request.Method, params)
	defer g.link.take(id)
	select {
	case o := <-box:
		if g.err = o.err; o.err == nil {
			g.result = o.reply.Members
			return o.reply
		}
	case <-g.ctx.Done():
		g.err = context.Cause(g.ctx)
	case <-silence:
	}
	return wire.Fail(codeInternal, "no answer")
}

func withExtras(params jsonscan.Object, extras map[string]any) (jsonscan.Object, error) {
	for name, extra := range extras {
		value, err := json.Marshal(extra)
		if err != nil {
			return nil, fmt.Errorf("initialize parameter %s: %w", name, err)
		}
		params = params.Set(name, value)
	}
	return params, nil
}
