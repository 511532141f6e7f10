package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"paddock/manifest/harness"
	"paddock/supervisor/ops"
)

// An Edit is one change to one list of servers, which is enough to undo it.
type Edit struct {
	harness.File
	Moved   map[string]string `json:"moved,omitempty"` // each entry that was taken out, and its plugin
	Backup  string            `json:"backup"`          // the file as it was
	Created bool              `json:"created,omitempty"`
	// Added is what was added to the harness's rules, for the servers of the file at For.
	Added []harness.Addition `json:"added,omitempty"`
	For   string             `json:"for,omitempty"`
	// Connected means that [Connect] made it, not an import.
	Connected bool   `json:"connected,omitempty"`
	After     string `json:"after"` // the digest of what was written
}

// Commit replaces the entries of the servers that start by Paddock's own. A file that cannot be edited keeps its entries.
func (p *Plan) Commit(ctx context.Context) (err error) {
	var done []harness.File
	// An entry goes before the one that it builds on.
	for _, s := range slices.Backward(p.Servers) {
		p.keepTogether(func(s *Server) bool { return s.Verdict == Starts })
		if !s.isServed() || slices.Contains(done, s.File) {
			continue
		}
		done = append(done, s.File)
		if failure := p.replace(s.File); failure != nil {
			err = errors.Join(err, failure)
			for _, s := range p.served(s.File) {
				s.Unconfined = true
				s.Leave(fmt.Errorf("it starts, but its harness's files could not be edited: %w", failure))
			}
		}
	}
	return errors.Join(err, p.uninstallLeft(ctx), p.recordKept())
}

func (s *Server) isServed() bool { return s.Verdict == Starts || s.Verdict == Untried }

func (p *Plan) served(file harness.File) []*Server {
	return slices.DeleteFunc(slices.Clone(p.Servers), func(s *Server) bool { return s.File != file || !s.isServed() })
}

// uninstallLeft removes the plugins that were made only for servers that are left, which would be served without their rules.
func (p *Plan) uninstallLeft(ctx context.Context) (err error) {
	for _, s := range p.Servers {
		if s.created && !slices.ContainsFunc(p.Servers, func(other *Server) bool { return other.Plugin == s.Plugin && other.Verdict != Left }) {
			err = errors.Join(err, ops.Uninstall(context.WithoutCancel(ctx), p.state, s.Plugin, true))
		}
	}
	return err
}

func (p *Plan) moving(file harness.File) []*Server {
	return slices.DeleteFunc(slices.Clone(p.Servers), func(s *Server) bool { return s.File != file || s.Verdict != Starts })
}

// replace takes a file's entries out last, so that no failure leaves a server without its rules or its tools unserved.
func (p *Plan) replace(file harness.File) error {
	places, err := p.places(file)
	if err != nil {
		return err
	}
	if err := p.addRules(file); err != nil || len(p.moving(file)) == 0 {
		return err
	}
	connect := func(c *harness.Config) error {
		name, err := p.connect(c, nil)
		for _, s := range p.moving(file) {
			if err == nil && c.File == places[0] {
				err = c.Configure(name, s.keys)
				s.warnOfProfile(c)
			}
		}
		return err
	}
	for _, place := range slices.DeleteFunc(slices.Clone(places), func(place harness.File) bool { return place == file }) {
		if err := p.edit(place, func(c *harness.Config, _ *Edit) error { return connect(c) }); err != nil {
			return err
		}
	}
	return p.edit(file, func(c *harness.Config, e *Edit) error {
		e.Moved = map[string]string{}
		for _, s := range p.moving(file) {
			if !c.Same(s.config, s.Entry) {
				s.Leave(errors.New("its entry changed meanwhile; import again"))
				continue
			}
			remove := c.Remove
			if s.isOverridden() {
				remove = c.LeavePlaceholder
			}
			if err := remove(s.Entry); err != nil {
				return err
			}
			e.Moved[s.Entry], s.Unconfined = s.Plugin, false
		}
		if len(e.Moved) == 0 || !slices.Contains(places, file) {
			return nil
		}
		return connect(c)
	})
}

// addRules writes the rules of a file's servers again, for their tools' new names.
func (p *Plan) addRules(file harness.File) error {
	var files []harness.File
	rules := map[harness.File][]harness.Rule{}
	for _, s := range p.served(file) {
		for _, rule := range s.Rules {
			if rules[rule.File] = append(rules[rule.File], rule); len(rules[rule.File]) == 1 {
				files = append(files, rule.File)
			}
		}
	}
	for _, f := range files {
		err := p.edit(f, func(c *harness.Config, e *Edit) error {
			e.For = file.Path
			for _, rule := range rules[f] {
				for _, addition := range rule.Additions {
					if added, err := c.Add(addition); err != nil {
						return err
					} else if added {
						e.Added = append(e.Added, addition)
					}
				}
			}
			return nil
		})
		if err != nil && slices.ContainsFunc(rules[f], func(rule harness.Rule) bool { return rule.Guards }) {
			return err
		} else if err != nil {
			p.Notes = append(p.Notes, fmt.Sprintf("Some rules still have their tools' old names, since %s. What they deny is disabled in Paddock.", err))
		}
	}
	return nil
}

// edit changes a file as it is at this moment, since its harness may have saved it, and records how to undo that.
func (p *Plan) edit(file harness.File, change func(*harness.Config, *Edit) error) error {
	lock, err := lockJournal(p.state)
	if err != nil {
		return err
	}
	defer lock.Close()
	e := Edit{File: file, Created: !exists(file.Path)}
	c, err := readOrNew(file)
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

func readOrNew(file harness.File) (*harness.Config, error) {
	c, err := file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return file.Parse(nil)
	}
	return c, err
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
