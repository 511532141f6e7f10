package broker

import (
	"encoding/binary"
	"os"
	"path/filepath"
)

// restartAfterSIGCHLD adds SA_RESTART to the SIGCHLD handler that a small shell installs, as bash does for itself.
//
// A signal can fail a call in the moment before the broker takes it, and dash then takes a folder for empty.
// Other programs keep their handlers as they are: Python and Perl run theirs only when a blocked call fails.
func (c *call) restartAfterSIGCHLD() error {
	const flagsAt, restart = 8, 0x10000000 // in struct sigaction
	program, _ := os.Readlink(c.proc("exe"))
	var flags [8]byte
	switch filepath.Base(program) {
	case "dash", "ash", "busybox":
		if c.read(c.args[1]+flagsAt, flags[:]) == nil {
			binary.NativeEndian.PutUint64(flags[:], binary.NativeEndian.Uint64(flags[:])|restart)
			_ = c.perform(func() error { return c.write(c.args[1]+flagsAt, flags[:]) })
		}
	}
	return errProceed
}
