// Package streamable puts an MCP server that speaks lines behind Streamable HTTP.
//
// Start with [Handler.Serve]. A client that sends initialize gets a session and a
// [Backend] of its own. Clients of 2026-07-28 have no sessions, so those of one
// owner share a backend. Arguments and results pass as bytes.
package streamable

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	// MaxBackends bounds the sessions. At the bound, a new one ends the one that has been idle longest.
	MaxBackends = 32
	idleLimit   = 30 * time.Minute

	firstStateless = "2026-07-28"
	sessionHeader  = "Mcp-Session-Id"
	versionHeader  = "Mcp-Protocol-Version"
)

// A Backend serves one client, a message to a line.
type Backend interface {
	Serve(ctx context.Context, in io.Reader, out io.Writer) error
	Close()
}

// A Client is whoever sent a request, once that is proven.
type Client struct {
	Owner string // no other owner can use its sessions
	Open  func() (Backend, error)
}

// A Handler keeps the sessions. Its zero value is ready for use.
type Handler struct {
	mu      sync.Mutex
	links   map[linkName]*link
	running sync.WaitGroup
}

// A linkName has no session for the link that an owner's stateless requests share.
type linkName struct{ owner, session string }

// A refusal is a request that is answered without the backend.
type refusal struct {
	status, code int
	text         string
}

func (r refusal) Error() string { return r.text }

func invalid(status int, format string, args ...any) error {
	return refusal{status, jsonrpc.CodeInvalidRequest, fmt.Sprintf(format, args...)}
}

var errEnded = invalid(http.StatusNotFound, "the session has ended; send initialize to start another")

// Serve answers one POST, GET or DELETE. If the request's context or the backend ends
// before the response has begun, it writes nothing and returns their error.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, client Client) (err error) {
	var first wire.Message
	if r.Method == http.MethodPost {
		err = h.post(w, r, client, &first)
	} else {
		err = h.getOrDelete(w, r, client)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		writeJSON(w, refused.status, errorReply(first.ID, refused.code, refused.text))
		return nil
	}
	return err
}

func errorReply(id []byte, code int, text string) []byte {
	reply := jsonscan.Object{}.SetText("jsonrpc", "2.0")
	if id != nil {
		reply = reply.Set("id", id)
	}
	return reply.Set("error", jsonscan.Object{}.Set("code", fmt.Append(nil, code)).SetText("message", text).JSON()).JSON()
}

func (h *Handler) getOrDelete(w http.ResponseWriter, r *http.Request, client Client) error {
	if r.Header.Get(sessionHeader) == "" {
		w.Header().Set("Allow", http.MethodPost)
		return invalid(http.StatusMethodNotAllowed, "outside a session there is only POST")
	}
	l, err := h.session(r, client)
	if err != nil {
		return err
	}
	defer h.release(l)
	if r.Method != http.MethodDelete {
		return l.exchange(w, r, nil)
	}
	h.end(l)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (h *Handler) post(w http.ResponseWriter, r *http.Request, client Client, first *wire.Message) error {
	messages, err := readMessages(r, first)
	if err != nil {
		return err
	}
	var l *link
	version := jsonscan.Parse(first.Params.Get("_meta")).Text(mcp.MetaKeyProtocolVersion)
	switch {
	case string(first.Method) == "initialize":
		name := linkName{client.Owner, rand.Text()}
		if l, err = h.acquire(name, client.Open); err == nil {
			w.Header().Set(sessionHeader, name.session)
		}
	case version >= firstStateless || r.Header.Get(versionHeader) == firstStateless:
		if first.ID == nil && !first.Batch { // closing the stream is how such a client cancels
			w.WriteHeader(http.StatusAccepted)
			return nil
		}
		if err = checkHeaders(r.Header, first, version); err == nil {
			l, err = h.acquire(linkName{owner: client.Owner}, client.Open)
		}
	default:
		l, err = h.session(r, client)
	}
	if err != nil {
		return err
	}
	defer h.release(l)
	return l.exchange(w, r, messages)
}

// readMessages parses the body into whole, and returns it or, if it is a batch, its parts.
func readMessages(r *http.Request, whole *wire.Message) ([]*wire.Message, error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, invalid(http.StatusUnsupportedMediaType, "the body must be application/json")
	}
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, invalid(http.StatusRequestEntityTooLarge, "the message is %v", wire.ErrTooLong)
	} else if err != nil {
		return nil, err
	}
	messages := []*wire.Message{whole}
	if whole.Parse(body); whole.Batch && whole.Err == nil {
		messages = nil
		for _, part := range jsonscan.Split(whole.Line) {
			m := new(wire.Message)
			m.Parse(part)
			messages = append(messages, m)
		}
	}
	for _, m := range messages {
		if errors.Is(m.Err, jsonscan.ErrSyntax) {
			return nil, refusal{http.StatusBadRequest, jsonrpc.CodeParseError, "the message is " + m.Err.Error()}
		} else if m.Err != nil || m.Batch {
			return nil, invalid(http.StatusBadRequest, "the message is %v", wire.ErrShape)
		}
	}
	if len(messages) == 0 {
		return nil, invalid(http.StatusBadRequest, "the batch is empty")
	}
	return messages, nil
}

