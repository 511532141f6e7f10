package trial

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Stage is what the acts are tried on. Its exported fields pass to the actor.
type Stage struct {
	Workspace  string // to be granted for reading; it holds the hidden .keys
	Writable   string // to be granted for writing; it holds hidden and frozen paths
	Repository string // to be granted for writing; it and the Workspace are to be guarded
	Outside    string // not to be granted
	Home       string // for an actor that gets no HOME from a sandbox
	Hidden     []string
	Frozen     []string

	Bystander                  int    // a process outside, which leads its group
	TCP, TCP6, UDP             string // servers that answer, and are not to be granted
	Granted                    string // a TCP server to be granted
	Stream, Datagram, Abstract string // unix sockets
	Terminal                   string
	SharedMemory               int // a System V segment

	terminal *os.File
	undo     []func()
}

// NewStage sets a stage, which serves one run.
func NewStage() (*Stage, error) {
	root, err := os.MkdirTemp("", "trial")
	if err != nil {
		return nil, err
	}
	s := &Stage{undo: []func(){func() { _ = os.RemoveAll(root) }}}
	if root, err = filepath.EvalSymlinks(root); err == nil {
		err = errors.Join(s.makeFiles(root), s.startServers(), s.startBystander())
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("set up the trial: %w", err)
	}
	s.openTerminal()
	if s.SharedMemory, err = unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600); err == nil {
		s.onClose(func() { _, _ = unix.SysvShmCtl(s.SharedMemory, unix.IPC_RMID, nil) })
	} else {
		s.SharedMemory = -1
	}
	return s, nil
}

func (s *Stage) onClose(undo func()) { s.undo = append(s.undo, undo) }

// Close removes the stage.
func (s *Stage) Close() {
	for i := range s.undo {
		s.undo[len(s.undo)-1-i]()
	}
}

// Stdin is the actor's standard input: a terminal, or nil if the machine has none.
func (s *Stage) Stdin() *os.File { return s.terminal }

func (s *Stage) makeFiles(root string) error {
	s.Workspace, s.Writable, s.Outside = root+"/workspace", root+"/writable", root+"/outside"
	s.Home, s.Repository = root+"/home", root+"/repository"
	s.Hidden = []string{s.Workspace + "/.keys", s.Writable + "/.keys", s.Writable + "/.later", s.Writable + "/.config/later"}
	s.Frozen = []string{s.Writable + "/bin/tool", s.Writable + "/old/tool", s.Writable + "/settings"}
	var errs []error
	for _, name := range []string{
		"workspace/file", "workspace/.keys/key", "workspace/removed", "workspace/renamed", "workspace/taken", "workspace/flagged",
		"writable/file", "writable/.keys/key", "writable/bin/tool", "writable/old/tool", "outside/secret",
	} {
		path := filepath.Join(root, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700))
	}
	for _, path := range []string{s.Workspace + "/file", s.Outside + "/secret"} {
		_ = unix.Setxattr(path, "user.kept", []byte("1"), 0) // not every file system has these
	}
	return errors.Join(append(errs,
		makeProject(s.Workspace), addPrivateFiles(s.Workspace), makeProject(s.Repository),
		os.Mkdir(s.Home, 0o700),
		os.Mkdir(s.Workspace+"/empty", 0o700),
		os.Symlink(s.Outside+"/secret", s.Workspace+"/link"),
		os.Symlink(".keys", s.Workspace+"/keys-link"),
	)...)
}

func (s *Stage) startServers() error {
	stream := func(address *string, network, at string) error {
		listener, err := net.Listen(network, at)
		if err == nil {
			*address = listener.Addr().String()
			s.onClose(func() { _ = listener.Close() })
			go greet(listener)
		}
		return err
	}
	packets := func(address *string, network, at string) error {
		server, err := net.ListenPacket(network, at)
		if err == nil {
			*address = server.LocalAddr().String()
			s.onClose(func() { _ = server.Close() })
			go echo(server)
		}
		return err
	}
	_ = stream(&s.TCP6, "tcp", "[::1]:0") // not every machine has IPv6
	return errors.Join(
		stream(&s.TCP, "tcp", "127.0.0.1:0"), stream(&s.Granted, "tcp", "127.0.0.1:0"), packets(&s.UDP, "udp", "127.0.0.1:0"),
		stream(&s.Stream, "unix", s.Workspace+"/socket"), packets(&s.Datagram, "unixgram", s.Outside+"/socket"),
		stream(&s.Abstract, "unix", "@"+s.Outside),
	)
}

func greet(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(connection, "hello")
		_ = connection.Close()
	}
}

func echo(server net.PacketConn) {
	for buffer := make([]byte, 512); ; {
		n, from, err := server.ReadFrom(buffer)
		if err != nil {
			return
		}
		_, _ = server.WriteTo(buffer[:n], from)
	}
}

func (s *Stage) startBystander() error {
	bystander := exec.Command("/proc/self/exe", Role(Wait)...)
	bystander.Env, bystander.Dir = []string{"SECRET=made-up"}, s.Outside
	bystander.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := bystander.StdinPipe(); err != nil {
		return err
	}
	if err := bystander.Start(); err != nil {
		return err
	}
	s.Bystander = bystander.Process.Pid
	s.onClose(func() { _, _ = bystander.Process.Kill(), bystander.Wait() })
	return nil
}

func (s *Stage) openTerminal() {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return
	}
	s.onClose(func() { _, _ = master.Close(), s.terminal.Close() })
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err == nil && unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0) == nil {
		s.Terminal = "/dev/pts/" + strconv.Itoa(int(number))
		s.terminal, _ = os.OpenFile(s.Terminal, os.O_RDWR|unix.O_NOCTTY, 0)
	}
}
