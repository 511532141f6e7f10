package pluginlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

const followInterval = 100 * time.Millisecond

// ReadOptions choose what [Read] copies.
type ReadOptions struct {
	Lines  int  // only this many of the last lines; zero is all
	Follow bool // go on with new lines until the context ends
}

// Read copies the log at path to w, oldest line first.
func Read(ctx context.Context, path string, w io.Writer, options ReadOptions) error {
	log := follower{path: path}
	defer log.close()
	if err := log.copyPast(w, options.Lines); err != nil {
		return err
	}
	for options.Follow {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
		if err := log.copyNew(w); err != nil {
			return err
		}
	}
	return nil
}

// An Entry is one line of a log.
type Entry struct {
	Time   time.Time `json:"time"`
	Source string    `json:"source"`
	Text   string    `json:"text"`
}

// Parse splits a line of a log.
func Parse(line string) Entry {
	stamp, rest, _ := strings.Cut(line, " [")
	source, text, _ := strings.Cut(rest, "] ")
	at, _ := time.ParseInLocation(timeLayout, stamp, time.Local) // a line torn by a full disk has none
	return Entry{at, source, text}
}

// A follower reads a log across its rotations.
type follower struct {
	path string
	file *os.File
}

// copyPast copies the last lines, or all if count is zero. The follower goes on after them.
func (f *follower) copyPast(w io.Writer, count int) error {
	if count <= 0 {
		past, err := os.ReadFile(older(f.path))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// All is read first, since the log may be rotated while a pager holds up w.
		all := bytes.NewBuffer(past)
		if err = f.copyNew(all); err == nil {
			_, err = all.WriteTo(w)
		}
		return err
	}
	var lines [][]byte
	more := func(line []byte) bool {
		lines = append(lines, line)
		return len(lines) < count
	}
	var err error
	if f.file, err = os.Open(f.path); err == nil {
		err = linesBackward(f.file, more)
	}
	if (err == nil || errors.Is(err, fs.ErrNotExist)) && len(lines) < count {
		err = readBackward(older(f.path), more)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.Reverse(lines)
	_, err = w.Write(bytes.Join(append(lines, nil), []byte("\n")))
	return err
}

// copyNew copies what has been written since the last call.
func (f *follower) copyNew(w io.Writer) error {
	for {
		if f.file == nil {
			file, err := os.Open(f.path)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			f.file = file
		}
		// Asking first means that a rotated file is read to its very end.
		rotated := f.rotated()
		if _, err := io.Copy(w, f.file); err != nil || !rotated {
			return err
		}
		f.close()
	}
}

func (f *follower) rotated() bool {
	open, _ := f.file.Stat()
	named, err := os.Stat(f.path)
	return err != nil || !os.SameFile(open, named)
}

func (f *follower) close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}
