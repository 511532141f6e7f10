package program

import (
	"errors"
	"path/filepath"
	"strings"

	"paddock/manifest/bounded"
)

// headSize is enough for a launcher script or a small configuration file.
const headSize = 16 << 10

// A shebang is what a script's #! line says. The zero value is no script.
type shebang struct {
	interpreter string
	searched    bool // through env, on PATH
}

// parseShebang reads the first line of a file.
func parseShebang(head string) (shebang, error) {
	if strings.HasPrefix(head, "\ufeff#!") {
		return shebang{}, errors.New("a byte-order mark hides its #! line from Linux; save it without one")
	}
	line, _, _ := strings.Cut(head, "\n")
	line, ok := strings.CutPrefix(line, "#!")
	if !ok {
		return shebang{}, nil
	}
	if strings.HasSuffix(line, "\r") {
		return shebang{}, errors.New("its #! line ends in CRLF, which Linux cannot run; save it with LF line endings")
	}
	words := strings.Fields(line)
	if len(words) == 0 {
		return shebang{}, errors.New("its #! line is empty; name an interpreter there")
	}
	if filepath.Base(words[0]) != "env" {
		return shebang{interpreter: words[0]}, nil
	}
	if name := envCommand(words[1:]); name != "" {
		return shebang{interpreter: name, searched: true}, nil
	}
	return shebang{}, errors.New("its #! line gives env nothing to run; name an interpreter there")
}

// envCommand returns the program among the arguments of env.
func envCommand(words []string) string {
	skip := false
	for _, word := range words {
		for _, split := range []string{"--split-string=", "-S", "-vS", "-iS"} {
			word = strings.TrimPrefix(word, split)
		}
		switch {
		case skip:
			skip = false
		case word == "-u", word == "--unset", word == "-C", word == "--chdir":
			skip = true
		case word != "" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "="):
			return strings.Trim(word, `"'`)
		}
	}
	return ""
}

func isScript(path string) bool {
	return strings.HasPrefix(readHead(path), "#!")
}

// readHead returns the start of a regular file, or "" if there is none to read.
func readHead(path string) string {
	if _, err := statFile(path); err != nil {
		return ""
	}
	head, _ := bounded.ReadFile(path, headSize)
	return string(head)
}
