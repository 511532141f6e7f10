// Package capability is the table of what a plugin may be allowed to do.
//
// Start with [Table]: each row gives a syntax, the sentence that a person reads before granting it, and what it
// allows. [Parse] turns text into a [Capability] of one row, and a [Set] says what several of them permit together.
package capability

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"paddock/capability/endpoint"
	"paddock/sandbox/paths"
)

// A Capability is one permission in canonical text, so two that mean the same are equal.
type Capability string

const (
	execPrefix  = "exec:"
	readPrefix  = "fs:read:"
	writePrefix = "fs:write:"
)

// Project starts a path or program that is relative to the top of a project's checkout.
const Project = "${project}"

// InProject reports whether c names a path or program that is relative to a project.
func (c Capability) InProject() bool { return strings.Contains(string(c), Project) }

// withoutProject returns a relative path as if the project were the root folder.
func withoutProject(p string) string {
	if p == Project {
		return "/"
	} else if rest, ok := strings.CutPrefix(p, Project+"/"); ok {
		return "/" + rest
	}
	return p
}

// Parse reads a capability as people write it: "key:value", or "terminal".
func Parse(text string) (Capability, error) {
	c, err := parse(strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("capability %q: %w", text, err)
	}
	return c, nil
}

func parse(text string) (Capability, error) {
	// The argument is quoted in the sentence that a person approves, so it must not be able to disguise itself.
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "", errors.New("it holds an invisible character; remove it")
	}
	if slices.Contains(Fixed(), Capability(text)) {
		return Capability(text), nil
	}
	if program, ok := strings.CutPrefix(text, execPrefix); ok {
		return Exec(program), checkProgram(withoutProject(ProgramName(program)))
	}
	if strings.HasPrefix(text, netPrefix) {
		return parseNet(text)
	}
	if p, ok := strings.CutPrefix(text, readPrefix); ok {
		return ReadPath(p), checkPath(withoutProject(p), "workspace")
	}
	if p, ok := strings.CutPrefix(text, writePrefix); ok {
		return WritePath(p), checkPath(withoutProject(p), "workspace, data")
	}
	return "", unknown(text)
}

// Fixed returns the capabilities that take no argument.
func Fixed() []Capability {
	var fixed []Capability
	for _, row := range table {
		if row.Syntax == strings.ToLower(row.Syntax) {
			fixed = append(fixed, Capability(row.Syntax))
		}
	}
	return fixed
}

// unknown names the rows that share text's key.
func unknown(text string) error {
	key, _, _ := strings.Cut(strings.ToLower(text), ":")
	var related []string
	for _, row := range table {
		if rowKey, _, _ := strings.Cut(row.Syntax, ":"); rowKey == key {
			related = append(related, row.Syntax)
		}
	}
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/") {
		related = []string{"fs:read:" + text, "fs:write:" + text}
	} else if host, err := endpoint.Parse(text); err == nil && len(related) == 0 && (host.Port != 0 || strings.Contains(text, ".")) {
		return fmt.Errorf("there is no such capability; if that is a host, write %s, or else see `paddock capabilities`", netPrefix+text)
	}
	if len(related) == 0 {
		return errors.New("there is no such capability; `paddock capabilities` lists them")
	}
	return fmt.Errorf("there is no such capability; write %s", strings.Join(related, " or "))
}

func checkProgram(name string) error {
	switch {
	case name == "." || name == "/" || strings.TrimSpace(name) != name:
		return errors.New("it names no program; write one, as in exec:node")
	case name == ".." || strings.HasPrefix(name, "../"):
		return errors.New("the program lies outside the package; write its name or its absolute path")
	case strings.Contains(name, "${") || strings.Contains(name, "*"):
		return errors.New("a program cannot be a variable or a pattern; name each one")
	}
	return nil
}

func checkPath(p, words string) error {
	clean := cleanPath(p)
	switch {
	case !path.IsAbs(p) && p != "~" && !strings.HasPrefix(p, "~/"):
		return fmt.Errorf("the path is not absolute; write %s, or a path that starts with / or ~/", words)
	case slices.Contains(strings.Split(p, "/"), ".."):
		return errors.New(`the path holds ".."; write where it leads`)
	case strings.Contains(p, "*") || strings.Contains(p, "${"):
		return errors.New("a path cannot be a variable or a pattern; name the folder, which includes all that it holds")
	case strings.TrimSpace(clean) != clean:
		return errors.New("the path ends in a space; remove it")
	}
	return nil
}

