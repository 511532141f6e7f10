package ops

import (
	"testing"

	"paddock/mcpbridge"
	"paddock/supervisor/policy"
	"paddock/supervisor/store"
)

func TestARunInTheOlderEraDoesNotHideTheNewer(t *testing.T) {
	both := mcpbridge.Offer{Protocol: "2026-07-28", Features: mcpbridge.Features{Initialize: true}}
	p := &Plugin{Version: &store.Version{}, offers: map[string]recorded{"": {
		accepted: &store.Offer{Offer: both},
		seen:     &store.Offer{Offer: mcpbridge.Offer{Protocol: "2025-11-25"}},
	}}}
	if got := p.LastOffer(policy.Child{}); got.Protocol != both.Protocol || !got.Features.Initialize {
		t.Errorf("got %+v, want %+v", got, both)
	}
}
