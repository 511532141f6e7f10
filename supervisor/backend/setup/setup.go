// Package setup stands behind the setup calls. It tells the names and paths of
// what harnesses are configured with, and copies no value out of any file.
//
// Start with [Setup.Items].
package setup

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"paddock/capability/host"
	"paddock/manifest/harness"
)

// A Setup is that of one person and workspace. It implements [host.Setup].
type Setup harness.Site

// A place is where one layer of a harness keeps things beside its servers.
// Each field is patterns, separated by spaces; of a|b, only the first that is there counts.
// Settings may hold hooks.
type place struct {
	harness                        harness.Harness
	layer                          harness.Layer
	folder, moved                  string // for the user layer: within the home, and the variable that replaces that
	instructions, skills, settings string
}

const xdgConfig = "XDG_CONFIG_HOME"

// Most harnesses also read the skills of others.
var places = [...]place{
	{harness.ClaudeCode, harness.User, ".claude", "CLAUDE_CONFIG_DIR", "CLAUDE.md rules/**/*.md", "skills", "settings.json"},
	{harness.ClaudeCode, harness.Project, "", "", "CLAUDE.md .claude/CLAUDE.md .claude/rules/**/*.md", ".claude/skills", ".claude/settings.json"},
	{harness.ClaudeCode, harness.Local, "", "", "CLAUDE.local.md", "", ".claude/settings.local.json"},
	{harness.Codex, harness.User, ".codex", "CODEX_HOME", "AGENTS.md AGENTS.override.md", "skills", "hooks.json config.toml"},
	{harness.Codex, harness.User, ".", "", "", ".agents/skills", ""},
	{harness.Codex, harness.Project, "", "", "AGENTS.md AGENTS.override.md", ".{agents,codex}/skills", ".codex/hooks.json .codex/config.toml"},
	{harness.Cursor, harness.User, ".", "", "", ".{cursor,agents,claude,codex}/skills", ".cursor/hooks.json .cursor/cli-config.json"},
	{harness.Cursor, harness.Project, "", "", "AGENTS.md .cursorrules .cursor/rules/**/*.mdc", ".{cursor,agents,claude,codex}/skills", ".cursor/hooks.json"},
	{harness.VSCode, harness.User, ".config", xdgConfig, "Code/User/prompts/*.instructions.md", "", "Code/User/settings.json"},
	{harness.VSCode, harness.User, ".", "", "", ".{copilot,agents,claude}/skills", ""},
	{
		harness.VSCode, harness.Project, "", "", "AGENTS.md .github/copilot-instructions.md .github/instructions/**/*.instructions.md",
		".{github,agents,claude}/skills", ".vscode/settings.json .github/hooks/*.json",
	},
	{harness.Gemini, harness.User, ".", "", ".gemini/GEMINI.md", ".{gemini,agents}/skills", ".gemini/settings.json"},
	{harness.Gemini, harness.Project, "", "", "GEMINI.md", ".{gemini,agents}/skills", ".gemini/settings.json"},
	{harness.Zed, harness.User, ".config", xdgConfig, "zed/AGENTS.md", "", ""},
	{harness.Zed, harness.User, ".", "", "", ".agents/skills", ""},
	{
		harness.Zed, harness.Project, "", "",
		".rules|.cursorrules|.windsurfrules|.clinerules|.github/copilot-instructions.md|AGENT.md|AGENTS.md|CLAUDE.md|GEMINI.md", ".agents/skills", "",
	},
	{harness.Opencode, harness.User, ".config", xdgConfig, "opencode/AGENTS.md", "opencode/skills", ""},
	{harness.Opencode, harness.User, ".", "", "", ".{agents,claude}/skills", ""},
	{harness.Opencode, harness.Project, "", "", "AGENTS.md|CLAUDE.md", ".{opencode,agents,claude}/skills", ""},
}

