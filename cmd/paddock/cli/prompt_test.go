package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestASecretAsItIsTyped(t *testing.T) {
	long := strings.Repeat("k", 5000)
	for keys, want := range map[string]string{"abé\x7fc\rnext": "abc", "wrong\x15right\n": "right", "\x7f\r": "", long + "\r": long} {
		if got, err := readRawLine(strings.NewReader(keys)); got != want || err != nil {
			t.Errorf("%.20q gave %.20q, %v", keys, got, err)
		}
	}
	for _, keys := range []string{"\x04ls\r", "half\x03ls\r", "hung up"} {
		if got, err := readRawLine(strings.NewReader(keys)); !errors.Is(err, errNoAnswer) {
			t.Errorf("%q gave %q, %v", keys, got, err)
		}
	}
}
