// Package sandbox turns a [Policy] and a [Command] into a confined process tree.
//
// Start with [Start]. It needs no namespaces, container or root, and it fails
// closed. The work is divided among the packages below it:
//
//   - fsrules decides which paths a child reaches, and builds the Landlock ruleset
//   - guard knows the private files in a person's folders, and those that run by themselves
//   - gitindex marks those files in git's index, so that git leaves them alone
//   - filter builds the seccomp program
//   - shim confines and starts the child, then stays to end its whole tree
//   - broker answers the system calls that Landlock cannot judge
//   - gateway gives network by host name
//   - proctree finds a tree's processes and measures their memory
//   - trial tries every promise for real, for [Examine] and the tests
//   - refusal is how those say what they refused, and ask about it
//
// Four more serve its callers: program finds what a command must read, egress dials
// for a plugin, reserved keeps a port from every child, and wasm is a child that runs a module.
//
// A program that imports this package is its own shim; nothing has to be called.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/sandbox/gateway/secrets"
	"paddock/sandbox/refusal"
)

// MaxTasks is the number of processes and threads at which a tree is ended.
const MaxTasks = 2048

// Policy is all that a child may reach. Paths are absolute, and name files or
// folders. One need not exist yet, and the child can make one that it may write.
// One grants nothing if it goes through a link that the child could have made.
type Policy struct {
	// Read includes executing, and Write includes Read. System folders are implied.
	Read, Write []string
	// Hidden paths are never reachable, and Frozen ones never writable, even
	// where Read or Write holds or names them. They need not exist yet.
	Hidden, Frozen []string
	// Guarded are the person's own folders. In them, private files such as .env cannot be
	// read, and files that run by themselves cannot be written, unless Read or Write
	// names one exactly. Private are patterns of further private files. See package guard.
	Guarded, Private []string
	// Package is the child's own code, readable although it lies under Hidden.
	Package []string
	// Home is the child's HOME, writable although it lies under Hidden. If it is
	// empty, the child gets one that is thrown away.
	Home    string
	Network Network
	// MemoryMB caps the resident memory of the whole tree. Zero is no cap.
	MemoryMB int
	// DiskMB caps HOME and TMPDIR together. Zero is no cap. With any, a child also may not take the last of a disk.
	DiskMB int
	// Brief marks a short-lived command. If it is a plain program, and no script,
	// interpreter or launcher, its reads run at full speed. Refused ones are then
	// left to [Process.Diagnose], and only its first process can read its own
	// entry in /proc.
	Brief bool
	// Thorough overrides Brief, and also reports refused listings of folders.
	// It is for trying a child out.
	Thorough bool
	// Absent also reports looking for a file that does not exist, where using it would be refused if it did.
	Absent bool
}

// Network says where a child may connect and listen.
type Network struct {
	// Any is every host except this machine and link-local addresses.
	Any bool
	// Hosts are such as "api.github.com", "*.example.com", "localhost:5432" and
	// "10.0.0.5:80". The port is 443 unless one is given.
	Hosts []string
	// Listen has the TCP ports on which it may listen for this machine. Zero stands for all.
	Listen []uint16
	// Sockets are the real paths of the unix sockets that it may connect to, besides its own.
	Sockets []string
	// Secrets are swapped in for their stand-ins at their own hosts, which must be granted
	// too. [Process.SetNetwork] can change their values, but cannot bind a new host.
	Secrets []Secret
}

// Command is a program to run.
type Command struct {
	Path string
	Args []string // includes Args[0]
	Dir  string   // empty means the child's HOME
	Env  []string // the sandbox adds HOME and a private TMPDIR, and tells them to Java
	// Dotfiles are texts to put in its HOME first, by their names there.
	Dotfiles map[string]string

	// A nil stream is /dev/null. The caller closes its own copies after Start.
	Stdin, Stdout, Stderr *os.File
	// Extra become descriptors 3, 4 and so on.
	Extra []*os.File

	// Refused, if set, hears of what the sandbox refuses, before the child does.
	// Harmless probes are left out. It must not block, and may be called from
	// several goroutines.
	Refused func(Refusal)
	// Ask, if set, decides about an act that is not granted and not protected. The
	// child's thread waits meanwhile, and nothing is asked of the network. Equal
	// acts that wait together share one call, and the context ends with the child.
	// An allowed host, port or socket stays so until [Process.SetNetwork]. An act on a
	// path is judged again, so [Process.SetPaths] must allow it first. Refused
	// hears of the rest. Ask may be called from several goroutines.
	Ask func(context.Context, Refusal) bool
	// Requested, if set, hears of each request to a host that a secret is bound to. It must not block.
	Requested func(Request)
	// Mock, if set, answers the requests for its hosts, which must be granted too.
	Mock *Mock
}

type (
	// Refusal is one act that the sandbox refused.
	Refusal = refusal.Refusal
	// Access is a kind of act that a policy may refuse.
	Access = refusal.Access
	// Secret is a token that a child uses and never holds.
	Secret = secrets.Secret
	// Mock answers in place of some hosts.
	Mock = secrets.Mock
	// Request is the host and method of one request.
	Request = secrets.Request
)

// The kinds of access that are reported.
const (
	Reading    = refusal.Reading
	Writing    = refusal.Writing
	Removing   = refusal.Removing
	Connecting = refusal.Connecting
	Listening  = refusal.Listening
	Sending    = refusal.Sending
)

// Why a child does not start whose HOME is already too large.
var (
	ErrOutOfDisk = errors.New("its HOME is larger than its disk cap")
	ErrDiskFull  = errors.New("its HOME has taken most of the space that the disk had left")
)

// Exit is how a child's first process ended.
type Exit struct {
	Code         int            // -1 after a signal
	Signal       syscall.Signal // zero unless a signal ended it
	OutOfMemory  bool           // the tree passed Policy.MemoryMB
	TooManyTasks bool           // the tree passed MaxTasks
	OutOfDisk    bool           // the tree passed Policy.DiskMB
	DiskFull     bool           // the tree was taking the last of a disk
	// Exposed says that a private file appeared where only a new start could hide it.
	Exposed bool
}

func (e Exit) String() string {
	switch {
	case e.OutOfMemory:
		return "killed for passing its memory cap"
	case e.TooManyTasks:
		return fmt.Sprintf("killed for running more than %d processes and threads", MaxTasks)
	case e.OutOfDisk:
		return "killed for passing its disk cap"
	case e.DiskFull:
		return "killed for taking most of the space that the disk had left"
	case e.Exposed:
		return "stopped because a private file appeared where it could read; try again"
	case e.Signal == 0:
		return fmt.Sprintf("exit status %d", e.Code)
	case unix.SignalName(e.Signal) == "":
		return fmt.Sprintf("killed by signal %d", int(e.Signal))
	}
	return "killed by " + unix.SignalName(e.Signal)
}

// Report is what [Examine] found.
type Report struct {
	Kernel   string  `json:"kernel"`
	Landlock int     `json:"landlock"` // the ABI version; 0 if there is none
	Checks   []Check `json:"checks"`
}

// Check is one promise of the sandbox, or one thing that should work in it.
type Check struct {
	Promise string `json:"promise"`
	Holds   bool   `json:"holds"`
	// Optional marks a feature. Without it children can do less, and are as safe.
	Optional bool `json:"optional,omitempty"`
	// Detail says what was seen, and Remedy what to do if the promise does not hold.
	Detail string `json:"detail,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// Safe reports whether every check holds that is not optional.
func (r Report) Safe() bool {
	for _, check := range r.Checks {
		if !check.Holds && !check.Optional {
			return false
		}
	}
	return true
}
