package endpoint

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBadHosts(t *testing.T) {
	for _, text := range []string{
		"", "*", "a.*.test", "a..test", "a.test:0", "a.test:65536", "a.test:https", "a b.test", "a.test\n1.2.3.4 b",
		"fe80::1%eth0", "https://a.test", "localhost", "any", "listen:80", "unix",
	} {
		if e, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, e)
		}
	}
}

func TestStarIsExactlyOneLabel(t *testing.T) {
	label := rapid.StringMatching(`[a-z][a-z0-9-]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		parent, a, b := label.Draw(t, "parent")+".test", label.Draw(t, "a"), label.Draw(t, "b")
		wildcard := Endpoint{Host: "*." + parent}
		for name, want := range map[string]bool{
			a + "." + parent: true, parent: false, "." + parent: false,
			a + parent: false, b + "." + a + "." + parent: false, a + "." + parent + "." + b: false,
		} {
			if wildcard.Covers(Endpoint{name, 993}) != want || wildcard.OrHTTPS().Covers(Endpoint{name, HTTPS}) != want {
				t.Errorf("%s: want %v", name, want)
			}
			if wildcard.OrHTTPS().Covers(Endpoint{name, HTTP}) {
				t.Errorf("%s: port 443 covers port 80", name)
			}
		}
	})
}

func TestSensitive(t *testing.T) {
	for text, want := range map[string]string{
		"169.254.169.254:80": "metadata", "[::ffff:169.254.169.254]:80": "metadata", "[FD00:EC2::254]:80": "metadata",
		"Metadata.Google.Internal.": "metadata", "100.100.100.200": "metadata", "169.254.7.7": "link-local", "[fe80::1]:80": "link-local",
		"224.0.0.1": "one host", "255.255.255.255": "one host", "0.1.2.3": "one host", "127.0.0.1:2375": "Docker",
		"localhost:5432": "", "127.0.0.2:80": "", "10.0.0.5": "", "api.example.com": "", "example.com:2375": "",
	} {
		e, err := Parse(text)
		if got := e.Sensitive(); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s is %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestSensitiveSocket(t *testing.T) {
	for socket, want := range map[string]string{
		"/var/run/docker.sock": "container", "/run/user/1000/podman/podman.sock": "container", "/home/a/.docker/desktop/x.sock": "container",
		"/tmp/.X11-unix/X0": "display", "/run/user/1000/wayland-0": "display",
		"/tmp/ssh-XXXXabcd/agent.123": "key agent", "/run/user/1000/gnupg/S.gpg-agent": "key agent",
		"/tmp/tmux-1000/default": "terminal", "/run/dbus/system_bus_socket": "system service", "/run/user/1000/pipewire-0": "desktop session",
		"/run/postgresql/.s.PGSQL.5432": "", "/run/mysqld/mysqld.sock": "", "/tmp/redis.sock": "",
	} {
		if got := SensitiveSocket(socket); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s is %q; want %q", socket, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"Example.com.", "*.a.test:8443", "[::ffff:10.0.0.1]:80", "2001:db8::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := Parse(text); err == nil {
			if second, err := Parse(first.String()); err != nil || first != second {
				t.Errorf("%q read as %v, and that as %v, %v", text, first, second, err)
			}
		}
	})
}
