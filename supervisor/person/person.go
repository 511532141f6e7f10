// Package person tells a child the harmless facts about the person that programs
// expect to find: their name, language and time zone, and how they use git.
//
// Start with [Environment] and [GitFiles].
package person

import (
	"cmp"
	"os"
	"strings"
)

// shared are the variables that a child gets as the person has them.
const shared = "USER LOGNAME TZ TZDIR LC_ALL LC_CTYPE LC_COLLATE LC_TIME LC_NUMERIC LC_MESSAGES"

// Environment returns the person's variables that every child gets.
func Environment() []string {
	env := []string{"LANG=" + cmp.Or(os.Getenv("LANG"), "C.UTF-8"), "TERM=" + cmp.Or(os.Getenv("TERM"), "dumb")}
	for name := range strings.FieldsSeq(shared) {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
