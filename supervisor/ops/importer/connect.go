package importer

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"paddock/manifest/harness"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

var errNoHome = errors.New("there is no home folder to hold Paddock's entry; set HOME")

// Connect adds Paddock to a harness's user file, with flags for serve. It returns the file, and the edit if one was needed.
func Connect(st *state.State, h harness.Harness, flags []string) (harness.File, []Edit, error) {
	p := &Plan{Edits: []Edit{}, state: st, site: siteOf("")}
	file, err := p.userFile(h)
	if err != nil {
		return file, nil, err
	}
	err = p.edit(file, func(c *harness.Config, e *Edit) error {
		e.Connected = true
		name, err := p.connect(c, flags)
		if own, _ := c.Entry(name); err == nil {
			err = blockedBy(h, slices.DeleteFunc(c.Settings(p.site).Switches(own), func(s harness.Switch) bool { return s.Workspace != "" }))
		}
		return err
	})
	return file, p.Edits, err
}

func (p *Plan) userFile(h harness.Harness) (harness.File, error) {
	files := h.Files(siteOf(""))
	if len(files) == 0 {
		return harness.File{}, errNoHome
	}
	return files[max(0, slices.IndexFunc(files, func(f harness.File) bool { return exists(f.Path) && !f.IsGeneral() }))], nil
}

// places returns the files that get Paddock's entry when a file's servers move. The harness will use the first one's.
func (p *Plan) places(file harness.File) ([]harness.File, error) {
	user, err := p.userFile(file.Harness)
	own, connected := ownEntry(user)
	switch {
	case file.Layer == harness.User:
		return []harness.File{file}, nil
	case connected && (len(flagsOf(own.Args)) > 0 || own.DisabledTools != nil || own.OnlyTools != nil):
		return []harness.File{user}, nil // another entry would take its place, and serve more
	case file.Harness != harness.ClaudeCode && p.portable():
		return []harness.File{file}, nil
	case file.Harness != harness.ClaudeCode:
		return []harness.File{user}, err
	}
	places := []harness.File{file}
	if file.Layer == harness.Project && !p.portable() {
		places = []harness.File{{Harness: file.Harness, Layer: harness.Local, Path: user.Path, Workspace: file.Workspace}, file}
	} else {
		err = nil
	}
	// Claude Code warns unless its scopes agree on the command.
	if connected && p.servesAll(own) {
		places = append(places, user)
	}
	return places, err
}

func ownEntry(f harness.File) (own harness.Entry, found bool) {
	if f.Path == "" {
		return own, false
	}
	c, err := f.Read()
	if err == nil {
		own, found = c.Entry(harness.OwnName)
	}
	return own, found && isPaddock(own)
}

// own returns the entry of Paddock's by which the harness will reach a file's servers.
func (p *Plan) own(file harness.File) (harness.Entry, error) {
	places, err := p.places(file)
	if err != nil {
		return harness.Entry{}, err
	}
	c, err := readOrNew(places[0])
	if err != nil {
		return harness.Entry{}, err
	}
	name, err := p.connect(c, nil)
	own, _ := c.Entry(name)
	return own, err
}

// checkAllowed fails if the harness would not start Paddock somewhere that it starts a server, which has these switches.
// Import does not extend a list of allowed servers, since Paddock's entry would let every plugin past it.
func (p *Plan) checkAllowed(s *Server, switches []harness.Switch) error {
	own, known := p.owns[s.File]
	if !known {
		var err error
		if own, err = p.own(s.File); err != nil {
			return err
		}
		p.owns[s.File] = own
	}
	return blockedBy(s.Harness, slices.DeleteFunc(s.settings.Switches(own), func(blocking harness.Switch) bool {
		return slices.ContainsFunc(switches, func(off harness.Switch) bool { return off.Workspace == blocking.Workspace })
	}))
}

func blockedBy(h harness.Harness, switches []harness.Switch) error {
	switch {
	case len(switches) == 0:
		return nil
	case switches[0].Lacks == "":
		return fmt.Errorf("%s would not start Paddock, because of %s; change that and try again", h.Title(), switches[0])
	}
	return fmt.Errorf("%s would not start Paddock; to allow it, and so every plugin that you approve, add %s to %s and try again", h.Title(), switches[0].Lacks, switches[0])
}

