package broker

import (
	"strings"
	"testing"
)

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"\x01\x00/run/x\x00junk", "\x01\x00\x00name", "\x01\x00", "\x02\x00\x00\x50\x7f\x00\x00\x01" + strings.Repeat("\x00", 8), "\x0a\x00" + strings.Repeat("\x01", 22)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		to, err := parseAddress(raw)
		if err == nil && (to.ip.IsValid() && to.path != "" || !to.abstract && strings.Contains(to.path, "\x00")) {
			t.Errorf("%q read as %+v", raw, to)
		}
	})
}
