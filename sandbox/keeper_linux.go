package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/sandbox/shim"
)

// keeper is Paddock's end of a process that runs package shim.
type keeper struct {
	pid    int
	launch *os.File
	leash  *os.File
}

// newKeeper passes on the command's streams, and then the descriptors given.
func newKeeper(command Command, descriptors []int) (*keeper, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	var passed []uintptr
	for _, file := range append([]*os.File{command.Stdin, command.Stdout, command.Stderr}, command.Extra...) {
		passed = append(passed, cmp.Or(file, null).Fd())
	}
	attributes := syscall.ProcAttr{Dir: "/", Env: shim.Environment(len(passed)), Sys: &syscall.SysProcAttr{Setsid: true}}

	k := &keeper{}
	for _, end := range []**os.File{&k.launch, &k.leash} {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			k.close()
			return nil, fmt.Errorf("make a socket to its keeper: %w", err)
		}
		defer unix.Close(pair[1])
		if end == &k.leash { // it is waited on for the child's whole life, and should not hold a thread
			_ = unix.SetNonblock(pair[0], true)
		}
		*end, passed = os.NewFile(uintptr(pair[0]), "keeper"), append(passed, uintptr(pair[1]))
	}
	for _, fd := range descriptors {
		passed = append(passed, uintptr(fd))
	}
	attributes.Files = passed
	// The name does not say paddock, so that killing Paddock by name spares the keepers.
	k.pid, err = syscall.ForkExec("/proc/self/exe", []string{"sandbox-keeper"}, &attributes)
	runtime.KeepAlive(command)
	if err != nil {
		k.close()
		return nil, fmt.Errorf("start its keeper: %w", err)
	}
	return k, nil
}

// run has the keeper start the child. The listener is -1 if the kernel gave none.
func (k *keeper) run(plan *shim.Plan) (pid, listener int, err error) {
	defer k.launch.Close()
	if _, err := k.launch.Write(plan.Encode()); err != nil {
		return 0, -1, fmt.Errorf("its keeper ended early: %w", err)
	}
	note, listener, err := k.receive()
	if err != nil {
		return 0, -1, fmt.Errorf("its keeper ended early: %w", err)
	}
	if note.Step == shim.Confined {
		pid = int(note.Value)
		if note, _, err = k.receive(); err != nil { // executing closed the socket
			return pid, listener, nil
		}
	}
	if listener >= 0 {
		_ = unix.Close(listener)
	}
	return 0, -1, explain(note, plan)
}

func (k *keeper) receive() (note shim.Note, attached int, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(int(k.launch.Fd()), note.Bytes(), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || n == 0 {
		return note, -1, cmp.Or(err, io.EOF)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return note, fds[0], nil
		}
	}
	return note, -1, nil
}

// explain turns a failed step into an error with its likely causes.
func explain(note shim.Note, plan *shim.Plan) error {
	errno := syscall.Errno(note.Value)
	switch note.Step {
	case shim.EnteringFolder:
		return fmt.Errorf("enter the folder %s: %w", plan.Dir, errno)
	case shim.Executing:
		return fmt.Errorf("%w%s", errno, likelyCause(errno, plan.Path))
	case shim.Forking:
		return fmt.Errorf("fork: %w", errno)
	case shim.DroppingPrivileges:
		return fmt.Errorf("drop privileges: %w; run `paddock doctor`", errno)
	case shim.ApplyingLandlock:
		return fmt.Errorf("apply Landlock: %w; run `paddock doctor`", errno)
	default:
		if plan.Fallback == "" {
			return needsBroker(false)
		}
		return fmt.Errorf("apply seccomp: %w; run `paddock doctor`", errno)
	}
}

func likelyCause(errno syscall.Errno, path string) string {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "; install the program, or approve the plugin again if it has moved"
	case info.IsDir():
		return "; it is a folder"
	case errno == unix.ENOENT:
		return "; the interpreter on its #! line or its loader is missing, or that line ends in a carriage return"
	case errno == unix.ENOEXEC:
		return "; it has no #! line, or was built for another kind of machine"
	case errno == unix.EACCES && info.Mode()&0o111 == 0:
		return fmt.Sprintf("; its mode is %v, so make it executable", info.Mode())
	case errno == unix.EACCES:
		return "; it or its interpreter lies outside what the child may read, belongs to another user, or is on a noexec mount"
	}
	return ""
}

// bePatient tells the keeper to leave the tree alone when its first process ends.
func (k *keeper) bePatient() { _, _ = k.leash.Write([]byte{0}) }

// kill tells the keeper to kill the tree.
func (k *keeper) kill() {
	if connection, err := k.leash.SyscallConn(); err == nil {
		_ = connection.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
}

// wait returns the first process's status once the tree is gone. It fails if
// the keeper itself was killed.
func (k *keeper) wait() (syscall.WaitStatus, error) {
	var note shim.Note
	_, err := io.ReadFull(k.leash, note.Bytes())
	return syscall.WaitStatus(note.Value), err
}

func (k *keeper) close() {
	_, _ = k.launch.Close(), k.leash.Close()
}

// dismiss lets the keeper exit, and reaps it.
func (k *keeper) dismiss() {
	k.close()
	for {
		if _, err := syscall.Wait4(k.pid, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
