package supervisor

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"paddock/sandbox"
)

func TestProcessEndsThoughItsStderrIsHeldOpen(t *testing.T) {
	p, err := Launch(sandbox.Policy{}, sandbox.Command{Path: "/bin/sh", Args: []string{"sh", "-c", "read line; echo goodbye >&2"}}, new(memoryLog))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stdout.Close()
	held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", p.PID()), os.O_WRONLY, 0)
	if p.Stdin.Close(); err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	select {
	case <-p.Done():
	case <-time.After(time.Minute):
		t.Fatal("it is never done")
	}
	if !strings.HasSuffix(p.Err().Error(), "goodbye") {
		t.Errorf("its last words are lost: %v", p.Err())
	}
}
