package harness

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Others returns the harness's further lists of servers, which are not the person's to edit for one workspace: those
// of its extensions, of the folders above the workspace, and of the machine. The files need not exist.
func (h Harness) Others(site Site) (files []File) {
	if site.Home != "" {
		files = h.extensions(site)
	}
	machine := map[Harness]string{
		ClaudeCode: "claude-code/managed-mcp.json", Codex: "codex/config.toml|codex/managed_config.toml",
		Gemini: "gemini-cli/settings.json|gemini-cli/system-defaults.json", Opencode: "opencode/opencode.{json,jsonc}",
	}
	return slices.Concat(files, h.parents(site.Home, site.Workspace), h.filesIn(Machine, site.Etc, machine[h], ""))
}

// parents returns the project files above a workspace that count in it, the farthest first. Claude Code looks up to
// the root, and Codex and opencode up to the top of the repository.
func (h Harness) parents(home, workspace string) (files []File) {
	if workspace == "" || h != ClaudeCode && !h.dialect().merges {
		return nil
	}
	for folder := workspace; folder != filepath.Dir(folder); {
		if _, err := os.Stat(filepath.Join(folder, ".git")); err == nil && h != ClaudeCode {
			return files
		}
		if folder = filepath.Dir(folder); folder != home || h != Codex {
			files = append(h.filesIn(Parent, folder, h.layout().project, workspace), files...)
		}
	}
	if h == Codex {
		return nil // outside a repository it reads only the workspace's own
	}
	return files
}

func (h Harness) extensions(site Site) (files []File) {
	folder := site.Folder(h.dialect().folder, h.dialect().moved)
	switch h {
	case Gemini:
		return h.filesIn(Extension, folder, "extensions/*/gemini-extension.json", "")
	case Codex:
		return h.filesIn(Extension, folder, "plugins/cache/*/*/*/.mcp.json", "")
	case ClaudeCode:
		installed := tableAt(filepath.Join(folder, "plugins/installed_plugins.json")).at("plugins")
		var enabled table
		for _, f := range slices.Concat(h.filesIn(User, folder, h.dialect().user, ""), h.filesIn(Project, site.Workspace, h.dialect().project, "")) {
			enabled = enabled.merged(tableAt(f.Path).at("enabledPlugins"))
		}
		for _, id := range slices.Sorted(maps.Keys(installed)) {
			for _, item := range items(installed[id]) {
				install, _ := item.(map[string]any)
				if project := text(install["projectPath"]); enabled[id] != false && (project == "" || project == site.Workspace) {
					files = append(files, claudePluginFiles(text(install["installPath"]))...)
				}
			}
		}
	}
	return files
}

// claudePluginFiles returns where a plugin lists servers: its manifest has them, or names the files that do.
func claudePluginFiles(root string) []File {
	const manifest = ".claude-plugin/plugin.json"
	named := tableAt(filepath.Join(root, manifest))["mcpServers"]
	names := []string{manifest, ".mcp.json"}
	for _, name := range append(texts(named), text(named)) {
		if name = filepath.Clean(name); filepath.IsLocal(name) && filepath.Ext(name) == ".json" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return ClaudeCode.filesIn(Extension, root, strings.Join(names, "|"), "")
}

// tableAt reads a JSON file. One that is missing or broken is empty.
func tableAt(path string) table {
	if c, err := (File{Harness: ClaudeCode, Path: path}).Read(); err == nil {
		return c.root
	}
	return nil
}
