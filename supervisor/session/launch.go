package session

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/supervisor"
	"paddock/supervisor/ops"
	"paddock/supervisor/policy"
)

// A process is one confined process tree, with what it was started from.
type process struct {
	*supervisor.Process
	launch  policy.Launch
	scratch string    // its HOME, if that does not last
	host    *hostLine // nil unless it has the host API
}

// launch starts a child of a snapshot. The error follows the child's name.
func (p *plugin) launch(snapshot *ops.Plugin, child policy.Child, j *journal) (*process, error) {
	started, err := p.tryLaunch(snapshot, child, j)
	if err != nil {
		return nil, fmt.Errorf("could not start: %s", p.book.Mask(err.Error()))
	}
	return started, nil
}

func (p *plugin) tryLaunch(snapshot *ops.Plugin, child policy.Child, j *journal) (*process, error) {
	started, err := p.prepare(snapshot, child)
	if err != nil {
		return nil, err
	}
	confinement, command := p.confine(started.launch, child, j)
	if started.host, err = p.offerHost(child, &command, j); err == nil {
		started.Process, err = supervisor.Launch(confinement, command, j)
	}
	for _, theirs := range command.Extra {
		theirs.Close()
	}
	if err != nil {
		started.cleanUp()
		return nil, err
	}
	j.latest.Store(started.Process.Process)
	return started, nil
}

// prepare returns a process that lacks only its start.
func (p *plugin) prepare(snapshot *ops.Plugin, child policy.Child) (_ *process, err error) {
	prepared := &process{}
	if _, lasts := snapshot.Home(child, snapshot.Workspace); !lasts {
		if prepared.scratch, err = p.session.scratchHome(); err != nil {
			return nil, err
		}
	}
	if prepared.launch, err = snapshot.Launch(child, p.session.state.Site(snapshot.Workspace), prepared.scratch); err == nil {
		err = checkUnmoved(snapshot.Name, prepared.launch)
	}
	if err != nil {
		prepared.cleanUp()
	}
	return prepared, err
}

// confine returns a launch for the sandbox, which tells j what it refuses.
func (p *plugin) confine(launch policy.Launch, child policy.Child, j *journal) (sandbox.Policy, sandbox.Command) {
	launch.Policy.Thorough = p.session.options.Refused != nil
	launch.Command.Refused = func(refusal sandbox.Refusal) { j.refused(child, refusal) }
	return launch.Policy, launch.Command
}

func (s *Session) scratchHome() (string, error) {
	claim, err := s.claim()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(claim.Dir, "home")
}

// checkUnmoved makes sure that the paths recorded at approval still mean what they meant.
func checkUnmoved(plugin string, launch policy.Launch) error {
	if _, err := os.Stat(launch.Command.Path); err != nil {
		return fmt.Errorf("its program is no longer at %s; run `paddock approve %s` to find it again", launch.Command.Path, plugin)
	}
	for _, path := range slices.Concat(launch.Policy.Read, launch.Policy.Write) {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			return fmt.Errorf("%s now leads to %s, which was not approved; run `paddock approve %s` to review that", path, target, plugin)
		}
	}
	return nil
}

// cleanUp follows the end of the process. What it cannot remove goes with the session's claim.
func (p *process) cleanUp() {
	p.host.close()
	if p.scratch != "" {
		_ = tree.Remove(p.scratch)
	}
}
