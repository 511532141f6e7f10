package gateway

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOneRelayTooMany(t *testing.T) {
	g := New(Grants{}, Outside{}, nil)
	var release func()
	for range maxRelays {
		var err error
		if _, release, err = g.openRelay(endpoint{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := g.openRelay(endpoint{}); !errors.Is(err, unix.ENOBUFS) {
		t.Errorf("got %v, want ENOBUFS", err)
	}
	release()
	if _, _, err := g.openRelay(endpoint{}); err != nil {
		t.Errorf("after one has ended: %v", err)
	}
}
