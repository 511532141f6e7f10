package gateway

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"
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
		to := netip.MustParseAddrPort(address)
		if got := [2]bool{anywhere.allowsAddress(to), some.allowsAddress(to)}; got != want {
			t.Errorf("%s: allowed by any and by hosts %v, want %v", address, got, want)
		}
	}
}

func TestAnyHostAddsNoPortToALocalName(t *testing.T) {
	both := grants(t, true, "app.localhost:3000")
	if !both.allowsName(endpoint{"app.localhost", 3000}) || both.allowsName(endpoint{"app.localhost", 22}) {
		t.Error("only port 3000 should be allowed")
	}
}

func TestBadGrants(t *testing.T) {
	for _, host := range []string{"", "*", "a.*.test", "a..test", "a.test:0", "a.test:65536", "a.test:https", "a b.test", "a.test\n1.2.3.4 b", "fe80::1%eth0", "https://a.test"} {
		if _, err := ParseGrants(false, []string{host}); err == nil {
			t.Errorf("%q was accepted", host)
		}
	}
}

func TestStarIsExactlyOneLabel(t *testing.T) {
	label := rapid.StringMatching(`[a-z][a-z0-9-]{0,8}`)
	rapid.Check(t, func(r *rapid.T) {
		parent, a, b := label.Draw(r, "parent")+".test", label.Draw(r, "a"), label.Draw(r, "b")
		wildcard := grants(t, false, "*."+parent)
		for name, want := range map[string]bool{
			a + "." + parent: true, parent: false, "." + parent: false, "*." + parent: false,
			a + parent: false, b + "." + a + "." + parent: false, a + "." + parent + "." + b: false,
		} {
			if wildcard.allowsName(endpoint{name, tlsPort}) != want || wildcard.allowsName(endpoint{name, 80}) {
				r.Errorf("%s: want %v on port 443 alone", name, want)
			}
		}
	})
}

func FuzzEndpoint(f *testing.F) {
	for _, seed := range []string{"Example.com.", "*.a.test:8443", "[::ffff:10.0.0.1]:80", "::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, valid := parseEndpoint(text); valid {
			if second, valid := parseEndpoint(first.String()); !valid || first != second {
				t.Errorf("%q read as %v, and that as %v", text, first, second)
			}
		}
	})
}
