// Package bounded reads input whose size someone else chose. Any room may import it.
package bounded

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrTooLarge is in the error of a read that passed its limit.
var ErrTooLarge = errors.New("it is larger than the limit")

// Read reads r to its end. If r holds more than limit bytes, it returns the
// first limit of them with [ErrTooLarge].
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return data[:limit], fmt.Errorf("%w of %s", ErrTooLarge, size(limit))
	}
	return data, err
}

// ReadFile is [Read] for a file.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file, limit)
}

func size(bytes int) string {
	switch {
	case bytes%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", bytes>>20)
	case bytes%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d bytes", bytes)
}
