package mcpbridge

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// liveListTime is how long a running child has to list its resources before
// the last ones seen are used.
const liveListTime = 500 * time.Millisecond

// A request is the harness's request that is being dispatched. Like its line, it
// lasts only that long.
type request struct {
	to           address
	line         []byte
	method       string
	params, meta jsonscan.Object
	caller       caller
}

// handlerFor returns a method's name, as a string that needs no copy, and its handler.
func handlerFor(method []byte) (string, func(*session, *request)) {
	switch string(method) {
	case methodCallTool:
		return methodCallTool, (*session).callTool
	case methodGetPrompt:
		return methodGetPrompt, (*session).getPrompt
	case methodReadResource:
		return methodReadResource, (*session).readResource
	case methodComplete:
		return methodComplete, (*session).complete
	case methodListTools, methodListPrompts, methodListResources, methodListTemplates:
		return string(method), (*session).list
	case methodInitialize, methodDiscover:
		return string(method), (*session).shakeHands
	case methodPing:
		return methodPing, func(s *session, req *request) { s.answer(req, wire.Reply{}) }
	case methodSetLevel:
		return methodSetLevel, (*session).setLevel
	case methodSubscribe:
		return methodSubscribe, (*session).subscribe
	case methodUnsubscribe:
		return methodUnsubscribe, (*session).unsubscribe
	case methodGetTask, methodCancelTask, methodTaskResult, methodUpdateTask:
		return string(method), (*session).forwardTask
	case methodListTasks:
		return methodListTasks, (*session).listTasks
	case methodListen:
		return methodListen, (*session).listen
	}
	return string(method), nil
}

// dispatch is called with the turn held, and must not wait for any child.
func (s *session) dispatch(m *wire.Message, to address) {
	req := &s.request
	*req = request{to: to, line: m.Line, params: m.Params, meta: jsonscan.ParseInto(req.meta, m.Params.Get("_meta"))}
	var handler func(*session, *request)
	req.method, handler = handlerFor(m.Method)

	var supported bool
	if req.caller, supported = statelessCaller(req.meta); !supported {
		s.respond(to, s.bridge.askSDK(s.ctx, req.method, req.params.JSON(), ""), &s.later)
		return
	}
	if req.caller.revision == "" {
		req.caller = s.handshakeCaller()
	}
	if handler == nil || !req.caller.revision.has(req.method) {
		s.answer(req, wire.Fail(codeNoMethod, "method %.100q is not supported", req.method))
		return
	}
	if req.method != methodInitialize && req.method != methodDiscover && req.method != methodPing {
		s.markInitialized()
		if !s.greeted {
			s.bridge.declare(req.meta.Get(mcp.MetaKeyClientCapabilities))
			s.greet(req.meta.Get(mcp.MetaKeyClientInfo))
		}
	}
	handler(s, req)
}

// call dispatches a tool call that no harness sent.
func (s *session) call(params jsonscan.Object) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.dispatch(&wire.Message{Method: []byte(methodCallTool), Params: params}, s.owe([]byte("0"), nil))
	s.later.Now()
	if s.ctx.Err() != nil {
		s.cancelAll()
	}
}

// answer responds to req with a reply of the bridge's own.
func (s *session) answer(req *request, reply wire.Reply) {
	s.respond(req.to, s.compose(reply, req.method, req.caller.revision), &s.later)
}

// compose completes a reply of the bridge's own.
func (s *session) compose(reply wire.Reply, method string, to revision) wire.Reply {
	if reply.Error == nil && to.stateless() {
		self := implementation(s.bridge.options.Version)
		info := jsonscan.Object{}.SetText("name", self.Name).SetText("version", self.Version)
		reply.Members = withMeta(reply.Members, mcp.MetaKeyServerInfo, info.JSON())
		translateResult(&reply, method, "", to)
	}
	return reply
}

func (s *session) callTool(req *request) {
	catalog := s.bridge.catalog.Load()
	tool := catalog.tools.byName[string(jsonscan.Text(req.params.Get("name")))]
	var meant []*entry
	if tool == nil && req.caller.can&canShowApps != 0 {
		if meant = catalog.appTools(req.params.Text("name")); len(meant) == 1 {
			tool = meant[0]
		}
	}
	switch {
	case s.resume(req, tool) || s.hold(req, tool == nil):
	case len(meant) > 1: // a guess could give one app's data to another plugin
		s.answer(req, wire.Fail(codeInvalidParams, "an app's call of %.200q could mean %s or %s; disable one of those tools", meant[0].name, meant[0].exposed, meant[1].exposed))
	case tool == nil:
		s.answer(req, s.bridge.absentTool(req.params.Text("name")))
	default:
		tool.route.forward(s.newCall(req, tool.route, tool), req.params.Set("name", tool.quotedName), &s.later)
	}
}

