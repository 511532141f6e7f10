package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/capability"
	"paddock/manifest/tree"
	"paddock/sandbox"
	"paddock/supervisor"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

// A process is one confined process tree, with what it was started from.
type process struct {
	*supervisor.Process
	launch  policy.Launch
	grants  capability.Set // at its start
	paths   sandbox.Policy // with those that it has been given since
	scratch string         // its HOME, if that does not last
	host    *hostLine      // nil unless it has the host API
}

// launch starts a child of a snapshot. The error follows the child's name.
func (g *Group) launch(snapshot *plugin.Plugin, child plugin.Child, j *journal) (*process, error) {
	started, err := g.tryLaunch(snapshot, child, j)
	if err != nil {
		return nil, fmt.Errorf("could not start: %s", g.log.Mask(err.Error()))
	}
	return started, nil
}

func (g *Group) tryLaunch(snapshot *plugin.Plugin, child plugin.Child, j *journal) (*process, error) {
	started, err := g.prepare(snapshot, child)
	if err != nil {
		return nil, err
	}
	confinement, command := g.confine(started.launch, child, j)
	if started.host, err = g.offerHost(child, &command, j); err == nil {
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
func (g *Group) prepare(snapshot *plugin.Plugin, child plugin.Child) (_ *process, err error) {
	prepared := &process{grants: snapshot.Grants}
	if _, lasts := snapshot.Home(child); !lasts {
		if prepared.scratch, err = g.scratchHome(); err != nil {
			return nil, err
		}
	}
	if prepared.launch, err = policy.For(snapshot, child, g.env.State.Site(snapshot.Workspace), prepared.scratch); err == nil {
		prepared.paths, err = prepared.launch.Policy, checkUnmoved(snapshot.Name, prepared.launch)
	}
	if err != nil {
		prepared.cleanUp()
	}
	return prepared, err
}

// confine returns a launch for the sandbox, which tells j what it refuses.
func (g *Group) confine(launch policy.Launch, child plugin.Child, j *journal) (sandbox.Policy, sandbox.Command) {
	launch.Policy.Absent, launch.Command.Mock = g.env.State.Throwaway, g.env.State.Mock
	g.env.Active()
	launch.Policy.Thorough = g.env.Refused != nil || launch.Policy.Absent
	launch.Command.Requested = j.requested
	launch.Command.Refused = func(refusal sandbox.Refusal) { j.refused(child, refusal) }
	launch.Command.Ask = func(ctx context.Context, act sandbox.Refusal) bool { return j.hold(ctx, child, act) }
	return launch.Policy, launch.Command
}

func (g *Group) scratchHome() (string, error) {
	work, err := g.env.WorkFolder()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(work.Dir, "home")
}

// checkUnmoved makes sure that the paths recorded at approval still mean what they meant.
func checkUnmoved(name string, launch policy.Launch) error {
	if _, err := os.Stat(launch.Command.Path); err != nil {
		return fmt.Errorf("its program is no longer at %s; run `paddock approve %s` to find it again", launch.Command.Path, name)
	}
	for _, path := range slices.Concat(launch.Policy.Read, launch.Policy.Write) {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			return fmt.Errorf("%s now leads to %s, which was not approved; run `paddock approve %s` to review that", path, target, name)
		}
	}
	return nil
}

// cleanUp follows the end of the process. What it cannot remove goes with the session's work folder.
func (p *process) cleanUp() {
	p.host.close()
	if p.scratch != "" {
		_ = tree.Remove(p.scratch)
	}
}
