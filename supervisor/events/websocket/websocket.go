// Package websocket makes an event of each message on a WebSocket.
//
// Start with [Listen]. The protocol has no acknowledgement, so what is sent while there is
// no connection is lost, unless the server resumes after an id that it is given.
package websocket

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"

	"paddock/manifest"
	"paddock/supervisor/events"
	"paddock/supervisor/store"
)

const (
	timeout   = 30 * time.Second
	readAhead = 128 // messages that are read while earlier ones are being stored
	lastID    = "last"
)

// Listen holds a source's connection.
func Listen(s manifest.Source, address url.URL, dial events.Dial) events.Listen {
	return func(ctx context.Context, inbox *events.Inbox) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		conn, err := connect(ctx, s, resumed(address, s.Resume, inbox.Marks[lastID]), dial)
		if err != nil {
			return err
		}
		defer conn.CloseNow() //nolint:errcheck // it has failed already, or is no longer wanted
		inbox.Listening(nil)

		received, ended := make(chan events.Payload, readAhead), make(chan error, 1)
		go func() {
			defer close(received)
			ended <- receive(ctx, conn, received)
		}()
		for batch := events.Gather(received, nil); len(batch) > 0; batch = events.Gather(received, nil) {
			if err := add(ctx, inbox, s, batch); err != nil {
				return err
			}
		}
		return fmt.Errorf("the connection was lost: %w", <-ended)
	}
}

func resumed(address url.URL, parameter, last string) string {
	if parameter != "" && last != "" {
		query := address.Query()
		query.Set(parameter, last)
		address.RawQuery = query.Encode()
	}
	return address.String()
}

func connect(ctx context.Context, s manifest.Source, address string, dial events.Dial) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	header := http.Header{"User-Agent": {"paddock"}}
	if s.Username+s.Password != "" {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(s.Username+":"+s.Password)))
	}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
	dialSource := func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPHeader: header, Subprotocols: s.Protocols, HTTPClient: &http.Client{
		Transport: &http.Transport{DialContext: dialSource, DialTLSContext: dialSource, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("the server redirects; give the url that it leads to")
		},
	}})
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, which may hold a secret
	}
	if err != nil {
		return nil, fmt.Errorf("no WebSocket could be opened: %w", err)
	}
	conn.SetReadLimit(-1) // receive has its own, which keeps the connection
	for _, text := range s.Send {
		if err := conn.Write(ctx, websocket.MessageText, []byte(text)); err != nil {
			return nil, errors.Join(err, conn.CloseNow())
		}
	}
	return conn, nil
}

func receive(ctx context.Context, conn *websocket.Conn, received chan<- events.Payload) error {
	for {
		_, message, err := conn.Reader(ctx)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(io.LimitReader(message, events.MaxMessage+1))
		if err == nil && len(data) > events.MaxMessage {
			_, err = io.Copy(io.Discard, message)
		}
		if err != nil {
			return err
		}
		select {
		case received <- events.NewPayload(data):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func add(ctx context.Context, inbox *events.Inbox, s manifest.Source, batch []events.Payload) error {
	var messages []events.Message
	marks := store.Marks{}
	for _, payload := range batch {
		id := events.Field(payload.JSON, s.IDField)
		if messages = append(messages, events.Message{Kind: s.Kind(), Key: id, Data: payload}); id != "" && s.Resume != "" {
			marks[lastID] = id
		}
	}
	return inbox.Add(ctx, marks, messages...)
}
