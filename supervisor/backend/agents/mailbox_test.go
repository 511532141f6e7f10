package agents

import (
	"errors"
	"strings"
	"testing"
)

func TestAFullMailboxKeepsWhatItHas(t *testing.T) {
	var m Mailbox
	for range maxWaiting {
		if err := m.put("early"); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.put("late"); !errors.Is(err, errFull) {
		t.Errorf("got %v, want %v", err, errFull)
	}
	if got := m.Take(); strings.Count(got, "early") != maxWaiting || strings.Contains(got, "late") || m.put("later") != nil {
		t.Errorf("it held %q", got)
	}
}
