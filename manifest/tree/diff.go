package tree

// Changes are the paths in which two packages differ, each list sorted.
type Changes struct {
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
	Changed []string `json:"changed,omitempty"` // in content, execute bit or link target
}

// Empty reports whether the packages are the same.
func (c Changes) Empty() bool { return len(c.Added)+len(c.Removed)+len(c.Changed) == 0 }

// Diff compares two versions of a package.
func Diff(before, after Listing) Changes {
	var c Changes
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Path < after[0].Path:
			c.Removed, before = append(c.Removed, before[0].Path), before[1:]
		case len(before) == 0 || after[0].Path < before[0].Path:
			c.Added, after = append(c.Added, after[0].Path), after[1:]
		default:
			if before[0] != after[0] {
				c.Changed = append(c.Changed, after[0].Path)
			}
			before, after = before[1:], after[1:]
		}
	}
	return c
}
