package mcpbridge

import (
	"testing"
	"testing/synctest"
	"time"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// A busyServer answers nothing while it has a call.
type busyServer struct {
	carrier
	link *Link
}

func (busyServer) Full() bool                     { return false }
func (busyServer) abandon(uint64)                 {}
func (busyServer) notify(string, jsonscan.Object) {}

func (s busyServer) request(id uint64, _ string, _ jsonscan.Object, _ *wire.Later) {
	if len(s.link.calls()) == 0 {
		s.link.take(id).answered(wire.Reply{Members: jsonscan.Parse([]byte(`{"tools":[1]}`))}, nil)
	}
}

func TestListsAreReadAfterALongCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := make(chan Definitions, 1)
		b := New(Options{Log: func(_, text string) { t.Error(text) }})
		b.Update([]Server{{Plugin: "p", Changed: func(listed Definitions) { changes <- listed }}})
		l := newLink(LinkOptions{})
		defer l.end()
		l.carrier = busyServer{link: l}
		id, _ := l.expect(new(call))
		b.catalog.Load().routes[0].adopt(l)
		time.Sleep(3*listTimeout + settleTime)
		l.take(id)
		if listed := <-changes; len(listed.Tools) != 1 {
			t.Errorf("Changed got %s", listed.Tools)
		}
	})
}
