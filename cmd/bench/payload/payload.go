// Package payload defines the large messages of the benchmark, so that the
// server and the meter agree on every byte of them.
package payload

import (
	"bytes"
	"hash/crc32"
	"strconv"
	"strings"
)

// The kinds of large result.
const (
	Prose    = "prose"     // three escapes in 64 bytes, like a source file
	Escapes  = "escapes"   // nothing but
	NonASCII = "non-ASCII" // characters of two to four bytes
	Base64   = "base64"    // an image
	Deep     = "deep"      // small values, nested a hundred deep
)

// Text returns a JSON string of about size bytes of prose.
func Text(size int) string {
	return `"` + fill(`the \"quick\" brown fox jumps over the lazy dog, again and again.\n`, size) + `"`
}

// Result returns a tool result of about size bytes.
func Result(kind string, size int) string {
	switch kind {
	case Escapes:
		return TextResult(`"` + fill(`\"\\\n\t\u0001`, size) + `"`)
	case NonASCII:
		return TextResult(`"` + fill("größer 漢字かな текст 😀", size) + `"`)
	case Base64:
		return `{"content":[{"type":"image","mimeType":"image/png","data":"` + fill("iVBORw0KGgo+/AAA", size) + `"}]}`
	case Deep:
		tree := strings.Repeat(`{"depth":1,"inner":[true,`, 50) + "null" + strings.Repeat("]}", 50)
		return `{"content":[],"structuredContent":{"trees":[` + fill(tree+",", size) + "null]}}"
	}
	return TextResult(Text(size))
}

// TextResult returns a tool result that holds one JSON string.
func TextResult(quoted string) string { return `{"content":[{"type":"text","text":` + quoted + `}]}` }

// Digest returns, as a JSON string, a checksum of the text argument that ends a
// message. It takes almost no time, where decoding would take more than any gateway.
func Digest(message []byte) string {
	_, text, _ := bytes.Cut(message, []byte(`"text":`))
	sum := crc32.ChecksumIEEE(bytes.TrimRight(text, "}\n"))
	return `"` + strconv.FormatUint(uint64(sum), 16) + `"`
}

func fill(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }
