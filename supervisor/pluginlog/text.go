package pluginlog

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Masked stands in for a secret.
const Masked = "********"

// shortestFragment keeps the braces and blank lines of a secret file from
// being masked wherever they appear.
const shortestFragment = 8

// newMasker hides each secret as programs print it: whole, quoted as JSON,
// escaped in a URL, or line by line.
func newMasker(secrets []string) *strings.Replacer {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret == "" {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string always encodes
		forms = append(forms, secret, string(quoted[1:len(quoted)-1]), url.QueryEscape(secret))
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestFragment {
				forms = append(forms, line)
			}
		}
	}
	// Longest first, so that a secret which begins with another is hidden whole.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Masked)
	}
	return strings.NewReplacer(pairs...)
}
