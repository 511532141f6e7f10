// Package host is the API that Paddock gives a plugin's own code.
//
// Start with [Caller.Call], the one gate that every call passes. table.go has
// the [Method] rows from which the gate and the [Reference] derive,
// [Backends] are the real things, and [Gate.Serve] offers it as JSON-RPC.
package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/capability"
)

// A Gate takes a plugin's calls. It is [Caller.Call], or something that stands before that.
type Gate func(ctx context.Context, method string, params []byte) ([]byte, error)

// A Caller is one child of one plugin, in one workspace. It is a value: a copy
// may be given other backends, such as a graph within a transaction.
type Caller struct {
	Backends
	// Standing is asked at each call, so that a revoke holds for the very next one.
	Standing func() Standing
	// Ask, if set, holds a call that lacks a grant while a person is asked. It reports whether they gave it.
	Ask func(context.Context, *Refusal) bool
	// Refused hears of each refusal, and Changed of each call that has changed something.
	Refused func(*Refusal)
	Changed func(method, subject string)
}

// Standing is what a plugin may do at one moment.
type Standing struct {
	API    string // as its manifest declares; empty for the newest
	Grants capability.Set
	// Trial marks the one start before approval is complete, which must not reach the person.
	Trial bool
}

// Backends do the work of the calls that the gate lets through. Each is bound
// to the caller's plugin and workspace, and is safe for concurrent use.
type Backends struct {
	Workspace Workspace
	Data      Data
	Graph     Graph
	Programs  Programs
	Web       Web
	Editor    Editor
	Agents    Agents
	Clipboard Clipboard
	Terminals Terminals
	Setup     Setup
}

// Call checks the grant as it stands, then the parameters, and makes the call.
// The error is a [*Refusal] if the call was not allowed; [Code] classifies any.
func (c *Caller) Call(ctx context.Context, method string, params []byte) ([]byte, error) {
	m, known := Lookup(method)
	if !known {
		return nil, &coded{CodeUnknown, fmt.Errorf("there is no method %q; `paddock api` lists them", method)}
	}
	result, err := c.pass(ctx, m, params)
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		refusal.Method = method
		c.Refused(refusal)
		return nil, refusal
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	return json.Marshal(result, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
}

func (c *Caller) pass(ctx context.Context, m *Method, raw []byte) (any, error) {
	standing := c.Standing()
	if standing.API != "" && standing.API < m.API {
		return nil, &Refusal{Why: fmt.Sprintf("it came with api %s, and the manifest declares %s", m.API, standing.API)}
	}
	params, invalid := m.decode(raw)
	// Parameters can say which grant is needed, but their faults are no business of a caller who lacks it.
	refusal := m.refusal(standing.Grants, params, invalid == nil)
	if refusal != nil && invalid == nil && c.Ask != nil {
		if refusal.Method = m.Name; c.Ask(ctx, refusal) {
			refusal = m.refusal(c.Standing().Grants, params, true)
		}
	}
	if refusal != nil {
		return nil, refusal
	} else if invalid != nil {
		return nil, &coded{CodeInvalid, fmt.Errorf("%w; `paddock api %s` shows the parameters", invalid, m.Name)}
	}
	if standing.Trial && m.reachesPerson() {
		return nil, errors.New("this is a trial start, and the plugin is not yet approved")
	}
	if m.slow {
		var stop func()
		ctx, stop = c.whileGranted(ctx, m, params)
		defer stop()
	}
	result, err := m.run(ctx, c, params)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil && m.Effect != None:
		c.Changed(m.Name, subjectOf(result, params))
	}
	return result, err
}

// recheckInterval leaves time to end a call within a second of a revoke.
const recheckInterval = 100 * time.Millisecond

// whileGranted returns a context that ends with a refusal if the call loses its grant.
func (c *Caller) whileGranted(ctx context.Context, m *Method, params any) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(recheckInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				if refusal := m.refusal(c.Standing().Grants, params, true); refusal != nil {
					cancel(refusal)
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (m *Method) refusal(grants capability.Set, params any, valid bool) *Refusal {
	if p, particular := params.(guarded); particular && valid {
		return p.refusal(grants)
	}
	if m.Capability == "" || m.takesArgument() {
		return nil
	}
	return need(grants, capability.Capability(m.Capability))
}

// Parameters that are guarded decide for themselves which grant they need.
type guarded interface {
	refusal(grants capability.Set) *Refusal
}

func need(grants capability.Set, needed ...capability.Capability) *Refusal {
	for _, c := range needed {
		if !grants.Has(c) {
			return &Refusal{Needs: c}
		}
	}
	return nil
}

// subjectOf names what a call changed, for the log. It is never the content.
func subjectOf(values ...any) string {
	for _, value := range values {
		if named, ok := value.(interface{ subject() string }); ok {
			return named.subject()
		}
	}
	return ""
}
