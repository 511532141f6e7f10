package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
)

// MaxSize is the largest file that is read. Without its [histories], it may hold maxParsed.
const MaxSize = 256 << 20

const maxParsed = 64 << 20

// OwnName is the name of Paddock's own entry.
const OwnName = "paddock"

const byteOrderMark = "\ufeff"

// A Config is a file as it was read, with any edits since.
type Config struct {
	File
	Entries []Entry // in the file's order

	mark      string // the byte-order mark, if it has one
	histories histories
	syntax    syntax
	root      table
}

// A syntax is the text of a file. A path is a list of keys.
type syntax interface {
	decode() (table, error)
	keys(path []string) []string // in order
	// value returns what put needs to write the same value again.
	value(path []string) any
	// remove and put return the edited text. put is for a path that does not exist.
	remove(path []string) []byte
	put(path []string, value any) ([]byte, error)
	// add and drop are the text's part of [Config.Add] and [Config.Drop].
	add(a Addition) ([]byte, error)
	drop(a Addition) []byte
	text() []byte
}

// Read reads the file. If it does not exist, the error is an [io/fs.ErrNotExist].
func (f File) Read() (*Config, error) {
	data, err := readFile(f.Path)
	if err != nil {
		return nil, err
	}
	return f.Parse(data)
}

func readFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not hold us up
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; name a harness's configuration file", path)
	} else if info.Size() > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; name a harness's configuration file, or `paddock add` its servers", path, MaxSize>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return data, nil
}

// Parse reads data as the file's contents. No data is a file with no entries.
func (f File) Parse(data []byte) (*Config, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8 text (it may be UTF-16); save it as UTF-8", f.Path)
	}
	c := &Config{File: f}
	if rest, marked := bytes.CutPrefix(data, []byte(byteOrderMark)); marked {
		c.mark, data = byteOrderMark, rest
	}
	if f.Harness == ClaudeCode {
		data, c.histories = setAside(data)
	}
	return c.with(data)
}

// with returns c as it is with another text, which lacks the mark and the histories.
func (c *Config) with(text []byte) (_ *Config, err error) {
	c = &Config{File: c.File, mark: c.mark, histories: c.histories}
	switch {
	case len(text) > maxParsed:
		err = fmt.Errorf("it holds more than %d MiB of settings", maxParsed>>20)
	case c.Harness == Codex && c.Layer != Extension || strings.HasSuffix(c.Path, ".toml"):
		c.syntax = tomlText(text)
	default:
		c.syntax, err = parseJSON(text)
	}
	if err == nil {
		c.root, err = c.syntax.decode()
	}
	if err != nil && bytes.ContainsAny(text, "\u00a0\u201c\u201d") {
		return nil, fmt.Errorf("%s: %w; look for no-break spaces and curly quotes, as in text copied from a web page", c.Path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; correct that first", c.Path, err)
	}
	key := c.key()
	for _, name := range c.syntax.keys(key) {
		if fields, ok := c.root.at(key...)[name].(map[string]any); ok {
			c.Entries = append(c.Entries, c.Harness.entry(name, fields))
		}
	}
	return c, nil
}

// vsCodeKeys are where VS Code's servers may be: in mcp.json, in settings.json, and in a workspace's own file.
var vsCodeKeys = [][]string{{"servers"}, {"mcp", "servers"}, {"mcp.servers"}, {"settings", "mcp", "servers"}}

// key returns the path of the table of servers.
func (c *Config) key() []string {
	key := c.Harness.layout().key
	if c.Layer == Local {
		return []string{"projects", c.Workspace, key}
	}
	if c.Harness == VSCode {
		if i := slices.IndexFunc(vsCodeKeys, func(key []string) bool { return c.root.at(key...) != nil }); i >= 0 {
			return slices.Clone(vsCodeKeys[i])
		} else if c.IsGeneral() {
			return []string{"mcp", key}
		}
	}
	if c.Layer == Extension {
		key = "mcpServers"
	}
	// A plugin may list its servers at the top.
	if (c.Harness == ClaudeCode || c.Layer == Extension) && c.root[key] == nil {
		for name := range c.root {
			if fields := c.root.at(name); fields["command"] != nil || fields["url"] != nil {
				return nil
			}
		}
	}
	return []string{key}
}

// Hooks returns the events for which the file has hooks, by name.
func (c *Config) Hooks() (events []string) {
	for event, hooks := range c.root.at("hooks") {
		if _, isList := hooks.([]any); isList {
			events = append(events, event)
		}
	}
	slices.Sort(events)
	return events
}

// Bytes returns the file's contents.
func (c *Config) Bytes() []byte {
	return slices.Concat(slices.Insert(c.histories.putBack(c.syntax.text()), 0, []byte(c.mark))...)
}

// Entry returns the entry with a name.
func (c *Config) Entry(name string) (Entry, bool) {
	i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return Entry{}, false
	}
	return c.Entries[i], true
}

// Same reports whether two readings of a file say the same of an entry.
func (c *Config) Same(other *Config, name string) bool {
	return reflect.DeepEqual(c.root.at(c.key()...)[name], other.root.at(other.key()...)[name])
}

