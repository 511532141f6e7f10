package pluginlog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

const (
	tailChunk = 64 << 10
	// tailReach is more than a file holds when it is rotated. It bounds a search of one that has grown otherwise.
	tailReach = fileLimit + 1<<20
)

// Tail returns the last count lines of a log that hold search, in any case, oldest first.
// It reads from the end, and no further back than it must.
func Tail(path string, count int, search string) ([]Entry, error) {
	entries, wanted := []Entry{}, bytes.ToLower([]byte(search))
	for _, name := range slices.Backward(Files(path)) {
		err := readBackward(name, func(line []byte) bool {
			if len(entries) < count && (len(wanted) == 0 || bytes.Contains(bytes.ToLower(line), wanted)) {
				entries = append(entries, Parse(string(line)))
			}
			return len(entries) < count
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.Reverse(entries)
	return entries, nil
}

// readBackward passes on a file's lines, last first, for as long as more is true.
func readBackward(path string, more func(line []byte) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return linesBackward(file, more)
}

// linesBackward is readBackward for an open file, which it leaves at its end.
func linesBackward(file *os.File, more func(line []byte) bool) error {
	size, err := file.Seek(0, io.SeekEnd)
	var rest []byte // the end of a line that begins in an earlier chunk
	for end := size; err == nil && end > max(0, size-tailReach); end -= tailChunk {
		start := max(0, end-tailChunk)
		chunk := make([]byte, end-start, int(end-start)+len(rest))
		if _, err := file.ReadAt(chunk, start); err != nil {
			return err
		}
		lines := bytes.Split(append(chunk, rest...), []byte("\n"))
		if start > 0 {
			rest, lines = lines[0], lines[1:]
		}
		for _, line := range slices.Backward(lines) {
			if len(line) > 0 && !more(line) {
				return nil
			}
		}
	}
	return err
}
