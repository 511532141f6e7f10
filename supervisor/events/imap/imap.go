// Package imap makes an event of each e-mail that arrives in a mailbox.
//
// Start with [Listen]. It waits with IDLE, goes on after the last message that
// it stored, and changes nothing on the server: no message is marked as read.
package imap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"paddock/manifest"
	"paddock/supervisor/events"
	"paddock/supervisor/store"
)

const (
	idleInterval  = 5 * time.Minute  // after which it looks anyway
	pollInterval  = 30 * time.Second // for a server without IDLE
	fetchedAtOnce = 16
	positionMark  = "position"
)

// A position is how far a mailbox has been read.
type position struct {
	validity uint32 // the numbering that last is in
	last     imap.UID
	arrived  int64 // when that message did, in Unix seconds
}

func (p position) marks() store.Marks {
	return store.Marks{positionMark: fmt.Sprint(p.validity, p.last, p.arrived)}
}

type listener struct {
	source manifest.Source
	inbox  *events.Inbox
	client *imapclient.Client
	at     position
	news   chan struct{}
}

// Listen holds a source's connection.
func Listen(s manifest.Source, dial events.Dial) events.Listen {
	return func(ctx context.Context, inbox *events.Inbox) error {
		conn, err := dial(ctx)
		if err != nil {
			return err
		}
		l := &listener{source: s, inbox: inbox, news: make(chan struct{}, 1)}
		l.client = imapclient.New(conn, &imapclient.Options{UnilateralDataHandler: &imapclient.UnilateralDataHandler{Mailbox: l.changed}})
		defer l.client.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		for err = l.open(ctx); err == nil; {
			if err = l.fetchNew(ctx); err == nil {
				inbox.Listening(nil)
				err = l.wait()
			}
		}
		return err
	}
}

func (l *listener) changed(*imapclient.UnilateralDataMailbox) {
	select {
	case l.news <- struct{}{}:
	default:
	}
}

// open selects the mailbox, and works out where to go on from. The first time, that is its end.
func (l *listener) open(ctx context.Context) error {
	if l.client.Caps().Has(imap.CapLoginDisabled) {
		return errors.New("the server takes no password on this connection, and Paddock has no STARTTLS; use imaps://, usually on port 993")
	}
	if err := l.client.Login(l.source.Username, l.source.Password).Wait(); errors.As(err, new(*imap.Error)) {
		return fmt.Errorf("the server refused the login (%w); check the username and password", err)
	} else if err != nil {
		return fmt.Errorf("it did not answer as an IMAP server: %w", err)
	}
	name := cmp.Or(l.source.Mailbox, "INBOX")
	mailbox, err := l.client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
	if err != nil {
		return fmt.Errorf("cannot open the mailbox %q: %w", name, err)
	}
	const place = "place"
	here := events.Digest(fmt.Appendf(nil, "%q %q %q", l.source.URL, l.source.Username, name))
	_, err = fmt.Sscan(l.inbox.Marks[positionMark], &l.at.validity, &l.at.last, &l.at.arrived)
	known := err == nil && l.inbox.Marks[place] == here
	if known && l.at.validity == mailbox.UIDValidity {
		return nil
	} else if !known {
		l.at.arrived = time.Now().Unix()
	}
	l.at.validity, l.at.last = mailbox.UIDValidity, max(mailbox.UIDNext, 1)-1
	if known || mailbox.UIDNext == 0 {
		if err := l.findByTime(); err != nil {
			return err
		}
	}
	marks := l.at.marks()
	marks[place] = here
	return l.inbox.Add(ctx, marks)
}

// findByTime is for a mailbox whose messages have been numbered anew. One that comes twice is known by its key.
func (l *listener) findByTime() error {
	found, err := l.client.Fetch(imap.UIDSet{{Start: 1}}, &imap.FetchOptions{UID: true, InternalDate: true}).Collect()
	for _, m := range found {
		l.at.last = max(l.at.last, m.UID)
	}
	for _, m := range found {
		if m.InternalDate.Unix() >= l.at.arrived {
			l.at.last = min(l.at.last, m.UID-1)
		}
	}
	return err
}

func (l *listener) fetchNew(ctx context.Context) error {
	found, err := l.client.UIDSearch(&imap.SearchCriteria{UID: []imap.UIDSet{{{Start: l.at.last + 1}}}}, nil).Wait()
	if err != nil {
		return err
	}
	// An open range always holds the last message, even one before its start.
	uids := slices.DeleteFunc(found.AllUIDs(), func(uid imap.UID) bool { return uid <= l.at.last })
	slices.Sort(uids)
	for some := range slices.Chunk(uids, fetchedAtOnce) {
		if err := l.fetch(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (l *listener) fetch(ctx context.Context, uids []imap.UID) error {
	start := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: events.MaxMessage}}
	options := &imap.FetchOptions{UID: true, InternalDate: true, RFC822Size: true, BodySection: []*imap.FetchItemBodySection{start}}
	fetched, err := l.client.Fetch(imap.UIDSetNum(uids...), options).Collect()
	if err != nil {
		return err
	}
	var messages []events.Message
	for _, m := range fetched {
		if len(m.BodySection) == 0 {
			continue // news of its flags
		}
		letter := read(m.BodySection[0].Bytes)
		letter.Arrived, letter.Cut = m.InternalDate.UTC(), m.RFC822Size > events.MaxMessage
		message := events.Message{Kind: l.source.Kind(), Subject: letter.From, Data: letter}
		if letter.ID != "" {
			message.Key = events.Digest(m.BodySection[0].Bytes)
		}
		messages, l.at.arrived = append(messages, message), max(l.at.arrived, m.InternalDate.Unix())
	}
	l.at.last = uids[len(uids)-1]
	return l.inbox.Add(ctx, l.at.marks(), messages...)
}

// wait returns when the mailbox may have changed.
func (l *listener) wait() error {
	interval, end := pollInterval, func() error { return l.client.Noop().Wait() }
	if l.client.Caps().Has(imap.CapIdle) {
		idle, err := l.client.Idle()
		if err != nil {
			return err
		}
		interval, end = idleInterval, func() error { return cmp.Or(idle.Close(), idle.Wait()) }
	}
	select {
	case <-l.news:
	case <-time.After(interval):
	case <-l.client.Closed():
		return errors.New("the connection was lost")
	}
	return end()
}
