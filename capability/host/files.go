package host

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"paddock/capability"
)

// A Folder gives what lies under one folder, and nothing else. A path that is
// not there is an [io/fs.ErrNotExist].
type Folder interface {
	// Read returns up to length bytes from offset. With no length it fails past [MaxContent].
	Read(path string, offset int64, length int) ([]byte, error)
	List(path string) ([]Entry, error)
	Stat(path string) (Entry, error)
}

// Workspace is the person's files.
type Workspace interface {
	Folder
	Files(context.Context, FilesParams) (FileList, error)
}

// Data is the plugin's own files.
type Data interface {
	Folder
	Write(context.Context, WriteParams) (Nothing, error)
}

// Content is bytes in JSON: text where they are UTF-8, and otherwise base64.
type Content struct {
	Text   *string `json:"text,omitzero" jsonschema:"the content, if it is UTF-8"`
	Base64 []byte  `json:"base64,omitzero" jsonschema:"any other content"`
}

// ContentOf wraps bytes.
func ContentOf(data []byte) Content {
	if utf8.Valid(data) {
		return Content{Text: new(string(data))}
	}
	return Content{Base64: data}
}

// Bytes unwraps them.
func (c Content) Bytes() []byte {
	if c.Text != nil {
		return []byte(*c.Text)
	}
	return c.Base64
}

func (c Content) given() bool { return c.Text != nil || c.Base64 != nil }

func (c Content) check() error {
	if c.Text != nil && c.Base64 != nil {
		return errors.New("give text or base64, not both")
	}
	return atMost("the content", len(c.Bytes()), MaxContent)
}

// An Area says which folder a path is in.
type Area struct {
	Data bool `json:"data,omitzero" jsonschema:"look in the plugin's data folder instead, which needs only fs:write:data"`
}

func (a Area) refusal(grants capability.Set) *Refusal {
	if a.Data {
		return need(grants, capability.WriteData)
	}
	return need(grants, capability.ReadWorkspace)
}

func (c *Caller) folder(a Area) Folder {
	if a.Data {
		return c.Data
	}
	return c.Workspace
}

// ReadParams name a file, or a part of one.
type ReadParams struct {
	Path   string `json:"path" jsonschema:"relative to the workspace, or absolute within it"`
	Offset int64  `json:"offset,omitzero" jsonschema:"the first byte"`
	Length int    `json:"length,omitzero" jsonschema:"the most bytes to read"`
	Area
}

func (p ReadParams) check() error {
	if p.Offset < 0 {
		return errors.New("offset cannot be negative")
	}
	return within("length", p.Length, MaxContent)
}

func (c *Caller) read(_ context.Context, p ReadParams) (Content, error) {
	data, err := c.folder(p.Area).Read(p.Path, p.Offset, p.Length)
	return ContentOf(data), err
}

// PathParams name a file or folder.
type PathParams struct {
	Path string `json:"path,omitzero" jsonschema:"by default the workspace itself"`
	Area
}

// An Entry describes a file or folder.
type Entry struct {
	Name     string    `json:"name"`
	Kind     string    `json:"kind" jsonschema:"file, folder, link or other"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

// A Listing is what a folder holds.
type Listing struct {
	Entries []Entry `json:"entries"`
}

func (c *Caller) list(_ context.Context, p PathParams) (Listing, error) {
	entries, err := c.folder(p.Area).List(p.Path)
	return Listing{entries}, err
}

func (c *Caller) stat(_ context.Context, p PathParams) (Entry, error) {
	return c.folder(p.Area).Stat(p.Path)
}

// FilesParams choose among the workspace's files.
type FilesParams struct {
	Glob  string `json:"glob,omitzero" jsonschema:"such as src/**/*.{js,ts}; one without a slash is matched against the name, at any depth"`
	Limit int    `json:"limit,omitzero" jsonschema:"the most paths to return"`
}

func (p FilesParams) check() error {
	return errors.Join(atMost("glob", len(p.Glob), maxGlob), within("limit", p.Limit, MaxFiles))
}

// A FileList is paths in the workspace.
type FileList struct {
	Files []string `json:"files" jsonschema:"each folder's files by name, then its subfolders'"`
	More  bool     `json:"more,omitzero" jsonschema:"the limit left some out"`
}

// WriteParams give a data file its content.
type WriteParams struct {
	Path string `json:"path" jsonschema:"relative to the data folder; missing folders are made"`
	Content
	Remove bool `json:"remove,omitzero" jsonschema:"remove the file instead"`
}

func (p WriteParams) subject() string { return p.Path }

func (p WriteParams) check() error {
	if p.given() == p.Remove {
		return errors.New("give one of text, base64 and remove")
	}
	return p.Content.check()
}
