package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// Nearly all of a large message is string, and nearly all of a string needs no
// attention. So the special bytes (quotes, backslashes and control characters)
// are looked for a word at a time, and only they are examined.

const (
	wordSize  = 8
	blockSize = 8 * wordSize
)

// endOfString reads a string whose opening quote is before i.
func endOfString(data []byte, i int) int {
	for long := i + blockSize; i < len(data); {
		if i >= long && i+blockSize <= len(data) {
			i = skipBlocks(data, i)
		}
		if i+wordSize <= len(data) {
			found := specialBytes(data[i : i+wordSize])
			if found == 0 {
				i += wordSize
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch {
		case i == len(data):
		case data[i] == '"':
			return i + 1
		case data[i] == '\\' && isShortEscape(data, i):
			i += 2
		case data[i] == '\\' && isUnicodeEscape(data[i:]):
			i += 6
		case data[i] == '\\', data[i] < ' ':
			return invalid
		default:
			i++
		}
	}
	return invalid
}

// skipBlocks passes text and valid escapes for as long as whole blocks remain.
// Finding all the special bytes of a block at once keeps the processor from
// waiting on each escape before it can look further.
func skipBlocks(data []byte, i int) int {
	for start := i; start+blockSize <= len(data); start += blockSize {
		for found := specialInBlock((*[blockSize]byte)(data[start:])); found != 0; found &= found - 1 {
			at := start + bits.TrailingZeros64(found)
			switch c := data[at]; {
			case at < i: // inside the last escape
			case c == '\\' && isShortEscape(data, at):
				i = at + 2
			case c == '\\' && isUnicodeEscape(data[at:]):
				i = at + 6
			case c == '\\', c == '"', c < ' ':
				return at
			}
		}
		i = max(i, start+blockSize)
	}
	return i
}

// specialInBlock returns a bit for each byte of block that may be special.
func specialInBlock(block *[blockSize]byte) uint64 {
	return gather(block[0:8]) | gather(block[8:16])<<8 | gather(block[16:24])<<16 | gather(block[24:32])<<24 |
		gather(block[32:40])<<32 | gather(block[40:48])<<40 | gather(block[48:56])<<48 | gather(block[56:64])<<56
}

// gather returns the marks of specialBytes as eight adjacent bits.
func gather(word []byte) uint64 { return specialBytes(word) * 0x0002040810204081 >> 56 }

// specialBytes sets the top bit of each special byte in a word. It may also mark
// a byte that follows a marked one.
func specialBytes(word []byte) uint64 {
	const each = 0x0101010101010101
	w := binary.LittleEndian.Uint64(word)
	// Flipping bit 1 turns the quote into 0x20, just above the control characters.
	return (((w ^ each*0x02) - each*0x21) | ((w ^ each*'\\') - each)) &^ w & (each * 0x80)
}

func isShortEscape(data []byte, i int) bool { return i+1 < len(data) && shortEscapes[data[i+1]] }

var shortEscapes = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

func isUnicodeEscape(data []byte) bool {
	return len(data) >= 6 && data[1] == 'u' && hexDigits[data[2]] && hexDigits[data[3]] && hexDigits[data[4]] && hexDigits[data[5]]
}

var hexDigits = [256]bool{
	'0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true,
	'a': true, 'b': true, 'c': true, 'd': true, 'e': true, 'f': true,
	'A': true, 'B': true, 'C': true, 'D': true, 'E': true, 'F': true,
}
