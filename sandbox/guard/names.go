package guard

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Names are compared in lower case, since a file system may ignore case. An entry
// with a slash is a name inside a folder of that name.

// frozenKind says what a file or folder is that another program runs or obeys.
func frozenKind(name string) string {
	switch name {
	case ".claude", ".codex", ".cursor", ".gemini", ".opencode", ".windsurf", ".continue", ".roo", ".amazonq", ".qwen",
		".augment", ".cline", ".copilot", ".factory", ".junie", ".kilocode", ".trae", ".amp", ".pi", ".vibe", ".openhands",
		".mcp.json", ".claude.json", "opencode.json", "opencode.jsonc", ".opencode.json", "crush.json", ".crush.json", ".aider.conf.yml",
		".kiro/settings", ".kiro/hooks", ".kiro/agents", ".github/hooks", ".github/mcp.json", ".github/copilot", ".github/agents", ".clinerules/hooks", ".agents/plugins":
		return harnessFolder
	case ".vscode", ".idea", ".zed", ".helix", ".fleet", ".theia", ".devcontainer", ".devcontainer.json",
		".nvim", ".nvim.lua", ".nvimrc", ".neoconf.json", ".lazy.lua", ".config/nvim", ".vim", ".exrc", ".vimrc", ".lvimrc", ".ycm_extra_conf.py",
		".dir-locals.el", ".dir-locals-2.el", ".emacs", ".emacs.d", ".cargo/config", ".cargo/config.toml", "rust-analyzer.toml",
		".gdbinit", ".lldbinit", ".pdbrc", ".rprofile", ".irbrc", ".pryrc", ".ghci":
		return editorSettings
	case ".gitconfig", ".gitmodules", ".config/git", ".hg/hgrc", ".sl/config", ".githooks", ".git-hooks", ".husky", ".huskyrc", ".overcommit.yml",
		".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", ".lefthook", ".lefthook-local":
		return gitSettings
	case ".envrc", ".direnv", ".mise", ".rtx.toml", ".tool-versions", ".config/mise", ".config/mise.toml", "mise/config.toml", "mise/conf.d",
		".autoenv", ".autoenv.zsh", ".rvmrc", ".shadowenv.d", ".tmux.conf",
		".bashrc", ".bashrc.d", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".kshrc", ".cshrc", ".tcshrc",
		".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".config/fish", ".config/direnv",
		".xprofile", ".xinitrc", ".xsession", ".xsessionrc", ".pam_environment", ".config/autostart", ".config/systemd", ".config/environment.d":
		return startupFile
	}
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
	switch extension := filepath.Ext(name); {
	case extension == ".code-workspace", extension == ".sublime-project":
		return editorSettings
	case stem == "mise" && extension == ".toml": // one for each environment
		return startupFile
	case (stem == "lefthook" || stem == "lefthook-local") && slices.Contains([]string{".yml", ".yaml", ".toml", ".json", ".jsonc"}, extension):
		return gitSettings
	}
	return ""
}

const (
	harnessFolder  = "a harness's settings, which can run programs"
	editorSettings = "an editor's or build tool's settings, which can run programs"
	gitSettings    = "git's settings or hooks, which can run programs"
	startupFile    = "a file that your shell or desktop runs"
)

