// Package credential tells from the name of a flag, variable or field whether its value is a secret.
package credential

import (
	"regexp"
	"sync"
)

type patternSet struct {
	hump    *regexp.Regexp // where a word starts within a name such as dbPass
	name    *regexp.Regexp
	notName *regexp.Regexp // it only says something about a secret
}

var patterns = sync.OnceValue(func() patternSet {
	const (
		anywhere = `token|secret|passw(?:or)?d|pass(?:phrase|code)|credential|cookie|(?:api|app|access|private|auth|master|license)[-_]?key`
		prefixed = `(?:pg|db|sql|ssh|smtp|imap|mail|ftp|ldap|redis|mongo|proxy|user|admin|root|store|key)(?:pass|pwd?)`
		words    = `keys?|pass|pwd?|psw|pswd|pword|psk|pin|pat|sk|tok|creds?|auth|authorization|bearer|jwt|t?otp|salt|hmac|sig|sas|mnemonic|dsn|webhook`
	)
	return patternSet{
		hump:    regexp.MustCompile(`([a-z])([A-Z])`),
		name:    regexp.MustCompile(`(?i)` + anywhere + `|(?:^|[-_.])(?:` + prefixed + `|` + words + `)\d*(?:$|[-_.])`),
		notName: regexp.MustCompile(`(?i)[-_.](?:file|path|dir|mode|type|method|limit|count|enabled|prefix|ttl)$|max[-_]?(?:\w+[-_])?tokens$|^-*no-`),
	}
})

// Named reports whether a name says that its value is a secret.
func Named(name string) bool {
	p := patterns()
	name = p.hump.ReplaceAllString(name, "${1}_${2}")
	return p.name.MatchString(name) && !p.notName.MatchString(name)
}
