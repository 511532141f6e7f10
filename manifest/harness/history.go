package harness

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
)

// histories are the prompts and pasted images that Claude Code keeps for each project, which can be nearly all of its
// file. They are set aside before the file is parsed, and a placeholder keeps each one's place through the edits.
type histories struct {
	placeholder []byte
	texts       [][]byte
}

// setAside returns data without its histories. It returns data whole unless that is plain JSON, as Claude Code writes it.
func setAside(data []byte) ([]byte, histories) {
	h := histories{placeholder: fmt.Appendf(nil, "%q", rand.Text())}
	var rest []byte
	var copied int64
	decoder := json.NewDecoder(bytes.NewReader(data))
	err := visit(decoder, []string{"projects", anyKey, "history"}, func(length int64) {
		end := decoder.InputOffset()
		rest = append(append(rest, data[copied:end-length]...), h.placeholder...)
		h.texts, copied = append(h.texts, data[end-length:end]), end
	})
	if _, end := decoder.Token(); err != nil || end != io.EOF || h.texts == nil {
		return data, histories{}
	}
	return append(rest, data[copied:]...), h
}

// putBack returns the parts of a text, with its histories in their places.
func (h histories) putBack(text []byte) (parts [][]byte) {
	for _, history := range h.texts {
		before, after, _ := bytes.Cut(text, h.placeholder)
		parts, text = append(parts, before, history), after
	}
	return append(parts, text)
}

// allIn reports whether an edited text still has a place for each history.
func (h histories) allIn(text []byte) bool {
	return h.texts == nil || bytes.Count(text, h.placeholder) == len(h.texts)
}

const anyKey = "*"

// visit reads an object, and calls found at the end of each value that lies at a path.
func visit(decoder *json.Decoder, path []string, found func(length int64)) error {
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return errNotTable
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var length valueLength
		if onPath := path[0] == anyKey || path[0] == key; onPath && len(path) > 1 {
			err = visit(decoder, path[1:], found)
		} else if err = decoder.Decode(&length); err == nil && onPath {
			found(int64(length))
		}
		if err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// A valueLength decodes any value as its length in bytes.
type valueLength int

func (l *valueLength) UnmarshalJSON(text []byte) error {
	*l = valueLength(len(text))
	return nil
}
