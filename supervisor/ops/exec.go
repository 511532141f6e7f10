package ops

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/sandbox"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
	"paddock/supervisor/state"
)

// Exec runs a command of the person's in place of one of a plugin's children,
// with that child's sandbox, HOME, folder and environment. The command gives
// Args, the streams and Refused.
func Exec(ctx context.Context, s *state.State, p *plugin.Plugin, child plugin.Child, command sandbox.Command) (sandbox.Exit, error) {
	if !p.Approved {
		return sandbox.Exit{}, fmt.Errorf("%s has no sandbox until it is approved; run `paddock approve %[1]s`", p.Name)
	}
	scratch, err := s.NewWorkFolder()
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer scratch.Release()
	launch, err := policy.For(p, child, s.Site(p.Workspace), filepath.Join(scratch.Dir, "home"))
	if err == nil {
		err = os.MkdirAll(launch.Policy.Home, 0o700)
	}
	if err != nil {
		return sandbox.Exit{}, fmt.Errorf("%s: %w", p.Title(child.Name), err)
	}
	command.Dir, command.Env, launch.Policy.Thorough = launch.Command.Dir, launch.Command.Env, true
	if command.Path, err = lookPath(p, command); err != nil {
		return sandbox.Exit{}, err
	}
	process, err := sandbox.Start(launch.Policy, command)
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(time.Second) })()
	return process.Wait(), nil
}

// lookPath finds a command's program as the child would: in its package, or on its own PATH.
func lookPath(p *plugin.Plugin, command sandbox.Command) (string, error) {
	finder, name := newFinder(), command.Args[0]
	if p.HasFile(name) {
		name = filepath.Join(p.Dir, name)
	}
	for _, pair := range command.Env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			finder.Path, finder.Dir = path, command.Dir
		}
	}
	found, err := finder.Find(name)
	if err != nil {
		return "", fmt.Errorf("the sandbox of %s has no program %s; to add one, run `%s`", p.Name, name, plugin.ShellLine("paddock", "grant", p.Name, "exec:"+name))
	}
	return found.Path, nil
}

// FindChild returns one of the things that a plugin runs, by the name of a server
// or a run tool, or "main". With no name it returns the first.
func FindChild(p *plugin.Plugin, name string) (plugin.Child, error) {
	children, names := slices.DeleteFunc(slices.Clone(p.Children), func(c plugin.Child) bool { return c.Kind == plugin.Run }), []string{}
	for _, child := range children {
		names = append(names, child.Name)
	}
	for _, tool := range p.Manifest.Tools {
		if len(tool.Run) > 0 {
			children, names = append(children, plugin.RunChild(tool)), append(names, tool.Name)
		}
	}
	i := slices.IndexFunc(names, func(own string) bool { return name == "" || name == own || name == p.Name+"."+own })
	switch {
	case len(names) == 0:
		return plugin.Child{}, fmt.Errorf("%s runs nothing, so it has no sandbox", p.Name)
	case i < 0:
		return plugin.Child{}, fmt.Errorf("%s runs nothing named %q; it has %s", p.Name, name, strings.Join(names, ", "))
	case children[i].Kind == plugin.Module:
		return plugin.Child{}, fmt.Errorf("the main of %s is a WebAssembly module, so it has no sandbox to run a command in; `paddock logs %[1]s` has its stderr", p.Name)
	}
	return children[i], nil
}