// checkHeaders holds a stateless request to the headers that repeat its body.
func checkHeaders(header http.Header, m *wire.Message, version string) error {
	repeated := [][2]string{{versionHeader, version}, {"Mcp-Method", string(m.Method)}}
	switch string(m.Method) {
	case "":
		return invalid(http.StatusBadRequest, "in this revision the body must be one request")
	case "tools/call", "prompts/get":
		repeated = append(repeated, [2]string{"Mcp-Name", m.Params.Text("name")})
	case "resources/read":
		repeated = append(repeated, [2]string{"Mcp-Name", m.Params.Text("uri")})
	}
	for _, pair := range repeated {
		if got := decodeHeader(header.Get(pair[0])); got != pair[1] {
			return refusal{http.StatusBadRequest, mcp.CodeHeaderMismatch, fmt.Sprintf("the header %s says %.100q, and the body %.100q", pair[0], got, pair[1])}
		}
	}
	return nil
}

// decodeHeader unwraps a value that a header could not hold as it is.
func decodeHeader(value string) string {
	if encoded, wrapped := strings.CutPrefix(value, "=?base64?"); wrapped {
		if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")); err == nil {
			return string(decoded)
		}
	}
	return value
}

// session returns the link of the session that a request names. Follow it with release.
func (h *Handler) session(r *http.Request, client Client) (*link, error) {
	id, version := r.Header.Get(sessionHeader), r.Header.Get(versionHeader)
	if id == "" {
		return nil, invalid(http.StatusBadRequest, "the header %s is missing; send initialize to get one", sessionHeader)
	}
	if supported := mcp.SupportedProtocolVersions(); version != "" && !slices.Contains(supported, version) {
		return nil, invalid(http.StatusBadRequest, "the protocol version %.100q is not one of %s", version, strings.Join(supported, ", "))
	}
	return h.acquire(linkName{client.Owner, id}, func() (Backend, error) { return nil, errEnded })
}

// acquire returns the link of a name, opening it if there is none. Follow it with release.
func (h *Handler) acquire(name linkName, open func() (Backend, error)) (*link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.links[name]
	if l == nil {
		backend, err := open()
		if err != nil {
			return nil, err
		}
		if !h.makeRoom() {
			backend.Close()
			return nil, invalid(http.StatusServiceUnavailable, "%d sessions are in use; close one and try again", MaxBackends)
		}
		l = h.start(name, backend)
	}
	l.users++
	l.expiry.Stop()
	return l, nil
}

func (h *Handler) start(name linkName, backend Backend) *link {
	l := newLink(name)
	l.expiry = time.AfterFunc(idleLimit, func() { h.end(l) })
	if h.links == nil {
		h.links = map[linkName]*link{}
	}
	h.links[name] = l
	h.running.Go(func() {
		defer h.end(l)
		l.run(backend)
	})
	return l
}

func (h *Handler) makeRoom() bool {
	if len(h.links) < MaxBackends {
		return true
	}
	var oldest *link
	for _, l := range h.links {
		if l.users == 0 && (oldest == nil || l.used.Before(oldest.used)) {
			oldest = l
		}
	}
	if oldest != nil {
		h.drop(oldest)
	}
	return oldest != nil
}

func (h *Handler) release(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.users, l.used = l.users-1, time.Now(); l.users == 0 && l.ctx.Err() == nil {
		l.expiry.Reset(idleLimit)
	}
}

func (h *Handler) end(l *link) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(l)
}

func (h *Handler) drop(l *link) {
	l.stop(errEnded)
	l.expiry.Stop()
	if h.links[l.name] == l {
		delete(h.links, l.name)
	}
}

// Close ends every session, and returns when their backends are closed.
func (h *Handler) Close() {
	h.mu.Lock()
	for _, l := range h.links {
		h.drop(l)
	}
	h.mu.Unlock()
	h.running.Wait()
}
