// Package proctree reads /proc to find the processes below a keeper, and to
// measure them. Start with [Tree] and [Meter].
package proctree
