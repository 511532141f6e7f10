package wasm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
)

// A frame is one message between Paddock and a worker.
type frame struct {
	kind kind
	head string
	body []byte
}

type kind byte

// The kinds of frame, with what their head and body hold.
const (
	begin  kind = iota + 1 // to the worker: the variable, stdin
	answer                 // to the worker: nothing, the answer to its call

	ready   // the module is compiled
	call    // the method, its parameters
	stderr  // nothing, what the module wrote
	sleep   // nanoseconds
	exited  // the exit status, stdout
	passed  // a Limit; the worker exits
	faulted // a Fault; the worker exits
)

const maxHead = 4096

// number reads the head. What is not a number is zero.
func (f frame) number() int64 {
	n, _ := strconv.ParseInt(f.head, 10, 64)
	return n
}

// A line carries frames: a kind, two lengths, then the head and the body.
type line struct {
	in  *bufio.Reader
	out *bufio.Writer
}

// send cuts a head that is too long.
func (l line) send(f frame) error {
	head := f.head[:min(len(f.head), maxHead)]
	start := append(l.out.AvailableBuffer(), byte(f.kind))
	start = binary.LittleEndian.AppendUint32(start, uint32(len(head)))
	start = binary.LittleEndian.AppendUint32(start, uint32(len(f.body)))
	_, _ = l.out.Write(append(start, head...)) // Flush repeats an error
	_, _ = l.out.Write(f.body)
	return l.out.Flush()
}

// receive reads a frame whose body is at most maxBody bytes long.
func (l line) receive(maxBody uint32) (frame, error) {
	var start [9]byte
	if _, err := io.ReadFull(l.in, start[:]); err != nil {
		return frame{}, err
	}
	head, body := binary.LittleEndian.Uint32(start[1:]), binary.LittleEndian.Uint32(start[5:])
	if head > maxHead || body > maxBody {
		return frame{}, errors.New("a frame is too long")
	}
	rest := make([]byte, int(head)+int(body))
	_, err := io.ReadFull(l.in, rest)
	return frame{kind(start[0]), string(rest[:head]), rest[head:]}, err
}
