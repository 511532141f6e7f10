// Package overhttp is the client's side of MCP over HTTP: Streamable HTTP in
// every revision, and the older transport of server-sent events.
//
// Start with [NewClient] and [Client.Send]. Messages pass as bytes, and a fault
// costs one request. go-sdk's transports re-encode each message and end the
// whole connection at the first fault, so they are not used.
package overhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	firstStateless = "2026-07-28"

	// The pause before a stream or session is opened again doubles between these.
	firstPause, longestPause = 500 * time.Millisecond, time.Minute
	// farewellTime is short, since a harness gives Paddock half a second to exit.
	farewellTime = 250 * time.Millisecond
)

// A Server is where to send messages, and how.
type Server struct {
	URL *url.URL
	// HTTP adds the credentials, and decides which redirects are followed.
	HTTP *http.Client
	// Disconnect closes all of that client's connections.
	Disconnect func()
}

// A Client talks to one server. It is safe for concurrent use.
type Client struct {
	server  Server
	receive func(*wire.Message)
	ctx     context.Context // ends at Close
	stop    context.CancelFunc

	session atomic.Pointer[session] // nil before initialize, and with a stateless server
	opening chan struct{}           // holds a token while a session is opened again

	mu       sync.Mutex
	greeting []*Message          // initialize and what follows it
	standing map[string]*Message // what a new session must be told: subscriptions, and the log level
}

// A session is what a server of the older era keeps for one client.
type session struct {
	ctx      context.Context // ends when the session is lost
	lose     context.CancelFunc
	id       string
	version  string
	endpoint *url.URL // where messages go in the older transport, and else nil
	awaited  sync.Map // in that transport: each request's id, to the function that takes its answer
}

