package overhttp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"paddock/mcpbridge/wire"
)

// A cursor is where a stream of server-sent events can be taken up again.
type cursor struct {
	lastID string
	retry  time.Duration // how long the server asks a client to wait first; 0 if it has not said
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16<<10) }}

// readEvents passes on each event that has data, until the stream ends. The data
// lasts only during that call. The end of the stream is no error.
func (c *cursor) readEvents(stream io.Reader, handle func(name string, data []byte)) error {
	in := readers.Get().(*bufio.Reader)
	in.Reset(stream)
	defer readers.Put(in)
	defer in.Reset(nil)
	var data, long []byte
	name, id := "", c.lastID
	for {
		line, err := in.ReadSlice('\n')
		switch {
		case len(data)+len(long)+len(line) > wire.MaxMessage:
			return wire.ErrTooLong
		case errors.Is(err, bufio.ErrBufferFull):
			long = append(long, line...)
			continue
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
		if long != nil {
			line, long = append(long, line...), nil
		}
		line = bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			data = append(append(data, value...), '\n')
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				c.retry = time.Duration(ms) * time.Millisecond
			}
		}
		if len(line) == 0 {
			if c.lastID = id; len(bytes.TrimSpace(data)) > 0 {
				handle(name, data[:len(data)-1])
			}
			name, data = "", nil
		}
	}
}
