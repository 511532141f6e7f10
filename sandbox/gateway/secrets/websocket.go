package secrets

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// The parts of a WebSocket frame's first two bytes.
const (
	finalBit    = 0x80
	controlBit  = 0x08
	opcodeBits  = 0x0f
	lengthBits  = 0x7f
	shortLength = 125 // the longest payload whose length fits in the second byte, and that of a control frame
)

// maskedFrames masks the messages that a WebSocket server sends. It frames them anew, since
// a token may span two frames, and masking may change a length.
type maskedFrames struct {
	io.WriteCloser // the child's frames pass unchanged
	mask           *mask
	source         *bufio.Reader

	first     byte   // of the frame that is being read, without the opcode once that has been sent
	remaining uint64 // of its payload
	held      []byte
	payload   []byte
	frame     []byte
	ready     []byte
}

func (f *maskedFrames) Read(p []byte) (int, error) {
	if len(f.ready) == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.ready)
	f.ready = f.ready[n:]
	return n, nil
}

// next makes one frame ready, from the next piece of the server's.
func (f *maskedFrames) next() error {
	const piece = 64 << 10
	if f.remaining == 0 {
		if err := f.readHeader(); err != nil {
			return err
		}
	}
	control := f.first&controlBit != 0 // such a frame may come between the fragments of a message
	if f.payload = f.payload[:0]; !control {
		f.payload = append(f.payload, f.held...)
	}
	size := int(min(f.remaining, piece))
	f.payload = append(f.payload, make([]byte, size)...)
	if _, err := io.ReadFull(f.source, f.payload[len(f.payload)-size:]); err != nil {
		return err
	}
	first := f.first
	if f.remaining -= uint64(size); f.remaining > 0 {
		first &^= finalBit
	}
	payload, held := f.mask.piece(f.payload, first&finalBit != 0)
	if control {
		payload = payload[:min(len(payload), shortLength)]
	} else {
		f.held = append(f.held[:0], held...)
	}
	f.first &^= opcodeBits
	f.frame = appendFrame(f.frame[:0], first, payload)
	f.ready = f.frame
	return nil
}

func (f *maskedFrames) readHeader() error {
	var header [2]byte
	if _, err := io.ReadFull(f.source, header[:]); err != nil {
		return err
	}
	if header[0]&^(finalBit|opcodeBits) != 0 || header[1]&^lengthBits != 0 {
		return errors.New("the server sent a frame that is compressed or scrambled")
	}
	if f.first, f.remaining = header[0], uint64(header[1]); f.remaining <= shortLength {
		return nil
	}
	var length [8]byte
	digits := length[:]
	if f.remaining == shortLength+1 {
		digits = length[6:]
	}
	_, err := io.ReadFull(f.source, digits)
	f.remaining = binary.BigEndian.Uint64(length[:])
	return err
}

func appendFrame(frame []byte, first byte, payload []byte) []byte {
	switch size := len(payload); {
	case size <= shortLength:
		frame = append(frame, first, byte(size))
	case size < 1<<16:
		frame = binary.BigEndian.AppendUint16(append(frame, first, shortLength+1), uint16(size))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, first, shortLength+2), uint64(size))
	}
	return append(frame, payload...)
}
