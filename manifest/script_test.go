package manifest

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestMissingScripts(t *testing.T) {
	files := fstest.MapFS{"here.py": {}, "src/here.py": {}}
	for command, want := range map[string]string{
		"python3 here.py":                               "[]",
		"python3 gone.py":                               "[{gone.py false}]",
		"node ${plugin}/dist/gone":                      "[{dist/gone true}]",
		"bin/gone":                                      "[{bin/gone true}]",
		"python3 -m gone":                               "[]",
		"sh -c gone.sh":                                 "[]",
		"cat gone.py":                                   "[]",
		"node ${workspace}/gone.js":                     "[]",
		"npx gone.js":                                   "[]",
		"uv run --with rich gone.py":                    "[{gone.py false}]",
		"uv run --directory ${plugin} gone.py":          "[{gone.py true}]",
		"uv run --directory ${plugin}/src here.py":      "[]",
		"uv run --directory ${plugin}/src src/here.py":  "[{src/src/here.py true}]",
		"uv run --directory ${plugin} installed-script": "[]",
	} {
		p := Plugin{Tools: []Tool{{Run: must(SplitCommand(command))}}}
		if got := fmt.Sprint(p.MissingScripts(files)); got != want {
			t.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
}

func TestWhatASetupMayMake(t *testing.T) {
	for _, c := range []struct {
		setup, scripts, path string
		want                 bool
	}{
		{"npm ci --omit=dev", `{"test": "x"}`, "index.js", false},
		{"npm ci", `{}`, "node_modules/server/cli.js", true},
		{"npm ci", `{"prepare": "tsc"}`, "dist/index.js", true},
		{"make", `{}`, "index.js", true},
	} {
		p := Plugin{Setup: &Setup{Run: must(SplitCommand(c.setup))}}
		files := fstest.MapFS{"package.json": {Data: []byte(`{"scripts": ` + c.scripts + `}`)}}
		if got := p.SetupMayMake(files, Script{Path: c.path}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
