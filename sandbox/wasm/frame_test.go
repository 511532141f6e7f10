package wasm

import (
	"bufio"
	"bytes"
	"testing"
)

// FuzzReceive checks that whatever a worker writes is refused, or is a frame that is sent as those very bytes.
func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x04\x07\x00\x00\x00\x02\x00\x00\x00fs.stat{}"))
	f.Add([]byte("\x04\x07\x00\x00\x00\x02\x00\x00\x00fs.st"))
	f.Add([]byte("\x07\x00\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, written []byte) {
		const maxBody = 64
		var again bytes.Buffer
		l := line{bufio.NewReader(bytes.NewReader(written)), bufio.NewWriter(&again)}
		got, err := l.receive(maxBody)
		if err != nil {
			return
		}
		if err := l.send(got); err != nil || len(got.body) > maxBody || !bytes.HasPrefix(written, again.Bytes()) {
			t.Errorf("read %+v, which is sent as %q: %v", got, &again, err)
		}
	})
}
