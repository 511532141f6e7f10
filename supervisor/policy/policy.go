// Package policy turns a resolved plugin into what the sandbox needs to start one of its children. It is pure.
//
// Start with [For]. [Explain] goes the other way, from something that the
// sandbox refused to the capability that would allow it.
package policy

// A Site is where a plugin runs.
type Site struct {
	// Workspace is a real path. Where it is empty, Blank stands in for it.
	Workspace string
	Blank     string // an empty folder in the state
	Home      string // the person's
	Binary    string // Paddock's own
	Protected Protection
	Env       []string // the person's variables that every child gets
	// GitFiles, if there is one, returns git's configuration for a child in a workspace.
	GitFiles func(workspace string) map[string]string
}
