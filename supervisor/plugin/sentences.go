package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/needs"
)

// Title names one of the plugin's children for a person.
func (p *Plugin) Title(child string) string {
	if p.Version.IsAdded() {
		return p.Name // an added server is its plugin
	}
	return p.Name + "." + child
}

// A Question asks for one capability.
type Question struct {
	Capability capability.Capability `json:"capability"`
	Sentence   string                `json:"sentence"`
	Details    []string              `json:"details,omitempty"`
	// Refused means that the person has refused it before, so it needs no new answer.
	Refused bool `json:"refused,omitempty"`
}

// Question words one capability for the plugin.
func (p *Plugin) Question(c capability.Capability) Question {
	return Question{Capability: c, Sentence: p.sentence(c), Details: p.details(c), Refused: p.answers[c].Decision == Refused}
}

// ExposureBy is [Plugin.Exposure] were c the one network grant, and all else granted.
func (p *Plugin) ExposureBy(c capability.Capability) string {
	return p.With(slices.DeleteFunc(p.Manifest.Allow.With(p.Added...), capability.Capability.IsNetwork).With(c)).Exposure()
}

// Exposure warns of the parts that could both read files and reach the network. It is empty if there are none.
func (p *Plugin) Exposure() string {
	var exposed []string
	for _, child := range p.Children {
		if child.Kind != Run && p.Exposed(child) {
			exposed = append(exposed, p.Title(child.Name))
		}
	}
	for _, tool := range p.RunTools() {
		if p.Exposed(RunChild(tool)) {
			exposed = append(exposed, "its tool "+tool.Name)
		}
	}
	for _, s := range p.Manifest.On {
		if len(s.Run) > 0 && p.Exposed(RunChild(s.Tool())) {
			exposed = append(exposed, "its handler for "+s.Name)
		}
	}
	const named = 2
	if len(exposed) > named+1 {
		exposed = append(exposed[:named], fmt.Sprintf("%d more", len(exposed)-named))
	}
	if len(exposed) == 0 {
		return ""
	}
	return strings.Join(exposed, " and ") + " could both read your files and send them out"
}

// sentence says what a capability lets the plugin do.
func (p *Plugin) sentence(c capability.Capability) string {
	details := capability.Details{AgentStarts: p.Limits.AgentStarts}
	if name, ok := c.Program(); ok {
		details.ProgramPath, details.NoWorkspace = p.shownPath(name), !p.SeesWorkspace()
		if len(p.StandIns(name)) > 0 {
			details.ProgramPath = "as what was installed for it"
		}
	}
	return c.Sentence(details)
}

// StandIns returns the installed programs that run in a launcher's place.
func (p *Plugin) StandIns(launcher string) (programs []string) {
	for _, command := range p.Manifest.Commands() {
		if installed := p.Installed(RunChild(manifest.Tool{Run: command})).Command; command[0] == launcher && installed != launcher {
			programs = append(programs, installed)
		}
	}
	return programs
}

func (p *Plugin) shownPath(program string) string {
	path := p.Programs[program].Path
	if path != "" && !filepath.IsAbs(path) {
		return "in its package"
	}
	return path
}

// details says what comes with a capability beyond its sentence.
func (p *Plugin) details(c capability.Capability) []string {
	if name, ok := c.Program(); ok {
		var trees []string
		for _, program := range append(p.StandIns(name), name) {
			trees = append(trees, p.Programs[program].Trees...)
		}
		if slices.Sort(trees); len(trees) > 0 {
			return []string{"it also reads the program's own files: " + strings.Join(slices.Compact(trees), ", ")}
		}
	}
	path, write, _ := c.Path()
	if write && needs.IsDatabase(p.Targets[c]) && p.Targets[c] == p.Absolute(path) {
		return []string{"that includes the database's journal files beside it"}
	}
	socket, isSocket := c.Socket()
	if target := p.Targets[c]; target != "" && target != p.Absolute(cmp.Or(path, socket)) {
		if what := capability.Socket(target).Sensitive(); isSocket && what != "" {
			target += ": that is " + what
		}
		return []string{"that path leads to " + target}
	}
	return nil
}

