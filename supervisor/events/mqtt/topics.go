package mqtt

import (
	"fmt"
	"slices"
	"strings"
)

// checkFilters finds what a broker would hang up on without a word.
func checkFilters(filters []string) error {
	for _, filter := range filters {
		levels := strings.Split(filter, "/")
		for i, level := range levels {
			if filter == "" || strings.ContainsAny(level, "+#") && len(level) > 1 || level == "#" && i < len(levels)-1 {
				return fmt.Errorf("%q is not a topic; + stands for one whole level, and # for all that follow, as in home/+/alerts/#", filter)
			}
		}
	}
	return nil
}

// widest leaves out each filter that another covers, since a broker may send a message once for each that it matches.
func widest(filters []string) (kept []string) {
	for _, filter := range filters {
		if !slices.ContainsFunc(kept, func(other string) bool { return covers(other, filter) }) {
			kept = append(slices.DeleteFunc(kept, func(other string) bool { return covers(filter, other) }), filter)
		}
	}
	return kept
}

// covers reports whether a filter matches every topic that another does.
func covers(wide, narrow string) bool {
	if strings.HasPrefix(narrow, "$") && !strings.HasPrefix(wide, "$") {
		return false // no wildcard leads to the broker's own topics
	}
	outer, inner := strings.Split(wide, "/"), strings.Split(narrow, "/")
	for i, level := range outer {
		if level == "#" {
			return true
		} else if i == len(inner) || inner[i] == "#" || level != "+" && level != inner[i] {
			return false
		}
	}
	return len(outer) == len(inner)
}
