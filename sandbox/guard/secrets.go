package guard

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"paddock/sandbox/paths"
)

// A secret is a kind of private file.
type secret struct {
	what string
	// in, if set, tells whether a file has a secret at all. A .pem may be a mere certificate.
	in func(content []byte) bool
	// standIn, if set, is what a child reads in the file's place, where a refusal would stop it.
	standIn func(content []byte) []byte
	// quiet says that the stand-in serves as well as the file, so that reading it is no refusal.
	quiet bool
}

var (
	variables        = secret{what: "a file of secret variables", standIn: notice}
	exports          = secret{what: "a file of secret variables", in: holding("="), standIn: notice}
	terraform        = secret{what: "Terraform's state, which holds its secrets"}
	privateKey       = secret{what: "a private key", in: hasPrivateKey}
	keyStore         = secret{what: "a store of private keys"}
	cloudKey         = secret{what: "a file of credentials", in: holding("private_key", "ecret", "oken", "assword")}
	credentials      = secret{what: "a file of credentials"}
	passwords        = secret{what: "a file of credentials", in: func(content []byte) bool { return secretWord().Match(content) }}
	harnessTokens    = secret{what: "a harness's settings, which hold tokens"}
	harnessSettings  = secret{what: "a harness's settings, which hold tokens", in: hasVariablesOrCredentials}
	registrySettings = secret{what: "a package manager's settings, which hold tokens", in: hasCredentials, standIn: withoutCredentials, quiet: true}
	gitConfig        = secret{what: "git's settings, which hold credentials", in: hasCredentials, standIn: withoutCredentials, quiet: true}
	gitLog           = secret{what: "a log of git's, which holds a token in a URL", in: hasUserInfo, standIn: withoutUserInfo, quiet: true}
	tokenFile        = secret{what: "a file of credentials", in: hasCredentials}
	loginFile        = secret{what: "a file of credentials", in: func(content []byte) bool { return loginKey().Match(content) }}
	chosen           = secret{what: "a file that you hid with `paddock hide`"}
)

// maxContent is how much of a file is searched. Keys, settings and git's logs are far shorter.
const maxContent = 8 << 20

// isAt reports whether the file at path is private. One that cannot be examined is.
func (s *secret) isAt(path string) bool {
	if s == &chosen {
		return true
	}
	switch {
	case paths.IsFolder(path): // such as a Python environment named .env
		return false
	case s.in == nil:
		return true
	}
	content, err := read(path)
	if err != nil {
		return !isMissing(err)
	}
	return s.in(content)
}

// read returns the start of a plain file, and nothing of a pipe or device.
func read(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxContent))
}

func holding(marks ...string) func([]byte) bool {
	return func(content []byte) bool { return containsAny(string(content), marks...) }
}

// notice is a valid .env that sets nothing, and tells whoever reads it why.
func notice([]byte) []byte {
	return []byte("# Paddock hides this file from plugins. This is not its content.\n")
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	secretWord = pattern(`(?i)token|secret|passw|oauth|(api|access|private|client)[-_]?key|://[^/\s]+@|bundle_\w+__com`)
	// loginKey tells a program's stored login from a file of translations with the same name.
	loginKey = pattern(`"(http-basic|bearer|auths|cookies|\w+-(oauth|token)|(access|refresh|id)_?[tT]oken|\w+_API_KEY)" *:|"(key|token|access|refresh|password|apiKey)" *: *"[^"\s]*\d[^"\s]*"`)
	// secretLine sets a credential, perhaps over several lines. A value that starts with $ only names a variable.
	secretLine = pattern(`(?im)^.*?(token|secret|pass|passwd|password|_auth|authident|api[-_]?key|extraheader|authorization)["']?[ \t]*[=:][ \t]*["']?[^\s$"'](.*\\\r?\n)*.*$`)
	// userInfo is the part of a URL that may be a token. The user of an ssh:// URL is none.
	userInfo = pattern(`(?i)(https?://)[^/\s"']+@|(://[^/\s"':@]*):[^/\s"']+(@)`)
)

// hasPrivateKey knows PEM, OpenSSH, PGP, PuTTY, age, a cloud's JSON, WireGuard, minisign and JWK.
func hasPrivateKey(content []byte) bool {
	text := string(content)
	if strings.Contains(text, "\x00") { // a program that handles keys has their marks in it
		return false
	}
	return containsAny(text, "PRIVATE KEY", "PuTTY-User-Key-File", "AGE-SECRET-KEY-", `"private_key"`, "\nPrivateKey", " secret key\n") ||
		strings.Contains(text, `"kty"`) && containsAny(text, `"d"`, `"k"`)
}

func withoutCredentials(content []byte) []byte {
	return secretLine().ReplaceAll(withoutUserInfo(content), nil)
}

func withoutUserInfo(content []byte) []byte { return userInfo().ReplaceAll(content, []byte("$1$2$3")) }

// hasUserInfo spares most lines the pattern, since a log is long and is judged at every commit.
func hasUserInfo(content []byte) bool {
	for line := range bytes.Lines(content) {
		if _, rest, found := bytes.Cut(line, []byte("://")); found && bytes.IndexByte(rest, '@') >= 0 && userInfo().Match(line) {
			return true
		}
	}
	return false
}

func hasCredentials(content []byte) bool {
	// Most files have none of these, and spare a launch the time to compile the patterns.
	return containsAny(string(bytes.ToLower(content)), "@", "token", "secret", "pass", "auth", "key", "extraheader") &&
		!bytes.Equal(content, withoutCredentials(content))
}

func hasVariablesOrCredentials(content []byte) bool {
	return containsAny(string(content), `"env"`, `"headers"`, `.env.`) || hasCredentials(content)
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
