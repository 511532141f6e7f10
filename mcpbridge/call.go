package mcpbridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

var errCancelled = errors.New("the call was cancelled")

// A call is a harness's request that a child has to answer.
type call struct {
	mu sync.Mutex
	callState
	warned atomic.Bool // [Server.Failing] has heard of it
	shared atomic.Bool // another goroutine may hold the call, so it is not used again

	// Storage that outlasts the call, for the next.
	id, token []byte
	scratch   scratch
}

type callState struct {
	// Fixed before the call is first forwarded.
	session    *session
	method     string
	entry      *entry // the tool or prompt, if it is about one
	caller     caller
	childToken wire.Key // by which the child reports progress
	began      time.Time
	repeated   bool // it came with answers to an earlier attempt's questions
	searching  bool // it asks several children for a resource that none has claimed

	// Changed only while the call is with no link.
	route  *route
	others []*route        // who to ask next, if the child refuses
	params jsonscan.Object // a copy, if it may be needed after the request's line is gone
	rounds int             // how often a stateless child has asked for input

	// Guarded by mu.
	to         address
	loan       loan
	serial     uint64 // its id on the link
	over       bool
	ctx        context.Context // made when first needed; ends with the call
	stop       context.CancelFunc
	parking    *parking // set while the harness is away finding answers
	asking     chan struct{}
	dialogs    map[*Dialog]bool
	held       *heldResult
	awaitsTask bool            // the bridge, not the harness, has asked for a task
	task       jsonscan.Object // that task's id, as params
}

// Calls that went straight to a child and back are used again.
var spareCalls = sync.Pool{New: func() any { return new(call) }}

func (s *session) newCall(req *request, r *route, about *entry) *call {
	c := spareCalls.Get().(*call)
	c.callState = callState{
		session: s, method: req.method, caller: req.caller, route: r, entry: about, began: time.Now(),
		childToken: wire.KeyOf(req.meta.Get("progressToken")), repeated: req.params.Get("inputResponses") != nil,
	}
	c.answerTo(req)
	return c
}

// answerTo makes req the request that c answers.
func (c *call) answerTo(req *request) {
	c.id = append(c.id[:0], req.to.id...)
	c.token = append(c.token[:0], req.meta.Get("progressToken")...)
	c.to = req.to
	c.to.id = c.id
	c.session.track(c.to.key, c)
}

// context returns a context that ends with the call. Whoever has it may hold on to the call.
func (c *call) context() context.Context {
	c.shared.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil {
		c.ctx, c.stop = context.WithCancel(c.session.ctx)
		c.asking = make(chan struct{}, 1)
		if c.over {
			c.stop()
		}
	}
	return c.ctx
}

func (c *call) keep(params jsonscan.Object) {
	if c.params == nil {
		c.params = params.Clone()
	}
}

var noArguments = []byte("{}")

func argumentsOf(params jsonscan.Object) []byte {
	if arguments := params.Get("arguments"); jsonscan.KindOf(arguments) > jsonscan.KindNull {
		return arguments
	}
	return noArguments
}

func (c *call) needsCheck() bool { return c.entry != nil && c.entry.checker != nil }

// check makes the kept arguments fit the tool's schema, or says why they do not.
func (c *call) check() error {
	if !c.needsCheck() {
		return nil
	}
	arguments, err := argumentsOf(c.params), errors.New("they must be a JSON object")
	if jsonscan.KindOf(arguments) == jsonscan.KindObject {
		arguments, err = c.entry.checker.Check(arguments)
	}
	if err != nil {
		return fmt.Errorf("invalid arguments for %s: %w", c.entry.exposed, err)
	}
	c.params = c.params.Set("arguments", arguments) // the child must find no others
	return nil
}