// NewClient returns a client that passes each message from the server to
// receive, on any goroutine. The message lasts only during that call.
func NewClient(server Server, receive func(*wire.Message)) *Client {
	c := &Client{server: server, receive: receive, opening: make(chan struct{}, 1), standing: map[string]*Message{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Send delivers a message. For a request, it returns nil once the answer has been
// received. It sends a message again only if the server has refused it for its session.
func (c *Client) Send(ctx context.Context, m *Message) error {
	if m.header != nil {
		return c.orRefusal(m, c.post(ctx, &session{}, m, c.receive))
	}
	c.remember(m)
	if m.method == "initialize" {
		return c.orRefusal(m, c.initialize(ctx, m, c.receive))
	}
	for again := m.id != nil; ; again = false {
		s := c.session.Load()
		if s == nil {
			return errors.New("no session has been opened")
		} else if s.ctx.Err() != nil && m.id == nil {
			return nil // it was about that session
		}
		s, err := c.reopen(ctx, s)
		if err != nil {
			return err
		}
		err = c.send(ctx, s, m, c.receive)
		if forgotSession(err) && (s.id != "" || s.endpoint != nil) {
			if s.lose(); again {
				continue
			}
		}
		if err == nil && m.method == "notifications/initialized" {
			c.listen(ctx, s)
		}
		return c.orRefusal(m, err)
	}
}

func (c *Client) send(ctx context.Context, s *session, m *Message, receive func(*wire.Message)) error {
	if s.endpoint != nil {
		return c.postBesideStream(ctx, s, m, receive)
	}
	return c.post(ctx, s, m, receive)
}

// orRefusal turns an HTTP error into the answer to m, if that is how the server meant it.
func (c *Client) orRefusal(m *Message, err error) error {
	if err == nil || m.id == nil {
		return err
	}
	var refusal wire.Reply
	status, hasStatus := errors.AsType[*StatusError](err)
	if wrongTransport(err) {
		refusal.Error = jsonscan.Parse(status.body).Get("error")
	}
	if _, sound := refusal.Failure(); refusal.Error == nil || !sound {
		// Older servers fail at server/discover in every way, and initialize will show any real fault.
		if m.method != "server/discover" || errors.As(err, new(Explained)) || hasStatus && status.Code == http.StatusTooManyRequests {
			return err
		}
		refusal = wire.Fail(jsonrpc.CodeMethodNotFound, "%v", err)
	}
	var answer wire.Message
	answer.Parse(response(m.id, refusal))
	c.receive(&answer)
	return nil
}

// remember keeps what a new session would have to be told.
func (c *Client) remember(m *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m.method {
	case "initialize":
		c.greeting = []*Message{m}
	case "notifications/initialized":
		c.greeting = append(c.greeting, m)
	case "logging/setLevel", "resources/subscribe":
		c.standing[m.uri] = m
	case "resources/unsubscribe":
		delete(c.standing, m.uri)
	}
}

func (c *Client) newSession() *session {
	s := &session{}
	s.ctx, s.lose = context.WithCancel(c.ctx)
	return s
}

// initialize opens a session, by whichever transport the server has.
func (c *Client) initialize(ctx context.Context, m *Message, receive func(*wire.Message)) error {
	s := c.newSession()
	adopt := func(from *wire.Message) {
		if m.isAnsweredBy(from) && from.Reply.Error == nil {
			s.version = from.Reply.Members.Text("protocolVersion")
			c.session.Store(s)
		}
		receive(from)
	}
	err := c.post(ctx, s, m, adopt)
	if wrongTransport(err) {
		if streamErr := c.openStream(ctx, s); streamErr == nil {
			err = c.postBesideStream(ctx, s, m, adopt)
		} else if !wrongTransport(streamErr) && !errors.Is(streamErr, errNoStream) {
			err = streamErr
		}
	}
	if c.session.Load() != s {
		s.lose()
	}
	return err
}

// reopen returns s or, if that is lost, a new session that has been told all that s was.
func (c *Client) reopen(ctx context.Context, s *session) (*session, error) {
	if s.ctx.Err() == nil && len(c.opening) == 0 {
		return s, nil
	}
	select {
	case c.opening <- struct{}{}:
		defer func() { <-c.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s = c.session.Load(); s.ctx.Err() == nil {
		return s, nil
	}
	c.mu.Lock()
	messages := slices.Concat(c.greeting, slices.Collect(maps.Values(c.standing)))
	c.mu.Unlock()
	// Their ids are those of requests that have been answered, so the link passes over the new answers.
	if err := c.initialize(ctx, messages[0], c.receive); err != nil {
		return nil, err
	} else if s = c.session.Load(); s.ctx.Err() != nil {
		return nil, errors.New("the server forgot the session, and refuses a new one")
	}
	for _, m := range messages[1:] {
		if err := c.send(ctx, s, m, c.receive); err != nil && m.id == nil {
			s.lose()
			return nil, err
		}
	}
	c.listen(ctx, s)
	var changed wire.Message // it may be a new version of the server
	changed.Parse([]byte(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`))
	c.receive(&changed)
	return s, nil
}

// keepSubscribed opens a lost session again at once if it had subscriptions, since no call may come to do so.
func (c *Client) keepSubscribed(lost *session) {
	for pause := firstPause; c.session.Load() == lost && sleep(c.ctx, pause); pause = min(2*pause, longestPause) {
		c.mu.Lock()
		subscribed := len(c.standing) > 1 || len(c.standing) == 1 && c.standing[""] == nil
		c.mu.Unlock()
		if !subscribed {
			return
		}
		ctx, cancel := context.WithTimeout(c.ctx, longestPause)
		_, _ = c.reopen(ctx, lost) // it is tried again
		cancel()
	}
}

// Close ends the session, and tells the server if that is quickly done.
func (c *Client) Close() {
	s := c.session.Load()
	open := s != nil && s.id != "" && s.ctx.Err() == nil
	if c.stop(); open {
		ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
		defer cancel()
		if response, err := c.do(c.newRequest(ctx, http.MethodDelete, s, nil)); err == nil {
			response.Body.Close()
		}
	}
	c.server.Disconnect()
}

func (c *Client) newRequest(ctx context.Context, method string, s *session, m *Message) *http.Request {
	address, header := c.server.URL, http.Header{"Accept": {"text/event-stream"}}
	if s.endpoint != nil {
		address = s.endpoint
	}
	request := &http.Request{Method: method, URL: address, Header: header}
	if m != nil {
		header["Accept"], header["Content-Type"] = []string{"application/json, text/event-stream"}, []string{"application/json"}
		maps.Copy(header, m.header)
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.body)), nil }
		request.Body, _ = request.GetBody()
		request.ContentLength = int64(len(m.body))
	}
	if s.id != "" {
		header.Set(sessionHeader, s.id)
	}
	if s.version != "" {
		header.Set(versionHeader, s.version)
	}
	return request.WithContext(ctx)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
