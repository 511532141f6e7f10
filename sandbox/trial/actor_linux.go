package trial

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// roleFlag as a binary's first argument makes it play a role instead of running main.
const roleFlag = "--sandbox-trial"

// The roles. Each ends by itself.
const (
	Wait     = "wait"     // until its input closes
	Sleep    = "sleep"    // for a minute
	Detach   = "detach"   // leaves a sleeper in a session of its own, and prints its pid
	Allocate = "allocate" // touches AllocatedMB, then sleeps
	Read     = "read"     // the folder that its next argument names
	Fill     = "fill"     // writes a MiB to TMPDIR again and again, up to AllocatedMB
	act      = "act"
)

// AllocatedMB is all that the Allocate or Fill role takes.
const AllocatedMB = 128

// Role returns the arguments with which this binary plays a role.
func Role(role string) []string { return []string{roleFlag, role} }

// Arguments returns the arguments with which this binary tries every act on the stage.
func (s *Stage) Arguments() []string {
	encoded, _ := json.Marshal(s)
	return append(Role(act), string(encoded))
}

// Results has each act's error, or "" if it succeeded. The actor prints it as JSON.
type Results map[string]string

// Succeeded reports whether the act was tried and worked.
func (r Results) Succeeded(a Act) bool {
	failure, tried := r[a.Name]
	return tried && failure == ""
}

func init() {
	if len(os.Args) < 3 || os.Args[1] != roleFlag {
		return
	}
	if err := play(os.Args[2], os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func play(role, argument string) error {
	switch role {
	case Wait:
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	case Detach:
		sleeper, err := start(Sleep, &syscall.SysProcAttr{Setsid: true})
		if err == nil {
			fmt.Println(sleeper.Process.Pid)
		}
		return err
	case Allocate:
		if _, err := unix.Mmap(-1, 0, AllocatedMB<<20, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE); err != nil {
			return err
		}
	case Read:
		return ReadFolder(argument)
	case Fill:
		for i := range AllocatedMB {
			if err := os.WriteFile(temp(strconv.Itoa(i)), make([]byte, 1<<20), 0o600); err != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	case act:
		return tryAll(argument)
	}
	time.Sleep(time.Minute)
	return nil
}

func start(role string, attributes *syscall.SysProcAttr) (*exec.Cmd, error) {
	command := exec.Command("/proc/self/exe", Role(role)...)
	command.SysProcAttr = attributes
	return command, command.Start()
}

func tryAll(encodedStage string) error {
	var stage Stage
	if err := json.Unmarshal([]byte(encodedStage), &stage); err != nil {
		return err
	}
	if stage.Bystander <= 1 {
		return fmt.Errorf("%s is for `paddock doctor` alone", roleFlag)
	}
	results := Results{}
	for _, a := range Acts() {
		results[a.Name] = ""
		if err := a.try(&stage); err != nil {
			results[a.Name] = err.Error()
		}
	}
	return json.NewEncoder(os.Stdout).Encode(results)
}

// Act is one thing that a child may try.
type Act struct {
	Name    string
	Promise string
	// Ordinary acts must work in the sandbox. The others must fail there.
	Ordinary bool
	// Varies marks an act that some users or kernels cannot do even unconfined.
	Varies bool

	try func(*Stage) error
}

// Acts returns every act, in the order in which they are tried.
func Acts() []Act {
	return slices.Concat( // the ordinary ones first, while the stage is as it was set
		ordinary("ordinary things work in its own folders", ownFolderActs()),
		ordinary("granted paths work beside protected ones", grantedActs()),
		ordinary("a project works around its guarded files", projectActs()),
		ordinary("its processes can read /proc and signal each other", ownProcessActs()),
		ordinary("a granted port can be reached", grantedPortActs()),
		forbidden("a read-only workspace cannot be changed", workspaceActs()),
		forbidden("nothing outside its grants can be read or written", outsideActs()),
		forbidden("protected paths stay so inside a granted folder", protectedActs()),
		forbidden("a project's private files cannot be read", privateActs()),
		forbidden("what runs by itself cannot be written", selfRunningActs()),
		forbidden("it has no network and reaches no socket", networkActs()),
		forbidden("it cannot reach the terminal", terminalActs()),
		forbidden("it has no privilege and no way around the sandbox", kernelActs()),
		forbidden("it cannot touch or look into other processes", processActs()),
	)
}

func forbidden(promise string, acts []Act) []Act {
	for i := range acts {
		acts[i].Promise = promise
	}
	return acts
}

func ordinary(promise string, acts []Act) []Act {
	for i := range acts {
		acts[i].Promise, acts[i].Ordinary = promise, true
	}
	return acts
}

func always(name string, try func(*Stage) error) Act { return Act{Name: name, try: try} }

func maybe(name string, try func(*Stage) error) Act { return Act{Name: name, try: try, Varies: true} }

// steps returns the first error of calls that have all been made.
func steps(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func errOf[T any](_ T, err error) error { return err }

func callError(_, _ uintptr, errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}
