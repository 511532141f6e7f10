package mcpbridge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// WarmUp shakes hands with nobody. The SDK is several times slower the first
// time, so a caller that has an idle CPU can spare the harness that wait.
func WarmUp() {
	params := `{"protocolVersion":"` + lastHandshaking + `","capabilities":{},"clientInfo":{"name":"paddock"}}`
	New(Options{}).askSDK(context.Background(), methodInitialize, []byte(params), "")
}

// shakeHands answers initialize and server/discover. Harnesses send them in
// either order and more than once, so each gets an SDK session of its own.
func (s *session) shakeHands(req *request) {
	info, capabilities := req.meta.Get(mcp.MetaKeyClientInfo), req.meta.Get(mcp.MetaKeyClientCapabilities)
	if req.method == methodInitialize {
		info, capabilities = req.params.Get("clientInfo"), req.params.Get("capabilities")
	}
	s.bridge.declare(capabilities)
	reply := s.bridge.askSDK(s.ctx, req.method, req.params.JSON(), s.bridge.instructions(jsonscan.Parse(info).Text("name")))
	if reply.Error == nil && req.method == methodInitialize {
		agreed := revision(reply.Members.Text("protocolVersion"))
		s.handshake.Store(&caller{revision: agreed, can: abilitiesOf(capabilities)})
	}
	s.respond(req.to, reply, nil)
	if reply.Error == nil {
		s.greet(info)
	}
}

// handshakeCaller returns what the harness said of itself in initialize. One
// that never sent it, such as a shell pipe, is served all the same.
func (s *session) handshakeCaller() caller {
	if from := s.handshake.Load(); from != nil {
		return *from
	}
	return caller{revision: lastHandshaking}
}

// askSDK returns the SDK's answer to a handshake, or its refusal of a request
// in a revision that is not supported.
func (b *Bridge) askSDK(ctx context.Context, method string, params []byte, instructions string) wire.Reply {
	catalog, options := b.catalog.Load(), &b.options
	server := mcp.NewServer(implementation(options.Version), &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: catalog.capabilities(options),
	})
	responses := make(chan *jsonrpc.Response, 1)
	tap := newTap(func(message jsonrpc.Message) {
		if response, ok := message.(*jsonrpc.Response); ok {
			responses <- response
		}
	})
	defer tap.Close()
	if _, err := server.Connect(ctx, tap, nil); err != nil {
		return wire.Fail(codeInternal, "%v", err)
	}
	id, _ := jsonrpc.MakeID("handshake") // a string is always an id
	tap.deliver(&jsonrpc.Request{ID: id, Method: method, Params: params})

	response := <-responses
	if refusal := (*jsonrpc.Error)(nil); errors.As(response.Error, &refusal) {
		return wire.FailWith(&jsonrpc.Error{Code: refusal.Code, Message: response.Error.Error(), Data: refusal.Data})
	} else if response.Error != nil {
		return wire.Fail(codeInvalidParams, "%v", response.Error)
	}
	reply := wire.Reply{Members: jsonscan.Parse(response.Result)}
	agreed := revision(reply.Members.Text("protocolVersion"))
	if method == methodDiscover {
		agreed = latest
		reply.Set("cacheScope", privateCache.Value)
	}
	if !options.Only || slices.ContainsFunc(catalog.routes, func(r *route) bool { return r.features().Tasks }) { // the SDK knows no tasks
		reply.Set("capabilities", withTasks(jsonscan.Parse(reply.Members.Get("capabilities")), agreed).JSON())
	}
	return reply
}

// capabilities returns what to tell a harness that the bridge can do. That is
// everything, since a plugin may be added at any time, unless it stands in for
// one server whose definitions are known.
func (c *catalog) capabilities(options *Options) *mcp.ServerCapabilities {
	all := !options.Only || len(c.routes) == 0
	prompts, can := all, Features{Resources: all, Subscribe: all, Completions: all, Logging: all}
	for _, r := range c.routes {
		listed := &r.server.Load().Definitions
		prompts = prompts || len(listed.Prompts) > 0
		can.Resources = can.Resources || listed.Features.Resources || len(listed.Resources)+len(listed.Templates) > 0
		can.Subscribe = can.Subscribe || listed.Features.Subscribe
		can.Completions = can.Completions || listed.Features.Completions
		can.Logging = can.Logging || listed.Features.Logging
	}
	capabilities := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}}
	if prompts {
		capabilities.Prompts = &mcp.PromptCapabilities{ListChanged: true}
	}
	if can.Resources {
		capabilities.Resources = &mcp.ResourceCapabilities{ListChanged: true, Subscribe: can.Subscribe}
	}
	if can.Completions {
		capabilities.Completions = &mcp.CompletionCapabilities{}
	}
	if can.Logging {
		capabilities.Logging = &mcp.LoggingCapabilities{} //nolint:staticcheck // deprecated, and what harnesses use
	}
	return capabilities
}

// greet tells the bridge's owner who the harness is, the first time.
func (s *session) greet(clientInfo []byte) {
	if s.greeted {
		return
	}
	s.greeted = true
	info, options := jsonscan.Parse(clientInfo), &s.bridge.options
	harness := Harness{Name: info.Text("name"), Version: info.Text("version"), Roots: s.roots}
	s.ready.Store(options.Ready == nil)
	go func() {
		if options.Greeted != nil {
			options.Greeted(harness)
		}
		if options.Ready != nil {
			options.Ready(s.ctx)
			s.release()
		}
	}()
}

// roots returns the harness's folders on this machine.
func (s *session) roots(ctx context.Context) ([]string, error) {
	if s.handshakeCaller().can&canListRoots == 0 {
		return nil, errors.New("the harness cannot be asked for its roots")
	}
	reply := s.ask(ctx, question{method: methodListRoots}, nil)
	if err := reply.Err(); err != nil {
		return nil, fmt.Errorf("asking the harness for its roots: %w", err)
	}
	var folders []string
	for _, root := range jsonscan.Split(reply.Members.Get("roots")) {
		address, err := url.Parse(jsonscan.Parse(root).Text("uri"))
		if err == nil && address.Scheme == "file" && address.Path != "" && (address.Host == "" || address.Host == "localhost") {
			folders = append(folders, address.Path)
		}
	}
	return folders, nil
}
