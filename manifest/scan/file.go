package scan

import (
	"bytes"
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"sync"

	"paddock/manifest"
)

// maxPerFile bounds the findings of one kind and level in a file.
const maxPerFile = 10

// A file is one being scanned, and what its path says about it.
type file struct {
	path       string
	plugin     *manifest.Plugin
	dependency bool // someone else's code
	incidental bool // a test, an example or a CI script, which the plugin does not run
	prose      bool
	shell      bool

	line     int // of the chunk's start
	findings Findings
}

func newFile(name string, p *manifest.Plugin) *file {
	f := &file{path: name, plugin: p, line: 1}
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		switch folder {
		case "node_modules", "site-packages", "dist-packages", "vendor":
			f.dependency = true
		case "test", "tests", "__tests__", "testdata", "fixtures", "examples", "docs", ".github":
			f.incidental = true
		}
	}
	base := path.Base(name)
	switch path.Ext(base) {
	case ".md", ".mdx", ".rst", ".txt", ".map", ".pyi":
		f.prose = true
	case ".sh", ".bash", ".ps1":
		f.shell = true
	}
	f.prose = f.prose || strings.HasSuffix(base, ".d.ts") || base == "METADATA"
	f.incidental = f.incidental || strings.Contains(base, ".test.") || strings.Contains(base, "_test.") || strings.HasPrefix(base, "test_")
	return f
}

// begin reports whether a file that starts with head is text.
func (f *file) begin(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\x7fELF")) || bytes.HasPrefix(head, []byte("\x00asm")) {
		if !f.dependency { // libraries hold them by the hundred
			f.add(Finding{Note, Compiled, f.path, 1, "is compiled code, which the scan cannot read"})
		}
		return false
	}
	head = head[:min(len(head), reach)]
	if first, _, _ := bytes.Cut(head, []byte("\n")); bytes.HasPrefix(first, []byte("#!")) {
		f.shell, f.prose = bytes.Contains(first, []byte("sh")), false
		return true
	}
	// Some interpreters skip a NUL, so one must not hide a script.
	return f.shell || bytes.IndexByte(head, 0) < 0 || slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".py"}, path.Ext(f.path))
}

func (f *file) add(finding Finding) {
	alike := 0
	for _, earlier := range f.findings {
		if earlier.Kind == finding.Kind && earlier.Level == finding.Level {
			if alike++; alike == maxPerFile || earlier.Text == finding.Text || earlier.Line == finding.Line && finding.Level == Alarm {
				return
			}
		}
	}
	f.findings = append(f.findings, finding)
}

// An index finds every rule's anchors in one pass, by a hash of their first four bytes. Only there does a rule run.
type index struct {
	slots   [1 << 16]uint8 // into buckets; 0 is none
	buckets [][]anchor
}

type anchor struct {
	text string
	rule *rule
}

func slot(text []byte) uint16 { return uint16(binary.LittleEndian.Uint32(text) * 0x9E3779B1 >> 16) }

var anchors = sync.OnceValue(func() *index {
	x := &index{buckets: make([][]anchor, 1)}
	for _, r := range codeRules() {
		for _, text := range r.anchors {
			bucket := &x.slots[slot([]byte(text))]
			if *bucket == 0 {
				*bucket, x.buckets = uint8(len(x.buckets)), append(x.buckets, nil)
			}
			x.buckets[*bucket] = append(x.buckets[*bucket], anchor{text, r})
		}
	}
	return x
})

// next returns the first offset from i on at which an anchor may start, or end.
func (x *index) next(text []byte, i, end int) int {
	for last := min(end, len(text)-3); i < last; i++ {
		if x.slots[slot(text[i:i+4])] != 0 {
			return i
		}
	}
	return end
}

// search runs the rules whose anchors start in text[start:end].
func (f *file) search(text []byte, start, end int) {
	x := anchors()
	line, counted := f.line, start
	for i := x.next(text, start, end); i < end; i = x.next(text, i+1, end) {
		for _, a := range x.buckets[x.slots[slot(text[i:])]] {
			if !bytes.HasPrefix(text[i:], []byte(a.text)) || !a.rule.applies(f) {
				continue
			}
			if level, what := a.rule.run(f, text[max(0, i-reach):i], text[i:min(len(text), i+reach)]); what != "" {
				line, counted = line+bytes.Count(text[counted:i], []byte("\n")), i
				f.add(Finding{level, a.rule.kind, f.path, line, what})
			}
		}
	}
}
