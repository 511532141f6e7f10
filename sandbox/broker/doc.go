// Package broker answers the system calls that a child's seccomp filter holds
// back. Start reading at [Broker.Serve], then at dispatch.
//
// A call's arguments can change after the broker has read them: another thread
// may rewrite a path, or put another file behind a descriptor. So letting a call
// proceed is never what makes it safe. Either Landlock will judge it, or the
// broker takes hold of the very file or socket, checks that, and acts on it
// itself. Only a process number, which is passed in a register, is checked and
// then left to the kernel.
//
// The broker acts with the child's user and, like it, with no capability.
package broker
