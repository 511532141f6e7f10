package secrets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
)

// The length of a secret that can be bound. A shorter one would turn up in responses by chance.
const (
	minLength = 8
	maxLength = 8 << 10
)

// Check returns why a value cannot be bound to a host, if it cannot.
func Check(value string) error {
	if len(value) < minLength || len(value) > maxLength {
		return fmt.Errorf("it has %d bytes, and a token has from %d to %d", len(value), minLength, maxLength)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) || strings.Contains(value, "://") {
		return errors.New("it is more than a token, since it holds a space, a quote, a URL or a character that is not ASCII")
	}
	return nil
}

// publicParts match what servers check in a token and is no secret: the header and claims of
// a JWT, a prefix such as "ghp_" or "sk-ant-api03-", and a suffix such as "-us21".
var publicParts = sync.OnceValue(func() (parts struct{ claims, prefix, hex, suffix *regexp.Regexp }) {
	parts.claims = regexp.MustCompile(`^(eyJ[\w-]+|[a-z]{2})\.eyJ[\w-]+\.`)
	parts.prefix = regexp.MustCompile(`^(?:(?:[a-z]{1,8}\d{0,2}|[A-Z]{2,4})[-_.]|AIza|AKIA|ATATT|BSA|pat)`)
	parts.hex = regexp.MustCompile(`^[0-9a-fA-F]{4,}.$`)
	parts.suffix = regexp.MustCompile(`(-[a-z]{2}\d{1,2}|:fx)$`)
	return parts
})

// publicPrefix returns the start of a value that its stand-in repeats.
func publicPrefix(value string) string {
	const signature, longest = 16, 16
	parts := publicParts()
	if claims := parts.claims.FindString(value); claims != "" && len(value) >= len(claims)+signature {
		return claims
	}
	for end := 0; ; {
		word := parts.prefix.FindString(value[end:])
		if word == "" || parts.hex.MatchString(word) || end+len(word) > min(longest, len(value)/3) {
			return value[:end]
		}
		end += len(word)
	}
}

// publicSuffix returns the end of a value that its stand-in repeats.
func publicSuffix(value string) string {
	if len(value) < 4*minLength {
		return ""
	}
	return publicParts().suffix.FindString(value[len(publicPrefix(value)):])
}

// secretPart returns a value without what its stand-in repeats, unless that leaves too little to search for.
func secretPart(value string) string {
	if part := value[len(publicPrefix(value)) : len(value)-len(publicSuffix(value))]; len(part) >= minLength {
		return part
	}
	return value
}

// StandIn returns a text with the shape of a value that [Check] accepts: the same length, public
// prefix, separators and kinds of character. The rest depends only on the seed.
func StandIn(value, seed string) string {
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed))))
	const separators = "-_.:=/+"
	prefix, suffix := publicPrefix(value), publicSuffix(value)
	for {
		standIn := []byte(value)
		for rest := standIn[len(prefix) : len(value)-len(suffix)]; len(rest) > 0; {
			end := strings.IndexAny(string(rest)+".", separators)
			randomize(rest[:end], random)
			rest = rest[min(end+1, len(rest)):]
		}
		if string(standIn) != value {
			return string(standIn)
		}
		value = value[:len(prefix)] + strings.Repeat("x", len(value)-len(prefix)) // it was all separators
	}
}

// randomize fills a word from the smallest usual alphabet that holds it.
func randomize(word []byte, random *rand.Rand) {
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	var alphabet string
	for _, alphabet = range []string{digits, digits + lower[:6], digits + upper[:6], digits + lower, digits + upper, digits + lower + upper} {
		if strings.Trim(string(word), alphabet) == "" {
			break
		}
	}
	for i := range word {
		word[i] = alphabet[random.IntN(len(alphabet))]
	}
}

// Fits reports whether a stand-in still serves for a value that has replaced its own.
// It does not if the server would take the two for different kinds of token.
func Fits(standIn, value string) bool {
	return standIn != "" && standIn != value && strings.HasPrefix(standIn, publicPrefix(value))
}
