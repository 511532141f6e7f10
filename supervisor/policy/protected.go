package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/guard"
	"paddock/sandbox/paths"
	"paddock/supervisor/plugin"
)

// Protection lists the paths that no grant opens.
type Protection struct {
	Hidden []string // never read or written
	Frozen []string // never written
}

// A place is a folder that holds protected paths. The person may have moved
// it with a variable, in which case both locations count.
type place struct {
	folder   string // within a home folder
	variable string
	hidden   string // names within it, separated by commas
	frozen   string
	// linked are the hidden folders whose files people keep elsewhere, as among their dotfiles.
	linked string
}

var places = [...]place{
	{
		folder: ".",
		hidden: `.ssh, .gnupg, .aws, .azure, .oci, .kube, .docker, .netrc, .git-credentials, .npmrc, .yarnrc.yml, .pypirc, .pgpass,
			.my.cnf, .s3cfg, .boto, .vault-token, .terraformrc, .terraform.d/credentials.tfrc.json, .password-store, .pki,
			.cargo/credentials, .cargo/credentials.toml, .gem/credentials, .m2/settings.xml, .gradle/gradle.properties,
			.cache/huggingface/token, .mcp-auth, .mozilla, .thunderbird, .librewolf, .waterfox, .zen, .floorp, .Xauthority,
			.var/app, snap/firefox, snap/chromium, snap/brave, snap/opera, snap/vivaldi, snap/thunderbird, snap/code, snap/code-insiders, snap/codium,
			.vscode-server/data, .vscode-server-insiders/data, .vscodium-server/data, .cursor-server/data, .windsurf-server/data,
			.codeium/windsurf/mcp_config.json,
			.bash_history, .zsh_history, .python_history, .psql_history, .mysql_history, .node_repl_history,
			.claude.json, .claude.json.backup, .cursor/mcp.json, .cursor/cli-config.json,
			.gemini/settings.json, .gemini/.env, .gemini/oauth_creds.json, .gemini/mcp-oauth-tokens.json, .gemini/tmp`,
		frozen: `.cursor, .gemini, .vscode, .vscode-insiders, .vscode-oss, .vscode-server, .windsurf, .opencode`,
		linked: `.ssh, .aws, .azure, .oci, .kube, .docker`,
	},
	{
		folder: ".config", variable: "XDG_CONFIG_HOME",
		hidden: `gcloud, gh, hub, glab-cli, git/credentials, op, rclone, sops, doctl, containers/auth.json, github-copilot,
			google-chrome, google-chrome-beta, google-chrome-unstable, google-chrome-canary, chromium, BraveSoftware,
			microsoft-edge, microsoft-edge-beta, microsoft-edge-dev, vivaldi, vivaldi-snapshot, opera, opera-beta, opera-developer,
			mozilla, thunderbird, librewolf, zen, Claude, Cursor, cursor, code-server/config.yaml,
			Code, Code - Insiders, Code - OSS, Code - Exploration, VSCodium, VSCodium - Insiders, Windsurf, Kiro, Trae, Positron, Antigravity,
			zed/settings.json, opencode/opencode.json, opencode/opencode.jsonc`,
		frozen: `zed, opencode`,
		linked: `gcloud, gh, glab-cli, op, rclone, sops, doctl, github-copilot`,
	},
	{
		folder: ".local/share", variable: "XDG_DATA_HOME",
		hidden: `paddock, keyrings, kwalletd, epiphany, qutebrowser, code-server/User, fish/fish_history, opencode/auth.json, opencode/mcp-auth.json`,
	},
	{
		folder: ".claude", variable: "CLAUDE_CONFIG_DIR",
		hidden: `.credentials.json, .claude.json, settings.json, settings.local.json, backups, projects, history.jsonl, shell-snapshots, ide`,
		frozen: `.`,
	},
	{
		folder: ".codex", variable: "CODEX_HOME",
		hidden: `auth.json, .credentials.json, config.toml, sessions, archived_sessions, history.jsonl, shell_snapshots`,
		frozen: `.`,
	},
	{folder: ".gnupg", variable: "GNUPGHOME", hidden: `.`, linked: `.`},
}

// Protect returns what is protected for a person with these home folders and
// this environment, whose Paddock has this state folder and binary.
func Protect(homes []string, getenv func(string) string, state, binary string) Protection {
	p := Protection{Hidden: []string{state}, Frozen: []string{binary}}
	for _, place := range places {
		var folders []string
		for _, home := range homes {
			folders = append(folders, filepath.Join(home, place.folder))
		}
		if moved := getenv(place.variable); filepath.IsAbs(moved) {
			folders = append(folders, moved)
		}
		for _, folder := range folders {
			p.Hidden = appendWithin(p.Hidden, folder, place.hidden)
			p.Frozen = appendWithin(p.Frozen, folder, place.frozen)
			for _, linked := range appendWithin(nil, folder, place.linked) {
				p.Hidden = append(p.Hidden, linksOut(linked, homes, 2)...)
			}
		}
	}
	return p
}

func appendWithin(paths []string, folder, names string) []string {
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		paths = append(paths, filepath.Join(folder, strings.TrimSpace(name)))
	}
	return paths
}

// linksOut returns where the links in a hidden folder lead, down to depth levels.
// It leaves out the system's files and whatever holds a home, which every child needs.
func linksOut(folder string, homes []string, depth int) (links []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() && depth > 1 {
			links = append(links, linksOut(path, homes, depth-1)...)
		} else if entry.Type() == fs.ModeSymlink {
			names := paths.WithTargets([]string{path})
			target := names[len(names)-1]
			if !paths.WithinAny(target, []string{"/usr", "/etc", "/opt", "/nix", "/snap", "/dev"}) &&
				!slices.ContainsFunc(homes, func(home string) bool { return paths.Within(home, target) }) {
				links = append(links, names[1:]...)
			}
		}
	}
	return links
}

// Guard returns the rules by which a plugin's host calls and events see its workspace.
func Guard(p *plugin.Plugin) guard.Rules {
	if p.Workspace == "" {
		return guard.Rules{}
	}
	return guard.Rules{Folders: []string{p.Workspace}, Patterns: p.Private, Read: grantedPaths(p, false), Write: grantedPaths(p, true)}
}

// Covers returns the protected path that keeps a child from target, if there is one.
func (p Protection) Covers(target string, write bool) (string, bool) {
	covering := p.Hidden
	if write {
		covering = slices.Concat(covering, p.Frozen)
	}
	i := slices.IndexFunc(covering, func(protected string) bool { return paths.Within(target, protected) })
	if i < 0 {
		return "", false
	}
	return covering[i], true
}

// Freezes reports whether no grant lets a plugin at this site change a path.
func (s Site) Freezes(path string) bool {
	_, covered := Protection{Hidden: s.Protected.Hidden, Frozen: s.Protected.frozenFor(s.Workspace)}.Covers(path, true)
	return covered
}

// frozenFor spares a checkout that a harness keeps among its own worktrees.
func (p Protection) frozenFor(workspace string) []string {
	return slices.DeleteFunc(slices.Clone(p.Frozen), func(frozen string) bool {
		return paths.Within(workspace, filepath.Join(frozen, "worktrees"))
	})
}
