// Package refusal is how the parts of the sandbox say what they refused, and ask about it.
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
	Sending    Access = "sending the secret" // a bound one, whose stand-in was not swapped
)

// AnyPort is the target of listening on a port that the kernel picks.
const AnyPort = "a port of its choice"

// Refusal is one act that the sandbox refused.
type Refusal struct {
	Access Access
	// Target is a real path, host:port or [AnyPort]. The child chose it, so it may hold any byte.
	Target string
	// Protected means that no grant would allow the act, or that Paddock must not
	// suggest one. Nobody is asked about it.
	Protected bool
	// Reason, if set, says why a protected act is refused.
	Reason string
	// Alarm means that the child sent a secret's stand-in to a host that the secret is not bound to.
	Alarm bool
}

func (r Refusal) String() string { return string(r.Access) + " " + r.Target }
