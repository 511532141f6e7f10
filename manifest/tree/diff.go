package tree

import "slices"

// How a path differs.
const (
	Added   = "added"
	Changed = "changed" // in content, execute bit or link target
	Removed = "removed"
)

// A Change is a path in which two packages differ.
type Change struct{ Path, How string }

// Diff compares two versions of a package. What changed comes first, then what was added, then what was removed.
func Diff(before, after Listing) []Change {
	var changed, added, removed []Change
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Path < after[0].Path:
			removed, before = append(removed, Change{before[0].Path, Removed}), before[1:]
		case len(before) == 0 || after[0].Path < before[0].Path:
			added, after = append(added, Change{after[0].Path, Added}), after[1:]
		default:
			if before[0] != after[0] {
				changed = append(changed, Change{after[0].Path, Changed})
			}
			before, after = before[1:], after[1:]
		}
	}
	return slices.Concat(changed, added, removed)
}
