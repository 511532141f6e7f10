package host

import "fmt"

// The limits of a call's parameters. A size is in bytes.
const (
	// MaxContent is the most bytes that one call reads, writes or fetches.
	MaxContent = 16 << 20
	// MaxFiles is the most paths that one call returns.
	MaxFiles = 1_000_000
	// MaxQuery is the size of a search of the graph.
	MaxQuery = 256

	maxItems     = 10_000 // nodes, messages or edits
	maxPosition  = 1 << 30
	maxSeconds   = 86_400
	maxGlob      = 1 << 10
	maxURL       = 16 << 10
	maxHeaders   = 100
	maxWords     = 8 << 10 // for an agent or a shell
	maxClipboard = 1 << 20

	maxName        = 1 << 10
	maxDescription = 64 << 10
	maxLabel       = 128
	maxTags        = 64
	maxLinks       = 256
)

func atMost(name string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("the size of %s is %d, and the limit is %d, so send less", name, size, limit)
	}
	return nil
}

func within(name string, value, limit int) error {
	if value < 0 || value > limit {
		return fmt.Errorf("%s cannot be %d: it is from 1 to %d", name, value, limit)
	}
	return nil
}
