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
	// maxSurveys ends the wait for a child whose lists never do.
	maxSurveys = 5
	// settleTime merges a burst of list_changed notifications into one survey.
	settleTime = 50 * time.Millisecond
	// surveyTime bounds a survey of a running child.
	surveyTime = 30 * time.Second
)

// Survey returns what a new child offers. Some add to their lists just after
// the handshake, when they know what the client can do, so it waits for that.
func (l *Link) Survey(ctx context.Context) (Offer, error) {
	for round := 1; ; round++ {
		changes := l.changes.Load()
		offer, err := l.lists(ctx)
		if err != nil || round == maxSurveys || !l.announcesChanges() || !sleep(ctx, quietTime) || l.ended() || l.changes.Load() == changes {
			return offer, err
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

// followLists surveys the child whenever its lists are stale, until it ends.
func (l *Link) followLists() {
	var listen uint64
	for {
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
		}
		select {
		case <-l.changed:
		default:
		}
		listen = l.listenToLists()
		l.owner.Load().survey(l)
	}
}

func (r *route) survey(l *Link) {
	changed := r.server.Load().Changed
	if changed == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, surveyTime)
	defer cancel()
	if offer, err := l.lists(ctx); err == nil {
		changed(offer)
	} else if !l.ended() && r.ctx.Err() == nil {
		r.bridge.log(r.plugin, "the lists of server %s could not be read again: %v", r.name, err)
	}
}

// lists returns what the child offers now.
func (l *Link) lists(ctx context.Context) (Offer, error) {
	offer, declared := l.offer, l.capabilities
	if l.isLocal() {
		return offer, nil
	}
	for _, list := range []struct {
		method, member string
		wanted         bool
		into           *[]json.RawMessage
	}{
		// Some servers declare nothing, and have tools all the same.
		{methodListTools, "tools", declared.Tools != nil || declared.Prompts == nil && declared.Resources == nil, &offer.Tools},
		{methodListPrompts, "prompts", declared.Prompts != nil, &offer.Prompts},
		{methodListResources, "resources", declared.Resources != nil, &offer.Resources},
		{methodListTemplates, "resourceTemplates", declared.Resources != nil, &offer.Templates},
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
			return Offer{}, fmt.Errorf("%s: %w", list.method, err)
		}
	}
	return offer, nil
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