// send writes the request, with params or else with those that were kept. Unless
// it fails, the loan passes to c, and c to the link.
func (c *call) send(loan loan, params jsonscan.Object, later *wire.Later) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return errCancelled
	}
	l := loan.link
	if params == nil {
		params = slices.Clone(c.params)
	} else if l.revision.stateless() || len(c.others) > 0 {
		c.keep(params)
	}
	method := c.method
	if c.task != nil {
		method, params = methodTaskResult, slices.Clone(c.task)
	} else if method == methodCallTool {
		params = c.askForTask(l, params)
	}
	serial, err := l.expect(c)
	if err != nil {
		return err
	}
	c.loan, c.serial = loan, serial
	l.carrier.request(serial, method, l.translateRequest(params, c.caller, &c.scratch), later)
	return nil
}

// sendAgain sends the kept params to the child that has just answered the call.
func (c *call) sendAgain() error {
	held := c.takeLoan()
	if held.link == nil {
		return errCancelled
	}
	err := c.send(held, nil, nil)
	if err != nil {
		held.giveBack()
	}
	return err
}

func (c *call) answered(reply wire.Reply, later *wire.Later) {
	c.mu.Lock()
	l, awaitsTask := c.loan.link, c.awaitsTask
	c.mu.Unlock()
	switch {
	case l == nil: // cancelled meanwhile
	case reply.Error != nil && len(c.others) > 0:
		c.askNext()
	case reply.Error != nil && c.searching: // the last one's words for it are no better than the others'
		c.finish(noResource(c.params.Text("uri"), c.caller.revision), true, later)
	case reply.Error != nil:
		c.finish(c.translateError(reply, l.revision), true, later)
	case awaitsTask && reply.Members.Get("task") != nil:
		c.awaitTask(jsonscan.Parse(reply.Members.Get("task")))
	case l.revision.stateless() && c.method == methodGetTask && reply.Members.Get("taskId") != nil: // its questions are the task's
		c.succeeded(l, reply, later)
	case l.revision.stateless() && needsInput(reply):
		go c.gatherInput(c.context(), l, reply.Clone().Members)
	case hasQuestions(reply): // a lenient harness would answer them, and none has been vetted
		c.failed(fmt.Errorf("%s asked for input in its result, which revision %s does not allow", c.route.label(), l.revision))
	default:
		c.succeeded(l, reply, later)
	}
}

// succeeded passes on the child's result.
func (c *call) succeeded(l *Link, reply wire.Reply, later *wire.Later) {
	if err := c.relayTask(l, &reply); err != nil {
		c.failed(err)
		return
	}
	translateResult(&reply, c.method, l.revision, c.caller.revision)
	if c.finish(reply, string(reply.Members.Get("isError")) == "true", later) {
		c.recycle()
	}
}

// failed ends a call that the child will not answer. For a tool that is a
// result, so that the model gets to read why.
func (c *call) failed(err error) {
	if isRemoteError(err) { // such a server has no stderr to tell the operator
		cause, _, _ := strings.Cut(err.Error(), "\n")
		c.session.bridge.log(c.route.plugin, "%s", cause)
	}
	switch {
	case len(c.others) > 0:
		c.askNext()
	case c.method == methodCallTool:
		reply := wire.Reply{}
		appendText(&reply, c.route.explain(err))
		reply.Set("isError", []byte("true"))
		translateResult(&reply, c.method, "", c.caller.revision)
		c.finish(reply, true, nil)
	default:
		c.finish(wire.Fail(codeInternal, "%s", c.route.explain(err)), true, nil)
	}
}

// askNext takes the call to the next child that might have the resource.
func (c *call) askNext() {
	c.takeLoan().giveBack()
	c.mu.Lock()
	next := c.others[0]
	c.route, c.others = next, c.others[1:]
	c.mu.Unlock()
	next.enqueue(c)
}

func (c *call) takeLoan() loan {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.loan
	c.loan = loan{}
	return held
}

// An ending is what a call held when it ended.
type ending struct {
	to      address
	loan    loan
	serial  uint64
	parking *parking
	task    jsonscan.Object
}

