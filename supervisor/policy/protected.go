package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/paths"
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
	hidden   string // names within it, separated by spaces
	frozen   string
}

var places = [...]place{
	{
		folder: ".",
		hidden: `.ssh .gnupg .aws .azure .oci .kube .docker .netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass
			.my.cnf .s3cfg .boto .vault-token .terraformrc .terraform.d/credentials.tfrc.json .password-store .pki
			.cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
			.cache/huggingface/token .mcp-auth .mozilla .thunderbird .Xauthority
			.bash_history .zsh_history .python_history .psql_history .mysql_history .node_repl_history
			.claude.json .claude.json.backup .cursor/mcp.json .cursor/cli-config.json
			.gemini/settings.json .gemini/.env .gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/tmp`,
		frozen: `.cursor .gemini .vscode .vscode-server .opencode`,
	},
	{
		folder: ".config", variable: "XDG_CONFIG_HOME",
		hidden: `gcloud gh hub glab-cli git/credentials op rclone sops doctl containers/auth.json github-copilot
			google-chrome chromium BraveSoftware microsoft-edge Claude Code Cursor cursor
			zed/settings.json opencode/opencode.json opencode/opencode.jsonc`,
		frozen: `zed opencode`,
	},
	{
		folder: ".local/share", variable: "XDG_DATA_HOME",
		hidden: `paddock keyrings kwalletd fish/fish_history opencode/auth.json opencode/mcp-auth.json`,
	},
	{
		folder: ".claude", variable: "CLAUDE_CONFIG_DIR",
		hidden: `.credentials.json .claude.json settings.json settings.local.json backups projects history.jsonl shell-snapshots ide`,
		frozen: `.`,
	},
	{
		folder: ".codex", variable: "CODEX_HOME",
		hidden: `auth.json .credentials.json config.toml sessions archived_sessions history.jsonl shell_snapshots`,
		frozen: `.`,
	},
	{folder: ".gnupg", variable: "GNUPGHOME", hidden: `.`},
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
		}
	}
	return p
}

func appendWithin(paths []string, folder, names string) []string {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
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
	_, covered := Protection{s.Protected.Hidden, s.Protected.frozenFor(s.Workspace)}.Covers(path, true)
	return covered
}

// frozenFor spares a checkout that a harness keeps among its own worktrees.
func (p Protection) frozenFor(workspace string) []string {
	return slices.DeleteFunc(slices.Clone(p.Frozen), func(frozen string) bool {
		return paths.Within(workspace, filepath.Join(frozen, "worktrees"))
	})
}
