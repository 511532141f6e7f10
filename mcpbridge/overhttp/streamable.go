package overhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"paddock/mcpbridge/wire"
)

const (
	// maxResumes is how often in a row a broken stream is taken up again in vain.
	maxResumes = 4
	// lingerTime is how long a stream may stay open after its answer. One that ends by itself frees its connection for the next call.
	lingerTime = time.Second
	// listenTime is how long the first call waits for the stream on which a server says what concerns no call.
	listenTime = 250 * time.Millisecond
)

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind
}

// post sends a message by Streamable HTTP, and receives what comes back for it.
func (c *Client) post(ctx context.Context, s *session, m *Message, receive func(*wire.Message)) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	response, err := c.do(c.newRequest(ctx, http.MethodPost, s, m))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if m.method == "initialize" {
		s.id = response.Header.Get(sessionHeader)
	}
	switch kind := mediaType(response); {
	case m.id == nil:
		return nil
	case kind == "text/event-stream":
		var linger *time.Timer
		err := c.awaitAnswer(ctx, s, m, response, func(from *wire.Message) {
			answers := m.isAnsweredBy(from)
			if receive(from); answers && linger == nil {
				linger = time.AfterFunc(lingerTime, hangUp)
			}
		})
		if linger != nil {
			linger.Stop()
		}
		return err
	case kind != "application/json":
		return fmt.Errorf("%s answered %s with %.100q, which is not MCP; is the URL that of the server's MCP endpoint?", c.server.URL.Host, response.Status, kind)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxMessage+1))
	if err != nil {
		return broken(c.server.URL.Host, err)
	} else if len(body) > wire.MaxMessage {
		return fmt.Errorf("the server's answer is %w", wire.ErrTooLong)
	}
	var from wire.Message
	if from.Parse(body); !m.isAnsweredBy(&from) {
		if from.Reply.Error == nil {
			return fmt.Errorf("%s answered with JSON that is no answer to the request\n%s", c.server.URL.Host, mayHaveRun)
		}
		from.ID = m.id // it did not get as far as reading the id
	}
	receive(&from)
	return nil
}

// awaitAnswer reads a request's stream. If that ends early, it asks for the rest, which does not repeat the request.
func (c *Client) awaitAnswer(ctx context.Context, s *session, m *Message, response *http.Response, receive func(*wire.Message)) (err error) {
	var at cursor
	answered := false
	for failures := 0; failures < maxResumes; failures++ {
		before := at.lastID
		if err == nil {
			err = at.readMessages(response, func(from *wire.Message) {
				answered = answered || m.isAnsweredBy(from)
				receive(from)
			})
		}
		switch {
		case answered:
			return nil
		case errors.Is(err, wire.ErrTooLong):
			return fmt.Errorf("the server's answer is %w", err)
		case at.lastID != before:
			failures = 0
		}
		if at.lastID == "" || m.header != nil || !sleep(ctx, min(cmp.Or(at.retry, firstPause<<failures), longestPause)) {
			break
		}
		response, err = c.get(ctx, s, at.lastID)
	}
	if err == nil && response != nil {
		response.Body.Close()
	}
	// The cause is only quoted: were it seen as a forgotten session, the request would be sent again.
	return errors.New(broken(c.server.URL.Host, err).Error())
}

// readMessages reads a stream of events to its end, and closes it.
func (c *cursor) readMessages(response *http.Response, receive func(*wire.Message)) error {
	defer response.Body.Close()
	var from wire.Message
	return c.readEvents(response.Body, func(name string, data []byte) {
		if name == "" || name == "message" {
			from.Parse(data)
			receive(&from)
		}
	})
}

var errNoStream = errors.New("the answer is not a stream of events")

// get opens a stream of events, after the one with lastID if that is given.
func (c *Client) get(ctx context.Context, s *session, lastID string) (*http.Response, error) {
	request := c.newRequest(ctx, http.MethodGet, s, nil)
	if lastID != "" {
		request.Header.Set("Last-Event-ID", lastID)
	}
	response, err := c.do(request)
	if err == nil && mediaType(response) != "text/event-stream" {
		response.Body.Close()
		return nil, errNoStream
	}
	return response, err
}

// listen follows what the server says outside any call, for as long as the session lasts.
// Some servers send their questions and logs there, and drop them while nobody listens.
func (c *Client) listen(ctx context.Context, s *session) {
	context.AfterFunc(s.ctx, func() { c.keepSubscribed(s) })
	if s.endpoint != nil { // the older transport has only that stream
		return
	}
	ctx, begun := context.WithTimeout(ctx, listenTime)
	defer begun()
	go func() {
		var at cursor
		for pause, worked := firstPause, false; ; pause = min(2*pause, longestPause) {
			response, err := c.get(s.ctx, s, at.lastID)
			begun()
			began := time.Now()
			switch {
			case err == nil:
				worked, _ = true, at.readMessages(response, c.receive) // it is opened again, however it ended
			case worked && s.id != "" && forgotSession(err):
				s.lose()
			case !worked && wrongTransport(err), errors.Is(err, errNoStream): // it has none
				return
			}
			if time.Since(began) > longestPause {
				pause = firstPause
			}
			if !sleep(s.ctx, max(pause, min(at.retry, longestPause))) {
				return
			}
		}
	}()
	<-ctx.Done()
}