// end takes the call's loan and marks the call over. It is not ok if the call is
// over already, or if a dialog holds back the reply.
func (c *call) end(reply wire.Reply, outcome Call) (e ending, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
		return ending{}, false
	}
	e, c.loan = ending{c.to, c.loan, c.serial, c.parking, c.task}, loan{}
	if len(c.dialogs) > 0 && !outcome.Cancelled {
		if c.held == nil {
			c.held = &heldResult{reply.Clone(), outcome.Failed}
		}
		return e, false
	}
	c.over = true
	if c.stop != nil {
		c.stop()
	}
	return e, true
}

// finish answers the harness, and reports whether nothing refers to c any more.
func (c *call) finish(reply wire.Reply, failed bool, later *wire.Later) (unused bool) {
	outcome := Call{Failed: failed}
	if failed {
		outcome.Complaint = complaint(reply)
		if failing := c.route.server.Load().Failing; failing != nil && c.method == methodCallTool && !c.warned.Swap(true) {
			failing(c.describe(outcome))
		}
	}
	e, ok := c.end(reply, outcome)
	if !ok {
		e.loan.giveBack()
		return false
	}
	note := c.report(outcome)
	e.loan.giveBack()
	if note != "" {
		appendText(&reply, note)
	}
	if e.parking != nil {
		e.parking.outcome <- reply.Clone()
		return false
	}
	tracked := c.session.untrack(e.to.key, c)
	c.session.respond(e.to, reply, later)
	return tracked && !c.shared.Load()
}

func (c *call) recycle() {
	if cap(c.id)+cap(c.token)+cap(c.scratch.text) < 4<<10 {
		c.callState = callState{}
		c.warned.Store(false)
		clear(c.scratch.meta)
		spareCalls.Put(c)
	}
}

// cancel ends the call at once, wherever it is, and tells only the child that has it.
func (c *call) cancel(reason []byte) (address, bool) {
	outcome := Call{Failed: true, Cancelled: true}
	e, ok := c.end(wire.Reply{}, outcome)
	if !ok {
		return address{}, false
	}
	if e.loan.link != nil {
		e.loan.link.withdraw(e.serial, reason)
		if e.task != nil {
			e.loan.link.post(methodCancelTask, e.task)
		}
	}
	c.report(outcome)
	e.loan.giveBack()
	return e.to, e.parking == nil
}

func (c *call) report(outcome Call) (note string) {
	if c.method != methodCallTool {
		return ""
	}
	if finished := c.route.server.Load().Finished; finished != nil {
		return finished(c.describe(outcome))
	}
	return ""
}

func (c *call) describe(outcome Call) Call {
	outcome.Tool, outcome.Began, outcome.Took, outcome.FromHarness = c.entry.name, c.began, time.Since(c.began), !c.session.direct
	return outcome
}

// complaint returns an error's message or a result's text, if that is of a modest size.
func complaint(reply wire.Reply) (text string) {
	const most = 64 << 10
	if failure, _ := reply.Failure(); failure != nil {
		return failure.Message[:min(len(failure.Message), most)]
	}
	content := reply.Members.Get("content")
	if len(content) > most {
		return ""
	}
	for _, block := range jsonscan.Split(content) {
		text += jsonscan.Parse(block).Text("text") + "\n"
	}
	return text
}

// appendText adds text to the end of a tool's result, or of an error's message.
func appendText(reply *wire.Reply, text string) {
	if failure, _ := reply.Failure(); failure != nil {
		failure.Message += "\n" + text
		*reply = wire.FailWith(failure)
		return
	}
	reply.Set("content", jsonscan.Join(append(jsonscan.Split(reply.Members.Get("content")), textBlock(text))))
}

// progressed passes on the child's progress, under the token of the request
// that now waits for c.
func (c *call) progressed(params jsonscan.Object, later *wire.Later) {
	c.mu.Lock()
	token, wanted := bytes.Clone(c.token), len(c.token) > 0 && !c.over && c.parking == nil
	c.mu.Unlock()
	if wanted {
		c.session.notify(notifyProgress, params.Set("progressToken", token), later)
	}
}
