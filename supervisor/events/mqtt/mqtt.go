// Package mqtt makes an event of each message on some topics of an MQTT 5 broker.
//
// Start with [Listen]. The broker keeps a session, and so the messages that are published
// with QoS 1 or 2 while there is no connection. Each is acknowledged once it is stored.
package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"paddock/manifest"
	"paddock/supervisor/events"
	"paddock/supervisor/store"
)

const (
	window      = 256 // messages that the broker sends before it waits for an acknowledgement
	sessionKept = 7 * 24 * time.Hour
)

// The marks.
const (
	clientID = "client"
	terms    = "terms"  // what the broker's session was made for
	recent   = "recent" // the last window of packets, which the broker may send again
)

// Listen holds a source's connection.
func Listen(s manifest.Source, dial events.Dial) events.Listen {
	return func(ctx context.Context, inbox *events.Inbox) error {
		if err := checkFilters(s.Topics); err != nil {
			return err
		}
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		conn, err := dial(ctx)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		received := make(chan *paho.Publish, window)
		l := &listener{source: s, inbox: inbox, client: paho.NewClient(paho.ClientConfig{
			Conn: packets.NewThreadSafeConn(cut(conn)), EnableManualAcknowledgment: true,
			OnClientError:      func(err error) { fail(fmt.Errorf("the connection was lost: %w", err)) },
			OnServerDisconnect: func(d *paho.Disconnect) { fail(fmt.Errorf("the broker hung up, with reason code %#x", d.ReasonCode)) },
			OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
				select {
				case received <- r.Packet:
				case <-ctx.Done():
				}
				return true, nil
			}},
		})}
		if err := l.connect(ctx); err != nil {
			return err
		}
		// What the broker has kept may arrive ahead of its answer, and must be taken meanwhile.
		subscribed := make(chan struct{})
		defer func() { fail(nil); <-subscribed }()
		go func() {
			defer close(subscribed)
			if err := l.subscribe(ctx); err != nil {
				fail(err)
			}
		}()
		for ctx.Err() == nil {
			if err := l.add(ctx, events.Gather(received, ctx.Done())); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	}
}

type listener struct {
	source manifest.Source
	inbox  *events.Inbox
	client *paho.Client
}

func (l *listener) connect(ctx context.Context) error {
	s, marks := l.source, l.inbox.Marks
	// Brokers must take an id of 23 letters and digits, and need not take more.
	id, wanted := cmp.Or(marks[clientID], "paddock"+rand.Text()[:16]), events.Digest(fmt.Appendf(nil, "%q %q", s.Username, s.Topics))
	answer, err := l.client.Connect(ctx, &paho.Connect{
		ClientID: id, CleanStart: marks[terms] != wanted, KeepAlive: 30,
		Username: s.Username, UsernameFlag: s.Username != "", Password: []byte(s.Password), PasswordFlag: s.Password != "",
		Properties: &paho.ConnectProperties{
			SessionExpiryInterval: new(uint32(sessionKept.Seconds())), ReceiveMaximum: new(uint16(window)), RequestProblemInfo: true,
		},
	})
	// An older broker refuses in its own format or hangs up. A newer one may have version 5 switched off.
	const oldRefusal = 1
	if err != nil && answer != nil && answer.ReasonCode != oldRefusal && answer.ReasonCode != packets.ConnackUnsupportedProtocolVersion {
		reason, _, _ := strings.Cut((&packets.Connack{ReasonCode: answer.ReasonCode}).Reason(), " - ")
		return fmt.Errorf("the broker refused the connection (%s); check the username and password", reason)
	} else if err != nil {
		return fmt.Errorf("it did not answer as an MQTT 5 broker (%w); Paddock speaks no older version, so check the url and that the broker has version 5", err)
	}
	changed := store.Marks{clientID: id, terms: wanted}
	if !answer.SessionPresent {
		changed[recent] = ""
	}
	return l.inbox.Add(ctx, changed)
}

func (l *listener) subscribe(ctx context.Context) error {
	const retainedOnlyIfNew = 1
	for _, topic := range widest(l.source.Topics) {
		options := paho.SubscribeOptions{Topic: topic, QoS: 1, RetainHandling: retainedOnlyIfNew}
		if _, err := l.client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}}); err != nil {
			return fmt.Errorf("cannot subscribe to %q: %w", topic, err)
		}
	}
	l.inbox.Listening(nil)
	return nil
}

type data struct {
	Topic    string `json:"topic"`
	Retained bool   `json:"retained,omitzero"`
	events.Payload
}

// add stores packets, and then acknowledges them.
func (l *listener) add(ctx context.Context, batch []*paho.Publish) error {
	if len(batch) == 0 {
		return nil
	}
	var messages []events.Message
	seen := strings.Fields(l.inbox.Marks[recent])
	for _, p := range batch {
		if p.QoS > 0 {
			packet := events.Digest(fmt.Appendf(nil, "%d %q %s", p.PacketID, p.Topic, p.Payload))[:10]
			if p.Duplicate() && slices.Contains(seen, packet) {
				continue // it was stored, and the acknowledgement was lost
			}
			seen = append(seen, packet)
		}
		payload := events.NewPayload(p.Payload)
		message := events.Message{Kind: l.source.Kind(), Subject: p.Topic, Data: data{p.Topic, p.Retain, payload}}
		if id := events.Field(payload.JSON, l.source.IDField); id != "" {
			message.Key = fmt.Sprintf("%q %s", p.Topic, id)
		}
		messages = append(messages, message)
	}
	if err := l.inbox.Add(ctx, store.Marks{recent: strings.Join(seen[max(len(seen)-window, 0):], " ")}, messages...); err != nil {
		return err
	}
	for _, p := range batch {
		_ = l.client.Ack(p) // it fails only if the connection has, and the packet then comes again
	}
	return nil
}
