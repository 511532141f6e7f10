package shim

import "unsafe"

// marker is in a keeper's environment, with a value as long as the number of
// descriptors that are the child's.
const marker = "PADDOCK_KEEPER"

// The keeper's own descriptors follow the child's, in this order.
const (
	// launchFD is a stream socket. The Plan arrives on it, Notes go back, and it
	// closes when the child has executed.
	launchFD = iota
	// leashFD is a stream socket. When Paddock shuts it or dies, the tree is
	// killed. A byte on it asks the keeper to wait for that, and not for the first
	// process. Once the tree is gone, a Note with its wait status goes back.
	leashFD
	// rulesetFD is the Landlock ruleset.
	rulesetFD
	// cgroupFD is the folder of the child's cgroup, if the Plan has one.
	cgroupFD
)

// Environment is that of a keeper whose first descriptors are for the child.
func Environment(childDescriptors int) []string {
	tally := make([]byte, childDescriptors)
	for i := range tally {
		tally[i] = '.'
	}
	return []string{marker + "=" + string(tally), "GOMAXPROCS=1", "GOGC=off", "GODEBUG=containermaxprocs=0,updatemaxprocs=0"}
}

// Plan is what a keeper is to start.
type Plan struct {
	Path, Dir string
	Args, Env []string
	// Filter is the seccomp program. Fallback replaces it where the kernel gives
	// no listener, as under another sandbox that has one. If it is empty, the start then fails.
	Filter, Fallback string
	// Cgroup is the path of the child's cgroup, or empty.
	Cgroup string
	// Scratch are folders to remove if Paddock does not live to do it.
	Scratch []string
	// OwnFiles are paths under /proc/self, which only the child itself can add
	// to the ruleset.
	OwnFiles []string
}

// Encode returns the plan as a keeper reads it: a length, then lists of strings.
func (p *Plan) Encode() []byte {
	var body []byte
	for _, list := range [][]string{{p.Path, p.Dir, p.Filter, p.Fallback, p.Cgroup}, p.Args, p.Env, p.Scratch, p.OwnFiles} {
		body = appendNumber(body, len(list))
		for _, text := range list {
			body = append(appendNumber(body, len(text)), text...)
		}
	}
	return append(appendNumber(nil, len(body)), body...)
}

func appendNumber(to []byte, n int) []byte {
	return append(to, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

// decoder reads what Encode wrote. Both ends are the same binary.
type decoder []byte

func (d *decoder) take(n int) []byte {
	taken := (*d)[:n]
	*d = (*d)[n:]
	return taken
}

func (d *decoder) number() int {
	b := d.take(4)
	return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 | int(b[3])<<24
}

func (d *decoder) list() []string {
	list := make([]string, d.number())
	for i := range list {
		list[i] = string(d.take(d.number()))
	}
	return list
}

func (d *decoder) plan() *Plan {
	s := d.list()
	return &Plan{
		Path: s[0], Dir: s[1], Filter: s[2], Fallback: s[3], Cgroup: s[4],
		Args: d.list(), Env: d.list(), Scratch: d.list(), OwnFiles: d.list(),
	}
}

// Step is a stage in a child's life.
type Step int32

// Confined and Ended report progress. The others report the step that failed.
const (
	Confined Step = iota // the value is the child's pid; the seccomp listener comes with it
	Ended                // the value is the wait status
	Forking              // from here on the value is an errno
	DroppingPrivileges
	EnteringFolder
	ApplyingLandlock
	ApplyingSeccomp
	Executing
)

// Note is a message to Paddock.
type Note struct {
	Step  Step
	Value int32
}

// Bytes is the note's own memory, to read it into or write it from.
func (n *Note) Bytes() []byte { return (*[unsafe.Sizeof(*n)]byte)(unsafe.Pointer(n))[:] }
