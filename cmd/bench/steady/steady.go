// Package steady keeps the Go runtime's monitor thread from waking in the middle
// of timed calls. It wakes thousands of times a second in a program that waits
// in the poller, has no spare processor or never yields; on one CPU, the meter
// and the server would then measure mostly each other.
package steady

import (
	"io"
	"os"
	"runtime"
)

// Reader returns a reader of f, which must not be in the poller, that keeps the
// monitor calm.
func Reader(f *os.File) io.Reader {
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	return &reader{file: f}
}

type reader struct {
	file  *os.File
	reads int
}

func (r *reader) Read(p []byte) (int, error) {
	if r.reads++; r.reads%64 == 0 {
		runtime.Gosched()
	}
	return r.file.Read(p)
}
