package mcpbridge

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// TestTranscripts plays the conversations in testdata, byte for byte.
//
// Each file but the last describes a child: its Definitions, with "capabilities" for
// its handshake, "checked" for that list and "sampling" for that grant. The last is the script:
//
//	NAME> LINE   the harness or child NAME writes this
//	NAME< LINE   it must read this next
//	crash NAME   the child's streams close
//	update NAME… only these children are served from now on
//
// In a line, {"jsonrpc":"2.0", is written {{ and the protocol's _meta prefix ~/.
// $name matches a string or number, and stands for it from then on. … matches
// anything. $old, $new and $tasks are the params by which a harness introduces itself,
// and $paddock those by which the bridge does. At the end nobody may have
// anything left to read.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			newPlay(t, archive).perform()
		})
	}
}

type play struct {
	t         *testing.T
	script    string
	rig       *rig
	children  map[string]*child
	variables map[string]string
	harness   *auditor
	auditors  map[string]*auditor
}

func newPlay(t *testing.T, archive *txtar.Archive) *play {
	last := len(archive.Files) - 1
	p := &play{t: t, script: string(archive.Files[last].Data), children: map[string]*child{}, auditors: map[string]*auditor{}}
	p.variables = map[string]string{
		"$old":   `"capabilities":{"roots":{},"sampling":{},"elicitation":{"form":{},"url":{}}},"clientInfo":{"name":"test","version":"1"}`,
		"$new":   `"~/protocolVersion":"2026-07-28","~/clientCapabilities":{"roots":{},"elicitation":{"form":{},"url":{}}}`,
		"$tasks": `"~/protocolVersion":"2026-07-28","~/clientCapabilities":{"roots":{},"elicitation":{},"extensions":{"~/tasks":{}}}`,
		"$paddock": `"~/clientCapabilities":{"elicitation":{"form":{},"url":{}},"roots":{}},` +
			`"~/clientInfo":{"name":"paddock","version":"devel"},"~/protocolVersion":"2026-07-28"`,
	}
	var children []*child
	for _, file := range archive.Files[:last] {
		var spec struct {
			Definitions
			Capabilities json.RawMessage
			Sampling     bool
			Checks       []string `json:"checked"`
		}
		if err := json.Unmarshal(file.Data, &spec); err != nil {
			t.Fatalf("%s: %v", file.Name, err)
		}
		spec.Checked = spec.Checks
		c := newChild(t, file.Name, revision(spec.Protocol))
		c.server.Definitions, c.options.Sampling = spec.Definitions, func() bool { return spec.Sampling }
		if spec.Capabilities != nil {
			c.capabilities = string(spec.Capabilities)
		}
		children, p.children[file.Name] = append(children, c), c
		p.auditors[file.Name] = newAuditor(t, revision(spec.Protocol))
	}
	p.harness = newAuditor(t, lastHandshaking)
	p.rig = newRig(t, Options{Only: strings.Contains(string(archive.Comment), "--only")}, children...)
	return p
}

func (p *play) perform() {
	for line := range strings.Lines(p.script) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case verb == "" || verb == "#":
		case verb == "crash":
			p.children[rest].crash()
		case verb == "update":
			var children []*child
			for name := range strings.FieldsSeq(rest) {
				children = append(children, p.children[name])
			}
			p.rig.update(children...)
		case strings.HasSuffix(verb, ">"):
			stdio, auditor := p.party(verb)
			auditor.wrote(p.expand(rest))
			stdio.send("%s", p.expand(rest))
		default:
			stdio, auditor := p.party(verb)
			got, err := stdio.next()
			if err != nil || !p.matches(p.expand(rest), got) {
				p.t.Fatalf("%s\n got %s (%v)\nwant %s", verb, got, err, p.expand(rest))
			}
			auditor.read(got)
		}
	}
	for _, c := range p.children {
		if stdio := c.stdio.Load(); stdio != nil {
			stdio.expectSilence()
		}
	}
	p.rig.expectSilence()
}

func (p *play) party(verb string) (*end, *auditor) {
	name := verb[:len(verb)-1]
	if name == "harness" {
		return p.rig.end, p.harness
	}
	return p.children[name].running(), p.auditors[name]
}

var placeholder = regexp.MustCompile(`\$[a-z]+[0-9]*|…`)

func (p *play) expand(line string) string {
	line = placeholder.ReplaceAllStringFunc(line, func(name string) string {
		if value, known := p.variables[name]; known {
			return value
		}
		return name
	})
	return strings.NewReplacer("{{", `{"jsonrpc":"2.0",`, "~/", "io.modelcontextprotocol/").Replace(line)
}

func (p *play) matches(want, got string) bool {
	names, literals := placeholder.FindAllString(want, -1), placeholder.Split(want, -1)
	pattern := "^" + regexp.QuoteMeta(literals[0])
	for i, name := range names {
		group := `("[^"]*"|[0-9]+)`
		if name == "…" {
			group = "(.*)"
		}
		pattern += fmt.Sprint(group, regexp.QuoteMeta(literals[i+1]))
	}
	found := regexp.MustCompile(pattern + "$").FindStringSubmatch(got)
	for i, name := range names {
		if found != nil && name != "…" {
			p.variables[name] = found[i+1]
		}
	}
	return found != nil
}
