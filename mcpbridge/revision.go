package mcpbridge

import (
	"bytes"
	"crypto/rand"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// A revision is a version of the protocol. Later ones compare greater.
//
// There are two eras. In the older, a handshake opens the connection and either
// side sends requests. In the stateless one, each request says who sent it, and
// a server that needs input says so in a result.
type revision string

const (
	withAudio       revision = "2025-03-26"
	withLinks       revision = "2025-06-18"
	lastHandshaking revision = "2025-11-25"
	latest          revision = "2026-07-28"
)

// ProtocolInitialize is the [LinkOptions.Protocol] for a child that must be
// greeted with initialize.
const ProtocolInitialize = string(lastHandshaking)

const metaKeyLogLevel = mcp.MetaKeyLogLevel //nolint:staticcheck // deprecated, and what harnesses use

func (r revision) stateless() bool { return r >= latest }

// A caller is what is known of the harness that sent one request.
type caller struct {
	revision revision
	can      abilities
	level    level // the least severe log message that it wants
}

// statelessCaller reads the _meta of a request. The revision is empty if the
// request relies on a handshake. If ok is false, the SDK should refuse it.
func statelessCaller(meta jsonscan.Object) (from caller, ok bool) {
	version := jsonscan.Text(meta.Get(mcp.MetaKeyProtocolVersion))
	if string(version) < string(latest) {
		return caller{}, true
	}
	capabilities := meta.Get(mcp.MetaKeyClientCapabilities)
	from = caller{latest, abilitiesOf(capabilities), levelOf(meta.Get(metaKeyLogLevel))}
	return from, string(version) == string(latest) && jsonscan.KindOf(capabilities) == jsonscan.KindObject
}

// has reports whether a harness may send method in this revision.
func (r revision) has(method string) bool {
	switch method {
	case methodPing, methodSetLevel, methodSubscribe, methodUnsubscribe, methodTaskResult, methodListTasks:
		return !r.stateless()
	case methodListen, methodUpdateTask:
		return r.stateless()
	}
	return true
}

// asksDuring reports whether a harness can be asked a question while it waits for the answer to method.
func (r revision) asksDuring(method string) bool {
	return !r.stateless() || method == methodCallTool || method == methodGetPrompt || method == methodReadResource
}

// unknownID returns the id of an error about a message whose id is unreadable.
func (r revision) unknownID() []byte {
	if r < lastHandshaking {
		return []byte("null")
	}
	return nil
}

// A scratch is storage that one request's translation leaves for the next.
type scratch struct {
	meta jsonscan.Object
	text []byte
}

// translateRequest rewrites params for the child at the other end of l.
func (l *Link) translateRequest(params jsonscan.Object, from caller, room *scratch) jsonscan.Object {
	if !from.revision.stateless() && !l.revision.stateless() {
		return params
	}
	meta := jsonscan.ParseInto(room.meta, params.Get("_meta"))
	switch {
	case !l.revision.stateless():
		meta = meta.Delete(mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo, metaKeyLogLevel)
		params = params.Delete("inputResponses", "requestState")
	case !from.revision.stateless():
		for _, m := range l.identity {
			meta = append(meta.Delete(string(m.Name)), m)
		}
		if from.level != noLevel {
			meta = meta.SetText(metaKeyLogLevel, from.level.String())
		}
	case from.can&canListRoots == 0 || from.can&canSample != 0 && !l.maySample():
		meta = meta.Set(mcp.MetaKeyClientCapabilities, l.grantedCapabilities(meta.Get(mcp.MetaKeyClientCapabilities)))
	}
	room.meta, room.text = meta, meta.AppendJSON(room.text[:0])
	if len(meta) == 0 {
		return params.Delete("_meta")
	}
	return params.Set("_meta", room.text)
}

var (
	completeResult = jsonscan.Member{Name: []byte("resultType"), Value: []byte(`"complete"`)}
	staleAtOnce    = jsonscan.Member{Name: []byte("ttlMs"), Value: []byte("0")}
	privateCache   = jsonscan.Member{Name: []byte("cacheScope"), Value: []byte(`"private"`)}
)

// needsInput reports whether any reader could take a stateless child's result
// for a request for input. Such a result is never passed on unexamined.
func needsInput(reply wire.Reply) bool {
	return hasQuestions(reply) || slices.ContainsFunc(reply.Members, func(m jsonscan.Member) bool {
		return bytes.EqualFold(m.Name, completeResult.Name) && string(jsonscan.Text(m.Value)) == "input_required"
	})
}

func hasQuestions(reply wire.Reply) bool {
	return slices.ContainsFunc(reply.Members, func(m jsonscan.Member) bool {
		return bytes.EqualFold(m.Name, []byte("inputRequests")) && len(jsonscan.Parse(m.Value)) > 0
	})
}

// inputRequired returns the result that puts questions to a stateless harness.
func inputRequired(questions jsonscan.Object, state []byte) wire.Reply {
	result := jsonscan.Object{}.SetText("resultType", "input_required")
	if len(questions) > 0 {
		result = result.Set("inputRequests", questions.JSON())
	}
	return wire.Reply{Members: result.Set("requestState", state)}
}

// translateResult rewrites a complete result of method for a harness. The
// revision that it comes from is empty if the bridge composed it.
func translateResult(reply *wire.Reply, method string, from, to revision) {
	switch {
	case to.stateless():
		if !from.stateless() || reply.Members.Get("resultType") == nil {
			reply.Set("resultType", nil)
			reply.Set("inputRequests", nil)
			reply.Add(completeResult)
		}
		if cacheable(method) {
			addMissing(reply, staleAtOnce)
			addMissing(reply, privateCache)
		}
	case from.stateless():
		reply.Set("resultType", nil)
		reply.Set("ttlMs", nil)
		reply.Set("cacheScope", nil)
		if structured := reply.Members.Get("structuredContent"); structured != nil && jsonscan.KindOf(structured) != jsonscan.KindObject {
			reply.Set("structuredContent", nil)
			if len(jsonscan.Split(reply.Members.Get("content"))) == 0 {
				appendText(reply, string(structured))
			}
		}
	}
	if to < withLinks && from > to {
		simplifyContent(reply, to)
	}
}

func cacheable(method string) bool {
	switch method {
	case methodListTools, methodListPrompts, methodListResources, methodListTemplates, methodReadResource:
		return true
	}
	return false
}

func addMissing(reply *wire.Reply, member jsonscan.Member) {
	if reply.Members.Get(string(member.Name)) == nil {
		reply.Add(member)
	}
}

// simplifyContent replaces with text the kinds of content that came after a
// harness's revision, since one of them makes it refuse the whole result.
func simplifyContent(reply *wire.Reply, to revision) {
	simplify := func(block []byte) []byte {
		switch members := jsonscan.Parse(block); {
		case members.Text("type") == "resource_link":
			return textBlock("Resource " + members.Text("name") + ": " + members.Text("uri"))
		case members.Text("type") == "audio" && to < withAudio:
			return textBlock("(Audio of type " + members.Text("mimeType") + ", which this client cannot take.)")
		}
		return nil
	}
	if content := replaceEach(reply.Members.Get("content"), simplify); content != nil {
		reply.Set("content", content)
	}
	messages := replaceEach(reply.Members.Get("messages"), func(message []byte) []byte {
		members := jsonscan.Parse(message)
		if block := simplify(members.Get("content")); block != nil {
			return members.Set("content", block).JSON()
		}
		return nil
	})
	if messages != nil {
		reply.Set("messages", messages)
	}
}

// replaceEach returns array with the elements replaced for which replace
// returns anything, or nil if there are none.
func replaceEach(array []byte, replace func([]byte) []byte) []byte {
	elements, changed := jsonscan.Split(array), false
	for i, element := range elements {
		if replacement := replace(element); replacement != nil {
			elements[i], changed = replacement, true
		}
	}
	if !changed {
		return nil
	}
	return jsonscan.Join(elements)
}

// translateError rewrites a child's error for the harness that made c.
func (c *call) translateError(reply wire.Reply, from revision) wire.Reply {
	failure, sound := reply.Failure()
	to := c.caller.revision
	switch {
	case failure.Code == codeNoResource && to.stateless(),
		failure.Code == codeInvalidParams && c.method == methodReadResource && from.stateless() && !to.stateless():
		failure.Code = to.noResourceCode()
	case failure.Code == codeOpenURL:
		pages := c.route.vetPages(jsonscan.Parse(failure.Data).Get("elicitations"), to)
		if !to.stateless() {
			failure.Data = jsonscan.Parse(failure.Data).Set("elicitations", jsonscan.Join(pages)).JSON()
			break
		}
		// Asked a second time, the person would never get out of the loop.
		if len(pages) > 0 && !c.repeated && c.caller.can&canOpenURL != 0 && to.asksDuring(c.method) {
			var questions jsonscan.Object
			for _, page := range pages {
				questions = questions.Set(rand.Text(), question{methodElicit, jsonscan.Parse(page)}.JSON())
			}
			return inputRequired(questions, nil)
		}
		failure.Code = codeInternal
	case sound:
		return reply
	}
	return wire.FailWith(failure)
}

func (r revision) noResourceCode() int64 {
	if r.stateless() {
		return codeInvalidParams
	}
	return codeNoResource
}

// translateElicitation gives a request to open a URL the id that a harness of
// the older era needs, in a form that no two children can share.
func (r *route) translateElicitation(params jsonscan.Object, to revision) jsonscan.Object {
	if to.stateless() || params.Text("mode") != "url" {
		return params.Delete("elicitationId")
	}
	id := params.Text("elicitationId")
	if id == "" {
		id = rand.Text()
	}
	return params.SetText("elicitationId", r.qualify(id))
}

// translateTool drops an output schema that is not of an object, which only the
// stateless era allows, and lifts the demand for a task, since the bridge can
// wait for one. It returns nil if the definition can stay as it is.
func translateTool(d *definition, to revision) jsonscan.Object {
	loose := d.looseOutput && !to.stateless()
	if !loose && !d.taskOnly {
		return nil
	}
	members := jsonscan.Parse(d.text)
	if loose {
		members = members.Delete("outputSchema")
	}
	if d.taskOnly {
		members = members.Set("execution", jsonscan.Parse(members.Get("execution")).SetText("taskSupport", "optional").JSON())
	}
	return members
}
