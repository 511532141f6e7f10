package launcher

import (
	"crypto/sha256"
	"fmt"
)

// Key names what a launch installs and runs. It is the same on every machine, and whatever the program's arguments.
func (l *Launch) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", l.Packages, l.Options, l.Project, l.Script, l.Program))
	return fmt.Sprintf("%s-%x", l.Ecosystem, sum[:6])
}
