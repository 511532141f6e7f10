package peer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"unicode/utf8"

	"paddock/manifest/bounded"
)

const (
	maxLinks      = 1000     // that one result can make Paddock look at
	maxRemembered = 10_000   // links; as many older ones are kept too
	maxFile       = 32 << 20 // which in base64 still fits in a message
)

// A Link is a block of a result that points to a file.
type Link struct {
	Type     string `json:"type"`
	URI      string `json:"uri"`
	Name     string `json:"name"`
	MIMEType string `json:"mimeType,omitempty"`
	Size     int64  `json:"size"`
}

// A Linker makes links of the paths that a tool named.
type Linker func(paths []string) []Link

// Files are those that results have linked to. Only they can be read: the rest
// of a HOME is the tool's own, and may hold its credentials. The zero value is ready for use.
type Files struct {
	mu            sync.Mutex
	recent, older map[string]file // by URI
}

type file struct{ home, name string }

// Link returns a link to each of paths that really lies under home. A harness
// may follow them unconfined, so they give the path with no symbolic link in it.
func (f *Files) Link(home string, paths []string) (links []Link) {
	for _, path := range paths[:min(len(paths), maxLinks)] {
		if !filepath.IsAbs(path) {
			path = filepath.Join(home, path)
		}
		path, err := filepath.EvalSymlinks(path)
		name, relErr := filepath.Rel(home, path)
		if home == "" || err != nil || relErr != nil || !filepath.IsLocal(name) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			uri := (&url.URL{Scheme: "file", Path: path}).String()
			f.remember(uri, file{home, name})
			links = append(links, Link{"resource_link", uri, info.Name(), mimeType(name), info.Size()})
		}
	}
	return links
}

func mimeType(name string) string { return mime.TypeByExtension(filepath.Ext(name)) }

func (f *Files) remember(uri string, linked file) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.recent == nil || len(f.recent) >= maxRemembered {
		f.recent, f.older = map[string]file{}, f.recent
	}
	f.recent[uri] = linked
}

func (f *Files) find(uri string) (file, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	linked, ok := f.recent[uri]
	if !ok {
		linked, ok = f.older[uri]
	}
	return linked, ok
}

// Has reports whether uri was linked to.
func (f *Files) Has(uri string) bool {
	_, ok := f.find(uri)
	return ok
}

// Read returns the result of resources/read for a linked file.
func (f *Files) Read(uri string) (json.RawMessage, error) {
	linked, ok := f.find(uri)
	if !ok {
		return nil, fmt.Errorf("no result has linked to %s; call the tool again", uri)
	}
	data, err := linked.read()
	if err != nil {
		return nil, fmt.Errorf("the linked file cannot be read: %w", err)
	}
	contents := map[string]any{"uri": uri}
	if kind := mimeType(linked.name); kind != "" {
		contents["mimeType"] = kind
	}
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		contents["text"] = string(data)
	} else {
		contents["blob"] = data
	}
	return encode(map[string]any{"contents": []any{contents}})
}

// read allows for the tool having put a link or a pipe in the file's place.
func (f file) read() ([]byte, error) {
	root, err := os.OpenRoot(f.home)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	opened, err := root.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is no longer a file", f.name)
	case info.Size() > maxFile:
		return nil, fmt.Errorf("%s is larger than %d MiB; open it by its path", f.name, maxFile>>20)
	}
	return bounded.Read(opened, maxFile)
}
