// Package rest measures a session that has nothing to do: how often it wakes, how soon it takes up a
// change, and what it costs to watch a large tree for several plugins. It has only benchmarks.
package rest
