// Package secret tells tokens and passwords from the other values that a server is given.
//
// Import moves what it finds into the secret store, and export refuses to write it. It judges by names and forms, so a
// password under a name that says nothing can pass.
package secret

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"paddock/manifest"
	"paddock/manifest/secret/credential"
)

type patternSet struct {
	plain    *regexp.Regexp // a value that is no secret, whatever it is called
	random   *regexp.Regexp
	mixed    *regexp.Regexp // a shorter one, with digits in several places
	password *regexp.Regexp
	uuid     *regexp.Regexp
	embedded *regexp.Regexp // a secret within a text, as the one group that matched
	named    *regexp.Regexp // a name and its value within a text: in a query, a connection string, JSON or a shell's line
}

var patterns = sync.OnceValue(func() patternSet {
	const value = `(?:"([^"]+)"|'([^']+)'|([^\s"'&;,{\[-][^\s"'&;,]*))`
	return patternSet{
		plain:    regexp.MustCompile(`(?i)^(?:\s*|true|false|[01]|\.|(?:~|\.{1,2})/.*(?:/|\.(?:json|pem|key|txt|p12|ya?ml|toml|db)))$`),
		random:   regexp.MustCompile(`^[\w+=-]*[A-Za-z0-9]{24,}[\w+=-]*$`),
		mixed:    regexp.MustCompile(`^(?:[A-Za-z]*\d+[A-Za-z]+){2,}\d*$`),
		password: regexp.MustCompile(`^[A-Za-z0-9][\w!#$%^&*@-]{7,}$`),
		uuid:     regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`),
		embedded: regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@` +
			`|://([\w-]{20,})@` +
			`|://[^@?\s"']*/([\w=-]*[A-Za-z0-9]{24,}[\w=-]*)(?:/mcp|/sse)?/?(?:$|[\s"'])` + // a webhook, or a hosted server's private address
			`|\w:([^\s/]+)@(?:tcp|unix)\(` +
			`|(?:^|:)\w+/([^\s/@]+)@(?://|[\w.-]+:\d)` + // Oracle's user/password@host:port
			`|(?i:authorization"?\s*[=:]\s*"?(?:\w+ +)?([^\s"']{8,}))` +
			`|(?i:\b(?:bearer|basic) +([^\s"']{8,}))` +
			`|(?s:(-----BEGIN [A-Z ]*PRIVATE KEY-----.*-----))` +
			`|\b((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|tvly-|ctx7sk-|ntn_|hf_|npm_|AKIA|AIza|eyJ)[\w.-]{16,})`),
		named: regexp.MustCompile(`^(?:(--[\w-]+) +|([\w.-]+)(?:"?\s*=|":|: )\s*)` + value),
	}
})

// In reports whether a value holds a secret. label is the flag or variable that it is given as, and may be empty.
func In(label, value string) bool { return len(find(label, value)) > 0 }

// Replace returns a value with each secret in it replaced.
func Replace(label, value string, with func(secret string) string) string {
	return replace(value, find(label, value), with)
}

func replace(value string, secrets []span, with func(secret string) string) string {
	var replaced strings.Builder
	copied := 0
	slices.SortStableFunc(secrets, func(a, b span) int { return a.start - b.start })
	for _, s := range secrets {
		if s.start >= copied {
			replaced.WriteString(value[copied:s.start] + with(value[s.start:s.end]))
			copied = s.end
		}
	}
	return replaced.String() + value[copied:]
}

// ReplaceInURL is [Replace] for a remote server's address. It passes each secret unescaped, since a setting is escaped when it is sent.
func ReplaceInURL(address string, with func(secret string) string) string {
	return replace(address, append(find("", address), unguessableInPath(address)...), func(token string) string {
		if unescaped, err := url.PathUnescape(token); err == nil {
			token = unescaped
		}
		return with(token)
	})
}

// unguessableInPath returns the parts of a URL's path that are random. With many hosted servers, knowing the path is the only credential.
func unguessableInPath(address string) (found []span) {
	const beforePath = 3 // "https:", "" and the host
	address, _, _ = strings.Cut(address, "?")
	start := 0
	for i, part := range strings.Split(address, "/") {
		if i >= beforePath && !refers(part) && (looksMadeUp(part) || patterns().uuid.MatchString(part)) {
			found = append(found, span{start, start + len(part)})
		}
		start += len(part) + 1
	}
	return found
}

