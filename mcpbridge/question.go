package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/manifest/plain"
	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// maxQuestions is how many questions one child may have open.
const maxQuestions = 64

// A question is something that a child asks of the harness.
type question struct {
	method string
	params jsonscan.Object
}

func questionFrom(inputRequest []byte) question {
	members := jsonscan.Parse(inputRequest)
	return question{members.Text("method"), jsonscan.Parse(members.Get("params"))}
}

// JSON returns q as one of a result's inputRequests.
func (q question) JSON() []byte {
	return jsonscan.Object{}.SetText("method", q.method).Set("params", q.params.JSON()).JSON()
}

// asked handles a request from the child.
func (l *Link) asked(m *wire.Message) {
	switch method := string(m.Method); method {
	case methodPing:
		l.respond(m.ID, wire.Reply{})
	case methodListRoots:
		l.respond(m.ID, wire.Reply{Result: l.roots()})
	case methodElicit, methodSample:
		l.relayQuestion(bytes.Clone(m.ID), question{method, m.Params.Clone()})
	default:
		l.respond(m.ID, wire.Fail(codeNoMethod, "method %.100q is not supported", method))
	}
}

// roots are the folders that the child was granted, whatever the harness's are.
func (l *Link) roots() []byte {
	var roots []json.RawMessage
	for _, folder := range l.options.Roots {
		address := url.URL{Scheme: "file", Path: folder}
		roots = append(roots, jsonscan.Object{}.SetText("uri", address.String()).SetText("name", filepath.Base(folder)).JSON())
	}
	return jsonscan.Object{}.Set("roots", jsonscan.Join(roots)).JSON()
}

// relayQuestion puts the child's question to the harness, and sends back the answer.
func (l *Link) relayQuestion(id []byte, q question) {
	key := wire.KeyOf(id)
	ctx, cancel := context.WithCancel(context.Background())
	l.mu.Lock()
	admitted := len(l.questions) < maxQuestions && l.questions[key] == nil
	if admitted {
		l.questions[key] = cancel
	}
	l.mu.Unlock()
	if !admitted {
		cancel()
		l.respond(id, wire.Fail(codeInternal, "too many requests are waiting for the client: at most %d may, each with an id of its own", maxQuestions))
		return
	}
	put := l.addressee()
	go func() {
		defer cancel()
		reply := put(ctx, q)
		l.mu.Lock()
		delete(l.questions, key)
		l.mu.Unlock()
		if ctx.Err() == nil {
			l.respond(id, reply)
		}
	}()
}

// addressee returns the way to ask the harness. A stateless one can be asked
// only in the answer to a call. The child does not say which call it is working
// on, so the newest carries the question; the answer reaches the child either way.
func (l *Link) addressee() func(context.Context, question) wire.Reply {
	if calls := l.calls(); len(calls) > 0 {
		c := calls[slices.Max(slices.Collect(maps.Keys(calls)))]
		c.context()
		r := l.owner.Load()
		return func(ctx context.Context, q question) wire.Reply { return c.askOne(ctx, r, l, q) }
	}
	return func(ctx context.Context, q question) wire.Reply {
		r, s := l.audience()
		if s == nil || s.handshake.Load() == nil {
			return wire.Fail(codeInvalidRequest, "the client can be asked only during a call")
		}
		q, err := r.vet(l, q, s.handshakeCaller())
		if err != nil {
			return refuseQuestion(err)
		}
		return s.ask(ctx, q, l)
	}
}

// refuseQuestion tells a child why its question was not put. The code is not that of an
// unknown method: go-sdk would hand that on as the answer to the call, without the reason.
func refuseQuestion(why error) wire.Reply { return wire.Fail(codeInvalidRequest, "%v", why) }

