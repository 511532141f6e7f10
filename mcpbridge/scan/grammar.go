package scan

import (
	"encoding/binary"
	"math/bits"
)

// Each endOf function returns the offset just past what it read, or one of these.
const (
	invalid = -1
	tooDeep = -2
)

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\t' || data[i] == '\n' || data[i] == '\r') {
		i++
	}
	return i
}

// endOfValue reads a value that lies inside depth containers.
func endOfValue(data []byte, i, depth int) int {
	if i >= len(data) {
		return invalid
	}
	switch data[i] {
	case '"':
		return endOfString(data, i+1)
	case '{':
		return endOfContainer(data, i+1, depth+1, '}')
	case '[':
		return endOfContainer(data, i+1, depth+1, ']')
	case 't':
		return endOfWord(data, i, "true")
	case 'f':
		return endOfWord(data, i, "false")
	case 'n':
		return endOfWord(data, i, "null")
	}
	return endOfNumber(data, i)
}

// endOfContainer reads an object or array whose opening bracket is before i.
func endOfContainer(data []byte, i, depth int, closer byte) int {
	if depth > MaxDepth {
		return tooDeep
	}
	if i = skipSpace(data, i); at(data, i, closer) {
		return i + 1
	}
	for {
		if closer == '}' {
			if !at(data, i, '"') {
				return invalid
			}
			if i = endOfString(data, i+1); i < 0 {
				return i
			}
			if i = skipSpace(data, i); !at(data, i, ':') {
				return invalid
			}
			i = skipSpace(data, i+1)
		}
		if i = endOfValue(data, i, depth); i < 0 {
			return i
		}
		if i = skipSpace(data, i); !at(data, i, ',') {
			break
		}
		i = skipSpace(data, i+1)
	}
	if !at(data, i, closer) {
		return invalid
	}
	return i + 1
}

// endOfString reads a string whose opening quote is before i. Nearly all of a
// large message is string, so plain text is passed eight bytes at a time.
func endOfString(data []byte, i int) int {
	for i < len(data) {
		if i+8 <= len(data) {
			found := specialBytes(binary.LittleEndian.Uint64(data[i : i+8]))
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch c := data[i]; {
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(data) && shortEscape[data[i+1]]:
			i += 2
		case c == '\\' && isUnicodeEscape(data[i:]):
			i += 6
		case c == '\\', c < ' ':
			return invalid
		default:
			i++
		}
	}
	return invalid
}

// specialBytes sets the top bit of the first byte of word that is a quote, a
// backslash or a control character. Bits after that one mean nothing.
func specialBytes(word uint64) uint64 {
	const each = 0x0101010101010101
	// Flipping bit 1 turns the quote into 0x20, just above the control characters.
	quoteOrControl := (word ^ each*0x02) - each*0x21
	backslash := (word ^ each*'\\') - each
	return (quoteOrControl | backslash) &^ word & (each * 0x80)
}

var shortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

func isUnicodeEscape(data []byte) bool {
	return len(data) >= 6 && data[1] == 'u' && isHex(data[2]) && isHex(data[3]) && isHex(data[4]) && isHex(data[5])
}

func isHex(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 6 }

func endOfWord(data []byte, i int, word string) int {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end
	}
	return invalid
}

func endOfNumber(data []byte, i int) int {
	if at(data, i, '-') {
		i++
	}
	if at(data, i, '0') {
		i++
	} else {
		i = endOfDigits(data, i)
	}
	if at(data, i, '.') {
		i = endOfDigits(data, i+1)
	}
	if at(data, i, 'e') || at(data, i, 'E') {
		if i++; at(data, i, '+') || at(data, i, '-') {
			i++
		}
		i = endOfDigits(data, i)
	}
	return i
}

func endOfDigits(data []byte, start int) int {
	i := start
	for i < len(data) && data[i]-'0' < 10 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func at(data []byte, i int, c byte) bool { return 0 <= i && i < len(data) && data[i] == c }
