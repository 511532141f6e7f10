package overhttp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"paddock/mcpbridge/wire"
)

// In the transport of 2024-11-05, a session is one stream of events. Its first
// event says where to post messages, and all answers come on the stream.

// openStream opens the stream of a session, and learns its endpoint.
func (c *Client) openStream(ctx context.Context, s *session) error {
	defer context.AfterFunc(ctx, s.lose)()
	response, err := c.get(s.ctx, s, "")
	if err != nil {
		return err
	}
	named := make(chan string, 1)
	go func() {
		defer s.lose()
		defer response.Body.Close()
		var from wire.Message
		_ = new(cursor).readEvents(response.Body, func(name string, data []byte) { // any end is the session's end
			if name == "endpoint" && len(named) == 0 {
				named <- string(data)
			} else if name == "" || name == "message" {
				from.Parse(data)
				s.receiverOf(&from, c.receive)(&from)
			}
		})
	}()
	select {
	case address := <-named:
		endpoint, err := response.Request.URL.Parse(strings.TrimSpace(address))
		if err != nil || !SameOrigin(endpoint, c.server.URL) {
			return errors.New("the server asks for messages at another origin")
		}
		s.endpoint = endpoint
		return nil
	case <-s.ctx.Done():
		return errNoStream
	}
}

// receiverOf returns the function that awaits a message, or else otherwise.
func (s *session) receiverOf(from *wire.Message, otherwise func(*wire.Message)) func(*wire.Message) {
	serial, _ := wire.Serial(from.ID)
	if receive, ok := s.awaited.Load(serial); ok && from.Method == nil {
		return receive.(func(*wire.Message))
	}
	return otherwise
}

// postBesideStream sends a message to the session's endpoint, and waits for its answer on the stream.
func (c *Client) postBesideStream(ctx context.Context, s *session, m *Message, receive func(*wire.Message)) error {
	answered := make(chan struct{})
	if serial, isRequest := wire.Serial(m.id); isRequest {
		done := sync.OnceFunc(func() { close(answered) })
		s.awaited.Store(serial, func(from *wire.Message) {
			receive(from)
			done()
		})
		defer s.awaited.Delete(serial)
	}
	response, err := c.do(c.newRequest(ctx, http.MethodPost, s, m))
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, response.Body, 1<<10) // "Accepted", which would keep the connection from being used again
	if response.Body.Close(); m.id == nil {
		return nil
	}
	select {
	case <-answered:
		return nil
	case <-s.ctx.Done():
		return broken(c.server.URL.Host, nil)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// SameOrigin reports whether two addresses have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && (a.Port() == b.Port() || port(a) == port(b))
}
