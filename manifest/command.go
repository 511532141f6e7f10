package manifest

import (
	"errors"
	"fmt"
	"strings"

	"paddock/capability"
)

// SplitCommand splits a command line into words as a shell would, and expands nothing. It refuses what only a shell
// could run. A shell's own parser does not serve, because ${settings.KEY} is not its syntax.
func SplitCommand(line string) ([]string, error) {
	var words []string
	for {
		if line = strings.TrimLeft(line, " \t\r\n"); line == "" {
			return words, nil
		}
		if rest, continued := cutContinuation(line); continued {
			line = rest
			continue
		}
		word, rest, err := cutWord(line)
		if err != nil {
			return nil, err
		}
		if name, _, assigns := strings.Cut(word, "="); assigns && len(words) == 0 && isEnvName(name) {
			return nil, fmt.Errorf("it starts by setting %s, which needs a shell; put that in env", name)
		}
		words, line = append(words, word), rest
	}
}

func cutContinuation(text string) (string, bool) {
	if rest, ok := strings.CutPrefix(text, "\\\r\n"); ok {
		return rest, true
	}
	return strings.CutPrefix(text, "\\\n")
}

func cutWord(text string) (word, rest string, err error) {
	var out strings.Builder
	var quote byte
	for ; text != ""; text = text[1:] {
		for continued := quote != '\''; continued; {
			text, continued = cutContinuation(text)
		}
		if text == "" {
			break
		}
		switch c := text[0]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && len(text) > 1 && (quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", text[1]) >= 0):
			text = text[1:]
			out.WriteByte(text[0])
		case quote != 0:
			out.WriteByte(c)
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte(" \t\r\n", c) >= 0:
			return out.String(), text, nil
		case strings.IndexByte("|&;<>`()", c) >= 0:
			return "", "", fmt.Errorf("%q needs a shell, and none is used; quote it, or run a script or sh -c '...'", c)
		default:
			out.WriteByte(c)
		}
	}
	if quote != 0 {
		return "", "", errors.New("a quote is never closed; close it")
	}
	return out.String(), "", nil
}

// programName leaves an empty name empty, so that it is reported as missing.
func programName(program string) string {
	if program == "" {
		return ""
	}
	return capability.ProgramName(program)
}

func isEnvName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '=' || r == '/' })
}
