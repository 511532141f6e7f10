// Package harness finds, reads and edits the files in which coding agents list their MCP servers.
//
// Start with [All] and [Harness.Files], which say where the files are, and [File.Read], which gives a [Config] with its
// entries. [Config.Settings] reads what else the harness says of those servers. Editing a Config keeps its comments, order
// and other keys; nothing here writes a file.
package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Harness is a program that launches MCP servers. Its value is the name that a person types.
type Harness string

// The harnesses whose files can be read.
const (
	ClaudeCode    Harness = "claude-code"
	ClaudeDesktop Harness = "claude-desktop"
	Codex         Harness = "codex"
	Cursor        Harness = "cursor"
	VSCode        Harness = "vscode"
	Gemini        Harness = "gemini"
	Zed           Harness = "zed"
	Opencode      Harness = "opencode"
)

// A Layer says whom a file is for.
type Layer string

// The layers. Of two entries with one name, that of the later layer counts.
const (
	Extension Layer = "extension" // a harness's own plugin or extension, which its updates replace
	User      Layer = "user"      // every workspace
	Parent    Layer = "parent"    // every workspace within a folder
	Project   Layer = "project"   // one workspace, in a file that is usually committed
	Local     Layer = "local"     // one workspace, on this machine only
	Machine   Layer = "machine"   // every user, as the administrator has set
)

// A File is one list of servers. Claude Code keeps its user and local lists at the same path.
type File struct {
	Harness   Harness `json:"harness"`
	Layer     Layer   `json:"layer"`
	Path      string  `json:"path"`
	Workspace string  `json:"workspace,omitempty"` // empty in the user layer
}

// IsGeneral reports whether the file is VS Code's general settings, where it kept servers before it had mcp.json.
func (f File) IsGeneral() bool {
	return f.Harness == VSCode && (filepath.Base(f.Path) == "settings.json" || filepath.Ext(f.Path) == ".code-workspace")
}

// A Site is where files are looked for.
type Site struct {
	Home      string              // empty: there is no user or local layer
	Workspace string              // empty: there is no project or local layer
	Etc       string              // the folder of the machine's settings; empty: there is no machine layer
	Getenv    func(string) string // for the variables that move a harness's folder; may be nil
}

// A layout is where one harness keeps things. Names are separated by "|", and may be patterns. The first
// that is not one is for a new file.
type layout struct {
	harness       Harness
	title         string
	folder, moved string // its folder within the home, and the variable that replaces that
	user, project string // file names within that folder and the workspace
	key           string // of the table of servers
}

const xdgConfig = "XDG_CONFIG_HOME"

var layouts = [...]layout{
	{ClaudeCode, "Claude Code", ".", "CLAUDE_CONFIG_DIR", ".claude.json", ".mcp.json", "mcpServers"},
	{ClaudeDesktop, "Claude Desktop", ".config", xdgConfig, "Claude/claude_desktop_config.json", "", "mcpServers"},
	{Codex, "Codex", ".codex", "CODEX_HOME", "config.toml", ".codex/config.toml", "mcp_servers"},
	{Cursor, "Cursor", ".cursor", "", "mcp.json", ".cursor/mcp.json", "mcpServers"},
	{
		VSCode, "VS Code", ".config", xdgConfig, "Code/User/mcp.json|{Code - Insiders,VSCodium}/User/mcp.json|" +
			"{Code,Code - Insiders,VSCodium}/User/{profiles/*/mcp,settings,profiles/*/settings}.json",
		".vscode/mcp.json|.vscode/settings.json|*.code-workspace", "servers",
	},
	{Gemini, "Gemini CLI", ".gemini", "", "settings.json", ".gemini/settings.json", "mcpServers"},
	{Zed, "Zed", ".config", xdgConfig, "zed/settings.json", ".zed/settings.json", "context_servers"},
	{
		Opencode, "opencode", ".config", xdgConfig, "opencode/{config}.json|opencode/opencode.json|opencode/opencode.jsonc",
		"opencode.json|opencode.jsonc|.opencode/opencode.json|.opencode/opencode.jsonc", "mcp",
	},
}

// All returns every harness.
func All() []Harness {
	all := make([]Harness, len(layouts))
	for i, l := range layouts {
		all[i] = l.harness
	}
	return all
}

