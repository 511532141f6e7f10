package capability

import (
	"strings"
	"testing"
)

func TestWhatAPatternOverlaps(t *testing.T) {
	for _, test := range []struct{ pattern, denied, allowed string }{
		{"terminal", "terminal", "docs:write"},
		{"agents:*", "agents:start agents:sample", "graph:read"},
		{"net:*", "net:any net:a.test net:listen:80 net:unix:/s", "exec:net"},
		{"net:any", "net:any", "net:a.test net:listen:any"},
		{"net:A.b.test", "net:a.b.test net:a.b.test:80 net:*.b.test net:any", "net:b.test net:x.a.b.test net:*.a.b.test net:listen:any"},
		{"net:*.b.test", "net:a.b.test net:x.a.b.test:1 net:*.b.test net:*.a.b.test net:any", "net:b.test net:ab.test net:*.c.test"},
		{"net:*.a.b.test", "net:x.a.b.test", "net:*.b.test"},
		{"net:*.test:25", "net:a.test net:a.test:25", "net:a.test:443"},
		{"net:169.254.169.254", "net:169.254.169.254:80", "net:any"},
		{"net:127.0.0.1:5432", "net:localhost:5432 net:127.0.0.2:5432 net:db.localhost:5432", "net:any net:localhost:80"},
		{"net:localhost:*", "net:localhost:1 net:127.0.0.2:1 net:a.localhost:1", "net:any net:a.test"},
		{"net:listen:80", "net:listen:80 net:listen:any", "net:listen:81"},
		{"net:listen:any", "net:listen:any", "net:listen:81"},
		{"net:unix:/run/*.sock", "net:unix:/run/docker.sock", "net:unix:/run/db fs:read:/run"},
		{"exec:python*", "exec:python3 exec:/opt/bin/python", "exec:node exec:/python/node"},
		{"exec:/tmp/*", "exec:/tmp/x", "exec:x"},
		{"fs:read:/home/*/hr/", "fs:read:/ fs:read:/home/a fs:read:/home/a/hr/x fs:write:/home/a/hr", "fs:read:/home/a/hrm fs:read:/srv"},
		{"fs:write:/a[1]", "fs:write:/a[1]/x", "fs:read:/a[1] fs:write:/a1"},
		{"fs:read:workspace", "fs:read:workspace fs:write:workspace", "fs:write:data"},
		{"fs:read:*", "fs:read:workspace fs:write:/x", "fs:write:data"},
	} {
		pattern, err := ParsePattern(test.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, texts := range map[bool]string{true: test.denied, false: test.allowed} {
			for text := range strings.FieldsSeq(texts) {
				if c, err := Parse(text); err != nil || pattern.Overlaps(c) != want {
					t.Errorf("%s and %s: want %v (%v)", pattern, text, want, err)
				}
			}
		}
	}
}

func TestAPatternThatCouldMatchNothingIsRefused(t *testing.T) {
	for _, text := range []string{"", "*", "network:*", "agents:s*", "net:a*.test", "net:a.test:*", "fs:read:hr", "fs:read:/a/**", "fs:read:${project}/a", "net:https://a.test"} {
		if pattern, err := ParsePattern(text); err == nil || strings.Contains(err.Error(), "star--") {
			t.Errorf("%q: got %q, %v", text, pattern, err)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("net:*.b.test:25", "net:a.b.test")
	f.Add("fs:read:/a/*", "fs:write:/a")
	f.Fuzz(func(t *testing.T, text, granted string) {
		pattern, err := ParsePattern(text)
		if err != nil {
			return
		}
		if c, err := Parse(granted); err == nil {
			pattern.Overlaps(c)
		}
		if c, err := Parse(text); err == nil && !pattern.Overlaps(c) {
			t.Errorf("%q does not deny itself", text)
		}
	})
}
