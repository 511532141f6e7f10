package broker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/sandbox/fsrules"
	"paddock/sandbox/refusal"
)

// mostPaths bounds what is taken from one complaint.
const mostPaths = 64

// Diagnose reports the paths that a child says it was denied, if they exist and
// it may indeed not read them. A relative one starts from dir. It returns any program
// among them that is granted but has no rule, and so cannot be run until a new start.
func (b *Broker) Diagnose(complaint, dir string) (program string) {
	for _, path := range deniedPaths(complaint) {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		switch target, err := filepath.EvalSymlinks(path); {
		case err != nil || isProbe(target):
		case !b.Layout.Allows(fsrules.Read, target):
			b.Report(b.describe(refusal.Reading, target))
		case !b.Layout.Enforced(fsrules.Read, target) && isProgram(target):
			program = target
		}
	}
	for _, path := range keptFromGit(complaint) {
		if path = filepath.Join(dir, path); b.Layout.Guards(fsrules.Write, path) != "" {
			b.Report(b.describe(refusal.Writing, path))
		}
	}
	return program
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// deniedPaths returns what may be a path in each line that speaks of EACCES.
// Programs put the path in quotes, or between colons, or after a verb.
func deniedPaths(complaint string) (paths []string) {
	namesCode := strings.Contains(complaint, "code: 'EACCES'") // Node gives the path on a later line
	for line := range strings.Lines(complaint) {
		if !isDenial(line) && (!namesCode || !strings.HasPrefix(line, "  path: ")) {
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
				if path != "" && len(paths) < mostPaths && !slices.Contains(paths, path) {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

func isDenial(line string) bool {
	return strings.Contains(line, "EACCES") || strings.Contains(line, "AccessDenied") || strings.Contains(strings.ToLower(line), "permission denied")
}
