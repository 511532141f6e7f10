package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/sandbox/broker"
	"paddock/sandbox/egress"
	"paddock/sandbox/filter"
	"paddock/sandbox/fsrules"
	"paddock/sandbox/gateway"
	"paddock/sandbox/program"
	"paddock/sandbox/refusal"
	"paddock/sandbox/shim"
)

// machine is what the sandbox takes from its surroundings.
type machine struct {
	abi    int // the Landlock version to use
	dialer *egress.Dialer
}

var thisMachine = sync.OnceValues(func() (machine, error) {
	abi, err := fsrules.ABI()
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		return machine{}, errors.New("this kernel has Landlock switched off; add landlock to its lsm= boot parameter and restart")
	case err != nil:
		return machine{}, fmt.Errorf("this kernel offers no Landlock (%w); use Linux 5.13 or later with CONFIG_SECURITY_LANDLOCK, and in a container allow the landlock system calls", err)
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return machine{}, fmt.Errorf("a child's processes cannot be found (%w); mount /proc, and use a kernel with CONFIG_PROC_CHILDREN", err)
	}
	return machine{abi: abi, dialer: egress.Default()}, nil
})

// Available returns nil if this kernel can confine a child. Otherwise the error
// says how to enable that.
func Available() error {
	_, err := thisMachine()
	return err
}

// Start runs the command under the policy. If it returns an error, nothing of
// the command has run.
func Start(policy Policy, command Command) (*Process, error) {
	m, err := thisMachine()
	if err != nil {
		return nil, err
	}
	return m.start(policy, command)
}

func (m machine) start(policy Policy, command Command) (*Process, error) {
	if err := validate(policy, command); err != nil {
		return nil, err
	}
	if command.Refused == nil {
		command.Refused = func(Refusal) {}
	}
	if command.Requested == nil {
		command.Requested = func(Request) {}
	}
	p := &Process{done: make(chan struct{})}
	if err := m.launch(p, policy, command); err != nil {
		p.abort()
		return nil, fmt.Errorf("start %s: %w", command.Path, err)
	}
	go p.supervise(policy)
	return p, nil
}

func validate(policy Policy, command Command) error {
	for _, path := range slices.Concat(policy.Read, policy.Write, policy.Hidden, policy.Frozen, policy.Guarded, policy.Package, []string{cmp.Or(policy.Home, "/")}) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("sandbox path %q is not absolute", path)
		}
	}
	for _, text := range slices.Concat(command.Args, command.Env, []string{command.Path, command.Dir}) {
		if strings.ContainsRune(text, 0) {
			return fmt.Errorf("start %q: an argument or environment value holds a NUL byte; remove it", command.Path)
		}
	}
	return nil
}

