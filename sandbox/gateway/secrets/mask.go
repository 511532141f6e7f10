package secrets

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// spellings returns a token as it may appear in a message: plain, in a URL, in JSON, and in base64 at each alignment.
func spellings(token string) []string {
	forms := []string{token, url.QueryEscape(token), url.PathEscape(token), strings.ReplaceAll(token, "/", `\/`)}
	// Encoders differ in what they escape, and in the case of their digits. These are .NET's two, Gson's and Go's.
	for _, encoder := range [][2]string{{"%%%02x", "/+=:&<>'"}, {`\u%04X`, "+&<>'"}, {`\u%04x`, "=&<>'"}, {`\u%04x`, "&<>"}} {
		form := token
		for _, char := range encoder[1] {
			form = strings.ReplaceAll(form, string(char), fmt.Sprintf(encoder[0], char))
		}
		forms = append(forms, form)
	}
	for shift, skip := range []int{0, 2, 3} { // skip is how many characters also encode what comes before
		encoded := base64.RawStdEncoding.EncodeToString([]byte("  "[:shift] + token))
		forms = append(forms, encoded[skip:(shift+len(token))*8/6])
	}
	return forms
}

// A mask finds and replaces tokens.
type mask struct {
	tokens   [][]byte
	filter   *filter
	replacer *strings.Replacer
	// inToken has the bytes that a token may hold. It is much the same for all tokens, and so tells nothing of these.
	inToken     [256]bool
	longest     int
	keepsLength bool
}

// newMask takes pairs of a token and its replacement.
func newMask(pairs ...string) *mask {
	m := &mask{keepsLength: true}
	var all, secretParts []string
	for pair := range slices.Chunk(pairs, 2) {
		replacements := spellings(pair[1])
		secretParts = append(secretParts, spellings(secretPart(pair[0]))...)
		for i, form := range spellings(pair[0]) {
			if slices.ContainsFunc(m.tokens, func(token []byte) bool { return string(token) == form }) {
				continue
			}
			m.tokens, all = append(m.tokens, []byte(form)), append(all, form, replacements[i])
			m.longest = max(m.longest, len(form))
			m.keepsLength = m.keepsLength && len(form) == len(replacements[i])
		}
	}
	for _, b := range append(bytes.Join(m.tokens, nil), "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_+/"...) {
		m.inToken[b] = true
	}
	m.filter, m.replacer = newFilter(secretParts), strings.NewReplacer(all...)
	return m
}

// finds reports whether data holds a token. The time of an exact search depends on how much of a token
// is there, so none is made unless a long piece of its secret part is.
func (m *mask) finds(data []byte) bool {
	return m.filter.mayHold(data) && slices.ContainsFunc(m.tokens, func(token []byte) bool { return bytes.Contains(data, token) })
}

// lastRun returns how many bytes at the end of data could be part of a token.
func (m *mask) lastRun(data []byte) int {
	i := len(data)
	for i > 0 && m.inToken[data[i-1]] {
		i--
	}
	return len(data) - i
}

func (m *mask) text(text string) string {
	if !m.finds([]byte(text)) {
		return text
	}
	return m.replacer.Replace(text)
}

func (m *mask) header(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = m.text(value)
		}
	}
}

// piece masks a piece of a stream, which starts with what was held back from the last one. Unless the stream
// ends here, a word at the end is held back. Holding only the start of a token would let a child guess it byte by byte.
func (m *mask) piece(data []byte, last bool) (ready, held []byte) {
	if m.finds(data) {
		data = []byte(m.replacer.Replace(string(data)))
	}
	if last {
		return data, nil
	}
	end := len(data) - m.lastRun(data[max(0, len(data)-m.longest+1):])
	return data[:end], data[end:]
}

// maskedReader masks a stream in constant memory.
type maskedReader struct {
	mask        *mask
	source      io.Reader
	ready, held []byte
	err         error
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		buffer := p
		if len(p) <= len(r.held) {
			buffer = make([]byte, 2*r.mask.longest)
		}
		n := copy(buffer, r.held)
		more, err := r.source.Read(buffer[n:])
		ready, held := r.mask.piece(buffer[:n+more], errors.Is(err, io.EOF))
		r.ready, r.held, r.err = ready, append(r.held[:0], held...), err
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}

// watchedReader passes a stream on unchanged, and calls found once if it holds a token.
type watchedReader struct {
	mask   *mask
	source io.Reader
	found  func()
	tail   []byte
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if r.found == nil {
		return n, err
	}
	seam := append(r.tail, p[:min(n, r.mask.longest)]...) //nolint:gocritic // the tail's array is reused
	if r.mask.finds(seam) || r.mask.finds(p[:n]) {
		r.found()
		r.found = nil
	}
	if n > r.mask.longest {
		seam = p[:n]
	}
	r.tail = append(r.tail[:0], seam[max(0, len(seam)-r.mask.longest):]...)
	return n, err
}
