package guard

import (
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Names are compared in lower case, since a file system may ignore case. An entry
// with a slash is a name inside a folder of that name.

// frozenKind says what a file or folder is that another program runs or obeys.
// The name also covers its longer forms, such as .mcp.json.tmp, which tools rename over it.
func frozenKind(name string) string {
	switch name {
	case ".claude", ".codex", ".cursor", ".gemini", ".opencode", ".windsurf", ".continue", ".roo", ".amazonq", ".qwen",
		".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml",
		".kiro/settings", ".kiro/hooks", ".github/hooks", ".github/mcp.json", ".clinerules/hooks":
		return harnessFolder
	case ".vscode", ".idea", ".zed", ".helix", ".devcontainer", ".nvim.lua", ".nvimrc", ".exrc", ".vimrc", ".lvimrc",
		".lazy.lua", ".dir-locals.el", ".cargo/config", ".cargo/config.toml":
		return "an editor's or build tool's settings, which can run programs"
	case ".gitconfig", ".gitmodules", ".config/git", ".hg/hgrc", ".githooks", ".husky", ".pre-commit-config.yaml",
		".lefthook", ".lefthook-local", "lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook.json", "lefthook-local.yml":
		return gitSettings
	case ".envrc", ".direnv", "mise.toml", "mise.local.toml", ".mise", ".tool-versions", ".config/mise", ".config/mise.toml",
		".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile",
		".zshrc", ".zshenv", ".zprofile", ".zlogin", ".config/fish", ".config/direnv",
		".xprofile", ".config/autostart", ".config/systemd", ".config/environment.d":
		return startupFile
	}
	return ""
}

const (
	harnessFolder = "a harness's settings, which can run programs"
	gitSettings   = "git's settings or hooks, which can run programs"
	startupFile   = "a file that your shell or desktop runs"
)

// holdsFrozen reports whether the table above has entries inside a folder of this name.
func holdsFrozen(name string) bool {
	switch name {
	case ".kiro", ".github", ".clinerules", ".cargo", ".config", ".hg":
		return true
	}
	return false
}

// frozenName says what a frozen entry of a folder is. For any other it returns nothing.
func frozenName(folder, name string) string {
	if holdsFrozen(folder) {
		if kind := frozenKind(folder + "/" + name); kind != "" {
			return kind
		}
	}
	if strings.HasSuffix(name, ".code-workspace") {
		return frozenKind(".vscode")
	}
	if isExample(name) {
		return ""
	}
	for stem := name; stem != ""; stem = strings.TrimSuffix(stem, filepath.Ext(stem)) {
		if kind := frozenKind(stem); kind != "" || filepath.Ext(stem) == "" {
			return kind
		}
	}
	return ""
}

// secretName returns the kind of secret that a file of this name may hold, or nil.
func secretName(folder, name string) *secret {
	name = withoutBackupMarks(name)
	switch extension := filepath.Ext(name); {
	case isEnvFile(name):
		return unlessExample(name, &variables)
	case extension == ".tfstate" || strings.Contains(name, ".tfstate."):
		return &terraform
	case extension == ".tfvars" || strings.HasSuffix(name, ".tfvars.json"):
		return unlessExample(name, &passwords)
	case name == "master.key" || folder == "credentials" && extension == ".key": // Rails keeps them bare
		return &keyStore
	case extension == ".pem", extension == ".key", extension == ".p8", extension == ".ppk", extension == ".asc",
		extension == "" && strings.HasPrefix(name, "id_"):
		return &privateKey
	case extension == ".p12", extension == ".pfx", extension == ".jks", extension == ".keystore", extension == ".kdbx":
		return &keyStore
	case extension == ".json" && containsAny(name, "credentials", "client_secret", "service-account", "service_account", "serviceaccount", "adminsdk"):
		return unlessExample(name, &cloudKey)
	}
	switch name {
	case ".envrc", ".envrc.local", ".envrc.private":
		return &exports
	case ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "gradle.properties":
		return &registrySettings
	case "nuget.config", "auth.json", "kubeconfig", ".aider.conf.yml":
		return &passwords
	case ".netrc", ".pypirc", ".git-credentials", ".pgpass", ".my.cnf", ".s3cfg", ".vault-token", ".terraformrc", ".htpasswd", ".dockercfg":
		return &credentials
	case ".mcp.json", "opencode.json", "opencode.jsonc":
		return &harnessTokens
	}
	if !strings.HasPrefix(folder, ".") && folder != "settings" {
		return nil
	}
	switch folder + "/" + name {
	case ".cursor/mcp.json", ".vscode/mcp.json", ".roo/mcp.json", ".amazonq/mcp.json", ".github/mcp.json", "settings/mcp.json",
		".claude/settings.local.json", ".codex/config.toml", ".codex/auth.json", ".gemini/settings.json", ".qwen/settings.json":
		return &harnessTokens
	case ".claude/settings.json", ".vscode/settings.json", ".zed/settings.json":
		return &harnessSettings
	case ".aws/credentials", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".docker/config.json", ".kube/config":
		return &credentials
	case ".streamlit/secrets.toml", ".bundle/config":
		return &passwords
	}
	return nil
}

// isEnvFile takes .env, .env.local, .env-test and prod.env, but not .envrc or vite.env.d.ts.
func isEnvFile(name string) bool {
	if rest, found := strings.CutPrefix(name, ".env"); found {
		return rest == "" || !unicode.IsLetter(rune(rest[0]))
	}
	return strings.HasSuffix(name, ".env") || name == ".flaskenv" || name == ".dev.vars" || strings.HasPrefix(name, ".dev.vars.")
}

func isExample(name string) bool {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' }) {
		switch word {
		case "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema":
			return true
		}
	}
	return false
}

func unlessExample(name string, s *secret) *secret {
	if isExample(name) {
		return nil
	}
	return s
}

// withoutBackupMarks returns the name of the file that an editor's or a person's copy was made from.
func withoutBackupMarks(name string) string {
	name = strings.Trim(name, "#~")
	switch extension := filepath.Ext(name); extension {
	case ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".tmp":
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// isDependency reports whether a folder holds other people's packages, whose
// keys are test data and whose settings nothing obeys.
func isDependency(name string) bool {
	switch name {
	case "node_modules", "bower_components", ".pnpm-store", ".venv", "venv", "site-packages", "__pycache__", ".tox", ".nox":
		return true
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// fold gives every spelling of a name that a file system may take for the same.
func fold(name string) string {
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(name)) // a long s is an s only in upper case
		}
	}
	return strings.ToLower(name)
}
