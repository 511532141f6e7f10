package policy

import (
	"path"
	"slices"
	"strings"

	"paddock/manifest/launcher"
)

// Installed returns the child as it runs: where its command is a launcher such
// as npx, with the program that was installed in that one's place.
func (p *Plugin) Installed(child Child) Child {
	if len(p.Installs) == 0 {
		return child
	}
	launch, _ := launcher.Recognize(child.CommandLine()) // nothing is installed for a bad one
	if launch == nil || len(p.Installs[launch.Key()]) == 0 {
		return child
	}
	words := p.Installs[launch.Key()]
	child.Command, child.Args = words[0], slices.Concat(words[1:], launch.Args)
	if dir, inPackage := strings.CutPrefix(launch.Dir, "${plugin}"); inPackage {
		child.Dir = path.Clean("./" + dir)
	} else if dir != "" && !strings.Contains(dir, "${") {
		child.Dir = dir
	}
	return child
}
