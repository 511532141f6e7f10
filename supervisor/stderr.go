package supervisor

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	longestLine = 64 << 10  // the rest of a longer one is dropped
	logRate     = 256 << 10 // bytes a second; more would only rotate the useful lines away
	tailLines   = 10
	tailBytes   = 2000
)

// A Log takes what a child writes on stderr.
type Log interface {
	// Print records whole lines.
	Print(lines string)
	// Mask removes secrets from text that is going elsewhere.
	Mask(text string) string
}

// A drain reads stderr as fast as it is written, so that a child never blocks
// on it, and keeps a bounded part.
type drain struct {
	log Log

	tail    []byte
	second  time.Time // the one that logged counts
	logged  int
	dropped int
}

func (d *drain) run(stderr io.Reader) {
	buffer := make([]byte, 0, longestLine)
	for skipping := false; ; {
		n, err := stderr.Read(buffer[len(buffer):cap(buffer)])
		pending := buffer[:len(buffer)+n]
		if skipping {
			var ended bool
			_, pending, ended = bytes.Cut(pending, []byte("\n"))
			skipping = !ended
		}
		whole := bytes.LastIndexByte(pending, '\n') + 1
		if overlong := whole == 0 && len(pending) == longestLine; overlong || err != nil {
			whole, skipping = len(pending), overlong
		}
		d.take(pending[:whole])
		if err != nil {
			d.reportDropped()
			return
		}
		buffer = append(buffer[:0], pending[whole:]...)
	}
}

func (d *drain) take(lines []byte) {
	if len(lines) == 0 {
		return
	}
	if d.tail = append(d.tail, lines...); len(d.tail) > 2*longestLine {
		d.tail = append(d.tail[:0], d.tail[len(d.tail)-longestLine:]...)
	}
	if !bytes.HasSuffix(lines, []byte("\n")) {
		d.tail = append(d.tail, '\n')
	}
	if time.Since(d.second) >= time.Second {
		d.reportDropped()
		d.second, d.logged = time.Now(), 0
	}
	if d.logged >= logRate {
		d.dropped += len(lines)
		return
	}
	// Each line gains a prefix in the log, which a flood of empty ones must pay for.
	d.logged += len(lines) + 32*bytes.Count(lines, []byte("\n"))
	d.log.Print(string(lines))
}

func (d *drain) reportDropped() {
	if d.dropped > 0 {
		d.log.Print(fmt.Sprintf("(%d bytes of stderr were left out, for passing %d KiB a second)", d.dropped, logRate>>10))
		d.dropped = 0
	}
}

// lastLines masks before it cuts, so that no half of a secret is left. It leaves out the frames of a stack trace,
// which Node, Java and .NET print after the error's message, and which would push that out.
func (d *drain) lastLines() string {
	lines := strings.Split(strings.TrimSpace(d.log.Mask(string(d.tail))), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool {
		text := strings.TrimLeft(line, " \t")
		return text != line && strings.HasPrefix(text, "at ")
	})
	last := strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	return strings.ToValidUTF8(last[max(0, len(last)-tailBytes):], "")
}