// OtherWorkspaces returns the workspaces beside this one for which Claude Code's user file lists servers.
func (c *Config) OtherWorkspaces(workspace string) []string {
	return slices.DeleteFunc(c.syntax.keys([]string{"projects"}), func(other string) bool {
		return c.Layer != User || other == workspace || len(c.root.at("projects", other, "mcpServers")) == 0
	})
}

// Remove takes an entry out, and leaves its comments.
func (c *Config) Remove(name string) error {
	if _, ok := c.Entry(name); !ok {
		return nil
	}
	return c.setTextWith(c.syntax.remove(append(c.key(), name)), name, false)
}

// Restore puts an entry back as it is in an earlier reading of the file.
func (c *Config) Restore(earlier *Config, name string) error {
	if _, ok := earlier.Entry(name); !ok {
		return c.Remove(name)
	}
	return c.put(name, earlier.syntax.value(append(earlier.key(), name)))
}

// Connect makes [OwnName] the entry that runs a command. If there is one, it is switched on and keeps its other keys.
func (c *Config) Connect(own Entry) error {
	entry := struct {
		Type    string            `json:"type,omitempty" toml:"-"`
		Command any               `json:"command"        toml:"command"`
		Args    []string          `json:"args,omitempty" toml:"args"`
		Env     map[string]string `json:"env,omitempty"  toml:"env,omitempty"`
	}{Command: own.Command, Args: own.Args, Env: own.Env}
	switch c.Harness {
	case ClaudeCode, VSCode:
		entry.Type = "stdio"
	case Opencode:
		entry.Type, entry.Command, entry.Args = "local", append([]string{own.Command}, own.Args...), nil
	}
	kept := maps.Clone(c.root.at(c.key()...).at(OwnName))
	maps.DeleteFunc(kept, func(key string, _ any) bool { return key == "args" || key == "enabled" || key == "disabled" })
	if kept == nil {
		return c.put(OwnName, entry)
	}
	if kept["command"] = entry.Command; entry.Args != nil {
		kept["args"] = entry.Args
	}
	for name, value := range own.Env {
		kept["env"] = kept.at("env").merged(table{name: value})
	}
	return c.put(OwnName, kept)
}

// Configure gives keys to Paddock's entry, which has a name. Of two timeouts it keeps the longer.
func (c *Config) Configure(name string, keys map[string]any) error {
	own, _ := c.Entry(name)
	changed := own.fields.merged(keys)
	if timeout := c.Harness.dialect().timeout; own.CallTimeout > duration(changed[timeout.key], timeout.unit) {
		changed[timeout.key] = own.fields[timeout.key]
	}
	if reflect.DeepEqual(table(changed), own.fields) {
		return nil
	}
	return c.put(name, changed)
}

const placeholderCommand = "moved-to-paddock"

// LeavePlaceholder replaces an entry by one that is switched off. Codex does not start if a project's file overrides
// an entry that is gone.
func (c *Config) LeavePlaceholder(name string) error {
	return c.put(name, map[string]any{"command": placeholderCommand, "enabled": false})
}

// An Addition is a value to add to a harness's settings.
type Addition struct {
	Key   []string `json:"key"`
	Value string   `json:"value"`          // in the file's syntax; in TOML, whole tables
	Item  bool     `json:"item,omitempty"` // it goes at the end of the list at Key
}

// Add adds a value, and reports whether the file lacked it. A key that is there keeps its value.
func (c *Config) Add(a Addition) (added bool, _ error) {
	text, err := c.syntax.add(a)
	if err != nil {
		return false, fmt.Errorf("%s cannot be edited: %w", c.Path, err)
	}
	return !bytes.Equal(text, c.syntax.text()), c.setText(text)
}

// Drop takes out what Add put in, if that is still there.
func (c *Config) Drop(a Addition) error { return c.setText(c.syntax.drop(a)) }

func (c *Config) setText(text []byte) error {
	edited, err := c.with(text)
	if err == nil {
		*c = *edited
	}
	return err
}

func (c *Config) put(name string, value any) error {
	path := append(c.key(), name)
	if err := c.Remove(name); err != nil {
		return err
	}
	text, err := c.syntax.put(path, value)
	if err != nil {
		return fmt.Errorf("%s cannot be edited: %w", c.Path, err)
	}
	return c.setTextWith(text, name, true)
}

// setTextWith takes an edited text, if that parses and has or lacks the entry.
func (c *Config) setTextWith(text []byte, name string, present bool) error {
	edited, err := c.with(text)
	if err == nil && c.histories.allIn(text) {
		if _, ok := edited.Entry(name); ok == present {
			*c = *edited
			return nil
		}
	}
	return fmt.Errorf("%s cannot be edited as it is laid out; give each entry of %s a table of its own",
		c.Path, strings.Join(c.key(), "."))
}

var errNotTable = errors.New("what should hold the servers is not an object")

// lineEnd returns the line ending that a text uses.
func lineEnd(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