// holdsFrozen reports whether the table above has entries inside a folder of this name.
func holdsFrozen(name string) bool {
	switch name {
	case ".kiro", ".github", ".clinerules", ".cargo", ".config", ".hg", ".sl", ".agents", "mise":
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
	if kind := frozenKind(name); kind != "" {
		return kind
	}
	// A program outside may rename a draft over the file, or the file may load its local part.
	for stem := name; strings.LastIndexByte(stem, '.') > 0; {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
		if kind := frozenKind(stem); kind != "" && (name == stem+".local" || name == stem+".private" || IsDraft(name, stem)) {
			return kind
		}
	}
	return ""
}

func hasFrozenName(folder, name string) bool {
	return frozenName(fold(filepath.Base(folder)), fold(name)) != ""
}

// secretName returns the kind of secret that a file of this name may hold, or nil.
func secretName(folder, name string) *secret {
	name = withoutBackupMarks(name)
	if s := secretByFolder(folder, name); s != nil {
		return s
	}
	if s := secretByName(name); s != nil {
		return s
	}
	return secretByForm(folder, name)
}

func secretByName(name string) *secret {
	switch name {
	case ".envrc", ".envrc.local", ".envrc.private":
		return &exports
	case ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml", "pip.conf", "pip.ini", "uv.toml", ".condarc", ".gemrc",
		"gradle.properties", "local.properties", "sentry.properties", ".sentryclirc":
		return &registrySettings
	case "nuget.config", "auth.toml", ".aider.conf.yml", "key.properties", "keystore.properties", "rclone.conf", "local.settings.json",
		"cypress.env.json", "http-client.private.env.json", "credentials", "credentials.ini", "credentials.toml", "credentials.yml", "credentials.yaml":
		return &passwords
	case "secrets.json", "secrets.toml", ".secrets.toml", ".secrets.json", ".secrets.yml", ".secrets.yaml":
		return &tokenFile
	case "auth.json", "token.json", ".token.json", "oauth_creds.json":
		return &loginFile
	case ".netrc", "_netrc", ".authinfo", ".pypirc", ".git-credentials", ".pgpass", ".pg_service.conf", ".my.cnf", ".mylogin.cnf", ".s3cfg", ".boto",
		".databrickscfg", ".vault-token", ".vault_pass", ".vault_pass.txt", ".vault-password", ".terraformrc", ".htpasswd", ".dockercfg",
		".secret", ".secrets", ".token", "token.pickle":
		return &credentials
	case "master.key", "secring.gpg":
		return &keyStore
	case ".mcp.json", ".claude.json", "opencode.json", "opencode.jsonc":
		return &harnessTokens
	case "mcp.json", "mcp_config.json", "claude_desktop_config.json", "crush.json", ".crush.json":
		return &harnessSettings
	}
	return nil
}

func secretByFolder(folder, name string) *secret {
	if !strings.HasPrefix(folder, ".") && folder != "gh" {
		return nil
	}
	switch folder + "/" + name {
	case ".cursor/mcp.json", ".vscode/mcp.json", ".roo/mcp.json", ".amazonq/mcp.json", ".github/mcp.json",
		".claude/settings.local.json", ".codex/config.toml", ".codex/auth.json", ".gemini/settings.json", ".qwen/settings.json":
		return &harnessTokens
	case ".claude/settings.json", ".vscode/settings.json", ".zed/settings.json":
		return &harnessSettings
	case ".aws/credentials", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".docker/config.json", ".kube/config":
		return &credentials
	case ".streamlit/secrets.toml", ".bundle/config", ".m2/settings.xml", ".mvn/settings.xml", "gh/hosts.yml":
		return &passwords
	}
	return nil
}

// secretByForm goes by extensions and parts of names. Where the content decides, a wide guess costs only a read.
func secretByForm(folder, name string) *secret {
	extension := filepath.Ext(name)
	switch extension {
	case ".p12", ".pfx", ".pkcs12", ".jks", ".jceks", ".keystore", ".kdbx", ".pk8", ".keytab":
		return &keyStore
	case ".pem", ".p8", ".ppk", ".asc", ".priv", ".private", ".sec", ".crt", ".cer", ".rsa", ".jwk", ".jwks", ".agekey", ".ovpn":
		if !isEnvFile(name) {
			return &privateKey
		}
	}
	switch isData := extension == "" || extension == name || extension == ".txt" || extension == ".json"; {
	case isEnvFile(name):
		return unlessExample(name, &variables)
	case extension == ".tfstate" || extension == ".tfplan" || name == "tfplan" || strings.Contains(name, ".tfstate."):
		return &terraform
	case extension == ".tfvars" || strings.HasSuffix(name, ".tfvars.json"), extension == ".publishsettings",
		strings.Contains(name, "kubeconfig") && (isData || extension == ".kubeconfig" || extension == ".yaml" || extension == ".yml"),
		strings.HasSuffix(name, "accesskeys.csv"), strings.HasSuffix(name, "credentials.csv"):
		return unlessExample(name, &passwords)
	case extension == ".key" && folder == "credentials", // Rails keeps them bare
		extension == ".der" && containsAny(name, "key", "priv") && !strings.Contains(name, "pub"):
		return &keyStore
	case extension == ".json" && containsAny(name, "credentials", "client_secret", "service-account", "service_account", "serviceaccount", "adminsdk"):
		return unlessExample(name, &cloudKey)
	case extension == ".key", folder == ".ssh", extension == ".conf" && strings.HasPrefix(name, "wg"),
		isData && (strings.HasPrefix(name, "id_") || name == "sa.json" || containsAny(name, "key", "priv", "_rsa", "-rsa", "_dsa", "ecdsa", "25519", "jwk")):
		return &privateKey
	}
	return nil
}

// isEnvFile takes .env, .env.local, .env-test and prod.env, but not .envrc or vite.env.d.ts.
func isEnvFile(name string) bool {
	if rest, found := strings.CutPrefix(name, ".env"); found {
		return rest == "" || !unicode.IsLetter(rune(rest[0])) && rest != ".d.ts"
	}
	return strings.HasSuffix(name, ".env") || name == ".flaskenv" || name == ".dev.vars" || strings.HasPrefix(name, ".dev.vars.")
}

func isExample(name string) bool {
	for word := range strings.FieldsFuncSeq(name, isSeparator) {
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
