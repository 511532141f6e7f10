package wire

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPipesAreWidenedOnlyForALongLine(t *testing.T) {
	stdout, childOut, outErr := os.Pipe()
	childIn, stdin, inErr := os.Pipe()
	from, to, err := Pipes(stdout, stdin, func() {})
	if err := errors.Join(outErr, inErr, err); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _, _, _ = from.Close(), to.Close(), childIn.Close(), childOut.Close() }()
	received := make(chan struct{})
	go Read(from, func(*Message) { received <- struct{}{} }, func() {}) //nolint:errcheck // it ends with the pipe
	for _, length := range []int{100, 2 * bufferSize} {
		line := []byte(strings.Repeat("x", length) + "\n")
		_, outErr = childOut.Write(line)
		_, inErr = to.Write(line)
		if err := errors.Join(outErr, inErr); err != nil {
			t.Fatal(err)
		}
		<-received
		for name, pipe := range map[string]*os.File{"stdin": childIn, "stdout": childOut} {
			if size, err := unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0); err != nil || (size == pipeSize) != (length > bufferSize) {
				t.Errorf("after a line of %d bytes, %s holds %d: %v", length, name, size, err)
			}
		}
	}
}
