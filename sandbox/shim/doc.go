// Package shim is the keeper: the process between Paddock and a confined child.
//
// Paddock starts its own binary again with [Environment], and this package's
// init takes that process over. The keeper reads a [Plan], forks, and the fork
// confines itself and becomes the child. The keeper stays outside the sandbox as
// the tree's subreaper. When the first process ends or Paddock does, it kills
// whatever is left. Start reading at keep.
//
// Go initializes a package once its imports are ready, so this one imports only
// syscall: it runs before the binary's libraries have spent any time.
package shim