// warnOfProfile says so if Paddock's entry in a file serves only a profile, which the server may not be in.
func (s *Server) warnOfProfile(c *harness.Config) {
	own, _ := c.Entry(harness.OwnName)
	if i := slices.Index(own.Args, "--profile"); i >= 0 && i+1 < len(own.Args) {
		s.Notes = append(s.Notes, fmt.Sprintf("%s is served only the profile %s; if that names its plugins, run `%s`",
			c.Harness.Title(), own.Args[i+1], plugin.ShellLine("paddock", "profile", "add", own.Args[i+1], s.Plugin)))
	}
}

// portable reports whether plain `paddock serve` is this binary with this state, even in a harness's bare environment.
func (p *Plan) portable() bool {
	found, _ := exec.LookPath(harness.OwnName)
	self, _ := os.Executable()
	return sameFile(found, self) && sameFile(p.state.Dir, filepath.Join(p.site.Home, ".local", "share", "paddock"))
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// ownPath prefers the link on PATH to its target, which a package manager moves at each upgrade.
func ownPath() (string, error) {
	self, err := os.Executable()
	if found, _ := exec.LookPath(harness.OwnName); sameFile(found, self) {
		return found, nil
	}
	return self, err
}

// isPaddock also knows an earlier version's binary that kept the name it was downloaded under, such as paddock_0.1.0_linux_amd64.
func isPaddock(e harness.Entry) bool {
	self, _ := os.Executable()
	named, _ := regexp.MatchString(`^`+harness.OwnName+`([-_]v?\d.*)?$`, filepath.Base(e.Command))
	return (named || sameFile(e.Command, self)) && slices.Contains(e.Args, "serve")
}

// connect adds Paddock's entry, or mends the one that is there, and returns its name. With no flags for serve, an
// entry keeps its own.
func (p *Plan) connect(c *harness.Config, flags []string) (name string, err error) {
	existing, present := c.Entry(harness.OwnName)
	if present && !isPaddock(existing) {
		return "", fmt.Errorf("%s has another server named %s; rename that", c.Path, harness.OwnName)
	}
	if i := slices.IndexFunc(c.Entries, p.servesAll); !present && flags == nil && i >= 0 {
		return c.Entries[i].Name, nil
	}
	if flags == nil {
		flags = flagsOf(existing.Args)
	}
	own, err := p.entryFor(c.File, flags)
	if err != nil {
		return "", err
	}
	env := maps.Clone(existing.Env)
	if present {
		maps.Copy(env, own.Env)
	}
	if existing.Command == own.Command && slices.Equal(existing.Args, own.Args) && maps.Equal(env, existing.Env) && !existing.Disabled {
		return harness.OwnName, nil
	}
	return harness.OwnName, c.Connect(own)
}

// entryFor returns Paddock's entry for a file. A project's has no path of this machine.
func (p *Plan) entryFor(f harness.File, flags []string) (harness.Entry, error) {
	own := harness.Entry{Command: harness.OwnName, Args: []string{"serve"}}
	path, err := ownPath()
	switch {
	case f.Layer == harness.Project:
		if (f.Harness == harness.Cursor || f.Harness == harness.VSCode) && !slices.Contains(flags, "--workspace") {
			own.Args = append(own.Args, "--workspace", "${workspaceFolder}")
		}
	case f.Harness == harness.ClaudeCode && filepath.Base(path) == harness.OwnName:
		// Claude Code warns if the user's command differs from a project's, and does not compare their variables.
		own.Env = map[string]string{"PATH": filepath.Dir(path) + ":${PATH}", homeVariable: p.state.Dir}
	default:
		own.Command, own.Args = path, append(own.Args, "--home", p.state.Dir)
	}
	own.Args = append(own.Args, flags...)
	return own, err
}

const homeVariable = "PADDOCK_HOME"

// servesAll reports whether an entry, under whatever name, is this Paddock whole.
func (p *Plan) servesAll(e harness.Entry) bool {
	return isPaddock(e) && !e.Disabled && (slices.Equal(e.Args, []string{"serve", "--home", p.state.Dir}) ||
		len(e.Args) == 1 && (e.Env[homeVariable] == p.state.Dir || e.Env[homeVariable] == "" && p.portable()))
}

// flagsOf returns the arguments of Paddock's entry that the person added.
func flagsOf(args []string) []string {
	if i := slices.Index(args, "--home"); i >= 0 {
		args = slices.Concat(args[:i], args[min(i+2, len(args)):])
	}
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "serve" })
}
