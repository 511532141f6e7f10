package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"paddock/mcpbridge/scan"
	"paddock/mcpbridge/wire"
)

// maxPages ends a list whose cursors go on for ever.
const maxPages = 10_000

// Survey returns what the child offers now.
func (l *Link) Survey(ctx context.Context) (Offer, error) {
	offer, declared := l.offer, l.capabilities
	if l.local != nil {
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
		result, err := l.request(ctx, method, scan.Object{}.Set("cursor", cursor))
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
		items = append(items, scan.Split(page)...)
		cursor = result.Get("nextCursor")
		if scan.KindOf(cursor) != scan.KindString || followed[string(cursor)] {
			return items, nil
		}
		followed[string(cursor)] = true
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}
