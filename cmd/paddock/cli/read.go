package cli

import (
	"fmt"
	"io"
	"os"
)

// maxKeyFile is far more than a key takes.
const maxKeyFile = 1 << 20

// readAtMost reads all that there is, unless that is more than a limit.
func readAtMost(from io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("there is more than the limit of %d MiB", limit>>20)
	}
	return data, err
}

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := readAtMost(file, maxKeyFile)
	if err != nil {
		return nil, fmt.Errorf("%s is not a key: %w", path, err)
	}
	return text, nil
}
