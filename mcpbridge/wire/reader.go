package wire

import (
	"bytes"
	"io"
	"runtime"
	"sync"
)

const (
	bufferSize = 64 << 10
	excerpt    = 256 // how much of an over-long line is kept to show

	// A goroutine that only ever blocks in system calls looks to the runtime like
	// one that hogs its processor. The monitor that preempts it then wakes
	// thousands of times a second, in the middle of calls. Yielding keeps it calm.
	yieldEvery = 64
)

// Read passes each line of in to handle, until in ends. The message lasts only
// during that call. Read calls idle before it waits for more input, which is
// the moment to flush what the handler wrote. The end of input is no error.
func Read(in io.Reader, handle func(*Message), idle func()) error {
	r := reader{handle: handle, widen: sync.OnceFunc(func() { Widen(in) }), small: make([]byte, bufferSize)}
	r.buffer = r.small
	defer func() {
		r.filled = 0
		r.shrink()
	}()
	for reads := 1; ; reads++ {
		if reads%yieldEvery == 0 {
			runtime.Gosched()
		}
		// Reading a little at a time lets the writer refill the pipe meanwhile.
		n, err := in.Read(r.buffer[r.filled:min(r.filled+4*bufferSize, len(r.buffer))])
		r.take(n)
		if err != nil {
			r.deliver(r.buffer[:r.filled])
		}
		idle()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.makeRoom(); err != nil {
			return err
		}
	}
}

type reader struct {
	handle  func(*Message)
	widen   func()
	message Message
	small   []byte
	buffer  []byte // small, or a region while a long line is read
	filled  int    // buffer[:filled] is the start of a line
	skipped *longLine
}

// A longLine is what is remembered of a line past the limit while it goes by.
type longLine struct {
	start    []byte
	outline  outline
	reported bool
}

// take delivers the lines that n more bytes complete.
func (r *reader) take(n int) {
	start, searched := 0, r.filled
	r.filled += n
	for {
		i := bytes.IndexByte(r.buffer[searched:r.filled], '\n')
		if i < 0 {
			break
		}
		r.deliver(r.buffer[start : searched+i])
		searched += i + 1
		start = searched
	}
	if start > 0 {
		r.filled = copy(r.buffer, r.buffer[start:r.filled])
	}
}

func (r *reader) deliver(line []byte) {
	if r.skipped != nil {
		r.skip(line, true)
		r.skipped = nil
		return
	}
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
		r.message.Parse(line)
		r.handle(&r.message)
	}
}

func (r *reader) makeRoom() error {
	switch {
	case r.filled > MaxMessage || r.skipped != nil:
		r.skip(r.buffer[:r.filled], false)
		r.filled = 0
		r.shrink()
	case r.filled < len(r.small):
		r.shrink()
	case len(r.buffer) == len(r.small):
		r.widen()
		region, err := regions.borrow()
		if err != nil {
			return err
		}
		copy(region, r.small)
		r.buffer = region
	}
	return nil
}

func (r *reader) shrink() {
	if len(r.buffer) > len(r.small) {
		copy(r.small, r.buffer[:r.filled])
		regions.giveBack(r.buffer)
		r.buffer = r.small
	}
}

// skip passes over part of a line that is too long. The line is reported as
// soon as its id is known, since it may never end.
func (r *reader) skip(part []byte, last bool) {
	if r.skipped == nil {
		r.skipped = &longLine{start: bytes.Clone(part[:excerpt])}
	}
	line := r.skipped
	if line.reported {
		return
	}
	line.outline.add(part)
	r.message.salvage(line.start, &line.outline, ErrTooLong)
	if line.reported = last || r.message.ID != nil; line.reported {
		r.handle(&r.message)
	}
}