func (b *Bridge) absentTool(name string) wire.Reply {
	if b.options.WhyAbsent != nil {
		if why := b.options.WhyAbsent(name); why != "" {
			return wire.Fail(codeInvalidParams, "%.200q is not served: %s", name, why)
		}
	}
	return wire.Fail(codeInvalidParams, "unknown tool %.200q", name)
}

func (s *session) getPrompt(req *request) {
	prompt := s.bridge.catalog.Load().prompts.byName[req.params.Text("name")]
	if s.resume(req, prompt) || s.hold(req, prompt == nil) {
		return
	} else if prompt == nil {
		s.answer(req, wire.Fail(codeInvalidParams, "unknown prompt %.200q", req.params.Text("name")))
		return
	}
	c := s.newCall(req, prompt.route, prompt)
	prompt.route.forward(c, req.params.Set("name", prompt.quotedName), &s.later)
}

func (s *session) readResource(req *request) {
	uri := req.params.Text("uri")
	if reply, ours := s.bridge.readInstructions(uri); ours {
		s.answer(req, reply)
		return
	}
	catalog := s.bridge.catalog.Load()
	if s.resume(req, nil) || s.hold(req, catalog.resources.owners[uri] == nil) {
		return
	}
	readers := catalog.readers(uri)
	if len(readers) == 0 {
		s.answer(req, noResource(uri, req.caller.revision))
		return
	}
	c := s.newCall(req, readers[0], nil)
	c.others, c.searching = readers[1:], len(readers) > 1 && catalog.claimants(uri) == nil
	readers[0].forward(c, req.params.SetText("uri", uri), &s.later)
}

func noResource(uri string, to revision) wire.Reply {
	data := jsonscan.Object{}.SetText("uri", uri).JSON()
	return wire.FailWith(&jsonrpc.Error{Code: to.noResourceCode(), Message: "resource not found", Data: data})
}

func (s *session) complete(req *request) {
	catalog, ref := s.bridge.catalog.Load(), jsonscan.Parse(req.params.Get("ref"))
	var owner *route
	if uri := ref.Text("uri"); ref.Text("type") == "ref/resource" {
		if owner = catalog.templates.owners[uri]; owner == nil {
			if readers := catalog.readers(uri); len(readers) > 0 {
				owner = readers[0]
			}
		}
	} else if prompt := catalog.prompts.byName[ref.Text("name")]; prompt != nil {
		owner, ref = prompt.route, ref.Set("name", prompt.quotedName)
	}
	switch {
	case s.hold(req, owner == nil):
	case owner == nil:
		s.answer(req, wire.Fail(codeInvalidParams, "nothing to complete for %.200s", ref.JSON()))
	case !owner.features().Completions:
		s.answer(req, wire.Reply{Members: jsonscan.Object{}.Set("completion", []byte(`{"values":[]}`))})
	default:
		owner.forward(s.newCall(req, owner, nil), req.params.Set("ref", ref.JSON()), &s.later)
	}
}

// list answers with everything in one page, and starts no child.
func (s *session) list(req *request) {
	if s.hold(req, true) {
		return
	}
	page := func(member string, array []byte) wire.Reply {
		return wire.Reply{Members: jsonscan.Object{}.Set(member, array)}
	}
	switch catalog := s.bridge.catalog.Load(); {
	case req.params.Text("cursor") != "":
		s.answer(req, wire.Fail(codeInvalidParams, "unknown cursor: the list has only one page"))
	case req.method == methodListTools:
		s.answer(req, page("tools", catalog.tools.list(req.caller.revision)))
	case req.method == methodListPrompts:
		s.answer(req, page("prompts", catalog.prompts.list(req.caller.revision)))
	case req.method == methodListTemplates:
		s.answer(req, page("resourceTemplates", catalog.templates.list()))
	default:
		s.background(req, func(ctx context.Context) wire.Reply { return page("resources", catalog.liveResources(ctx)) })
	}
}

// liveResources lists the resources that running children have now, and those
// that the others had last.
func (c *catalog) liveResources(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, liveListTime)
	defer cancel()
	found := make([][]json.RawMessage, len(c.routes))
	var wg sync.WaitGroup
	for i, r := range c.routes {
		found[i] = r.server.Load().Definitions.Resources
		if l := r.link.Load(); l != nil && !l.ended() && r.features().Resources {
			wg.Go(func() {
				if live, err := l.drain(ctx, methodListResources, "resources"); err == nil && !sameTexts(live, found[i]) {
					found[i] = live
					l.listsChanged()
				}
			})
		}
	}
	wg.Wait()
	var merged shelf
	for i, r := range c.routes {
		merged.add(r, found[i], "uri")
	}
	return merged.list()
}
