// Package importer moves the servers in harnesses' configuration files into Paddock, and back.
//
// Start with [Find], whose [Plan] changes nothing. After [Server.Install] for each server, the steps are [Plan.Build],
// [Plan.Start] and [Plan.Approve], with [Server.Answer] before each start. [Plan.Commit] then edits the files.
// [Connect] only adds Paddock's entry, and [Undo] reverses either.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/harness"
	"paddock/manifest/launcher"
	"paddock/sandbox/paths"
	"paddock/supervisor/ops"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

// A Plan is the servers that were found, and what has become of each.
type Plan struct {
	Servers []*Server `json:"servers"`
	Edits   []Edit    `json:"edits"`
	// Unread names the files that could not be read, and Notes what was not looked at.
	Unread []string `json:"unread,omitempty"`
	Notes  []string `json:"notes,omitempty"`

	options Options
	state   *state.State
	site    harness.Site
	owns    map[harness.File]harness.Entry // the entry of Paddock's that will serve each file's servers
}

// Options say what to import, and how.
type Options struct {
	Target    string   // a harness or a file; empty for every harness
	Workspace string   // may be empty
	Only      []string // the names of entries; empty for all
	NoRecipe  bool
	// BuildHosts are what builds may reach beyond the person's registries.
	BuildHosts []string
	// Unattended means that nobody reads what each server gets.
	Unattended bool
	// Untried moves a server although it is not known to work and its harness cannot ask for what it lacks.
	Untried bool
}

// A Verdict says how a server stands.
type Verdict string

// The verdicts.
const (
	Ready      Verdict = "ready"   // to be tried
	Starts     Verdict = "starts"  // confined, and lists its tools; no call has been made
	Untried    Verdict = "untried" // it starts, but keeps its entry until a call has worked
	NeedsInput Verdict = "needs input"
	Left       Verdict = "left"
)

// A Server is one entry of a harness's file.
type Server struct {
	harness.File
	Entry   string  `json:"entry"`
	Plugin  string  `json:"plugin,omitempty"`
	Runs    string  `json:"runs,omitempty"` // with no secret in it
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"` // why it keeps its entry
	Output  string  `json:"output,omitempty"` // the end of what it printed, if it failed
	// Gets is what it is granted, beyond running its program and offering its tools.
	Gets  capability.Set `json:"gets,omitempty"`
	Tools int            `json:"tools,omitempty"`
	// Unconfined means that the harness still uses it, outside the sandbox.
	Unconfined bool     `json:"unconfined"`
	Needs      []Input  `json:"needs,omitempty"`
	Secrets    []string `json:"secrets,omitempty"` // the keys of those that are taken from the entry
	Notes      []string `json:"notes,omitempty"`
	// Rules are the harness's settings that named its tools, and what is added to them.
	Rules []harness.Rule `json:"rules,omitempty"`

	plan     *Plan
	config   *harness.Config
	entry    harness.Entry
	settings *harness.Settings
	keys     map[string]any // for Paddock's entry
	draft    *draft
	manifest *manifest.Plugin

	installed, created, built bool // its plugin: it has one; this plan made it; this plan built it
	approved                  bool // before this plan
	review                    *ops.Review
	trial                     *ops.Trial
	proposals                 []ops.Proposal
	retry                     bool // it has been given more since its trial
	signInNeed                SignInNeed
	signInSettled             bool // the person has signed in during this plan, or does without
}

// An Input is a setting that a server cannot start without.
type Input struct {
	Key     string `json:"key"`
	Secret  bool   `json:"secret"`
	Command string `json:"command"` // that gives it
}

// Find reads the servers of harnesses' files, in the home folder and the workspace.
func Find(ctx context.Context, st *state.State, options Options) (*Plan, error) {
	p := &Plan{Servers: []*Server{}, Edits: []Edit{}, options: options, state: st, site: siteOf(options.Workspace), owns: map[harness.File]harness.Entry{}}
	if err := p.readFiles(); err != nil {
		return nil, err
	}
	for _, name := range options.Only {
		if len(p.Unread) == 0 && !slices.ContainsFunc(p.Servers, func(s *Server) bool { return s.Entry == name }) {
			return nil, fmt.Errorf("no harness lists a server %q here; `paddock import --dry-run` shows the servers that were found", name)
		}
	}
	p.addDependents()
	for _, s := range p.Servers {
		if s.Verdict != Ready {
			continue
		} else if err := s.prepare(); err != nil {
			s.Leave(err)
		}
	}
	if err := p.name(ctx); err != nil {
		return nil, err
	}
	p.keepTogether(func(s *Server) bool { return s.Verdict != Left })
	return p, nil
}

