// Package pluginlog keeps a plugin's log: a bounded file that any number of
// Paddock processes append to, in which no secret or control character appears.
//
// Start with [Log] to write and [Read] to read.
package pluginlog

import (
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/manifest/plain"

	"github.com/gofrs/flock"
)

const (
	// fileLimit is the size at which a log is rotated. One older file is kept.
	fileLimit  = 4 << 20
	lineLimit  = 32 << 10
	timeLayout = "2006-01-02 15:04:05.000"
)

// A Log writes one log. It is safe for concurrent use.
type Log struct {
	path string

	mu     sync.Mutex
	masker *strings.Replacer
}

// New returns the book at path. The file is made at the first write.
func New(path string) *Log {
	return &Log{path: path, masker: strings.NewReplacer()}
}

// Conceal sets the secrets that the book masks.
func (b *Log) Conceal(secrets []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.masker = newMasker(secrets)
}

// Mask returns text without the concealed secrets.
func (b *Log) Mask(text string) string {
	b.mu.Lock()
	masker := b.masker
	b.mu.Unlock()
	return masker.Replace(text)
}

// Print logs each line of text under the name of its source. A log that cannot
// be written, on a full disk say, must not fail a call, so errors are dropped.
func (b *Log) Print(source, text string) {
	prefix := time.Now().Format(timeLayout) + " [" + source + "] "
	var entries strings.Builder
	for line := range strings.Lines(b.Mask(text)) {
		if line = strings.TrimRight(line, "\r\n"); len(line) > lineLimit {
			line = line[:lineLimit] + "…"
		}
		entries.WriteString(prefix + plain.Text(line) + "\n")
	}
	_ = b.append(entries.String())
}

// PrintNews is Print for the lines that the end of the log does not hold already.
func (b *Log) PrintNews(source, text string) {
	const recent = 200
	past, _ := Tail(b.path, recent+strings.Count(text, "\n"), "") // to a log that cannot be read, all is news
	said := map[string]bool{}
	for _, entry := range past {
		if entry.Source == source {
			said[entry.Text] = true
		}
	}
	news := slices.DeleteFunc(strings.Split(b.Mask(text), "\n"), func(line string) bool { return said[plain.Text(line)] })
	b.Print(source, strings.Join(news, "\n"))
}

// append opens the file anew each time, since another process may have rotated it.
func (b *Log) append(entries string) error {
	file, err := os.OpenFile(b.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(entries); err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || info.Size() < fileLimit {
		return err
	}
	return b.rotate(info)
}

// rotate sets the full file aside, unless another writer already has.
func (b *Log) rotate(full os.FileInfo) error {
	lock := flock.New(b.path)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if current, err := os.Stat(b.path); err != nil || !os.SameFile(current, full) {
		return err
	}
	return os.Rename(b.path, older(b.path))
}

func older(path string) string { return path + ".1" }

// Files returns the files that may hold the log at path, oldest first.
func Files(path string) []string { return []string{older(path), path} }
