package ask

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"paddock/capability/endpoint"
	"paddock/sandbox"
)

// refusedConnection matches how Node, Go and Python report a connection that was refused, without naming its host.
// Python follows the same words with a colon when they are about a file.
var refusedConnection = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`fetch failed|connect EACCES|connect: permission denied|All connection attempts failed|Errno 13\] Permission denied($|[^:])`)
})

// Blames reports whether a call's complaint lays its failure to an act that was refused with no question.
func Blames(complaint string, r sandbox.Refusal) bool {
	if r.Access != sandbox.Connecting {
		return strings.Contains(complaint, filepath.Base(r.Target))
	}
	e, _ := endpoint.Parse(r.Target)
	return e.Host != "" && strings.Contains(complaint, e.Host) || refusedConnection().MatchString(complaint)
}

// Missing returns the words that may be paths in a complaint that a file does not exist. They stand in quotes or between colons.
func Missing(complaint string) (words []string) {
	const most = 16
	for line := range strings.Lines(complaint) {
		if !strings.Contains(line, "ENOENT") && !strings.Contains(strings.ToLower(line), "no such file") {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(`'"‘’:`, r) }) {
			if len(words) < most {
				words = append(words, strings.TrimPrefix(strings.TrimSpace(word), "open "))
			}
		}
	}
	return words
}
