package harness

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Settings are all the files that bear on the servers of one file.
type Settings struct {
	// Unread says which of them are broken. Their rules are unknown.
	Unread error

	config *Config
	site   Site
	files  []*Config // by layer; config is one of them
}

// Settings reads the files that bear on c's servers. For a user's servers, those include the files of each project
// that the harness remembers.
func (c *Config) Settings(site Site) *Settings {
	site.Workspace = cmp.Or(c.Workspace, site.Workspace)
	h, d := c.Harness, c.Harness.dialect()
	s := &Settings{config: c, site: site}
	if site.Home != "" {
		s.read(h.Files(Site{Home: site.Home, Getenv: site.Getenv}))
		s.read(h.filesIn(User, site.Folder(d.folder, d.moved), d.user, ""))
	}
	workspaces := []string{site.Workspace}
	if c.Layer == User {
		s.read([]File{c.File})
		workspaces = slices.Concat(workspaces, slices.Sorted(maps.Keys(c.root.at("projects"))))
	}
	for _, workspace := range slices.DeleteFunc(workspaces, func(path string) bool { return !filepath.IsAbs(path) }) {
		s.read(h.parents(site.Home, workspace))
		s.read(slices.DeleteFunc(h.Files(Site{Home: site.Home, Workspace: workspace, Getenv: site.Getenv}), func(f File) bool { return f.Layer != Project }))
		s.read(h.filesIn(Project, workspace, d.project, workspace))
	}
	s.read([]File{c.File})
	s.read(h.filesIn(Machine, site.Etc, d.machine, ""))
	return s
}

func (s *Settings) read(files []File) {
	for _, f := range files {
		if slices.ContainsFunc(s.files, func(other *Config) bool {
			return other.Path == f.Path && (other.Workspace == f.Workspace || other.Layer == User && f.Layer != Local)
		}) {
			continue
		}
		c, err := s.config, error(nil)
		if f != c.File {
			c, err = f.Read()
		}
		if err == nil {
			s.files = append(s.files, c)
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && s.isNear(f) && filepath.Base(f.Path) != ".mcp.json" {
			s.Unread = errors.Join(s.Unread, err)
		}
	}
}

// isNear reports whether a file counts in the site's own workspace.
func (s *Settings) isNear(f File) bool { return f.Workspace == "" || f.Workspace == s.site.Workspace }

// scope returns the workspace in which a file's rules hold for the servers: "" for all.
func (s *Settings) scope(c *Config) string { return cmp.Or(s.config.Workspace, c.Workspace) }

// A Namesake is an entry of the same name in another of the harness's files.
type Namesake struct {
	*Config
	Entry
}

// Namesakes returns the entries that one takes the place of or builds on, and those that do the same to it.
func (s *Settings) Namesakes(name string) (earlier, later []Namesake) {
	side := &earlier
	for _, c := range s.files {
		// Only a harness that merges has several files of one layer in use at once.
		if c == s.config {
			side = &later
		} else if e, ok := c.Entry(name); ok && c.listsServers() && (c.Layer != s.config.Layer || c.Harness.dialect().merges) {
			*side = append(*side, Namesake{c, e})
		}
	}
	return earlier, later
}

// ShadowedIn returns the workspaces in which another entry takes the place of this file's. An empty one stands for all.
func (s *Settings) ShadowedIn(name string) (workspaces []string) {
	_, later := s.Namesakes(name)
	for _, n := range later {
		if !n.OnlyRestricts() {
			workspaces = append(workspaces, s.scope(n.Config))
		}
	}
	for _, c := range s.files {
		for _, workspace := range slices.Sorted(maps.Keys(c.root.at("projects"))) {
			if c.root.at("projects", workspace, "mcpServers", name) != nil && s.config.Layer != Local && cmp.Or(s.config.Workspace, workspace) == workspace {
				workspaces = append(workspaces, workspace)
			}
		}
	}
	return workspaces
}

// listsServers tells a file of servers from one of Claude Code's settings, in which "mcpServers" has no effect.
func (c *Config) listsServers() bool {
	return c.Harness != ClaudeCode || !strings.Contains(filepath.Base(c.Path), "settings")
}

// Effective returns an entry as the harness uses it: merged over those of its name in earlier files, if it merges.
func (s *Settings) Effective(e Entry) Entry {
	if !s.config.Harness.dialect().merges {
		return e
	}
	var fields table
	earlier, _ := s.Namesakes(e.Name)
	for _, base := range earlier {
		fields = fields.merged(base.fields)
	}
	return s.config.Harness.entry(e.Name, fields.merged(e.fields))
}

// OnlyRestricts reports whether an entry does no more than switch off, or time, the one of its name in an earlier file.
func (n Namesake) OnlyRestricts() bool {
	allowed := strings.Fields("enabled disabled_tools enabled_tools startup_timeout_sec startup_timeout_ms tool_timeout_sec timeout required")
	for key := range n.fields {
		if !slices.Contains(allowed, key) {
			return false
		}
	}
	return n.Harness.dialect().merges && n.fields["enabled"] != true
}

// Inherits reports whether the entry would be another one without those of its name in earlier files.
func (n Namesake) Inherits() bool { return n.Harness.dialect().merges && !n.OnlyRestricts() }

// Accepted reports whether the harness would start an entry without asking the person first. A project's file may be a
// stranger's. Where a harness keeps that answer out of sight, it counts as not given.
func (s *Settings) Accepted(name string) bool {
	if s.config.Layer != Project || s.config.Harness != ClaudeCode {
		return s.config.Harness == Opencode || s.trusted()
	}
	accepts := func(t table) bool {
		return t["enableAllProjectMcpServers"] == true || slices.Contains(texts(t["enabledMcpjsonServers"]), name)
	}
	known := slices.ContainsFunc(s.files, func(c *Config) bool {
		return c.Layer == User && c.root.at("projects", s.config.Workspace)["hasTrustDialogAccepted"] == true
	})
	return slices.ContainsFunc(s.files, func(c *Config) bool {
		return (c.Layer == User || known) && (accepts(c.root) || accepts(c.root.at("projects", s.config.Workspace)))
	})
}

// CanAsk reports whether the harness puts a server's question to the person.
func (s *Settings) CanAsk() bool {
	switch s.config.Harness {
	case ClaudeCode, Cursor, VSCode:
		return true
	case Codex: // which declines unseen if it is set never to ask
		return !slices.ContainsFunc(s.files, func(c *Config) bool {
			never := c.root["approval_policy"] == "never" || c.root.at("approval_policy", "granular")["mcp_elicitations"] == false
			return s.isNear(c.File) && filepath.Base(c.Path) == "config.toml" && never
		})
	}
	return false
}

// trusted reports whether the harness heeds the settings of the servers' own project.
func (s *Settings) trusted() bool {
	if s.config.Layer != Project {
		return true
	}
	for folder, below := s.config.Workspace, ""; folder != below; folder, below = filepath.Dir(folder), folder {
		for _, c := range s.files {
			if level := cmp.Or(text(c.root.at("projects", folder)["trust_level"]), text(c.root[folder])); c.Layer == User && level != "" {
				return level == "trusted" || strings.HasPrefix(level, "TRUST_")
			}
		}
	}
	return false
}
