package supervisor

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

type memoryLog struct{ strings.Builder }

func (l *memoryLog) Print(lines string) { l.WriteString(strings.TrimSuffix(lines, "\n") + "\n") }

func (*memoryLog) Mask(text string) string { return strings.ReplaceAll(text, "hunter2", "***") }

func drained(stderr io.Reader) (logged, last string) {
	var log memoryLog
	d := &drain{log: &log}
	d.run(stderr)
	return log.String(), d.lastLines()
}

func TestDrainPassesWholeLines(t *testing.T) {
	logged, last := drained(iotest.OneByteReader(strings.NewReader("one\nkey hunter2\nno newline")))
	if logged != "one\nkey hunter2\nno newline\n" || last != "one\nkey ***\nno newline" {
		t.Errorf("logged %q and kept %q", logged, last)
	}
}

func TestAStackTraceDoesNotHideItsMessage(t *testing.T) {
	const message = "Error: Cannot find package 'zod'\n"
	logged, last := drained(strings.NewReader(message + strings.Repeat("    at f (a.js:1:1)\n\tat A.f(A.java:1)\n", tailLines) + "at last\n"))
	if last != message+"at last" || !strings.Contains(logged, "A.java") {
		t.Errorf("logged %q and kept %q", logged, last)
	}
}

func TestDrainCutsALongLine(t *testing.T) {
	logged, last := drained(strings.NewReader(strings.Repeat("x", 10*longestLine) + "\nafter\n"))
	if logged != strings.Repeat("x", longestLine)+"\nafter\n" || !strings.HasSuffix(last, "x\nafter") || len(last) > tailBytes {
		t.Errorf("logged %d bytes and kept %d", len(logged), len(last))
	}
}

func TestDrainBoundsAFloodAndKeepsItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged, last := drained(strings.NewReader(strings.Repeat("chatter\n", 1<<20) + "the cause\n"))
		if len(logged) > logRate+longestLine || !strings.Contains(logged, "left out") {
			t.Errorf("logged %d bytes, ending %q", len(logged), logged[len(logged)-80:])
		}
		if want := strings.Repeat("chatter\n", tailLines-1) + "the cause"; last != want {
			t.Errorf("kept %q, want %q", last, want)
		}
	})
}