// Named returns the harness that a person means by a name.
func Named(name string) (Harness, error) {
	squeezed := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	typed := squeezed(strings.ToLower(name))
	var names []string
	for _, l := range layouts {
		if typed == squeezed(string(l.harness)) || typed == squeezed(strings.ToLower(l.title)) || typed == "claude" {
			return l.harness, nil
		}
		names = append(names, string(l.harness))
	}
	return "", fmt.Errorf("%q is not a harness; choose one of %s", name, strings.Join(names, ", "))
}

func (h Harness) layout() layout { return layouts[slices.Index(All(), h)] }

// Title returns the harness's name as its makers write it.
func (h Harness) Title() string { return h.layout().title }

// Files returns where the harness would look for the servers of the user and the workspace. The files need not exist.
func (h Harness) Files(site Site) (files []File) {
	l := h.layout()
	if site.Home != "" {
		files = h.filesIn(User, site.Folder(l.folder, l.moved), l.user, "")
	}
	// A home folder's .mcp.json is a project's file, and its .codex/config.toml is not.
	for _, f := range h.filesIn(Project, site.Workspace, l.project, site.Workspace) {
		if !slices.ContainsFunc(files, func(user File) bool { return user.Path == f.Path }) {
			files = append(files, f)
		}
	}
	if h == ClaudeCode && site.Home != "" && site.Workspace != "" {
		files = append(files, File{h, Local, files[0].Path, site.Workspace})
	}
	return files
}

// filesIn returns the files that names stand for within a folder. A pattern stands only for those that exist.
func (h Harness) filesIn(layer Layer, folder, names, workspace string) (files []File) {
	if folder == "" || names == "" {
		return nil
	}
	for name := range strings.SplitSeq(names, "|") {
		found := []string{name}
		if strings.ContainsAny(name, "*{") {
			found, _ = doublestar.Glob(os.DirFS(folder), name)
		}
		for _, name := range found {
			files = append(files, File{h, layer, filepath.Join(folder, name), workspace})
		}
	}
	return files
}

// Folder returns a folder within the home, or where a variable has moved it.
func (s Site) Folder(usual, variable string) string {
	if s.Getenv != nil && variable != "" {
		if moved := s.Getenv(variable); filepath.IsAbs(moved) {
			return moved
		}
	}
	return filepath.Join(s.Home, usual)
}

// Identify says what the file at an absolute path is: by its place, or else by its name and contents. One that is
// not in a place of any harness counts as the workspace's if it lies within that, and otherwise as the user's.
func Identify(path string, site Site) ([]File, error) {
	var known []File
	for _, h := range All() {
		known = append(known, h.Files(site)...)
	}
	if known = slices.DeleteFunc(known, func(f File) bool { return f.Path != path }); len(known) > 0 {
		return known, nil
	}
	for _, l := range layouts {
		for name := range strings.SplitSeq(l.project, "|") {
			if workspace, ok := strings.CutSuffix(path, "/"+name); ok {
				return []File{{l.harness, Project, path, cmp.Or(workspace, "/")}}, nil
			}
		}
	}
	h, err := guess(path)
	if err != nil {
		return nil, err
	}
	if h == ClaudeDesktop || site.Workspace == "" || !strings.HasPrefix(path, site.Workspace+"/") {
		return []File{{Harness: h, Layer: User, Path: path}}, nil
	}
	return []File{{h, Project, path, site.Workspace}}, nil
}

func guess(path string) (Harness, error) {
	name := strings.ToLower(filepath.Base(path))
	if strings.HasSuffix(name, ".toml") {
		return Codex, nil
	}
	c, err := File{Harness: ClaudeCode, Path: path}.Read()
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(vsCodeKeys[1:], func(key []string) bool { return c.root.at(key...) != nil }) {
		return VSCode, nil
	}
	for _, h := range []Harness{VSCode, Zed, Opencode} {
		if c.root[h.layout().key] != nil && c.root[ClaudeCode.layout().key] == nil {
			return h, nil
		}
	}
	for _, h := range []Harness{ClaudeDesktop, Cursor, Gemini, Zed} {
		if strings.HasPrefix(strings.ReplaceAll(name, "_", "-"), string(h)) {
			return h, nil
		}
	}
	return ClaudeCode, nil
}
