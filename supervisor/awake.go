package supervisor

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// StayAwake keeps Ctrl-Z from stopping this process. Children have sessions of their own and
// would run on, with nothing to enforce their limits or a revocation. [Launch] calls it.
var StayAwake = sync.OnceFunc(func() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP) // ignoring it would pass on to children
})

// LeaveJob takes this process out of its parent's process group, since a harness may stop that with
// SIGSTOP, which cannot be caught. It is for a process that ends when its input does, and has no terminal.
func LeaveJob() {
	StayAwake()
	_ = syscall.Setpgid(0, 0) // it fails for the leader of a session, which is in no job
}
