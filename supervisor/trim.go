package supervisor

import (
	"runtime/debug"
	"sync"
	"time"

	"paddock/sandbox/shim"
)

// trimDelay lets a start finish, and merges those that come together.
const trimDelay = 1500 * time.Millisecond

var trimTimer = sync.OnceValue(func() *time.Timer {
	return time.AfterFunc(trimDelay, func() {
		debug.FreeOSMemory()
		shim.UnmapProgram()
	})
})

// TrimMemorySoon gives back, a moment later, the memory that only a start needed.
func TrimMemorySoon() { trimTimer().Reset(trimDelay) }
