// Package mask hides a plugin's secrets in what the plugin says: in its log, and
// in its results, errors and notifications.
//
// It guards against accidents, such as an error that quotes a URL. A plugin that
// means to give its secret away can always spell it in a way of its own.
package mask

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"paddock/mcpbridge/jsonscan"
)

// Masked stands in for a secret.
const Masked = "********"

// maxFormer is how many replaced secrets stay masked. A child that is still running may hold one.
const maxFormer = 8

// A Masker hides one plugin's secrets. It is safe for concurrent use. The zero
// value hides nothing, and so does a nil one.
type Masker struct {
	patterns atomic.Pointer[[]*pattern]

	mu      sync.Mutex
	current []string
	former  []string // newest first
}

// Set gives the plugin's current secrets.
func (m *Masker) Set(secrets []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(secrets, m.current) {
		m.former = slices.DeleteFunc(slices.Concat(m.current, m.former), func(secret string) bool { return slices.Contains(secrets, secret) })
		m.current = slices.Clone(secrets)
		m.compile()
	}
}

// Add masks a token that will be replaced in its turn, until it is one of many.
func (m *Masker) Add(token string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.former, token) {
		m.former = slices.Insert(m.former, 0, token)
		m.compile()
	}
}

func (m *Masker) compile() {
	m.former = m.former[:min(len(m.former), maxFormer)]
	var patterns []*pattern
	for _, secret := range slices.Concat(m.current, m.former) {
		patterns = append(patterns, patternsOf(secret)...)
	}
	m.patterns.Store(&patterns)
}

// Empty reports whether there is nothing to hide.
func (m *Masker) Empty() bool { return m == nil || m.patterns.Load() == nil }

// suspects returns the patterns that may occur in data, however it is escaped.
func (m *Masker) suspects(data []byte) (found []*pattern) {
	if m.Empty() {
		return nil
	}
	for _, p := range *m.patterns.Load() {
		if bytes.Contains(data, p.anchor) {
			found = append(found, p)
		}
	}
	return found
}

// Text returns text without the secrets.
func (m *Masker) Text(text string) string {
	if m.Empty() {
		return text
	}
	var spans []span
	for _, p := range m.suspects([]byte(text)) {
		spans = append(spans, p.find(nil, text, p.whole)...)
	}
	return cover(text, spans)
}

// JSON returns a valid JSON value without the secrets, or nil if it holds none.
// Only the strings that hold one are encoded anew. One of the [commonWords]
// is hidden only where it is labelled as a credential, or else a password such
// as "postgres" would garble every answer.
func (m *Masker) JSON(value []byte) []byte {
	suspects := m.suspects(value)
	if suspects == nil {
		return nil
	}
	return jsonscan.ReplaceStrings(value, func(name, quoted []byte) []byte {
		var text string
		var spans []span
		for _, p := range suspects {
			if !bytes.Contains(quoted, p.anchor) {
				continue
			}
			if text == "" {
				text = string(jsonscan.Text(quoted))
			}
			spans = append(spans, p.find(name, text, false)...)
		}
		if spans == nil {
			return nil
		}
		return jsonscan.Quote(cover(text, spans))
	})
}

// A span is where a secret stands in a text.
type span struct {
	start, end int
	base64     bool
}

// cover replaces the spans, which may overlap. Base64 stays valid, since clients check it.
func cover(text string, spans []span) string {
	if spans == nil {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var covered strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			covered.WriteString(text[done:s.start])
			if s.base64 {
				covered.WriteString(strings.Repeat("X", s.end-s.start))
			} else {
				covered.WriteString(Masked)
			}
		}
		done = max(done, s.end)
	}
	return covered.String() + text[done:]
}
