package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"paddock/capability"
)

// The types of a [Setting].
const (
	TypeString  = "string"
	TypeNumber  = "number"
	TypeBoolean = "boolean"
	TypePath    = "path"
	TypeChoice  = "choice"
	TypeSecret  = "secret"
)

// What a plugin needs of a path [Setting].
const (
	AccessRead  = "read"
	AccessWrite = "write"
)

func settingTypes() []string {
	return []string{TypeString, TypeNumber, TypeBoolean, TypePath, TypeChoice, TypeSecret}
}

// A Setting is a value that the person gives a plugin. Every value is kept as text.
type Setting struct {
	Key         string   `json:"key"`
	Type        string   `json:"type"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Required    bool     `json:"required,omitempty"`
	Default     *string  `json:"default,omitempty"` // a path's may start with ~/
	Choices     []string `json:"choices,omitempty"`
	Min         *float64 `json:"min,omitempty"`
	Max         *float64 `json:"max,omitempty"`
	// Multiple means that the value is a list, kept one item to a line.
	Multiple bool `json:"multiple,omitempty"`
	// Access is set for a path that the plugin must be able to open. See [Setting.Grants].
	Access string `json:"access,omitempty"`
	// Hosts are those to which net.fetch may send a secret, in a header that names it.
	Hosts []string `json:"hosts,omitempty"`
}

// Items returns the items of a value: its lines if the setting is Multiple, or else the value itself.
func (s Setting) Items(value string) []string {
	if !s.Multiple {
		return []string{value}
	}
	return strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
}

// Lists reports whether its Hosts include a host, which may carry a port.
func (s Setting) Lists(host string) bool {
	return slices.ContainsFunc(s.Hosts, func(listed string) bool { return capability.Set{capability.Net(listed)}.CoversHost(host) })
}

// Check says what is wrong with a value. It never quotes a secret.
func (s Setting) Check(value string) error {
	if strings.ContainsRune(value, 0) {
		return fmt.Errorf("setting %s holds a NUL byte, which no program can be given; remove it", s.Key)
	}
	if s.Required && strings.TrimSpace(value) == "" {
		return fmt.Errorf("setting %s is required and cannot be empty; give it a value", s.Key)
	}
	for _, item := range s.Items(value) {
		if wanted := s.wanted(item); wanted != "" {
			return fmt.Errorf("setting %s cannot be %q; give %s", s.Key, item, wanted)
		}
	}
	return nil
}

// wanted describes what item should have been, if it is not that.
func (s Setting) wanted(item string) string {
	switch s.Type {
	case TypeBoolean:
		if item != "true" && item != "false" {
			return "true or false"
		}
	case TypeChoice:
		if !slices.Contains(s.Choices, item) {
			return "one of " + strings.Join(s.Choices, ", ")
		}
	case TypeNumber:
		switch n, err := strconv.ParseFloat(item, 64); {
		case err != nil || !json.Valid([]byte(item)):
			return "a number, such as 10 or 2.5"
		case s.Min != nil && n < *s.Min:
			return fmt.Sprintf("a number of at least %v", *s.Min)
		case s.Max != nil && n > *s.Max:
			return fmt.Sprintf("a number of at most %v", *s.Max)
		}
	}
	return ""
}

// Grants returns the path grants to propose when the setting has this value. Writing comes with a grant for reading
// alone, so that the person can keep just that. A relative path gets none.
func (s Setting) Grants(value string) capability.Set {
	var grants capability.Set
	for _, item := range s.Items(value) {
		read, err := capability.Parse(string(capability.ReadPath(item)))
		if p, _, ok := read.Path(); ok && err == nil && s.Access != "" {
			grants = grants.With(read)
			if s.Access == AccessWrite {
				grants = grants.With(capability.WritePath(p))
			}
		}
	}
	return grants
}
