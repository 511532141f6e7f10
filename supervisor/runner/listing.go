package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/plugin"
)

func (s *server) entry() mcpbridge.Server {
	current := s.spec.Load()
	entry := current.plugin.Entry(current.child, s.liveDefinitions())
	entry.Peer, entry.Changed, entry.Finished = s, s.listed, s.finished
	return entry
}

func (s *server) liveDefinitions() *mcpbridge.Definitions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live
}

// listed takes in what the running child lists now.
func (s *server) listed(live mcpbridge.Definitions) {
	current := s.spec.Load()
	held := current.plugin.Unaccepted(current.child, live)
	s.journal.saw(*current, live)
	if len(held) > 0 {
		s.group.env.Flush(s.group) // now, or a grant would accept these definitions with those that it changes
	}
	s.mu.Lock()
	known := s.held
	s.live, s.held = &live, names(held)
	s.mu.Unlock()
	for _, change := range held {
		if !slices.Contains(known, change.String()) {
			s.journal.say("%s was %s after approval and is held; `paddock approve %s` shows it", change, change.How, s.group.name)
		}
	}
	s.group.env.Publish()
}

// heldNames names the definitions that wait for approval.
func (s *server) heldNames() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.spec.Load(); s.live == nil {
		return names(current.plugin.Held(current.child))
	}
	return s.held
}

func names(changes []definitions.Change) (all []string) {
	for _, change := range changes {
		all = append(all, change.String())
	}
	return all
}

// learn starts the child, once, if that is the only way to know what it lists, or if
// something else, such as a browser's extension, may be waiting to connect to its port.
func (s *server) learn() {
	current, env := s.spec.Load(), s.group.env
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live != nil || s.learned || current.child.Off != "" {
		return
	}
	p := current.plugin
	awaited := slices.ContainsFunc(p.ListenPorts(current.child), func(port uint16) bool { return port != 0 })
	if last := p.Expected(current.child); last != nil && !awaited && (!p.Version.Linked || !editedSince(p.Files, last.Time)) {
		return
	}
	s.learned = true
	env.Learn(func() {
		link, err := s.Borrow(env.Context)
		if err != nil {
			return // the log has the cause
		}
		defer s.Return(link)
		if live, err := list(env.Context, link, p); err == nil {
			s.listed(live)
		} else if env.Context.Err() == nil {
			s.journal.say("%v", err)
		}
	})
}

// editedSince reports whether an author has changed a folder. It gives up
// quickly on a large one, whose definitions are then renewed at its first call.
func editedSince(folder fs.FS, since time.Time) (edited bool) {
	budget := 2000
	_ = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if budget--; err != nil || budget < 0 {
			return fs.SkipAll
		}
		if name := entry.Name(); entry.IsDir() && path != "." && (strings.HasPrefix(name, ".") || name == "node_modules") {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(since) {
			edited = true
			return fs.SkipAll
		}
		return nil
	})
	return edited
}

// probe starts the child as the most able harness would, and then as lesser ones, for which it may have other definitions.
func (s *server) probe(ctx context.Context) (mcpbridge.Definitions, error) {
	current := s.spec.Load()
	listed, err := s.listOnce(ctx, mcpbridge.LinkOptions{})
	if err != nil || !current.plugin.Pins(current.child) {
		return listed, err
	}
	var lesser []mcpbridge.Definitions
	for _, capabilities := range current.plugin.LesserCapabilities(current.child) {
		other, err := s.listOnce(ctx, mcpbridge.LinkOptions{Protocol: listed.Protocol, Capabilities: capabilities})
		if err != nil { // a server need not serve every harness
			other = listed
		}
		other.Capabilities = capabilities
		lesser = append(lesser, other)
	}
	return listed.WithFallbacks(lesser...), nil
}

func (s *server) listOnce(ctx context.Context, options mcpbridge.LinkOptions) (mcpbridge.Definitions, error) {
	current := s.spec.Load()
	started, err := s.group.connect(ctx, *current, options, s.journal, error.Error)
	if err != nil {
		return mcpbridge.Definitions{}, err
	}
	defer started.Stop()
	return list(ctx, started.link, current.plugin)
}

// list asks a running child for its lists, within the time that it has to start.
func list(ctx context.Context, link *mcpbridge.Link, p *plugin.Plugin) (mcpbridge.Definitions, error) {
	limit := time.Duration(p.Limits.StartSeconds) * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	listed, err := link.Probe(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return listed, fmt.Errorf("did not list what it offers within %v, its start_seconds limit", limit)
	} else if err != nil {
		return listed, fmt.Errorf("did not list what it offers: %w", err)
	}
	return listed, nil
}
