// Package filter builds a child's seccomp program. Start reading at
// [Options.rules], which says what happens to each system call that is not simply
// allowed: it fails with an errno, or it waits for the broker's answer.
package filter
