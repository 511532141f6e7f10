package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"paddock/manifest/harness"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
)

// An Edit is one change to one list of servers, which is enough to undo it.
type Edit struct {
	harness.File
	Moved   map[string]string `json:"moved,omitempty"` // each entry that was taken out, and its plugin
	Backup  string            `json:"backup"`          // the file as it was
	Created bool              `json:"created,omitempty"`
	// Connected means that [Connect] made it, not an import.
	Connected bool   `json:"connected,omitempty"`
	After     string `json:"after"` // the digest of what was written
}

// Commit replaces the entries of the servers that work by Paddock's own. A file that cannot be edited keeps its entries.
func (p *Plan) Commit() (err error) {
	var done []harness.File
	for _, s := range p.Servers {
		if s.Verdict != Works || slices.Contains(done, s.File) {
			continue
		}
		done = append(done, s.File)
		working := slices.DeleteFunc(slices.Clone(p.Servers), func(other *Server) bool { return other.File != s.File || other.Verdict != Works })
		if failure := p.replace(s.File, working); failure != nil {
			err = errors.Join(err, failure)
			for _, s := range working {
				s.Unconfined = true
				s.Leave(fmt.Errorf("it works as %s, but its entry could not be replaced: %w", s.Plugin, failure))
			}
		}
	}
	return err
}

func (p *Plan) replace(file harness.File, servers []*Server) error {
	// Where the project's portable entry would not reach this Paddock, one in a file of the person's own must.
	own, shared := file, file.Layer == harness.Project
	if shared && !p.portable() {
		files := file.Harness.Files(siteOf(file.Workspace))
		if own, shared = files[0], false; file.Harness == harness.ClaudeCode {
			own, shared = files[len(files)-1], true // its local layer goes before the project's
		}
		if own.Layer == harness.Project {
			return errors.New("there is no home folder to hold Paddock's entry; set HOME")
		}
		if err := p.edit(own, func(c *harness.Config, _ *Edit) error { return p.connect(c, nil) }); err != nil {
			return err
		}
	}
	return p.edit(file, func(c *harness.Config, e *Edit) error {
		e.Moved = map[string]string{}
		for _, s := range servers {
			if !c.Same(s.config, s.Entry) {
				s.Leave(errors.New("its entry changed meanwhile; import again"))
				continue
			}
			if err := c.Remove(s.Entry); err != nil {
				return err
			}
			e.Moved[s.Entry], s.Unconfined = s.Plugin, false
		}
		warnOfProfile(c, servers)
		if own != file && !shared || len(e.Moved) == 0 {
			return nil
		}
		return p.connect(c, nil)
	})
}

// warnOfProfile says so if Paddock's entry in a file serves only a profile, which the servers may not be in.
func warnOfProfile(c *harness.Config, servers []*Server) {
	own, _ := c.Entry(harness.OwnName)
	if i := slices.Index(own.Args, "--profile"); i >= 0 && i+1 < len(own.Args) {
		for _, s := range servers {
			s.Notes = append(s.Notes, fmt.Sprintf("%s is served only the profile %s. If that names its plugins, run `%s`.",
				c.Harness.Title(), own.Args[i+1], plugin.ShellLine("paddock", "profile", "add", own.Args[i+1], s.Plugin)))
		}
	}
}

// portable reports whether plain `paddock serve` is this binary with this st, even in a harness's bare environment.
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

func isPaddock(e harness.Entry) bool {
	self, _ := os.Executable()
	return (filepath.Base(e.Command) == harness.OwnName || sameFile(e.Command, self)) && slices.Contains(e.Args, "serve")
}

// connect adds Paddock's entry, or mends the one that is there. With no flags for serve, that keeps its own.
func (p *Plan) connect(c *harness.Config, flags []string) (err error) {
	existing, present := c.Entry(harness.OwnName)
	if present && !isPaddock(existing) {
		return fmt.Errorf("%s has another server named %s; rename that", c.Path, harness.OwnName)
	}
	if !present && flags == nil && slices.ContainsFunc(c.Entries, p.servesAll) {
		return nil
	}
	if flags == nil {
		flags = flagsOf(existing.Args)
	}
	command, args := harness.OwnName, []string{"serve"}
	if c.Layer != harness.Project {
		if command, err = ownPath(); err != nil {
			return err
		}
		args = append(args, "--home", p.state.Dir)
	} else if (c.Harness == harness.Cursor || c.Harness == harness.VSCode) && !slices.Contains(flags, "--workspace") {
		args = append(args, "--workspace", "${workspaceFolder}")
	}
	if args = append(args, flags...); existing.Command == command && slices.Equal(existing.Args, args) && !existing.Disabled {
		return nil
	}
	return c.Connect(command, args)
}

// servesAll reports whether an entry, under whatever name, is this Paddock whole.
func (p *Plan) servesAll(e harness.Entry) bool {
	return isPaddock(e) && !e.Disabled && (slices.Equal(e.Args, []string{"serve", "--home", p.state.Dir}) || len(e.Args) == 1 && p.portable())
}

// flagsOf returns the arguments of Paddock's entry that the person added.
func flagsOf(args []string) []string {
	if i := slices.Index(args, "--home"); i >= 0 {
		args = slices.Concat(args[:i], args[min(i+2, len(args)):])
	}
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "serve" })
}

// Connect adds Paddock to a harness's user file, with flags for serve. It returns the file, and the edit if one was needed.
func Connect(st *state.State, h harness.Harness, flags []string) (harness.File, []Edit, error) {
	p := &Plan{Edits: []Edit{}, state: st, site: siteOf("")}
	files := h.Files(p.site)
	if len(files) == 0 {
		return harness.File{}, nil, errors.New("there is no home folder to hold a harness's configuration; set HOME")
	}
	file := files[max(0, slices.IndexFunc(files, func(f harness.File) bool { return exists(f.Path) }))]
	err := p.edit(file, func(c *harness.Config, e *Edit) error {
		e.Connected = true
		return p.connect(c, flags)
	})
	return file, p.Edits, err
}

// edit changes a file as it is at this moment, since its harness may have saved it, and records how to undo that.
func (p *Plan) edit(file harness.File, change func(*harness.Config, *Edit) error) error {
	lock, err := lockJournal(p.state)
	if err != nil {
		return err
	}
	defer lock.Close()
	e := Edit{File: file}
	c, err := file.Read()
	if e.Created = errors.Is(err, fs.ErrNotExist); e.Created {
		c, err = file.Parse(nil)
	}
	if err != nil {
		return err
	}
	before := c.Bytes()
	if err := change(c, &e); err != nil {
		return err
	}
	after := c.Bytes()
	if bytes.Equal(before, after) {
		return nil
	}
	e.After = digestOf(after)
	if err := record(p.state, &e, before); err != nil {
		return fmt.Errorf("%s was not changed, since no backup could be made: %w", file.Path, err)
	}
	if err := write(file.Path, after); err != nil {
		return errors.Join(err, forget(e))
	}
	p.Edits = append(p.Edits, e)
	return nil
}

// write replaces a file in one step, through its link if it is one, and keeps its mode.
func write(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
	}
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	return nil
}
