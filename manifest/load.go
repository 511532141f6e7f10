package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"paddock/manifest/bounded"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest manifest that is read, in bytes.
const MaxSize = 1 << 20

// ErrNoManifest is wrapped by the error of [Load] for a folder that holds no manifest.
var ErrNoManifest = errors.New("there is no plugin.toml, manifest.json or server.json")

// Load reads the manifest of the package in dir, whatever its format. Problems name the file without its folder.
func Load(dir string) (*Plugin, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("reading the package: %w", err)
	}
	defer root.Close()
	for _, name := range []string{"plugin.toml", "manifest.json", "server.json"} { // of several, the first counts
		if _, err := root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return load(root.FS(), name)
		}
	}
	return nil, fmt.Errorf("%s: %w; name the package's own folder, or wrap a server with `paddock add`", dir, ErrNoManifest)
}

func load(files fs.FS, name string) (*Plugin, error) {
	data, err := readText(files, name)
	if err != nil {
		return nil, Problems{{File: name, Text: err.Error()}}
	} else if len(bytes.TrimSpace(data)) == 0 {
		return nil, Problems{{File: name, Text: "it is empty; `paddock init` writes a manifest to start from"}}
	}
	parse, read := parseJSON, func(root *table) *Plugin { return readForeign(root, files) }
	if isTOML(name) {
		parse, read = parseTOML, readNative
	}
	r, err := parseDocument(name, data, parse)
	if err != nil {
		return nil, err
	}
	p := read(r.root)
	if p != nil {
		p.check(r.reportAt)
	}
	if err := r.problems.err(); err != nil {
		return nil, err
	}
	return p, nil
}

func parseDocument(name string, data []byte, parse func([]byte) (*node, *Problem)) (*reader, error) {
	document, problem := parse(data)
	if problem != nil {
		problem.File, problem.Text = name, cmp.Or(hiddenCause(data, problem.Line), problem.Text)
		return nil, Problems{*problem}
	}
	return newReader(name, document), nil
}

func isTOML(name string) bool { return strings.EqualFold(filepath.Ext(name), ".toml") }

// hiddenCause explains a syntax error on a line that looks right on the screen.
func hiddenCause(data []byte, line int) string {
	lines := bytes.SplitN(data, []byte("\n"), line+1)
	switch text := bytes.TrimSuffix(lines[min(max(line, 1), len(lines))-1], []byte("\r")); {
	case line == 0:
	case bytes.ContainsRune(text, '\r'):
		return "a line ends in a bare carriage return; save the file with Unix or Windows line endings"
	case bytes.ContainsRune(text, '\u00a0'):
		return "invalid syntax, on a line with a no-break space as copied from a web page; retype its spaces"
	case bytes.ContainsAny(text, "“”"):
		return "invalid syntax, on a line with curly quotes; use straight ones around keys and values"
	}
	return ""
}

// reportAt reports a broken rule, unless that follows from a value that could not be read.
func (r *reader) reportAt(path, format string, args ...any) {
	if n := r.root.node.find(path); !n.faulty {
		r.report(&node{line: n.line}, format, args...)
	}
}

func readText(files fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(files, name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not an ordinary file; replace it with one")
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := bounded.Read(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxSize)
	switch {
	case errors.Is(err, bounded.ErrTooLarge):
		return nil, fmt.Errorf("%w; move its data into other files", err)
	case err != nil:
		return nil, err
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil // or a string of several lines would keep them
}
