package peer

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/url"
	"os"
	"path/filepath"
	"unicode/utf8"
)

// maxLinks bounds the files that one result can make Paddock look at.
const maxLinks = 1000

type result struct {
	Content    []any           `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type link struct {
	Type     string `json:"type"`
	URI      string `json:"uri"`
	Name     string `json:"name"`
	MIMEType string `json:"mimeType,omitempty"`
	Size     int64  `json:"size"`
}

// success makes the result of a command that printed output and exited with 0.
func success(output []byte, home string) (json.RawMessage, error) {
	r := result{Content: []any{text{"text", string(output)}}}
	var members map[string]json.RawMessage
	if bytes.HasPrefix(bytes.TrimSpace(output), []byte("{")) && utf8.Valid(output) && json.Unmarshal(output, &members) == nil {
		r.Structured = output
		r.Content = append(r.Content, links(members["files"], home)...)
	}
	return r.encode()
}

// failure keeps what the command printed, since many give their reasons on stdout.
func failure(output []byte, cause error) (json.RawMessage, error) {
	r := result{IsError: true, Content: []any{text{"text", "The tool " + cause.Error()}}}
	if len(bytes.TrimSpace(output)) > 0 {
		r.Content = append(r.Content, text{"text", string(output)})
	}
	return r.encode()
}

// links returns a link to each of files that really lies under home. The
// harness follows them unconfined, so they give the path with no link in it.
func links(files json.RawMessage, home string) (found []any) {
	var paths []any
	if home == "" || json.Unmarshal(files, &paths) != nil {
		return nil
	}
	for _, item := range paths[:min(len(paths), maxLinks)] {
		path, _ := item.(string)
		if !filepath.IsAbs(path) {
			path = filepath.Join(home, path)
		}
		path, err := filepath.EvalSymlinks(path)
		if relative, relErr := filepath.Rel(home, path); err != nil || relErr != nil || !filepath.IsLocal(relative) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			uri := url.URL{Scheme: "file", Path: path}
			found = append(found, link{"resource_link", uri.String(), info.Name(), mime.TypeByExtension(filepath.Ext(path)), info.Size()})
		}
	}
	return found
}

func (r result) encode() (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	return bytes.TrimSpace(encoded.Bytes()), err
}
