// Package scan looks through a package for what a person should know before they approve it.
//
// Start with [Package], which reads the code at install, and [Definitions], which reads the tools that a server
// offers at approval's second step. Show every [Alarm]; a [Note] is background. A scan finds the careless and the
// commonplace, and proves nothing: the sandbox is what confines a plugin.
package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/sync/errgroup"

	"paddock/manifest"
	"paddock/manifest/tree"
)

// A Level says how much a finding matters.
type Level string

// The levels.
const (
	Alarm Level = "alarm" // honest plugins seldom do this
	Note  Level = "note"  // common, but worth knowing
)

// A Kind is what was found.
type Kind string

// The kinds of finding.
const (
	InstallScript     Kind = "install-script"
	Obfuscated        Kind = "obfuscated-code"
	Downloaded        Kind = "downloaded-code"
	EmbeddedKey       Kind = "embedded-key"
	Undeclared        Kind = "undeclared-access"
	Compiled          Kind = "compiled-code"
	HiddenInstruction Kind = "hidden-instruction"
	Invisible         Kind = "invisible-characters"
)

// A Finding is one thing that a scan found. Its Text is safe to print, and never holds a whole key.
type Finding struct {
	Level Level  `json:"level"`
	Kind  Kind   `json:"kind"`
	File  string `json:"file"` // within the package; for a definition, the tool and its field
	Line  int    `json:"line"`
	Text  string `json:"text"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", visible(f.File), f.Line, f.Level, f.Text)
}

// Findings are sorted with alarms first, then by file and line.
type Findings []Finding

// Alarms returns the findings that are alarms.
func (fs Findings) Alarms() Findings {
	return slices.DeleteFunc(slices.Clone(fs), func(f Finding) bool { return f.Level != Alarm })
}

func (fs Findings) sorted() Findings {
	slices.SortStableFunc(fs, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return fs
}

func visible(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strings.Trim(strconv.QuoteToASCII(text), `"`)
	}
	return text
}

// excerpt quotes the start of some text, on one line.
func excerpt(text string) string {
	return fmt.Sprintf("%+.100q", strings.Join(strings.Fields(text), " "))
}

// Package scans the files in dir, with their dependencies, and the tools that the manifest declares. It follows no
// link. If p is nil, nothing counts as declared.
func Package(ctx context.Context, dir string, p *manifest.Plugin) (Findings, error) {
	entries, err := tree.Entries(ctx, dir)
	if err != nil {
		return nil, err
	}
	return Files(ctx, entries, p)
}

// Files is [Package] for some of a package's files.
func Files(ctx context.Context, entries []tree.Entry, p *manifest.Plugin) (Findings, error) {
	p = cmp.Or(p, &manifest.Plugin{})
	found := make([]Findings, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(runtime.GOMAXPROCS(0), 8) {
		group.Go(func() error {
			buffer := make([]byte, chunkSize)
			for i := int(next.Add(1)) - 1; i < len(entries); i = int(next.Add(1)) - 1 {
				f := newFile(entries[i].Path, p)
				if err := f.read(ctx, entries[i], buffer); err != nil {
					return fmt.Errorf("scanning %q: %w", f.path, err)
				}
				found[i] = f.findings
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(append(found, declared(p))...).sorted(), nil
}

// A file is read in chunks that overlap, so that a rule always has reach bytes on each side of its anchor.
const (
	chunkSize = 1 << 20
	reach     = 1 << 10
)

func (f *file) read(ctx context.Context, entry tree.Entry, buffer []byte) error {
	if !entry.Mode.IsRegular() {
		return nil
	}
	in, err := entry.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	for kept := 0; ctx.Err() == nil; kept = copy(buffer, buffer[len(buffer)-2*reach:]) {
		n, err := io.ReadFull(in, buffer[kept:])
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		text := buffer[:kept+n]
		if kept == 0 && !f.begin(text) {
			return nil
		}
		if last {
			f.search(text, kept/2, len(text))
			return nil
		}
		f.search(text, kept/2, len(text)-reach)
		f.line += bytes.Count(text[kept/2:len(text)-reach], []byte("\n"))
	}
	return ctx.Err()
}
