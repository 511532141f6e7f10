package capability

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"paddock/capability/endpoint"
)

// A Pattern names the capabilities that a machine's policy denies. It is a capability, or all of a kind as in
// "net:*". A star may also stand for the labels before a domain, and for part of one name in a path or program.
type Pattern string

// ParsePattern reads a pattern, and refuses one that could match nothing.
func ParsePattern(text string) (Pattern, error) {
	p, err := parsePattern(strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("pattern %q: %w", text, err)
	}
	return p, nil
}

func parsePattern(text string) (Pattern, error) {
	if _, ok := Pattern(text).kind(); ok {
		return Pattern(text), nil
	}
	// A word in place of each star makes a capability, whose canonical form is then the pattern's.
	const word = "x--star--x"
	c, err := parse(strings.ReplaceAll(text, "*", word))
	p := Pattern(strings.ReplaceAll(string(c), word, "*"))
	switch host, isHost := Capability(p).Host(); {
	case err != nil:
		return "", err
	case c.InProject():
		return "", errors.New("a policy is for every project; write the whole path")
	case isHost && strings.Contains(strings.TrimPrefix(host, "*."), "*"):
		return "", errors.New("a star in a host is its first label; write it as in net:*.example.com")
	case !isHost && strings.Contains(text, "**"):
		return "", errors.New("a folder includes all that it holds; name the folder")
	}
	return p, nil
}

// kind returns the start that a pattern such as "fs:write:*" asks for.
func (p Pattern) kind() (string, bool) {
	start, ok := strings.CutSuffix(string(p), ":*")
	return start + ":", ok && slices.ContainsFunc(table[:], func(row Row) bool { return strings.HasPrefix(row.Syntax, start+":") })
}

// Overlaps reports whether c gives any of the access that the pattern names, as a folder's grant does for a folder within
// it. Paths are compared as they are written, so the caller makes those of both absolute.
func (p Pattern) Overlaps(c Capability) bool {
	if read, ok := c.impliedRead(); ok && p.Overlaps(read) {
		return true
	}
	host, isHost := c.Host()
	granted, _ := endpoint.Parse(host)
	if start, ok := p.kind(); ok {
		return strings.HasPrefix(string(c), start) || start == netPrefix+endpoint.Localhost+":" && granted.IsLocal()
	}
	denied := Capability(p)
	if text, ok := denied.Host(); ok {
		return (isHost || c == NetAny) && hostOverlaps(text, granted)
	} else if program, ok := denied.Program(); ok {
		name, isProgram := c.Program()
		if !strings.Contains(program, "/") {
			name = path.Base(name)
		}
		return isProgram && matches(program, name)
	} else if _, ok := denied.ListenPort(); ok {
		return c == denied || c == ListenAny
	} else if pattern, ok := denied.Socket(); ok {
		socket, isSocket := c.Socket()
		return isSocket && pathOverlaps(pattern, socket)
	} else if pattern, write, ok := denied.Path(); ok {
		file, writes, isPath := c.Path()
		return isPath && writes == write && pathOverlaps(pattern, file)
	}
	return c == denied
}

// impliedRead returns the grant to read what c may write.
func (c Capability) impliedRead() (Capability, bool) {
	if file, write, _ := c.Path(); write {
		return ReadPath(file), true
	}
	return ReadWorkspace, c == WriteWorkspace
}

// hostOverlaps takes the zero endpoint for every other machine.
func hostOverlaps(pattern string, granted endpoint.Endpoint) bool {
	denied, _ := endpoint.Parse(strings.Replace(pattern, "*", "any", 1)) // a grant's star needs a longer domain
	if domain, wild := strings.CutPrefix(denied.Host, "any"); wild && pattern[0] == '*' && strings.HasSuffix(granted.Host, domain) {
		denied.Host = granted.Host
	} else if pattern[0] == '*' && granted.Host != "" {
		return false
	}
	switch {
	case granted.Host == "":
		return !denied.IsLocal() && denied.Sensitive() == ""
	case denied.Port != 0 && granted.Port != 0 && denied.Port != granted.Port:
		return false
	}
	return denied.IsLocal() && granted.IsLocal() || endpoint.Endpoint{Host: granted.Host}.Covers(denied)
}

// pathOverlaps reports whether a path lies within one that the pattern matches, or could hold one.
func pathOverlaps(pattern, file string) bool {
	isSlash := func(r rune) bool { return r == '/' }
	wanted, names := strings.FieldsFunc(pattern, isSlash), strings.FieldsFunc(file, isSlash)
	shared := min(len(wanted), len(names))
	return slices.EqualFunc(wanted[:shared], names[:shared], matches)
}

// matches is [path.Match] with the star as its only special character.
func matches(pattern, name string) bool {
	ok, _ := path.Match(strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`).Replace(pattern), name)
	return ok
}
