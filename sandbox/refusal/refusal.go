// Package refusal is how the parts of the sandbox say what they refused.
package refusal

// Access is a kind of act that a policy may refuse.
type Access string

// The kinds of access that are reported.
const (
	Reading    Access = "reading"
	Writing    Access = "writing"
	Removing   Access = "removing" // or replacing; both take a right to the folder
	Connecting Access = "connecting to"
	Listening  Access = "listening on"
)

// Refusal is one act that the sandbox refused.
type Refusal struct {
	Access Access
	// Target is a real path or host:port. The child chose it, so it may hold any byte.
	Target string
	// Protected means that no grant would allow the act.
	Protected bool
}

func (r Refusal) String() string { return string(r.Access) + " " + r.Target }
