package needs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/capability"
)

func TestHostsThatWordsName(t *testing.T) {
	for text, want := range map[string]string{
		"=postgresql://me:p@ss@localhost/db":                           "localhost:5432",
		"=postgres://me:a/b@db.example.com:6543/db?sslmode=require":    "db.example.com:6543",
		"URL=https://me.example.com/a@b.example.org":                   "me.example.com",
		"=http://127.0.0.1:3000":                                       "localhost:3000",
		"=jdbc:mysql://db/x":                                           "db:3306",
		"=mongodb://a.example.com,b.example.com:1/x":                   "a.example.com:27017 b.example.com:1",
		"=mongodb+srv://me:pw@c0.x.example.net/db":                     "*.x.example.net:27017",
		"=me:pw@tcp(db.example.com)/x":                                 "db.example.com:3306",
		"DSN=Server=tcp:sql.example.com,1444;User Id=me":               "sql.example.com:1444",
		"DSN=host=localhost port=5433 user=me":                         "localhost:5433",
		`--config={"api": "https://api.example.com"}`:                  "api.example.com",
		"PGHOST=localhost|MYSQL_HOST=10.0.0.5|MYSQL_PORT=3307":         "localhost:5432 10.0.0.5:3307",
		"--host=sentry.example.com":                                    "sentry.example.com",
		"--host=localhost|--port=3000|HOST=0.0.0.0|X_HOST=any":         "",
		"HTTPS_PROXY=http://proxy:1|REDIRECT_URI=http://localhost:1/a": "",
		"=http://169.254.169.254/latest|=file:///a|=sqlite://a.db":     "",
		"X_HOST=listen:80|=https://*.example.com":                      "",
	} {
		var words []Word
		for word := range strings.SplitSeq(text, "|") {
			label, value, _ := strings.Cut(word, "=")
			words = append(words, Word{label, value})
		}
		if got := strings.NewReplacer("[net:", "[", " net:", " ").Replace(fmt.Sprint(Hosts(words))); got != "["+want+"]" {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func FuzzHosts(f *testing.F) {
	f.Add("PGHOST", "a://b:c@d:1,e/f")
	f.Fuzz(func(t *testing.T, label, value string) {
		for _, c := range Hosts([]Word{{label, value}}) {
			if _, isHost := c.Host(); !isHost || c == capability.NetAny || c.Sensitive() != "" {
				t.Errorf("got %s", c)
			}
		}
	})
}

func TestDatabases(t *testing.T) {
	for value, want := range map[string]string{
		"a.db": "[a.db]", "sqlite:///a/b.sqlite?x=1": "[/a/b.sqlite a/b.sqlite]", "file:./a.db": "[./a.db]", "https://h/a.db": "[]", "a.txt": "[]",
	} {
		if got := fmt.Sprint(Database(value)); got != want {
			t.Errorf("%s: got %s", value, got)
		}
	}
}

func TestWhatCodeNames(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"index.js":     `"https://acme.com/a" "https://acme.com/b" "https://docs.acme.com/" 'https://api.acme.com' "https://api.other.com/" ".acme-mcp"`,
		"package.json": `"https://mcp.acme.org/"`, "README.md": "https://mcp.acme.net/", ".acme-mcp": "", ".mcp-acme": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	roots, topics := []string{dir}, Topics("@acmehq/acme-mcp-server")
	if got := fmt.Sprint(HostInCode(roots, topics)); got != "[net:api.acme.com]" {
		t.Errorf("got %s", got)
	}
	if found := Logins(dir, topics); len(found) != 2 || !found[0].InCode(roots, topics) || found[1].InCode(roots, topics) {
		t.Errorf("got %v", found)
	}
}

func TestWhatCodeRunsAndAKubeconfigNames(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"kube.js": "execFileSync(\"kubectl\", args); spawn(command); execSync(`kubens list`); exec('helm')", "kube.py": "subprocess.run([\n'kubectx', '-h'])",
		"library.js": `exec("kubeadm")`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	roots, topics := []string{dir}, []string{"kube"}
	if got := fmt.Sprint(ProgramsInCode(roots, topics)); got != "[kubectl kubens kubectx]" {
		t.Errorf("it runs %s", got)
	}
	for _, config := range []string{"- cluster:\n    server: https://a.example.com:6443\n", `{"cluster": {"server": "https://a.example.com:6443"}}`} {
		if got := fmt.Sprint(ClusterHost([]byte(config))); got != "[net:a.example.com:6443]" {
			t.Errorf("%s names %s", config, got)
		}
	}
}
