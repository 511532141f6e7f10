package gateway

import (
	"net/netip"
	"testing"

	"paddock/capability/endpoint"
)

func grants(t testing.TB, anywhere bool, hosts ...string) Grants {
	t.Helper()
	parsed, err := ParseGrants(anywhere, hosts)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAddresses(t *testing.T) {
	anywhere, some := grants(t, true), grants(t, false, "localhost:80", "10.0.0.5:80", "[2001:DB8::1]:80", "192.0.2.9")
	for address, want := range map[string][2]bool{
		"203.0.113.7:80": {true, false}, "10.0.0.5:80": {true, true}, "10.0.0.5:443": {true, false},
		"192.0.2.9:443": {true, true}, "192.0.2.9:80": {true, false}, "[2001:db8::1]:80": {true, true},
		"127.0.0.1:80": {false, true}, "[::1]:80": {false, true}, "0.0.0.0:80": {false, true}, "[::]:80": {false, true},
		"127.0.0.1:81": {}, "127.0.0.2:80": {}, "0.1.2.3:80": {}, "224.0.0.1:80": {}, "255.255.255.255:80": {},
		"169.254.169.254:80": {}, "[fe80::1]:80": {}, "[fd00:ec2::254]:80": {}, "100.100.100.200:80": {},
	} {
		to := endpoint.Of(netip.MustParseAddrPort(address))
		if got := [2]bool{anywhere.allows(to), some.allows(to)}; got != want {
			t.Errorf("%s: allowed by any and by hosts %v, want %v", address, got, want)
		}
	}
}

func TestAnyHostAddsNoPortToALocalName(t *testing.T) {
	both := grants(t, true, "app.localhost:3000")
	if !both.allows(endpoint.Endpoint{Host: "app.localhost", Port: 3000}) || both.allows(endpoint.Endpoint{Host: "app.localhost", Port: 22}) {
		t.Error("only port 3000 should be allowed")
	}
}

// Nothing here connects: only the decision is tested.
func TestMetadataIsNeverAskedAbout(t *testing.T) {
	for host, want := range map[string]bool{"169.254.169.254": true, "fe80::1": true, "metadata.google.internal": true, "example.com": false} {
		if r := connecting(endpoint.Endpoint{Host: host, Port: 80}); r.Protected != want || (r.Reason != "") != want {
			t.Errorf("%s: %+v", host, r)
		}
	}
}
