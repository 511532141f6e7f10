package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

const (
	// maxPages ends a list whose cursors go on for ever.
	maxPages = 10_000
	// quietTime is how long a new child's lists must stay as they are to count as complete.
	quietTime = 100 * time.Millisecond
	// maxRereads ends the wait for a child whose lists never do.
	maxRereads = 5
	// settleTime merges a burst of list_changed notifications into one reading.
	settleTime = 50 * time.Millisecond
	// listTimeout bounds the reading of a running child's lists.
	listTimeout = 30 * time.Second
	// lastListTimeout is how long a caller that may be about to exit waits for lists that have never been read.
	lastListTimeout = 2 * time.Second
)

// Probe returns what a new child offers. Some add to their lists just after
// the handshake, when they know what the client can do, so it waits for that.
func (l *Link) Probe(ctx context.Context) (Definitions, error) {
	for round := 1; ; round++ {
		changes := l.changes.Load()
		listed, err := l.lists(ctx)
		if err != nil || round == maxRereads || !l.announcesChanges() || !sleep(ctx, quietTime) || l.ended() || l.changes.Load() == changes {
			return listed, err
		}
	}
}

// announcesChanges reports whether the child says, unasked, when its tools or prompts change.
func (l *Link) announcesChanges() bool {
	can := l.capabilities
	return !l.revision.stateless() && (can.Tools != nil && can.Tools.ListChanged || can.Prompts != nil && can.Prompts.ListChanged)
}

func (l *Link) listsChanged() {
	l.changes.Add(1)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// followLists reads the child's lists whenever they are stale, until it ends.
func (l *Link) followLists() {
	var listen uint64
	for hurry := l.hurry; ; hurry = nil {
		select {
		case <-l.done:
			return
		case <-l.changed:
		}
		if listen != 0 {
			l.withdraw(listen, nil)
		}
		select {
		case <-l.done:
			return
		case <-time.After(settleTime):
		case <-hurry:
		}
		select {
		case <-l.changed:
		default:
		}
		listen = l.listenToLists()
		if l.owner.Load().readLists(l); hurry != nil {
			close(l.listed)
		}
	}
}

func (r *route) readLists(l *Link) {
	changed := r.server.Load().Changed
	if changed == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, listTimeout)
	defer cancel()
	busy := len(l.calls()) > 0
	switch listed, err := l.lists(ctx); {
	case err == nil:
		changed(listed)
	case l.ended() || r.ctx.Err() != nil:
	case ctx.Err() != nil && (busy || len(l.calls()) > 0): // many servers answer one request at a time
		l.listsChanged()
	default:
		r.bridge.log(r.plugin, "the lists of %s could not be read again: %v", r.label(), err)
	}
}

// awaitLists waits until the lists of each child that was used have been read once.
// Otherwise a session of one call would end before it saw that they have changed.
func (b *Bridge) awaitLists(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastListTimeout)
	defer cancel()
	for _, r := range b.catalog.Load().routes {
		if l := r.link.Load(); l != nil && !l.isLocal() && r.server.Load().Changed != nil {
			select {
			case l.hurry <- struct{}{}:
			default:
			}
			select {
			case <-l.listed:
			case <-l.done:
			case <-ctx.Done():
			}
		}
	}
}

// lists returns what the child offers now.
func (l *Link) lists(ctx context.Context) (Definitions, error) {
	listed, declared := l.greeting, l.capabilities
	if l.isLocal() {
		return listed, nil
	}
	for _, list := range []struct {
		method, member string
		wanted         bool
		into           *[]json.RawMessage
	}{
		// Some servers declare nothing, and have tools all the same.
		{methodListTools, "tools", declared.Tools != nil || declared.Prompts == nil && declared.Resources == nil, &listed.Tools},
		{methodListPrompts, "prompts", declared.Prompts != nil, &listed.Prompts},
		{methodListResources, "resources", declared.Resources != nil, &listed.Resources},
		{methodListTemplates, "resourceTemplates", declared.Resources != nil, &listed.Templates},
	} {
		if !list.wanted {
			continue
		}
		var err error
		*list.into, err = l.drain(ctx, list.method, list.member)
		// A server that refuses a lesser list is still worth its tools.
		var refusal *jsonrpc.Error
		if errors.As(err, &refusal) && (list.method != methodListTools || declared.Tools == nil || refusal.Code == codeNoMethod) {
			continue
		} else if err != nil {
			return Definitions{}, fmt.Errorf("%s: %w", list.method, err)
		}
	}
	if l.options.Generalize != nil {
		listed = l.options.Generalize(listed)
	}
	return listed, nil
}

// drain follows a list's cursors to its end.
func (l *Link) drain(ctx context.Context, method, member string) (items []json.RawMessage, err error) {
	var first, cursor []byte
	followed, size := map[string]bool{}, 0
	for range maxPages {
		result, err := l.request(ctx, method, jsonscan.Object{}.Set("cursor", cursor))
		page := result.Get(member)
		// An empty cursor may lead on; but some servers mean by it that there is no more.
		if string(cursor) == `""` && ctx.Err() == nil && !l.ended() && (err != nil || bytes.Equal(page, first)) {
			return items, nil
		} else if err != nil {
			return nil, err
		}
		if cursor == nil {
			first = page
		}
		if size += len(page); size > wire.MaxMessage {
			return nil, fmt.Errorf("the list is %w", wire.ErrTooLong)
		}
		items = append(items, jsonscan.Split(page)...)
		cursor = result.Get("nextCursor")
		if jsonscan.KindOf(cursor) != jsonscan.KindString || followed[string(cursor)] {
			return items, nil
		}
		followed[string(cursor)] = true
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}
