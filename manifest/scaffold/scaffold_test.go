package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"paddock/manifest"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWrap(t *testing.T) {
	type files = map[string]string
	for want, project := range map[string]files{
		"tides [sh -c npm ci && npm run build] [node ${plugin}/dist/cli.js] [api.tides.org] map[TIDES_TOKEN:${settings.tides_token}]": {
			"package.json":            "\uFEFF" + `{"name": "@acme/tides", "description": "A \"b\"\n<c>", "bin": {"tides": "./dist/cli.js"}, "scripts": {"build": "tsc"}}`,
			"package-lock.json":       "{}",
			"src/cli.ts":              "// See https://docs.tides.org/a\nfetch(`https://api.tides.org/${port}`, process.env.TIDES_TOKEN, process.env.PORT)",
			"src/cli.test.ts":         `fetch("https://mock.tides.org")`,
			"node_modules/a/index.js": `fetch("https://api.other.org", process.env.OTHER_KEY)`,
		},
		"a [npm install] [node ${plugin}/out/main.js] [] map[]": {
			"package.json": `{"name": "a", "main": "lib.js", "scripts": {"start": "node out/main.js", "build": "tsc", "prepare": "npm run build"}}`,
		},
		"e [sh -c pnpm install --frozen-lockfile && pnpm run build] [node --enable-source-maps ${plugin}/build/e.js --stdio] [] map[]": {
			"package.json":   `{"name": "e", "scripts": {"start": "node --enable-source-maps build/e.js --stdio", "build": "tsc"}}`,
			"pnpm-lock.yaml": "",
			"pyproject.toml": "[tool.ruff]",
		},
		"b-c [] [uv run --project ${plugin} serve] [] map[A_KEY:${settings.a_key} B_SECRET:${settings.b_secret}]": {
			"pyproject.toml": "[project]\nname = 'B_c'\nscripts = { serve = 'b:main' }",
			"b/__init__.py":  `os.environ["A_KEY"] or os.getenv('B_SECRET')`,
		},
		"d [go build -trimpath -buildvcs=false -o bin/server ./cmd/d] [bin/server] [] map[]": {"go.mod": "", "cmd/d/main.go": ""},
	} {
		dir := folder(t, project)
		p, err := ReadProject(dir)
		if p.Name == "" {
			p.Name = "d"
		}
		if err == nil {
			_, err = Wrap(dir, p)
		}
		if err != nil {
			t.Fatal(err)
		}
		m, err := manifest.Load(dir)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, p.manifest())
		}
		if m.Setup == nil {
			m.Setup = &manifest.Setup{}
		}
		server := m.Servers[0]
		if got := fmt.Sprintln(m.Name, m.Setup.Run, server.CommandLine(), server.Network.Hosts, server.Env); got != want+"\n" {
			t.Errorf("got  %swant %s", got, want)
		}
		if _, err := Wrap(dir, p); err == nil {
			t.Error("it replaced a plugin.toml")
		}
	}
}

func TestWrapAsksForACommandThatItCannotFind(t *testing.T) {
	dir := folder(t, map[string]string{"package.json": `{"name": "a"}`})
	p, _ := ReadProject(dir)
	if _, err := Wrap(dir, p); !strings.Contains(fmt.Sprint(err), "give the command after --") {
		t.Errorf("got %v", err)
	}
}

func TestWriteClientsReplacesOnlyItsOwnFiles(t *testing.T) {
	dir := folder(t, map[string]string{"paddock.py": "mine"})
	for language, want := range map[string]string{"": "pass --lang", "python": "would be overwritten", "cobol": "choose one of"} {
		if _, err := WriteClients(dir, language); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", language, err, want)
		}
	}
	if _, err := WriteClients(dir, "shell"); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "paddock.sh")
	current := readSmall(file)
	if err := os.WriteFile(file, current[:100], 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := WriteClients(dir, ""); err != nil || string(readSmall(file)) != string(current) || string(readSmall(filepath.Join(dir, "paddock.py"))) != "mine" {
		t.Errorf("the old client was not replaced alone: %v", err)
	}
}
