package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest/signature"
)

// A Policy is the rules that a machine's administrator sets for every user. The zero value forbids nothing.
type Policy struct {
	Deny []capability.Pattern `json:"deny,omitempty"`
	// Sources are nil if all are allowed. So are Publishers.
	Sources           []SourcePattern       `json:"sources,omitzero"`
	Publishers        []signature.PublicKey `json:"publishers,omitzero"`
	RequireSignatures bool                  `json:"require_signatures,omitempty"`
	Hide              []string              `json:"hide,omitempty"`
	Limits            Limits                `json:"limits,omitzero"` // ceilings
	NoQuestions       bool                  `json:"no_questions,omitempty"`
}

// LoadPolicy reads a policy's file. checkHide says what is wrong with a pattern of hidden files.
func LoadPolicy(file string, checkHide func(string) error) (Policy, error) {
	data, err := readText(os.DirFS(filepath.Dir(file)), filepath.Base(file))
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = fmt.Errorf("%w; it must be a file that every user can read", failure.Err)
	} else if err == nil && len(bytes.TrimSpace(data)) == 0 { // as it is for a moment while an editor saves it
		err = errors.New("it is empty; remove it if there are to be no rules")
	}
	if err != nil {
		return Policy{}, Problems{{File: file, Text: err.Error()}}
	}
	r, err := parseDocument(file, data, parseTOML)
	if err != nil {
		return Policy{}, err
	}
	root := r.root
	policy := Policy{
		Deny: parseEach(root, "deny", capability.ParsePattern), Sources: parseEach(root, "sources", parseSourcePattern),
		Publishers: parseEach(root, "publishers", signature.ParsePublicKey), RequireSignatures: root.flag("require_signatures"),
		Hide:   parseEach(root, "hide", func(text string) (string, error) { return text, checkHide(text) }),
		Limits: readLimits(root.table("limits")), NoQuestions: root.has("questions") && !root.flag("questions"),
	}
	if policy.Publishers != nil && root.has("require_signatures") && !policy.RequireSignatures {
		root.problem("require_signatures", "publishers are known only by their signatures; remove one of the two keys")
	}
	policy.RequireSignatures = policy.RequireSignatures || policy.Publishers != nil
	r.reportUnknownKeys()
	return policy, r.problems.err()
}

// parseEach returns nil only if the key is absent.
func parseEach[T any](t *table, key string, parse func(string) (T, error)) []T {
	if !t.has(key) {
		return nil
	}
	values := []T{}
	for _, item := range t.each(key) {
		value, err := parse(item.text)
		if values = append(values, value); err != nil {
			t.reader.report(item, "%s: %v", key, err)
		}
	}
	return values
}

// CommandSource starts the source of a server that was added as a command.
const CommandSource = "command:"

// A SourcePattern names where plugins may come from. A star at its end stands for anything, and any other stops at a slash.
type SourcePattern string

func parseSourcePattern(text string) (SourcePattern, error) {
	text = strings.TrimSpace(text)
	starts := []string{"npm:", "pypi:", "https://", "http://", "/", CommandSource}
	switch {
	case strings.HasPrefix(text, "catalog:"):
		return "", fmt.Errorf("%q names a catalog as one user does; write its address, as in https://plugins.example.com/*", text)
	case !slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) }):
		return "", fmt.Errorf("%q is no source; start it with one of %s", text, strings.Join(starts, " "))
	}
	return SourcePattern(text), nil
}

// Matches reports whether a source is among those that the pattern names.
func (p SourcePattern) Matches(source string) bool {
	start, open := strings.CutSuffix(string(p), "*")
	if rest := strings.ToLower(source); strings.Contains(start, "/") && (strings.Contains(rest, "/..") || strings.Contains(rest, "%2e")) {
		return false // it may lead out of the folder
	}
	expression := strings.ReplaceAll(regexp.QuoteMeta(start), `\*`, `[^/?#\\]*`)
	if !open {
		expression += "$"
	}
	matches, _ := regexp.MatchString("^"+expression, source)
	return matches
}
