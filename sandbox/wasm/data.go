package wasm

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Parts of the binary format.
const (
	preamble                      = 8
	dataSection, dataCountSection = 11, 12
	// A segment that is copied to a fixed address has that between these.
	beforeAddress, afterAddress = "\x00\x41", "\x0b"
)

// segmentCost is about how many bytes can be copied in the time that wazero spends on a segment.
const segmentCost = 1024

// joinData returns a module that does the same with one data segment, or else the module as it is.
// Go's linker starts a new one at every eight zeros, and wazero pays for each in each instance.
func joinData(code []byte, memory int) []byte {
	for r := (reader{rest: code[min(preamble, len(code)):]}); len(r.rest) > 0; {
		before := code[:len(code)-len(r.rest)]
		switch id, section := r.number(), r.sized(); id {
		case dataCountSection: // its code may refer to segments by number
			return code
		case dataSection:
			if joined, ok := joinSegments(section, memory); ok && !r.failed {
				return slices.Concat(before, []byte{dataSection}, sized(joined), r.rest)
			}
			return code
		}
	}
	return code
}

// joinSegments writes the segments, in order, over the zeros of a fresh memory. It gives up
// unless they have fixed addresses within limit, and are so many that one would be quicker.
func joinSegments(section []byte, limit int) (_ []byte, ok bool) {
	r := reader{rest: section}
	count := r.number()
	limit = min(limit, count*segmentCost)
	var image []byte
	for range count {
		r.expect(beforeAddress)
		address := r.signed()
		r.expect(afterAddress)
		content := r.sized()
		end := address + len(content)
		if r.failed || address < 0 || end > limit {
			return nil, false
		}
		image = append(image, make([]byte, max(end-len(image), 0))...)
		copy(image[address:], content)
	}
	const one, zero = "\x01", "\x00"
	return append([]byte(one+beforeAddress+zero+afterAddress), sized(image)...), count > 0 && len(r.rest) == 0
}

func sized(content []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(content))), content...)
}

// A reader has nothing left once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(count int, ok bool) (taken []byte) {
	if !ok || count > len(r.rest) {
		*r = reader{failed: true}
		return nil
	}
	taken, r.rest = r.rest[:count], r.rest[count:]
	return taken
}

func (r *reader) expect(text string) { r.take(len(text), bytes.HasPrefix(r.rest, []byte(text))) }

func (r *reader) number() int {
	n, length := binary.Uvarint(r.rest)
	if r.take(length, length > 0 && length <= binary.MaxVarintLen32 && n < 1<<31) == nil {
		return 0
	}
	return int(n)
}

// signed returns -1 for any number that is negative.
func (r *reader) signed() int {
	const sign = 0x40 // in its last byte
	start := r.rest
	n := r.number()
	if r.failed || start[len(start)-len(r.rest)-1]&sign != 0 {
		return -1
	}
	return n
}

func (r *reader) sized() []byte { return r.take(r.number(), true) }