// Header finds the label of a header's value. A scheme such as Bearer is its Prefix, so that the secret is the token alone.
func Header(name, value string) Argument {
	scheme, token, _ := strings.Cut(strings.TrimSpace(value), " ")
	if token != "" && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
		return Argument{"token", scheme + " ", strings.TrimSpace(token)}
	}
	return Argument{Label: name, Value: strings.TrimSpace(value)}
}

type span struct{ start, end int }

// find returns the secrets in a value. They may overlap.
func find(label, value string) (found []span) {
	if mayBeSecret(value) && (credential.Named(label) || looksMadeUp(value)) {
		return []span{{0, len(value)}}
	}
	for _, match := range patterns().embedded.FindAllStringSubmatchIndex(value, -1) {
		found = append(found, group(match[2:]))
	}
	found = append(found, namedValues(value, found)...)
	return slices.DeleteFunc(found, func(s span) bool { return refers(value[s.start:s.end]) })
}

// namedValues returns the values that follow a secret's name or look like one, apart from those that lead into a known secret.
func namedValues(text string, known []span) (found []span) {
	const longestName = 64
	for i := 0; i < len(text); {
		length := strings.IndexFunc(text[i:], func(r rune) bool { return strings.ContainsRune(" \t\n\"'&;,?={}:/", r) })
		if length < 0 {
			length = len(text) - i
		}
		if name := text[i : i+length]; length > 0 && length <= longestName && credential.Named(name) && !strings.EqualFold(name, "authorization") {
			if match := patterns().named.FindStringSubmatchIndex(text[i:]); match != nil {
				s := group(match[6:])
				s, length = span{i + s.start, i + s.end}, s.end
				if mayBeSecret(text[s.start:s.end]) && !slices.ContainsFunc(known, func(k span) bool { return k.start == s.end+1 }) {
					found = append(found, s)
				}
			}
		}
		if i > 0 && text[i-1] == '=' && i+length <= len(text) && looksMadeUp(text[i:i+length]) {
			found = append(found, span{i, i + length})
		}
		i += length + 1
	}
	return found
}

// group returns the one of a match's groups that took part in it.
func group(offsets []int) span {
	i := slices.IndexFunc(offsets, func(offset int) bool { return offset >= 0 })
	return span{offsets[i], offsets[i+1]}
}

func mayBeSecret(value string) bool {
	if _, err := os.Stat(strings.Replace(value, "~/", os.Getenv("HOME")+"/", 1)); err == nil && strings.Contains(value, "/") {
		return false
	}
	return !patterns().plain.MatchString(value) && !refers(value)
}

// refers reports whether a text stands for a setting or a folder, by one of Paddock's variables.
func refers(text string) bool { return manifest.Variables{}.Expand(text) != text }

// looksMadeUp reports whether a value has the form of a random token, or of a password that met a site's rules.
func looksMadeUp(value string) bool {
	p := patterns()
	has := func(is func(rune) bool) bool { return strings.ContainsFunc(value, is) }
	const shortestToken = 16
	if len(value) >= shortestToken && p.mixed.MatchString(value) && has(unicode.IsUpper) && has(unicode.IsLower) {
		return true
	}
	return has(unicode.IsDigit) && (p.random.MatchString(value) || p.password.MatchString(value) && strings.ContainsAny(value, "!#$%^&*"))
}

// An Argument is one of a command's words.
type Argument struct {
	Label  string // the flag or name that Value is given for, if any
	Prefix string // what stands before Value in the word, as "--key=" does
	Value  string
}

// Arguments finds the label of each of a command's arguments.
func Arguments(words []string) []Argument {
	arguments := make([]Argument, len(words))
	for i, word := range words {
		a := Argument{Value: word}
		if i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=") && !strings.HasPrefix(word, "-") {
			a.Label = words[i-1]
		}
		// After a secret's flag, an "=" is part of the secret.
		if name, value, ok := strings.Cut(word, "="); ok && !credential.Named(a.Label) && !strings.ContainsAny(name, " /:${") &&
			strings.Trim(value, "=") != "" && !strings.ContainsAny(value, " ;") || ok && strings.HasPrefix(name, "-") {
			a = Argument{name, name + "=", value}
		}
		arguments[i] = a
	}
	return arguments
}
