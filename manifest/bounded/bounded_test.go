package bounded

import (
	"errors"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	if data, err := Read(strings.NewReader("abc"), 3); string(data) != "abc" || err != nil {
		t.Errorf("at the limit: got %q, %v", data, err)
	}
	data, err := Read(strings.NewReader("abcd"), 3)
	if string(data) != "abc" || !errors.Is(err, ErrTooLarge) || err.Error() != "it is larger than the limit of 3 bytes" {
		t.Errorf("past the limit: got %q, %v", data, err)
	}
}
