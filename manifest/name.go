package manifest

import (
	"fmt"
	"strings"
)

const maxName = 64

// CheckName says what is wrong with a plugin's name. It has no underscore, so that tool names split one way.
func CheckName(name string) error { return CheckNameOf("plugin", name) }

// CheckNameOf holds anything else that a person names, such as a profile, to the same rule.
func CheckNameOf(noun, name string) error {
	if normal := NormalName(name); normal == "" {
		return fmt.Errorf("%q is not a %s name; use a-z, 0-9 and hyphens", name, noun)
	} else if normal != name {
		return fmt.Errorf("%q is not a %s name, which is up to %d of a-z, 0-9 and single inner hyphens; use %q", name, noun, maxName, normal)
	}
	return nil
}

// NormalName makes a plugin name of any text. It is empty if the text has no ASCII letter or digit.
func NormalName(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	name := strings.Join(words, "-")
	return strings.TrimSuffix(name[:min(len(name), maxName)], "-")
}
