package launcher

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRecognize(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @scope/files@1.2 . --yes":               `{"ecosystem":"npm","packages":["@scope/files@1.2"],"args":[".","--yes"]}`,
		"/usr/bin/npx -p a --package=b -- run -p 1":     `{"ecosystem":"npm","packages":["a","b"],"program":"run","args":["-p","1"]}`,
		"cmd /c npx.cmd owner/repo":                     `{"ecosystem":"npm","packages":["owner/repo"],"hosts":["codeload.github.com","github.com"]}`,
		"npx --registry https://npm.example:8443/r a":   `{"ecosystem":"npm","packages":["a"],"options":["--registry=https://npm.example:8443/r"],"hosts":["npm.example:8443"]}`,
		"npm --silent exec a --yes -- --port 1":         `{"ecosystem":"npm","packages":["a"],"args":["--port","1"]}`,
		"uvx -p 3.12 fetch@latest --raw":                `{"ecosystem":"pypi","packages":["fetch"],"options":["--python=3.12"],"program":"fetch","args":["--raw"]}`,
		"uv tool run -w a,b[x,y]~=1,!=1.2 fetch[z]@1.0": `{"ecosystem":"pypi","packages":["fetch[z]==1.0","a","b[x,y]~=1,!=1.2"],"program":"fetch"}`,
		"uvx --from git+https://git.example/a@v1 serve": `{"ecosystem":"pypi","packages":["git+https://git.example/a@v1"],"hosts":["git.example"],"program":"serve"}`,
		"uv --directory ${plugin} run s/main.py -v":     `{"ecosystem":"pypi","project":"${plugin}","script":"s/main.py","dir":"${plugin}","program":"python","args":["s/main.py","-v"]}`,
		"uv run --no-project --with mcp -m server":      `{"ecosystem":"pypi","packages":["mcp"],"program":"python","args":["-m","server"]}`,
		"uv run --frozen serve":                         `{"ecosystem":"pypi","project":".","program":"serve"}`,
		"uvx -p3.12 -wa==1 fetch":                       `{"ecosystem":"pypi","packages":["fetch","a==1"],"options":["--python=3.12"],"program":"fetch"}`,
		"uv run --package=api serve":                    `{"ecosystem":"pypi","project":".","member":"api","program":"serve"}`,
		"uvx --env-file .env a":                         `{"ecosystem":"pypi","packages":["a"],"program":"a","runner":["uv","run","--quiet","--offline","--no-project","--no-config","--env-file=.env","--"]}`,
		"npx a -- --x":                                  `{"ecosystem":"npm","packages":["a"],"args":["--","--x"]}`,
		"npx --node-options=--no-warnings a":            `{"ecosystem":"npm","packages":["a"],"env":["NODE_OPTIONS=--no-warnings"]}`,
		"bunx -y a@1 --bun":                             `{"ecosystem":"npm","packages":["a@1"],"args":["--bun"]}`,
		"bun --bun x -p a b":                            `{"ecosystem":"npm","packages":["a"],"program":"b","runner":["bun","--bun","--no-install"]}`,
		"pnpm --package=a --silent dlx b c":             `{"ecosystem":"npm","packages":["a"],"program":"b","args":["c"]}`,
		"yarn dlx -q a":                                 `{"ecosystem":"npm","packages":["a"]}`,
		"deno run -A npm:@s/a@1/b c":                    `{"ecosystem":"npm","packages":["@s/a@1"],"program":"b","args":["c"],"runner":["deno","run","--no-config","--no-lock","--node-modules-dir=manual","-A"]}`,

		"bun run x": "null", "bun --watch a.ts x": "null", "pnpm --dir a start": "null", "deno run a.ts https://example.com": "null",
		"": "null", "node server.js": "null", "npx --no-install a": "null", "npm run x": "null", "npm start": "null",
		"uv pip list": "null", "go run ./cmd": "null", "deno run main.ts": "null", "env A=1 node a": "null",
	} {
		launch, err := Recognize(strings.Fields(command))
		if got, _ := json.Marshal(launch); string(got) != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", command, got, err, want)
		}
	}
}

func TestRefusalsNameARemedy(t *testing.T) {
	for command, want := range map[string]string{
		"npx|-y":                         "names no package",
		"npx|-c|a b":                     `"-c"`,
		"npx|--package":                  "no value",
		"npx|--|--global":                "cannot be pinned",
		"uvx|${settings.package}":        "cannot be pinned",
		"pnpm|-c|dlx|a b":                `"-c"`,
		"flatpak|run|org.example.A":      "sandbox",
		"pipx|run|a":                     "uvx PACKAGE",
		"go|run|example.com/a@v1":        "go install",
		"deno|run|-A|jsr:@s/a":           "deno compile",
		"docker|run|-i|--rm|image":       "container",
		"env|A=1|uvx|a":                  "make uvx itself the command",
		"bash|-lc|cd /a && exec npx pkg": "make npx itself the command",
	} {
		if _, err := Recognize(strings.Split(command, "|")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", command, err, want)
		}
	}
}

func TestDefaultBin(t *testing.T) {
	for bin, want := range map[string]string{
		`"a.js"`: "files", `{"x":"a.js"}`: "x", `{"x":"a.js","y":"a.js"}`: "x", `{"a":"a.js","files":"b.js"}`: "files",
		`{"x":"a.js","y":"b.js"}`: "", `null`: "",
	} {
		if got, err := DefaultBin([]byte(`{"name":"@scope/files","bin":` + bin + `}`)); got != want || (err != nil) != (want == "") {
			t.Errorf("bin %s: got %q, %v; want %q", bin, got, err, want)
		}
	}
}

func checkRecognize(t interface{ Fatalf(string, ...any) }, command []string) {
	before := slices.Clone(command)
	launch, _ := Recognize(command)
	if !slices.Equal(command, before) {
		t.Fatalf("%q was changed to %q", before, command)
	}
	if launch != nil && slices.ContainsFunc(launch.Packages, func(spec string) bool { return spec == "" || spec[0] == '-' }) {
		t.Fatalf("%q gives the installer %q", command, launch.Packages)
	}
}

func TestPackagesAreNeverFlags(t *testing.T) {
	programs := rapid.SampledFrom([]string{"npx", "npm", "uv", "uvx", "sh", "env", "bun", "bunx", "pnpm", "deno"})
	words := rapid.SliceOf(rapid.SampledFrom([]string{"exec", "run", "tool", "--", "-p", "-y", "--with", "--from=", "-c", "a", "a,-b", "@", "", "x", "dlx", "npm:", "npm:-a", "-p-a", "-"}))
	rapid.Check(t, func(t *rapid.T) {
		checkRecognize(t, append([]string{programs.Draw(t, "program")}, words.Draw(t, "args")...))
	})
}

func FuzzRecognize(f *testing.F) {
	for _, seed := range []string{"npx|-p|a|b", "npm|exec|a|--|b", "uv|run|--with|a,b|c.py", "uvx|a@1", "sh|-c|npx a", "pnpm|dlx|a", "deno|run|npm:a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) { checkRecognize(t, strings.Split(line, "|")) })
}
