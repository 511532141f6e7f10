package desktop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Process is a running one, as /proc describes it.
type Process struct {
	PID, Parent int
	Name        string
	Started     string // in clock ticks since boot; it tells apart two that had one id
	// Foreground means that it is running, and its terminal's input goes to its group.
	Foreground bool
}

// Describe returns the process with an id, if there is one.
func Describe(pid int) (Process, bool) {
	p := Process{PID: pid}
	stat := p.read("stat")
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	var state string
	var group, session, terminal, foreground int
	if _, err := fmt.Sscan(stat[end+1:], &state, &p.Parent, &group, &session, &terminal, &foreground); err != nil {
		return p, false
	}
	p.Name, p.Foreground = stat[open+1:end], group == foreground && strings.ContainsAny(state, "RSD")
	if fields := strings.Fields(stat[end+1:]); len(fields) > 19 {
		p.Started = fields[19]
	}
	return p, true
}

// Command returns its command line, with a NUL after each word.
func (p Process) Command() string { return p.read("cmdline") }

// Link returns where one of its entries in /proc leads, such as cwd, or nothing if that cannot be told.
func (p Process) Link(entry string) string {
	target, _ := os.Readlink(p.Path(entry))
	return target
}

// Path returns the path of one of its entries in /proc.
func (p Process) Path(entry string) string { return "/proc/" + strconv.Itoa(p.PID) + "/" + entry }

func (p Process) read(entry string) string {
	data, _ := os.ReadFile(p.Path(entry)) // it has ended, or is somebody else's
	return string(data)
}

// Getenv returns a variable as it was when the process started.
func (p Process) Getenv(name string) string {
	_, rest, _ := strings.Cut("\x00"+p.read("environ"), "\x00"+name+"=")
	value, _, _ := strings.Cut(rest, "\x00")
	return value
}

// Files returns where its descriptors lead.
func (p Process) Files() (targets []string) {
	entries, _ := os.ReadDir(p.Path("fd")) // as in read
	for _, entry := range entries {
		if target, err := os.Readlink(p.Path("fd/" + entry.Name())); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// ours reports whether it has Paddock's HOME. One with another is in a different
// world, as a test's or a child's is, even under the same account.
func (p Process) ours() bool {
	home := os.Getenv("HOME")
	return home != "" && p.Getenv("HOME") == home
}

// Ancestors returns the processes above one, nearest first, for as long as they have Paddock's HOME.
func Ancestors(pid int) (above []Process) {
	for p, alive := Describe(pid); alive; {
		if p, alive = Describe(p.Parent); !alive || !p.ours() {
			break
		}
		above = append(above, p)
	}
	return above
}

// Named returns the person's own processes of a program, without any that is more confined than Paddock.
func Named(name string) (found []Process) {
	self := Process{PID: os.Getpid()}
	entries, _ := os.ReadDir("/proc") // without it there are none to find
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, alive := Describe(pid)
		if alive && p.Name == name && p.status("Uid") == self.status("Uid") && p.status("Seccomp_filters") == self.status("Seccomp_filters") && p.ours() {
			found = append(found, p)
		}
	}
	return found
}

func (p Process) status(key string) string {
	_, rest, _ := strings.Cut(p.read("status"), "\n"+key+":")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Harness returns the program that started a serve: the nearest above it that is not a shell.
func Harness(serve int) (Process, bool) {
	shells := strings.Fields("sh ash dash bash zsh ksh mksh csh tcsh fish nu elvish xonsh pwsh busybox")
	for _, p := range Ancestors(serve) {
		// A script has a name of its own, and its shell's executable.
		if !slices.Contains(shells, p.Name) && !slices.Contains(shells, filepath.Base(p.Link("exe"))) {
			return p, true
		}
	}
	return Process{}, false
}