// Items implements [host.Setup].
func (s Setup) Items(name string) (items []host.SetupItem, _ error) {
	chosen := harness.All()
	if name != "" {
		one, err := harness.Named(name)
		if err != nil {
			return nil, err
		}
		chosen = []harness.Harness{one}
	}
	for _, h := range chosen {
		for _, file := range h.Files(harness.Site(s)) {
			items = append(items, servers(file)...)
		}
	}
	for _, p := range places {
		if folder := s.folder(p); folder != "" && slices.Contains(chosen, p.harness) {
			items = append(items, p.items(folder)...)
		}
	}
	slices.SortStableFunc(items, func(a, b host.SetupItem) int {
		// The layers' names sort from the narrowest to the widest.
		return cmp.Or(cmp.Compare(a.Harness, b.Harness), cmp.Compare(b.Layer, a.Layer), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Path, b.Path))
	})
	// A file of servers may hold hooks too.
	return slices.CompactFunc(items, func(a, b host.SetupItem) bool {
		b.Broken = a.Broken
		return a == b
	}), nil
}

func (s Setup) folder(p place) string {
	switch {
	case p.layer != harness.User:
		return s.Workspace
	case s.Home == "":
		return ""
	}
	return harness.Site(s).Folder(p.folder, p.moved)
}

func item(h harness.Harness, layer harness.Layer, kind, name, path string) host.SetupItem {
	return host.SetupItem{Harness: string(h), Layer: string(layer), Kind: kind, Name: name, Path: path}
}

// servers says only that a file is broken, since a parser's error may quote it.
func servers(file harness.File) []host.SetupItem {
	if !isSmallFile(file.Path) {
		return nil
	}
	items := []host.SetupItem{item(file.Harness, file.Layer, "settings", filepath.Base(file.Path), file.Path)}
	config, err := file.Read()
	if items[0].Broken = err != nil; err != nil {
		return items
	}
	for _, entry := range config.Entries {
		server := item(file.Harness, file.Layer, "server", plainName(entry.Name), file.Path)
		server.Remote, server.Disabled = entry.URL != "", entry.Disabled
		items = append(items, server)
	}
	return items
}

// plainName withholds a name that somebody made of an address or a command line, which may hold a token.
func plainName(name string) string {
	if strings.ContainsAny(name, ":=?") || strings.Contains(name, " -") {
		return "(withheld)"
	}
	return name
}

func (p place) items(folder string) (items []host.SetupItem) {
	for _, path := range find(folder, p.instructions, "") {
		items = append(items, item(p.harness, p.layer, "instructions", filepath.Base(path), path))
	}
	for _, path := range find(folder, p.skills, "/*/SKILL.md") {
		items = append(items, item(p.harness, p.layer, "skill", filepath.Base(filepath.Dir(path)), path))
	}
	for _, path := range find(folder, p.settings, "") {
		settings := item(p.harness, p.layer, "settings", filepath.Base(path), path)
		events, err := hookEvents(path)
		settings.Broken = err != nil
		items = append(items, settings)
		for _, event := range events {
			items = append(items, item(p.harness, p.layer, "hook", plainName(event), path))
		}
	}
	return items
}

func find(folder, patterns, suffix string) (paths []string) {
	for choices := range strings.FieldsSeq(patterns) {
		before := len(paths)
		for pattern := range strings.SplitSeq(choices, "|") {
			paths = append(paths, glob(folder, pattern+suffix)...)
			if len(paths) > before {
				break
			}
		}
	}
	return paths
}

func glob(folder, pattern string) (paths []string) {
	var options []doublestar.GlobOption
	if strings.Contains(pattern, "**") {
		options = append(options, doublestar.WithNoFollow()) // a link could lead round, or over the whole disk
	}
	names, _ := doublestar.Glob(os.DirFS(folder), pattern, options...) // the patterns are ours
	for _, name := range names {
		if path := filepath.Join(folder, name); isSmallFile(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func isSmallFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= harness.MaxSize
}

// hookEvents returns the events for which a file of settings has hooks.
func hookEvents(path string) ([]string, error) {
	file := harness.File{Harness: harness.ClaudeCode, Path: path} // the harness only chooses the syntax
	if filepath.Ext(path) == ".toml" {
		file.Harness = harness.Codex
	}
	config, err := file.Read()
	if err != nil {
		return nil, err
	}
	return config.Hooks(), nil
}
