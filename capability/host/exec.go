package host

import (
	"context"
	"errors"

	"paddock/capability"
)

// Programs runs granted programs in the sandbox.
type Programs interface {
	Run(context.Context, ExecParams) (ExecResult, error)
}

// ExecParams are a command. No shell reads it, and nothing in it is expanded.
type ExecParams struct {
	Program string   `json:"program" jsonschema:"as [allow] exec names it"`
	Args    []string `json:"args,omitzero"`
	Stdin   string   `json:"stdin,omitzero"`
	Seconds int      `json:"seconds,omitzero" jsonschema:"stop it sooner than run_seconds"`
}

func (p ExecParams) refusal(grants capability.Set) *Refusal {
	needed, err := capability.Parse("exec:" + p.Program)
	if err != nil {
		return &Refusal{Target: p.Program, Why: "no capability can name it"}
	} else if !grants.Has(needed) {
		return &Refusal{Target: p.Program, Needs: needed}
	}
	return nil
}

func (p ExecParams) check() error {
	return errors.Join(atMost("stdin", len(p.Stdin), MaxContent), within("seconds", p.Seconds, maxSeconds))
}

// An ExecResult is what a program printed, and how it ended.
type ExecResult struct {
	Stdout  string `json:"stdout" jsonschema:"as text: a byte that is not UTF-8 becomes U+FFFD"`
	Base64  []byte `json:"stdoutBase64,omitzero" jsonschema:"its exact bytes, if stdout is not UTF-8"`
	Stderr  string `json:"stderr"`
	Code    int    `json:"code" jsonschema:"its exit status, or -1 if it was killed"`
	Stopped string `json:"stopped,omitzero" jsonschema:"why it was killed: a signal, or a limit of time, memory or output"`
}
