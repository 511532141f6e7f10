package harness

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Variable is a placeholder that a harness fills in before it starts a server.
type Variable struct {
	Kind    VariableKind
	Name    string
	Default *string
	Written string
}

// InEnvironment returns the value that the variable has in this process, or else its default.
func (v Variable) InEnvironment() string {
	return cmp.Or(os.Getenv(v.Name), *cmp.Or(v.Default, new("")))
}

// A VariableKind says where a variable's value comes from.
type VariableKind int

// The kinds of variable.
const (
	FromEnvironment VariableKind = iota
	FromInput                    // see [Config.Input]
	FromFile                     // Name is its path
	FromWorkspace
	FromHome
	FromHarness // only the running harness knows it
)

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{[^{}]+\}|\{(?:env|file):[^{}]+\}|\$[A-Za-z_]\w*`)
})

// Expand replaces each variable in text that this harness knows by what value returns. Codex, Zed and Claude Desktop
// know none, so what looks like one in their files reaches the server as it is.
func (h Harness) Expand(text string, value func(Variable) string) string {
	return placeholder().ReplaceAllStringFunc(text, func(written string) string {
		v := Variable{Written: written}
		switch {
		case strings.HasPrefix(written, "${") && slices.Contains([]Harness{ClaudeCode, Cursor, VSCode, Gemini}, h):
			v.Name = written[2 : len(written)-1]
		case written[0] == '{' && h == Opencode:
			v.Name = written[1 : len(written)-1]
		case written[0] == '$' && written[1] != '{' && h == Gemini:
			v.Name = written[1:]
		default:
			return written
		}
		if name, fallback, ok := strings.Cut(v.Name, ":-"); ok {
			v.Name, v.Default = name, &fallback
		}
		if v.Name == "/" || v.Name == "pathSeparator" {
			return "/"
		}
		if v.Kind, v.Name = classify(v.Name); h == VSCode && v.Kind == FromEnvironment && !strings.HasPrefix(written, "${env:") {
			return written
		}
		return value(v)
	})
}

func classify(name string) (VariableKind, string) {
	switch source, rest, _ := strings.Cut(name, ":"); source {
	case "input":
		return FromInput, rest
	case "file":
		return FromFile, rest
	case "env":
		name = rest
	}
	switch name {
	case "workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR", "PWD":
		return FromWorkspace, name
	case "userHome", "HOME":
		return FromHome, name
	case "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "workspaceFolderBasename", "extensionPath":
		return FromHarness, name
	}
	if strings.ContainsAny(name, ":. /") {
		return FromHarness, name
	}
	return FromEnvironment, name
}
