package reserved

import (
	"net/netip"
	"testing"
)

func TestAPortIsReservedWhileItIsOpen(t *testing.T) {
	listener, err := Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		t.Fatal(err)
	}
	open := netip.MustParseAddrPort(listener.Addr().String())
	for host, want := range map[string]bool{
		"127.0.0.1": true, "127.8.9.1": true, "0.0.0.0": true, "::": true, "::1": true, "::ffff:127.0.0.1": true, "192.0.2.1": false,
	} {
		if got := Has(netip.AddrPortFrom(netip.MustParseAddr(host), open.Port())); got != want {
			t.Errorf("Has(%s) = %v, want %v", host, got, want)
		}
	}
	if err := listener.Close(); err != nil || Has(open) {
		t.Errorf("after Close: error %v, reserved %v", err, Has(open))
	}
}