// Notes returns what a person should know of the plugin beyond its
// capabilities, as sentences to follow its name.
func (p *Plugin) Notes() []string {
	notes := p.Restrictions()
	switch {
	case p.Version.Linked:
		notes = append(notes, "is linked to "+p.Dir+": its code and definitions are not pinned, and can change at any time")
	case len(p.Remotes()) > 0 && len(p.Manifest.Commands()) == 0:
		notes = append(notes, "runs no code on this machine")
	case !p.Pinned():
		notes = append(notes, "runs code from outside a package, which is not pinned")
	}
	if p.Version.Linked && p.Manifest.Setup != nil {
		notes = append(notes, "has a setup, which you run yourself in a linked folder: "+SetupLine(p.Manifest.Setup))
	}
	if main := p.Manifest.Main; p.Manifest.HasModule() {
		notes = append(notes, "runs its own WebAssembly module, which has no files or sockets: "+ShellLine(main...))
	} else if len(main) > 0 {
		note := "runs its own code in the sandbox: " + ShellLine(main...)
		if path := p.shownPath(main[0]); path != "" && path != main[0] {
			note += " (" + path + ")"
		}
		notes = append(notes, strings.Join(append([]string{note}, p.details(capability.Exec(main[0]))...), "; "))
	}
	for _, server := range p.Manifest.Servers {
		if server.IsRemote() {
			notes = append(notes, p.remoteNote(server))
		}
		if server.SharedHome {
			notes = append(notes, "shares the HOME of "+p.Title(server.Name)+" among all workspaces, so that server can carry data from one to another")
		}
		if server.Dynamic {
			notes = append(notes, "may change the tool definitions of "+p.Title(server.Name)+" after you approve them")
		}
	}
	notes = append(notes, p.reactions()...)
	for _, setting := range p.Manifest.Settings {
		if len(setting.Hosts) > 0 {
			notes = append(notes, "has Paddock send its secret "+setting.Key+" to "+strings.Join(setting.Hosts, ", "))
		}
	}
	for _, unsupported := range p.Manifest.Unsupported {
		notes = append(notes, fmt.Sprintf("will not get %s: %s", unsupported.What, unsupported.Why))
	}
	return append(notes, p.Limits.Raised()...)
}

// reactions says what the plugin reacts to and connects to, as sentences to follow its name.
func (p *Plugin) reactions() (sentences []string) {
	for _, s := range p.Manifest.On {
		var occasions []string
		for _, kind := range s.Events {
			occasions = append(occasions, occasion(s, kind))
		}
		code := "its own code"
		if len(s.Run) > 0 {
			code = ShellLine(s.Run...)
		}
		sentences = append(sentences, fmt.Sprintf("runs %s without being called, %s", code, strings.Join(occasions, ", or ")))
	}
	for _, s := range p.Manifest.Sources {
		sentence := fmt.Sprintf("has Paddock stay connected to %s for its source %s (%s), if that host is granted", s.URL, s.Name, s.Type)
		if s.Type == manifest.Poll {
			sentence = fmt.Sprintf("has Paddock call its tool %s every %s for its source %s", s.Tool, s.Every, s.Name)
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

func occasion(s manifest.Subscription, kind string) string {
	family, what, particular := strings.Cut(kind, ".")
	choose := func(otherwise string) string {
		if particular {
			return what
		}
		return otherwise
	}
	switch family {
	case manifest.FileEvents:
		if len(s.Paths) > 0 {
			return fmt.Sprintf("when a file like %s is %s", strings.Join(s.Paths, " or "), choose("created, changed or removed"))
		}
		return "when a file is " + choose("created, changed or removed")
	case manifest.GraphEvents:
		return "when a graph node is " + choose("created, changed, moved or removed")
	case manifest.AgentEvents:
		return "when an agent has " + choose("arrived or left")
	case manifest.TimerEvents:
		return "every " + string(s.Every)
	}
	return "when a message comes from " + choose("one of its sources")
}

// SetupLine returns a setup as a person would type it.
func SetupLine(setup *manifest.Setup) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(setup.Env)) {
		words = append(words, name+"="+ShellLine(setup.Env[name]))
	}
	return strings.Join(append(words, ShellLine(setup.Run...)), " ")
}

// ShellLine writes a command so that a shell reads back the very same words.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i], _ = syntax.Quote(word, syntax.LangBash) // only a NUL fails, and no word can hold one
	}
	return strings.Join(quoted, " ")
}