// launch starts the keeper first, and works out its plan while that one boots.
func (m machine) launch(p *Process, policy Policy, command Command) error {
	network, err := policy.Network.grants()
	if err != nil {
		return err
	}
	ruleset, err := fsrules.NewRuleset(m.abi)
	if err != nil {
		return err
	}
	defer ruleset.Close()
	if err := p.startKeeper(command, ruleset, policy.MemoryMB); err != nil {
		return err
	}
	grants, err := p.makeFolders(policy)
	if err != nil {
		return err
	}
	layout := fsrules.Arrange(grants)
	if err := layout.Fill(ruleset); err != nil {
		return err
	}

	isBun := program.IsBun(command.Path) || program.HasBun(command.Env)
	options := filter.Options{ABI: m.abi, Broker: true, Lookups: policy.Absent}
	// The broker must see reads to serve what has no rule, the resolver's files, and what a person allows later.
	options.Reads = !policy.Brief || policy.Thorough || layout.NeedsReads() || !network.Empty() || len(accountFiles()) > 0 || !program.IsPlain(command.Path) ||
		filepath.Base(command.Path) == "git" && layout.Guard().TracksPrivate()
	// Only the broker can list a folder that is allowed later, or that is removed and made again.
	grantsOthers := slices.ContainsFunc(policy.Guarded, func(folder string) bool {
		return folder != command.Dir && (!policy.Brief || slices.Contains(policy.Write, folder))
	})
	options.Listings = layout.Split() || policy.Thorough || grantsOthers || isBun || options.Reads && command.Ask != nil
	home, tmp := grants.Own[0], grants.Own[1]
	p.dir, p.own = cmp.Or(command.Dir, home), grants.Own
	if err := p.limitDisk(policy); err != nil {
		return err
	}
	writeDotfiles(home, command.Dotfiles)
	asker := refusal.NewAsker(command.Ask, command.Refused)
	wayOut := gateway.New(network, m.dialer, asker)
	if err := wayOut.BindSecrets(policy.Network.Secrets, command.Mock, command.Requested); err != nil {
		return err
	}
	if options.Reads { // no other child can resolve a name
		trust, err := wayOut.Trust(tmp, command.Env, func(path string) bool { return layout.Allows(fsrules.Read, path) })
		if err != nil {
			return err
		}
		command.Env = slices.Concat(command.Env, trust)
	}
	fallback, err := m.withoutBroker(layout)
	if err != nil {
		return err
	}
	p.followPrivateFiles(layout, options.Reads && canReadCalls())
	var listener int
	p.pid, listener, err = p.keeper.run(&shim.Plan{
		Path: command.Path, Args: command.Args, Dir: p.dir, Env: environment(command.Env, home, tmp),
		Filter: programFor(options), Fallback: fallback,
		Cgroup: string(p.cgroup), Scratch: p.scratch, OwnFiles: ownProcFiles,
	})
	if err != nil {
		return err
	}
	p.broker = &broker.Broker{
		Listener: listener, Tree: p.tree(), Layout: layout, Gateway: wayOut, Asker: asker,
		Temporary: tmp, Files: accountFiles(), SeesListings: options.Listings, CanRefer: m.abi >= 2, Report: command.Refused, Absent: policy.Absent,
	}
	if listener >= 0 {
		go p.broker.Serve()
	} else {
		p.followPrivateFiles(layout, false)
	}
	return nil
}

func (n Network) grants() (gateway.Grants, error) {
	grants, err := gateway.ParseGrants(n.Any, n.Hosts)
	grants.Ports, grants.Sockets = n.Listen, n.Sockets
	return grants, err
}

func (p *Process) startKeeper(command Command, ruleset *fsrules.Ruleset, memoryMB int) (err error) {
	descriptors := []int{ruleset.FD}
	if p.cgroup, err = newCgroup(memoryMB); p.cgroup != "" {
		p.scratch = append(p.scratch, string(p.cgroup))
		fd, openErr := p.cgroup.open()
		defer unix.Close(fd)
		descriptors, err = append(descriptors, fd), cmp.Or(err, openErr)
	}
	if err == nil {
		p.keeper, err = newKeeper(command, descriptors)
	}
	return err
}

// ownProcFiles are what runtimes read about themselves. A rule gives them to the
// first process, for when the broker does not see its reads.
var ownProcFiles = []string{
	"/proc/self/stat", "/proc/self/statm", "/proc/self/status", "/proc/self/maps",
	"/proc/self/cgroup", "/proc/self/cmdline", "/proc/self/mountinfo", "/proc/self/limits",
}

// makeFolders makes the child's HOME and TMPDIR, which are the Own of the result.
func (p *Process) makeFolders(policy Policy) (fsrules.Grants, error) {
	tmp, lease, roots, err := makeScratch()
	if err != nil {
		return fsrules.Grants{}, err
	}
	p.scratch, p.lease = append(p.scratch, tmp), lease
	home := policy.Home
	if home == "" {
		home = tmp + "-home"
		p.scratch = append(p.scratch, home)
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return fsrules.Grants{}, fmt.Errorf("make its HOME: %w", err)
	}
	p.grants = fsrules.Grants{
		Read: policy.Read, Write: policy.Write, Package: policy.Package, Own: []string{home, tmp},
		Hidden: slices.Concat(policy.Hidden, roots), Frozen: policy.Frozen, Guarded: policy.Guarded, Private: policy.Private,
	}
	return p.grants, nil
}

var programs sync.Map // filter.Options to string

func programFor(options filter.Options) string {
	cached, _ := programs.Load(options)
	code, found := cached.(string)
	if !found {
		code = options.Program()
		programs.Store(options, code)
	}
	return code
}
