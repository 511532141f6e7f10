package host

import (
	"errors"
	"fmt"
	"io/fs"

	"paddock/capability"
)

// The codes of errors. The first four are JSON-RPC's own.
const (
	CodeNotJSON    = -32700
	CodeNotRequest = -32600
	CodeUnknown    = -32601
	CodeInvalid    = -32602
	CodeFailed     = -32000
	CodeRefused    = -32001
	CodeNotFound   = -32002
)

// A Refusal is a call that was not allowed. A backend may return one too.
type Refusal struct {
	Method string                // set by the gate
	Target string                // the path, program or host, if that is what decided it
	Needs  capability.Capability // what would allow it, if anything would
	Why    string                // why nothing would
}

// Call names what was refused.
func (r *Refusal) Call() string {
	if r.Target == "" {
		return r.Method
	}
	return fmt.Sprintf("%s for %.4096s", r.Method, r.Target)
}

func (r *Refusal) Error() string {
	if r.Needs != "" {
		return r.Call() + " needs the capability " + string(r.Needs)
	}
	return r.Call() + " was refused: " + r.Why
}

// NotFound is the error for a node, agent or terminal that does not exist.
type NotFound string

func (n NotFound) Error() string { return string(n) }

// Is makes it an [fs.ErrNotExist].
func (NotFound) Is(target error) bool { return target == fs.ErrNotExist }

type coded struct {
	code int
	error
}

// Code returns the JSON-RPC code of an error from [Caller.Call].
func Code(err error) int {
	if c, ok := errors.AsType[*coded](err); ok {
		return c.code
	}
	if _, refused := errors.AsType[*Refusal](err); refused {
		return CodeRefused
	}
	if errors.Is(err, fs.ErrNotExist) {
		return CodeNotFound
	}
	return CodeFailed
}

// A Failure is an error as a plugin receives it.
type Failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Capability capability.Capability `json:"capability"`
	} `json:"data,omitzero"`
}

func failureOf(err error) Failure {
	failure := Failure{Code: Code(err), Message: err.Error()}
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		failure.Data.Capability = refusal.Needs
	}
	return failure
}
