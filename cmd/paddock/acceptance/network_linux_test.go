package acceptance

import (
	"flag"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var isolated = flag.Bool("isolated", false, "set by offline: this process has a network namespace of its own")

// offline runs body in a network namespace that has only loopback, so that a
// real harness can reach nothing but the test's own servers. Its mounts are its
// own too. It does so by running the test again in a new process, so call it first.
func offline(t *testing.T, body func()) {
	t.Helper()
	if *isolated {
		check(t, raiseLoopback())
		body()
		return
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run", only, "-isolated", "-paddock", binary(t))
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") && f.Name != "paddock" {
			cmd.Args = append(cmd.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd.SysProcAttr = newNamespaces()
	var output strings.Builder
	cmd.Stdout = io.MultiWriter(&output, t.Output())
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		lacking(t, "this user cannot make a network namespace: %v", err)
	}
	err := cmd.Wait()
	switch {
	case err == nil && strings.Contains(output.String(), "--- SKIP: "+t.Name()+" "):
		t.SkipNow()
	case err != nil || !strings.Contains(output.String(), "--- PASS: "+t.Name()+" "):
		t.Fatalf("in its own network: %v", err)
	}
}

func newNamespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	}
	return attr
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