// vet returns a question as the harness is to see it, or why it may not.
func (r *route) vet(l *Link, q question, to caller) (question, error) {
	switch q.method {
	case methodElicit:
		need := canFillForm
		if q.params.Text("mode") == "url" {
			need = canOpenURL
		}
		if to.can&need == 0 {
			return q, errors.New("the client does not support this kind of elicitation")
		}
		q.params = r.vetElicitation(q.params, to.revision)
	case methodSample:
		if !l.maySample() {
			return q, fmt.Errorf("sampling needs the capability agents:sample, which %s lacks; see `paddock show %s`", r.label(), r.plugin)
		} else if to.can&canSample == 0 {
			return q, errors.New("the client does not support sampling")
		}
		// The context of other servers would show this one their calls.
		q.params = withMeta(q.params.Delete("includeContext"), "paddock/plugin", jsonscan.Quote(r.plugin))
	default:
		return q, fmt.Errorf("method %.100q is not supported", q.method)
	}
	q.params = r.relateToTask(l, q.params.Delete("task"))
	return q, nil
}

// vetElicitation says who is asking, since the harness can name only Paddock. Each
// line is marked and control characters are spelled out, so that no part of the
// message can pass for a question of Paddock's own.
func (r *route) vetElicitation(params jsonscan.Object, to revision) jsonscan.Object {
	message := strings.ReplaceAll(params.Text("message"), "\r\n", "\n")
	message = strings.ReplaceAll(plain.Text(strings.TrimSpace(message)), "\n", "\n> ")
	return r.translateElicitation(params.SetText("message", fmt.Sprintf("Plugin %s asks: %s", r.plugin, message)), to)
}

// vetPages vets the elicitations in an error that asks for pages to be opened.
func (r *route) vetPages(array []byte, to revision) []json.RawMessage {
	pages := jsonscan.Split(array)
	pages = pages[:min(len(pages), maxQuestions)]
	for i, page := range pages {
		pages[i] = r.vetElicitation(jsonscan.Parse(page).SetText("mode", "url"), to).JSON()
	}
	return pages
}

// An inquiry is a request that the bridge has sent to a harness of the older era.
type inquiry struct {
	answer chan wire.Reply
	from   *Link  // nil if the bridge itself asks
	token  []byte // the child's progress token
}

// ask sends the harness a request and waits for the answer.
func (s *session) ask(ctx context.Context, q question, from *Link) wire.Reply {
	in := &inquiry{answer: make(chan wire.Reply, 1), from: from, token: jsonscan.Parse(q.params.Get("_meta")).Get("progressToken")}
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	s.asked[id] = in
	s.mu.Unlock()
	defer s.takeInquiry(id)

	written := strconv.AppendUint(nil, id, 10)
	if in.token != nil {
		q.params = withMeta(q.params, "progressToken", written)
	}
	for allowed := s.initialized; ; allowed = nil {
		select {
		case <-allowed:
			s.out.Request(id, q.method, q.params)
			s.out.Flush()
			continue
		case reply := <-in.answer:
			return reply
		case <-ctx.Done():
			if allowed == nil && s.ctx.Err() == nil {
				s.notify(notifyCancelled, jsonscan.Object{}.Set("requestId", written), nil)
			}
		case <-s.deaf:
		case <-s.ctx.Done():
		}
		if len(in.answer) > 0 { // it came just before the end
			return <-in.answer
		}
		return wire.Fail(codeInternal, "the client gave no answer")
	}
}

func (s *session) takeInquiry(id uint64) *inquiry {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.asked[id]
	delete(s.asked, id)
	return in
}

func (s *session) inquiry(id []byte) *inquiry {
	serial, _ := wire.Serial(id) // 0 is never an inquiry's
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[serial]
}

func (s *session) awaits(id []byte) bool { return s.inquiry(id) != nil }

// answered handles a response from the harness.
func (s *session) answered(m *wire.Message) {
	serial, _ := wire.Serial(m.ID)
	if in := s.takeInquiry(serial); in != nil && m.Err != nil {
		in.answer <- wire.Fail(codeInternal, "the client's answer is %v", m.Err)
	} else if in != nil {
		in.answer <- m.Reply.Clone()
	}
}

// progressed passes the harness's progress with a question to the child that asked it.
func (s *session) progressed(params jsonscan.Object) {
	if in := s.inquiry(params.Get("progressToken")); in != nil && in.token != nil && in.from != nil {
		in.from.notify(notifyProgress, params.Set("progressToken", in.token))
	}
}
