// Package trial tries the sandbox's promises for real. It serves both
// `paddock doctor` and the tests.
//
// A [Stage] is a set of files, servers and a bystander process made for one run.
// The actor, which is this binary started with [Stage.Arguments], tries each of
// [Acts] on it and prints what happened. Run unconfined, it shows that the acts
// are possible; run confined, that they are refused. No act touches anything
// that is not the stage's or its own.
package trial
