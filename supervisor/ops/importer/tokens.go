package importer

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"paddock/manifest"
)

type tokenPatterns struct {
	name     *regexp.Regexp // of a flag or variable whose value is a secret
	notName  *regexp.Regexp // unless it only says something about one
	plain    *regexp.Regexp // a value that is no secret, whatever it is called
	embedded *regexp.Regexp // a secret within a text, as the one group that matched
	random   *regexp.Regexp
	address  *regexp.Regexp // a URL's scheme, host and port
}

var patterns = sync.OnceValue(func() tokenPatterns {
	const words = `token|secret|passw(?:or)?d|passphrase|credentials?|api[-_]?key|access[-_]?key|private[-_]?key|cookie`
	return tokenPatterns{
		name:    regexp.MustCompile(`(?i)` + words + `|(?:pg|db)pass$|(?:^|[-_])(?:key|pass|pwd|pat|auth|authorization|bearer|dsn|webhook)(?:$|[-_])`),
		notName: regexp.MustCompile(`(?i)[-_](?:file|path|dir|mode|type|method|limit|count|enabled|tokens)$|^-*no-`),
		plain:   regexp.MustCompile(`(?i)^(?:true|false|[01]|\.|(?:~|\.{1,2})/.*)$`),
		embedded: regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@` +
			`|://([\w-]{20,})@` +
			`|://[^@?\s"']*/([\w=-]*[A-Za-z0-9]{24,}[\w=-]*)(?:/mcp|/sse)?/?(?:$|[\s"'])` + // a webhook, or a hosted server's private address
			`|\w:([^\s/]+)@(?:tcp|unix)\(` +
			`|(?i:(?:` + words + `|[?&"]key|; *pwd)"?\s*[=:]\s*"?([^\s"'&;,@]+))` +
			`|(?i:\s--[\w-]*(?:` + words + `) +["']?([^\s"'$-][^\s"';]*))` + // within a shell's command line
			`|(?i:authorization"?\s*[=:]\s*"?(?:\w+ +)?([^\s"']{8,}))` +
			`|(?i:\b(?:bearer|basic) +([^\s"']{8,}))` +
			`|\b((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|tvly-|ctx7sk-|ntn_|hf_|npm_|AKIA|AIza|eyJ)[\w.-]{16,})`),
		random:  regexp.MustCompile(`^[\w+=-]*[A-Za-z0-9]{24,}[\w+=-]*$`),
		address: regexp.MustCompile(`^([a-z][a-z0-9]*)://(?:[^/\s]*@)?([A-Za-z0-9.-]+)(?::(\d+))?(?:[/?]|$)`),
	}
})

// isSecret judges a value, which may not be known yet, together with the flag or variable that it is given as.
func isSecret(label, value string) bool {
	return wholeSecret(label, value) || patterns().embedded.MatchString(value)
}

func wholeSecret(label, value string) bool {
	p := patterns()
	if p.plain.MatchString(value) || strings.HasPrefix(value, "/") && exists(value) {
		return false
	}
	return p.name.MatchString(label) && !p.notName.MatchString(label) || p.random.MatchString(value) && strings.ContainsAny(value, "0123456789")
}

// conceal makes a secret of a text, or of each token within it.
func (d *draft) conceal(label, text string) string {
	secret := func(value string) string {
		if strings.Contains(value, "${") {
			return value // a setting already
		}
		return d.declare(manifest.Setting{Key: keyFor(label), Type: manifest.TypeSecret, Required: true}, value)
	}
	if strings.TrimSpace(text) != "" && !strings.Contains(text, "${") && wholeSecret(label, text) {
		return secret(text)
	}
	var concealed strings.Builder
	copied := 0
	for _, match := range patterns().embedded.FindAllStringSubmatchIndex(text, -1) {
		for group := 2; group < len(match); group += 2 {
			if start, end := match[group], match[group+1]; start >= 0 {
				concealed.WriteString(text[copied:start] + secret(text[start:end]))
				copied = end
			}
		}
	}
	return concealed.String() + text[copied:]
}

// keyFor makes a setting's key of a flag or a variable's name.
func keyFor(label string) string {
	return cmp.Or(strings.ToUpper(strings.ReplaceAll(manifest.NormalName(label), "-", "_")), "SECRET")
}

// HoldsToken reports whether importing would take a secret out of a text, given as the flag or variable label.
func HoldsToken(label, text string) bool {
	return (&draft{values: map[string]string{}}).conceal(label, text) != text
}
