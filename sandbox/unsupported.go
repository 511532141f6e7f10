//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"runtime"
	"time"
)

var errNeedsLinux = errors.New("the sandbox needs Linux, and this is " + runtime.GOOS + "; run Paddock in a Linux virtual machine or container")

// Available reports that this system cannot confine a child.
func Available() error { return errNeedsLinux }

// Start refuses to run anything.
func Start(Policy, Command) (*Process, error) { return nil, errNeedsLinux }

// Examine reports that this system cannot confine a child.
func Examine(context.Context) Report {
	return Report{Kernel: runtime.GOOS, Checks: []Check{{Promise: "children can be confined", Remedy: errNeedsLinux.Error()}}}
}

// ExamineFolder reports that this system cannot confine a child.
func ExamineFolder(_ context.Context, what, _ string) Check {
	return Check{Promise: "grants hold in " + what, Remedy: errNeedsLinux.Error()}
}

// Sweep has nothing to remove.
func Sweep() {}

// Process exists only on Linux.
type Process struct{}

// Wait returns at once.
func (*Process) Wait() Exit { return Exit{Code: -1} }

// Stop does nothing.
func (*Process) Stop(time.Duration) {}

// PID returns zero.
func (*Process) PID() int { return 0 }

// Running returns false.
func (*Process) Running() bool { return false }

// Memory returns zero.
func (*Process) Memory() int64 { return 0 }

// Diagnose does nothing.
func (*Process) Diagnose(string) {}

// NewProgram returns nothing.
func (*Process) NewProgram() string { return "" }

// SetPaths fails.
func (*Process) SetPaths(Policy) error { return errNeedsLinux }

// SetNetwork fails.
func (*Process) SetNetwork(Network) error { return errNeedsLinux }
