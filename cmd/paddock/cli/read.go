package cli

import (
	"errors"
	"fmt"

	"paddock/manifest/bounded"
)

// maxKeyFile is far more than a key takes.
const maxKeyFile = 1 << 20

func readKeyFile(path string) ([]byte, error) {
	text, err := bounded.ReadFile(path, maxKeyFile)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("%s is not a key: %w", path, err)
	}
	return text, err
}
