// Package pluginlog keeps a plugin's log: a bounded file that any number of
// Paddock processes append to, in which no secret or control character appears.
//
// Start with [Log] to write and [Read] to read.
package pluginlog

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"paddock/manifest/plain"
	"paddock/mcpbridge/mask"
)

// Masked stands in for a secret.
const Masked = mask.Masked

const (
	// fileLimit is the size at which a log is rotated. One older file is kept.
	fileLimit  = 4 << 20
	lineLimit  = 32 << 10
	timeLayout = "2006-01-02 15:04:05.000"
)

// A Log writes one log. It is safe for concurrent use.
type Log struct {
	path   string
	masker mask.Masker
}

// New returns the log at path. The file is made at the first write.
func New(path string) *Log { return &Log{path: path} }

// Conceal sets the secrets that the log masks.
func (l *Log) Conceal(secrets []string) { l.masker.Set(secrets) }

// Masker returns what masks those secrets, for the plugin's messages too.
func (l *Log) Masker() *mask.Masker { return &l.masker }

// Mask returns text without the concealed secrets.
func (l *Log) Mask(text string) string { return l.masker.Text(text) }

// Print logs each line of text under the name of its source. A log that cannot
// be written, on a full disk say, must not fail a call, so errors are dropped.
func (l *Log) Print(source, text string) {
	prefix := time.Now().Format(timeLayout) + " [" + source + "] "
	var entries strings.Builder
	for line := range strings.Lines(l.Mask(text)) {
		if line = strings.TrimRight(line, "\r\n"); len(line) > lineLimit {
			line = line[:lineLimit] + "…"
		}
		entries.WriteString(prefix + plain.Text(line) + "\n")
	}
	_ = l.append(entries.String())
}

// PrintNews is Print for the lines that the end of the log does not hold already.
func (l *Log) PrintNews(source, text string) {
	const recent = 200
	past, _ := Tail(l.path, recent+strings.Count(text, "\n"), "") // to a log that cannot be read, all is news
	said := map[string]bool{}
	for _, entry := range past {
		if entry.Source == source {
			said[entry.Text] = true
		}
	}
	news := slices.DeleteFunc(strings.Split(l.Mask(text), "\n"), func(line string) bool { return said[plain.Text(line)] })
	l.Print(source, strings.Join(news, "\n"))
}

// append opens the file anew each time, since another process may have rotated it.
func (l *Log) append(entries string) error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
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
	return l.rotate(info)
}

// rotate sets the full file aside, unless another writer already has.
func (l *Log) rotate(full os.FileInfo) error {
	lock := flock.New(l.path)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if current, err := os.Stat(l.path); err != nil || !os.SameFile(current, full) {
		return err
	}
	return os.Rename(l.path, older(l.path))
}

func older(path string) string { return path + ".1" }

// Files returns the files that may hold the log at path, oldest first.
func Files(path string) []string { return []string{older(path), path} }
