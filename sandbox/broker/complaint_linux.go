package broker

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/files"
	"paddock/sandbox/refusal"
)

// Diagnose reports the paths that a child says it was denied, if they exist and
// it may indeed not read them. A relative one starts from dir.
func (b *Broker) Diagnose(complaint, dir string) {
	const mostPaths = 64
	paths := deniedPaths(complaint)
	for _, path := range paths[:min(len(paths), mostPaths)] {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		if target, err := filepath.EvalSymlinks(path); err == nil && !b.Layout.Allows(files.Read, target) {
			b.refused(refusal.Reading, target)
		}
	}
}

// deniedPaths returns what may be a path in each line that speaks of EACCES.
// Programs put the path in quotes, or between colons, or after a verb.
func deniedPaths(complaint string) (paths []string) {
	const longestLine = 8 << 10
	for line := range strings.Lines(complaint) {
		if len(line) > longestLine || !strings.Contains(line, "EACCES") && !strings.Contains(line, "AccessDenied") &&
			!strings.Contains(strings.ToLower(line), "permission denied") {
			continue
		}
		for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(`'"‘’:`, r) }) {
			part = strings.TrimSpace(part)
			_, afterVerb, _ := strings.Cut(part, " ")
			readings := []string{part, afterVerb}
			if words := strings.Fields(part); len(words) > 2 {
				readings = append(readings, words...)
			}
			for _, path := range readings {
				if path != "" && !slices.Contains(paths, path) && len(paths) < longestLine/32 {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}
