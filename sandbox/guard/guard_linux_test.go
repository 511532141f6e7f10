package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(root+"/"+name), 0o700), os.WriteFile(root+"/"+name, []byte(content), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestWhatIsGuarded(t *testing.T) {
	const open, frozen, private = "open", "frozen", "private"
	root := tree(t, map[string]string{
		"a/.env/bin/python": "", "key.pem": "-----BEGIN EC PRIVATE KEY-----", "ca.pem": "-----BEGIN CERTIFICATE-----", "id_ed25519": "OPENSSH PRIVATE KEY",
		"id_ed25519.pub": "ssh-ed25519 A", ".npmrc": "//r.test/:_authToken=abc", "a/.npmrc": "//r.test/:_authToken=${TOKEN}\nalways-auth=true",
		".envrc": "use flake", "a/.envrc": "export KEY=1", ".claude/settings.json": `{"model":"m"}`, "a/.claude/settings.json": `{"env":{"A":"b"}}`,
		"deploy_key": "OPENSSH PRIVATE KEY", "server_rsa": "RSA PRIVATE KEY", "keys.txt": "AGE-SECRET-KEY-1", "gcp-key.json": `{"private_key":""}`, ".ssh/work": "PRIVATE KEY",
		"both.crt": "PRIVATE KEY", "a.jwk": `{"kty":"EC","d":"x"}`, "wg0.conf": "[Interface]\nPrivateKey = x", "public.jwk": `{"kty":"EC","x":"x"}`, "keymap.json": "{}", "keygen": "\x7fELF\x00PRIVATE KEY",
		"auth.json": `{"github-oauth":{}}`, "token.json": `{"token": "ya29.a"}`, "en/auth.json": `{"password": "Password", "token": "Your token"}`,
		"secrets.json": `{"api_key": "k"}`, "prod.kubeconfig": "token: t", "key.properties": "storePassword=p", ".sentryclirc": "token=t", "settings/mcp.json": "{}",
		"n/.envrc":    "use flake\nsource_env ../tools/env.sh\nsource_env ..\n",
		"prod.tfvars": `db_password = "p"`, "dev.tfvars": `region = "r"`, ".git/config": "[remote \"o\"]\nurl = git@git.test:a\nurl = ssh://git@git.test/a",
	})
	g := New(Rules{Folders: []string{root}, Patterns: []string{"*.sqlite", "config/secrets.yml", "vault/", root + "/full", "node_modules/own/key"}})
	plain := New(Rules{Folders: []string{root}})
	for want, names := range map[string]string{
		private: `.env .ENV b/c/.env.local .env-test .env~ .env.swp prod.env .dev.vars key.pem id_ed25519 .npmrc a/.envrc a/.claude/settings.json
			.claude/settings.local.json .mcp.json .vscode/mcp.json x.tfstate terraform.tfstate.backup prod.tfvars cert.p12 config/master.key .netrc
			deploy_key server_rsa keys.txt gcp-key.json .ssh/work both.crt a.jwk wg0.conf key.der a.keytab auth.json token.json secrets.json
			prod.kubeconfig key.properties .sentryclirc .secrets .vault_pass .env.private .claude.json a.tfplan
			a/b.sqlite config/secrets.yml vault a/vault/b full node_modules/own/key`,
		frozen: `.envrc .claude/settings.json .claude/commands/a.md .vſcode/tasks.json a/.idea/x .mcp.json.tmp1 .github/hooks/a.json a.code-workspace mise.toml
			.git/config .git/config.lock .git/hooks .git/hooks/x .git/commondir .git/modules/a/b/config .git/worktrees/w/gitdir a/.git a/HEAD
			.claude/worktrees/w/.envrc .claude/skills/worktrees/SKILL.md .husky/worktrees/a .husky/pre-commit .gitmodules
			.envrc.local .zshrc.local .mise.toml mise.dev.toml mise/config.toml .lefthook.yml .devcontainer.json .gdbinit .Rprofile .vim/coc-settings.json
			.github/copilot/settings.json .kilocode/x a.sublime-project n/flake.nix tools/env.sh`,
		open: `.env.example .env.local.sample .environment vite.env.d.ts a/.env a/.env/bin/python ca.pem new.pem id_ed25519.pub a/.npmrc dev.tfvars
			.mcp.json.example .vscodeignore .github/workflows/ci.yml src/hooks/config .git .git/HEAD .git/index .git/refs/heads/hooks/config
			.git/modules/a/refs/heads/config .claude/worktrees/w/main.go a/config/secrets.yml
			.cursor.png .claude.md .vscode.md opencode.json.md mise.toml.txt .profile .profile.d/a lefthook.md mise/main.go b/flake.nix .env.d.ts
			public.jwk public-key.der keymap.json keygen en/auth.json settings/mcp.json logs/a`,
	} {
		for name := range strings.FieldsSeq(names) {
			got := open
			if g.Forbids(root+"/"+name, false) != "" {
				got = private
			} else if g.Forbids(root+"/"+name, true) != "" {
				got = frozen
			}
			if got != want || got == private && g.Forbids(root+"/"+name, true) == "" {
				t.Errorf("%s is %s, and should be %s", name, got, want)
			}
		}
	}
	if plain.Forbids(root+"/node_modules/a/.env", true) != "" || plain.Forbids(root+"/node_modules/a/.git/config", true) == "" || plain.Forbids("/elsewhere/.env", true) != "" {
		t.Error("among the dependencies only git is to be guarded, and nothing outside")
	}
}

func TestDrafts(t *testing.T) {
	for want, tails := range map[bool]string{
		true:  "~ .tmp .lock .new .tmp123 .3141592653 .4f2a9c01.tmp .tmp.812.1700000000 .Xk3pQ9 .aBcdeF .x8kq2z.tmp 20240101-812-1a2b3c -tmp",
		false: "rc rc.tmp .local .local.tmp .production .staging2 .PRODUCTION .us-east-1 .2 .dead . .tmp/a",
	} {
		for tail := range strings.FieldsSeq(tails) {
			if IsDraft("/p/.env"+tail, "/p/.env") != want || IsDraft("/p/..env"+tail, "/p/.env") != want || IsDraft("/p/a/.env"+tail, "/p/.env") {
				t.Errorf(".env%s is a draft: want %v", tail, want)
			}
		}
	}
}

func TestCredentialsAreTakenOutOfSettings(t *testing.T) {
	for text, want := range map[string]string{
		"\turl = https://token@git.test/a@b\n":                        "\turl = https://git.test/a@b\n",
		"[url \"https://u:p@ss@git.test/\"]\r\n":                      "[url \"https://git.test/\"]\r\n",
		"proxy = socks5://u:p@proxy.test\n":                           "proxy = socks5://u@proxy.test\n",
		"a = 1\n\textraHeader = AUTHORIZATION: \\\n basic x\nb = 2\n": "a = 1\n\nb = 2\n",
		"helper = \"!f() { echo password=p; }; f\"\n":                 "\n",
		"npmAuthToken: \"t\"\nnodeLinker: pnp\n":                      "\nnodeLinker: pnp\n",
		"[branch \"token\"]\nmerge = refs/heads/token\nemail = a@b":   "[branch \"token\"]\nmerge = refs/heads/token\nemail = a@b",
	} {
		if got := string(withoutCredentials([]byte(text))); got != want || hasCredentials([]byte(text)) != (text != want) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzGitSettings(f *testing.F) {
	f.Add("[core]\n\thooksPath = \"a b\" ; c\n[include] path = config\nurl = https://a:b@c/\n")
	root := tree(f, map[string]string{".git/HEAD": ""})
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(root+"/.git/config", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		found := newFindings()
		if found.addWorktree(root); found.frozen[root+"/.git/hooks"] == "" || found.frozen[root+"/.git/config"] == "" {
			t.Errorf("%q froze only %v", text, found.frozen)
		}
	})
}

// However the files change, an index that has followed them agrees with a new walk.
func TestIndexFollowsChanges(t *testing.T) {
	names := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", ".env", "k.pem", "node_modules"}), 1, 3), func(parts []string) string { return filepath.Join(parts...) })
	root := tree(t, nil)
	rules := Rules{Folders: []string{root}}
	rapid.Check(t, func(t *rapid.T) {
		for range 8 { // an act that makes no sense just fails
			switch path := root + "/" + names.Draw(t, "path"); rapid.IntRange(0, 4).Draw(t, "act") {
			case 0:
				_ = os.RemoveAll(path)
			case 1:
				_ = os.Rename(path, root+"/"+names.Draw(t, "to"))
			default:
				_ = os.MkdirAll(filepath.Dir(path), 0o700)
				_ = os.WriteFile(path, []byte(rapid.SampledFrom([]string{"", "PRIVATE KEY"}).Draw(t, "content")), 0o600)
			}
		}
		g, want := New(rules), []string(nil)
		_ = filepath.WalkDir(root, func(path string, _ os.DirEntry, _ error) error {
			if ofNames(rules).Forbids(path, false) != "" {
				want = append(want, path)
			}
			return nil
		})
		if slices.Sort(want); !slices.Equal(g.Found().Paths, want) {
			t.Fatalf("found %v, want %v", g.Found().Paths, want)
		}
	})
}

func TestAFolderThatIsTooLargeIsNotTrusted(t *testing.T) {
	defer func(limit func() int) { folderLimit = limit }(folderLimit)
	folderLimit = func() int { return 2 }
	root := tree(t, map[string]string{"a/b/c/.env": ""})
	if g := New(Rules{Folders: []string{root}}); !g.Found().Partial || g.Forbids(root+"/a/b/c/.env", false) == "" {
		t.Errorf("%+v", g.Found())
	}
}

// The first child of a session waits for a walk, and later ones only for what has changed.
func BenchmarkTwoHundredThousandFiles(b *testing.B) {
	files := map[string]string{".env": "", ".git/config": ""}
	for i := range 200_000 {
		files[fmt.Sprintf("p%d/d%d/file%d.go", i/2000, i/10, i)] = ""
	}
	rules := Rules{Folders: []string{tree(b, files)}}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			x := New(rules).indexes[0]
			b.StopTimer()
			for !x.retire() {
			}
			indexes.recent = nil
			b.StartTimer()
		}
	})
	b.Run("later", func(b *testing.B) {
		New(rules)
		for b.Loop() {
			if New(rules).Found().Partial {
				b.Fatal("the index is partial")
			}
		}
	})
}
