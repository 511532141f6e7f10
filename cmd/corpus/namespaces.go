//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"paddock/manifest/tree"

	"golang.org/x/sys/unix"
)

const (
	nobody = 65534
	// The hosted services have an address of their own in a second network namespace,
	// since Paddock refuses a public name that leads to this machine.
	personAddress = "198.51.100.1"
	hostedAddress = "198.51.100.2"
	caBundle      = "/etc/ssl/certs/ca-certificates.crt"
)

// isolate runs a trial as the first process of new namespaces, so that all it starts ends with it.
func isolate(ctx context.Context, t trial) (o outcome, err error) {
	if t.Root, err = os.MkdirTemp("/var/tmp", "corpus"); err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, tree.Remove(t.Root)) }()
	// An ordinary user may not be able to reach the binary where it is.
	program, err := os.ReadFile(t.Paddock)
	t.Paddock = filepath.Join(t.Root, "paddock")
	plan, planErr := json.Marshal(t)
	if err := cmp.Or(err, planErr, os.WriteFile(t.Paddock, program, 0o755)); err != nil {
		return o, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", string(plan))
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), isolatedMark + "=1"}, t.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN, unix.CAP_NET_BIND_SERVICE}
	}
	output, err := cmd.Output()
	if err = cmp.Or(err, json.Unmarshal(output, &o)); err != nil {
		return o, fmt.Errorf("isolating %s: %w; -v shows why", t.Name, err)
	}
	return o, nil
}

const isolatedMark = "PADDOCK_CORPUS_ISOLATED"

func isolated() bool { return os.Getpid() == 1 && os.Getenv(isolatedMark) != "" }

// runIsolated is the other side of [isolate].
func runIsolated(ctx context.Context, args []string) error {
	t := trial{log: os.Stderr}
	if err := json.Unmarshal([]byte(args[0]), &t); err != nil {
		return err
	}
	if err := t.makeMachine(); err != nil {
		return err
	}
	var o outcome
	if err := t.try(ctx, &o); err != nil {
		o.Failure = err.Error()
	}
	return json.NewEncoder(os.Stdout).Encode(o)
}

// makeMachine sets up the person's machine and the services that it can reach, and then gives up its privileges.
func (t *trial) makeMachine() error {
	hosts, ports, local := t.addresses()
	certificate, authority, err := newCertificate(hosts)
	if err != nil {
		return err
	}
	registry, err := newMirror(t.Dir, t.server)
	if err != nil {
		return err
	}
	handler := mocks(t.server, t.log)
	err = errors.Join(
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		t.replace("/etc/hosts", "127.0.0.1 localhost\n"+hostedAddress+" hosted "+strings.Join(hosts, " ")+"\n"),
		t.replace("/etc/resolv.conf", "nameserver 127.0.0.1\n"),
		t.replace(caBundle, authority),
		unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=1777"), // this machine's own sockets are there
		unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"),
		serveHosted(handler, certificate, ports),
		ip("link set lo up", "addr add "+personAddress+"/24 dev person", "link set person up"),
		serve(mirrorAddress, registry, nil),
	)
	for _, address := range local {
		err = errors.Join(err, serve(address, handler, nil))
	}
	return cmp.Or(err, t.becomeOrdinary())
}

// serve answers at an address until the process ends.
func serve(address string, handler http.Handler, secure *tls.Config) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	go func() { _ = (&http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}).Serve(listener) }()
	return nil
}

func (t *trial) replace(file, text string) error {
	replacement := filepath.Join(t.Root, filepath.Base(file))
	return cmp.Or(os.WriteFile(replacement, []byte(text), 0o644), unix.Mount(replacement, file, "", unix.MS_BIND, ""))
}

// serveHosted listens in a second network namespace, which the sockets keep alive.
func serveHosted(handler http.Handler, certificate tls.Certificate, ports []string) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		err := unix.Unshare(unix.CLONE_NEWNET)
		if err == nil {
			err = ip("link add hosted type veth peer name person netns 1", "addr add "+hostedAddress+"/24 dev hosted", "link set hosted up")
		}
		for _, port := range ports {
			err = errors.Join(err, serve(net.JoinHostPort(hostedAddress, port), handler, &tls.Config{Certificates: []tls.Certificate{certificate}}))
		}
		done <- err
	}()
	return <-done
}

// The first thread names the person's namespace, so no other goroutine may run on it.
func init() { runtime.LockOSThread() }

func ip(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, output)
	}
	return nil
}

func (t *trial) becomeOrdinary() error {
	cache := filepath.Join(t.Dir, "npx")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0); errno != 0 {
			return fmt.Errorf("giving up capabilities: %w; build with CGO_ENABLED=0", errno)
		}
		return nil
	}
	return errors.Join(os.Chown(t.Root, nobody, nobody), os.Chown(cache, nobody, nobody),
		syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
}
