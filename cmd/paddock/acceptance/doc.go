// Package acceptance holds the tests that drive the built paddock binary with
// real servers and harnesses, as its users do. They find those programs on
// PATH, where .ci/install puts them, and skip without them unless $CI is set.
//
// Start at newMachine in machine_test.go.
package acceptance
