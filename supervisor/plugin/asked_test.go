package plugin

import (
	"testing"

	"paddock/capability"
	"paddock/manifest"
)

func TestNothingWithinAnAnswerIsAskedAbout(t *testing.T) {
	p := granted(manifest.Plugin{}, Facts{UserHome: "/home/ada"}, "fs:read:/srv/docs")
	for _, c := range []capability.Capability{"fs:read:/srv/notes", "fs:write:/srv/out", "net:example.com", "fs:read:~/diary", "fs:read:/home/ada"} {
		p.answers[c] = Grant{Decision: Refused}
	}
	for c, want := range map[capability.Capability]bool{
		"fs:read:/srv/notes/a": false, "fs:write:/srv/notes/a": false, "fs:write:/srv/out/a": false, "net:example.com:443": false,
		"fs:read:/srv/docs/a": false, "fs:write:/srv/docs/a": true, "fs:read:/srv/notes2": true, "fs:read:/srv/out/a": true, "net:example.org:443": true,
		"fs:read:/srv": false, "fs:read:/home/ada/diary/a": false, "fs:read:/home/ada/notes": true,
	} {
		if p.MayAsk(c) != want {
			t.Errorf("%s: want %v", c, want)
		}
	}
}