func (p *Plan) readFiles() error {
	files, err := p.files(p.options.Target)
	for _, file := range files {
		c, err := file.Read()
		if err == nil {
			p.read(c)
		} else if isMovable(file) && !errors.Is(err, fs.ErrNotExist) && !slices.Contains(p.Unread, err.Error()) {
			p.Unread = append(p.Unread, err.Error())
		}
	}
	return err
}

func siteOf(workspace string) harness.Site {
	return harness.Site{Home: state.UserHome(), Workspace: workspace, Etc: "/etc", Getenv: os.Getenv}
}

func (p *Plan) files(target string) (files []harness.File, err error) {
	harnesses := harness.All()
	if target != "" {
		h, unknown := harness.Named(target)
		if unknown != nil {
			path, _ := filepath.Abs(target)
			if _, err := os.Stat(path); err != nil {
				return nil, fmt.Errorf("there is no such file, and %w", unknown)
			}
			return harness.Identify(inRealFolder(path), p.site)
		}
		harnesses = []harness.Harness{h}
	}
	for _, h := range harnesses {
		for _, file := range h.Files(p.site) {
			if file.Layer == harness.Project || paths.Within(inRealFolder(file.Path), p.site.Home) || paths.Within(file.Path, p.site.Home) {
				files = append(files, file)
			} else if file.Layer == harness.User {
				p.Notes = append(p.Notes, fmt.Sprintf("%s would be outside your home folder, and was not looked at; name it to import it.", file.Path))
			}
		}
		files = append(files, h.Others(p.site)...)
	}
	return files, nil
}

