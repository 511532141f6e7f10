package scale

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"paddock/capability/host"
)

// TestEverythingHasAJob asks Paddock what it can do, and looks for each in jobs.txt.
func TestEverythingHasAJob(t *testing.T) {
	w := newWorld(t, build(t, "paddock/cmd/paddock"))
	for _, things := range [][]string{w.commands(), w.mcpMethods(), w.hostMethods(), w.routes()} {
		if len(things) < 10 {
			t.Errorf("found only %q", things)
		}
		for _, thing := range things {
			pattern := regexp.MustCompile(`\\\{\w+\\}`).ReplaceAllString(regexp.QuoteMeta(thing), `[^/ ]+`)
			if !regexp.MustCompile(`(?m)^[1n] ` + pattern + `[ ?\n]`).MatchString(table) {
				t.Errorf("jobs.txt does not time %q; add a line for it", thing)
			}
		}
	}
}

// commands returns those that the help lists under a path.
func (w *world) commands(path ...string) (all []string) {
	help, err := w.command("paddock", append(path, "--help")...).Output()
	check(w, err)
	for _, list := range regexp.MustCompile(`(?m)^(.+):\n((?:  [a-z]+ +[A-Z].*\n)+)`).FindAllStringSubmatch(string(help), -1) {
		for line := range strings.Lines(list[2]) {
			if name := strings.Fields(line)[0]; name != "paddock" {
				command := append(slices.Clone(path), name)
				all = append(append(all, "paddock "+strings.Join(command, " ")), w.commands(command...)...)
			}
		}
	}
	return all
}

// mcpMethods returns the requests that the bridge has a name for, except those that it sends to the harness.
func (w *world) mcpMethods() (all []string) {
	files, err := filepath.Glob("../../../mcpbridge/*.go")
	check(w, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		check(w, err)
		for _, match := range regexp.MustCompile(`\tmethod\w+ += "(.+)"`).FindAllStringSubmatch(string(source), -1) {
			if !slices.Contains([]string{"roots/list", "elicitation/create", "sampling/createMessage"}, match[1]) {
				all = append(all, "mcp "+match[1])
			}
		}
	}
	return all
}

func (w *world) hostMethods() (all []string) {
	methods, err := host.Reference()
	check(w, err)
	for _, method := range methods {
		all = append(all, "host "+method.Name)
	}
	return all
}

func (w *world) routes() (all []string) {
	var api struct{ Paths map[string]map[string]any }
	document, _ := w.fetch("GET", "/openapi.json", nil, false)
	check(w, json.Unmarshal(document, &api))
	for path, methods := range api.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+path)
		}
	}
	return all
}
