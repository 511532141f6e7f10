// Package guard protects two kinds of file inside the folders that a person grants.
// Private files, such as .env, cannot be read or written. Frozen files, such as
// git's hooks, cannot be written, because a program outside the sandbox runs them.
//
// Start with [New]. A [Guard] judges a path by its names, so its answers hold for
// files that do not exist yet. An index of each folder adds what names cannot tell:
// where links lead, where git keeps its hooks, and which private files exist, since
// Landlock's rules must go around those. A process walks a folder once, and then
// follows its changes.
package guard