// inRealFolder resolves the links above a file. The file may be a link itself, and is still known by its own name.
func inRealFolder(path string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

// isMovable reports whether a file is the person's to edit, for their own servers or this workspace's.
func isMovable(f harness.File) bool {
	return f.Layer == harness.User || f.Layer == harness.Project || f.Layer == harness.Local
}

func (p *Plan) read(c *harness.Config) {
	settings := sync.OnceValue(func() *harness.Settings { return c.Settings(p.site) })
	for _, entry := range c.Entries {
		if len(p.options.Only) > 0 && !slices.Contains(p.options.Only, entry.Name) {
			continue
		}
		if !isPaddock(entry) && !entry.IsPlaceholder() && !(harness.Namesake{Config: c, Entry: entry}).OnlyRestricts() {
			p.add(c, entry, settings())
		}
	}
	for _, other := range c.OtherWorkspaces(p.site.Workspace) {
		p.Notes = append(p.Notes, fmt.Sprintf("%s has further servers for %s, which run unconfined; run `paddock import` there.", c.Harness.Title(), other))
	}
}

func (p *Plan) add(c *harness.Config, e harness.Entry, settings *harness.Settings) {
	s := &Server{File: c.File, Entry: e.Name, Verdict: Ready, Unconfined: true, plan: p, config: c, entry: settings.Effective(e).Direct(), settings: settings}
	if isPaddock(s.entry) {
		return // a project's overrides for Paddock's own entry
	}
	if err := s.examine(); err != nil {
		s.Leave(err)
	}
	p.Servers = append(p.Servers, s)
}

// Leave gives up on a server. Its entry stays as it is.
func (s *Server) Leave(why error) { s.Verdict, s.Reason = Left, why.Error() }

// examine says why a server cannot be moved, if that is plain from its harness's files.
func (s *Server) examine() error {
	e, switches := s.entry, s.settings.Switches(s.entry)
	off := slices.IndexFunc(switches, func(sw harness.Switch) bool { return sw.Workspace == "" })
	switch {
	case e.Disabled:
		s.Unconfined = false
		return errors.New("it is disabled; to move it, enable it and import again")
	case off >= 0:
		s.Unconfined = false
		return fmt.Errorf("it is switched off by %s", switches[off])
	case s.Layer == harness.Extension:
		return fmt.Errorf("it comes with an extension or plugin of %s; to confine it, `paddock add` its command and disable it there", s.Harness.Title())
	case s.Layer == harness.Parent:
		return fmt.Errorf("its file is for other folders too; `%s` moves it", plugin.ShellLine("paddock", "import", s.Path))
	case s.Layer == harness.Machine:
		return errors.New("this machine's administrator has set it up")
	case e.Elsewhere:
		s.Unconfined = false
		return errors.New("it runs on another machine, or takes its variables from one")
	case e.Fault != nil:
		return e.Fault
	case e.URL != "": // nothing of it runs here
	case e.Command == "":
		return errors.New("it names no command; an extension, or another file, starts it")
	case slices.ContainsFunc([]string{e.Command, e.Dir}, isWindowsPath):
		s.Unconfined = false
		return errors.New("its paths are for Windows, so it cannot run on this machine")
	}
	if i := slices.IndexFunc(switches, func(sw harness.Switch) bool { return paths.Within(s.plan.site.Home, sw.Workspace) }); i >= 0 {
		return fmt.Errorf("%s switches it off in %s, which in Paddock would hold for every project; switch it on there and import again", switches[i], switches[i].Workspace)
	}
	if s.settings.Unread != nil {
		return fmt.Errorf("a file that may restrict it cannot be read: %w", s.settings.Unread)
	}
	return nil
}

// prepare works out the plugin that a server would become, or why there can be none.
func (s *Server) prepare() (err error) {
	if err := s.plan.checkAllowed(s, s.settings.Switches(s.entry)); err != nil {
		return err
	}
	if s.draft, err = newDraft(s.plan.state, s.config, s.entry, s.plan.options.NoRecipe); err != nil {
		return err
	}
	server := s.draft.Server
	s.Runs, s.Secrets = cmp.Or(server.URL, plugin.ShellLine(server.CommandLine()...)), s.draft.secretKeys()
	if slices.Contains([]string{"docker", "podman", "nerdctl"}, filepath.Base(server.Command)) {
		return errors.New("it runs in a container, which the sandbox cannot reach into; to confine it, use the server's own program or package")
	}
	if _, err := launcher.Recognize(server.CommandLine()); err != nil {
		return err
	}
	s.draft.Name, s.draft.Values = s.baseName(), s.draft.values
	if s.manifest, err = s.draft.Manifest(s.plan.state); err != nil {
		return err
	}
	return cmp.Or(s.checkAccepted(), s.failedBefore())
}

// checkAccepted keeps a project's entry from reaching beyond the project unless someone has read it, since the file may be
// a stranger's. Naming the file counts as that.
func (s *Server) checkAccepted() error {
	options := s.plan.options
	if _, isFile := harness.Named(options.Target); !options.Unattended || options.Target != "" && isFile != nil || s.settings.Accepted(s.Entry) {
		return nil
	}
	for _, c := range s.manifest.Allow {
		if path, _, isPath := c.Path(); c.IsNetwork() || isPath && !strings.HasPrefix(path, capability.Project) && !paths.Within(path, s.Workspace) {
			return fmt.Errorf("it asks for %s, and its file may be a stranger's; import it on a terminal, or name the file", c)
		}
	}
	return nil
}

func isWindowsPath(path string) bool {
	return len(path) > 2 && path[1] == ':' && strings.ContainsAny(path[2:3], `\/`)
}

func (s *Server) need(missing []manifest.Setting) {
	s.Verdict, s.Needs = Ready, nil
	for _, setting := range missing {
		input := Input{setting.Key, setting.Type == manifest.TypeSecret, plugin.ShellLine("paddock", "config", s.Plugin, setting.Key, "VALUE")}
		if input.Secret {
			input.Command = plugin.ShellLine("paddock", "secret", s.Plugin, setting.Key)
		}
		s.Verdict, s.Needs = NeedsInput, append(s.Needs, input)
	}
}