// cleanPath keeps a home folder's "~/" whole.
func cleanPath(p string) string {
	if p = path.Clean(p); p == "~" {
		return "~/"
	}
	return p
}

// ProgramName gives the spellings of a package's program one name: "${plugin}/bin/x" and "./bin/x" are "bin/x".
func ProgramName(program string) string {
	if rest, ok := strings.CutPrefix(program, "${plugin}/"); ok {
		program = "./" + rest
	}
	return path.Clean(program)
}

// Exec is the capability to run a program.
func Exec(program string) Capability { return Capability(execPrefix + ProgramName(program)) }

// ReadPath is the capability to read under a path, which is absolute or starts with "~/".
func ReadPath(p string) Capability { return Capability(readPrefix + cleanPath(p)) }

// WritePath is the capability to write under a path, which is absolute or starts with "~/".
func WritePath(p string) Capability { return Capability(writePrefix + cleanPath(p)) }

// Program returns the argument of an exec capability.
func (c Capability) Program() (string, bool) { return c.argument(execPrefix) }

// Path returns the argument of a path grant, which may start with "~/". The workspace and data are not paths.
func (c Capability) Path() (p string, write, ok bool) {
	if c == ReadWorkspace || c == WriteWorkspace || c == WriteData {
		return "", false, false
	}
	if p, ok = c.argument(writePrefix); ok {
		return p, true, true
	}
	p, ok = c.argument(readPrefix)
	return p, false, ok
}

// Covers reports whether c is other, or a path that holds other's and allows as much. It compares paths as they are written.
func (c Capability) Covers(other Capability) bool {
	folder, writable, isFolder := c.Path()
	p, write, isPath := other.Path()
	return c == other || isFolder && isPath && (writable || !write) && paths.Within(p, folder)
}

func (c Capability) argument(prefix string) (string, bool) {
	if argument, ok := strings.CutPrefix(string(c), prefix); ok {
		return argument, true
	}
	return "", false
}

// Details are the facts that a sentence gives beyond the capability's own text.
type Details struct {
	ProgramPath string // where an exec capability's program was found
	AgentStarts int    // the plugin's limit
	NoWorkspace bool   // running the program does not, by itself, show it the workspace
}

// Sentence says what c allows, to follow the plugin's name.
func (c Capability) Sentence(d Details) string {
	row, placeholder, argument := c.row()
	if row.Syntax == execSyntax && d.NoWorkspace {
		row.Sentence = "can run PROGRAM in the sandbox"
	}
	switch {
	case row.Syntax == execSyntax && d.ProgramPath != "" && d.ProgramPath != argument:
		argument += " (" + d.ProgramPath + ")"
	case c == AgentsStart && d.AgentStarts > 0:
		placeholder, argument = "N", strconv.Itoa(d.AgentStarts)
	}
	sentence := strings.Replace(row.Sentence, placeholder, argument, 1)
	if what := c.Sensitive(); what != "" {
		sentence += ": that is " + what
	}
	return sentence
}

// API returns the version that introduced c.
func (c Capability) API() string {
	row, _, _ := c.row()
	return row.API
}

// row finds c in the table, with the word of the sentence that stands for its argument.
func (c Capability) row() (row Row, placeholder, argument string) {
	if program, ok := c.Program(); ok {
		return rowOf(execSyntax), "PROGRAM", program
	}
	if host, ok := c.Host(); ok {
		if e, _ := endpoint.Parse(host); e.IsLocal() {
			return rowOf(localhostSyntax), "PORT", strconv.Itoa(int(e.Port))
		}
		return rowOf(hostSyntax), "HOST", host
	}
	if port, _ := c.ListenPort(); port != 0 {
		return rowOf(listenSyntax), "PORT", strconv.Itoa(int(port))
	}
	if socket, ok := c.Socket(); ok {
		return rowOf(socketSyntax), "PATH", socket
	}
	switch p, write, ok := c.Path(); {
	case write:
		return rowOf(writeSyntax), "PATH", p
	case ok:
		return rowOf(readSyntax), "PATH", p
	}
	return rowOf(string(c)), "", ""
}

func rowOf(syntax string) Row {
	for _, row := range table {
		if row.Syntax == syntax {
			return row
		}
	}
	return Row{Syntax: syntax, Sentence: "asks for " + strconv.Quote(syntax) + ", which allows nothing"}
}
