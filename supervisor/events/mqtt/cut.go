package mqtt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"

	"paddock/supervisor/events"
)

// maxPacket has room for a message at the limit, with its topic and properties.
const maxPacket = 2 * events.MaxMessage

// A cutConn cuts each incoming packet to maxPacket, since paho holds one whole. A longer message thus still
// gives an event, which says that it was too large. A broker that was told the limit would drop it without a word.
type cutConn struct {
	net.Conn
	from   *bufio.Reader
	packet io.Reader // what is left of the current one
	excess int       // the bytes after that, to skip
}

func cut(conn net.Conn) net.Conn {
	return &cutConn{Conn: conn, from: bufio.NewReader(conn), packet: bytes.NewReader(nil)}
}

func (c *cutConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.packet.Read(p); n > 0 || err != io.EOF {
			return n, err
		}
		if err := c.next(); err != nil {
			return 0, err
		}
	}
}

// next reads a packet's header: a byte for its type, and its length.
func (c *cutConn) next() error {
	if _, err := c.from.Discard(c.excess); err != nil {
		return err
	}
	kind, err := c.from.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(c.from)
	if err != nil {
		return err
	}
	kept := min(length, maxPacket)
	c.packet = io.MultiReader(bytes.NewReader(binary.AppendUvarint([]byte{kind}, kept)), io.LimitReader(c.from, int64(kept)))
	c.excess = int(length - kept)
	return nil
}
