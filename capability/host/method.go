package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
)

// An Effect says what a method changes, and so how it can be retried.
type Effect string

// The effects.
const (
	None    Effect = "none"
	Stored  Effect = "store"   // only Paddock's database, so a transaction can hold it
	Outside Effect = "outside" // something that cannot be rolled back
)

// A Method is one row of the table.
type Method struct {
	Name string `json:"name"`
	// Capability is the syntax of the row that allows it, or empty if every plugin may call it.
	Capability string `json:"capability,omitempty"`
	API        string `json:"api"` // the version that introduced it
	Effect     Effect `json:"effect"`
	Summary    string `json:"summary"`
	handler    `json:"-"`
}

// Types returns the structs that its parameters and result are decoded into and encoded from.
func (m *Method) Types() (params, result reflect.Type) { return m.params, m.result }

func (m *Method) takesArgument() bool { return m.Capability != strings.ToLower(m.Capability) }

func (m *Method) reachesPerson() bool {
	return m.Effect == Outside && !strings.HasPrefix(m.Name, "fs.") && !strings.HasPrefix(m.Name, "net.")
}

// A handler is a typed function, with its types erased.
type handler struct {
	params, result reflect.Type
	required       []reflect.StructField
	run            func(ctx context.Context, c *Caller, params any) (any, error)
	slow           bool // it may wait for something, and must not hold up the calls behind it
}

// quick makes a handler of a backend's method. backend picks that from the caller's.
func quick[B, P, R any](backend func(*Caller) B, call func(B, context.Context, P) (R, error)) handler {
	h := handler{params: reflect.TypeFor[P](), result: reflect.TypeFor[R]()}
	for _, field := range reflect.VisibleFields(h.params) {
		if tag := field.Tag.Get("json"); tag != "" && !strings.Contains(tag, ",omit") {
			h.required = append(h.required, field)
		}
	}
	h.run = func(ctx context.Context, c *Caller, params any) (any, error) {
		return call(backend(c), ctx, *params.(*P))
	}
	return h
}

func slow[B, P, R any](backend func(*Caller) B, call func(B, context.Context, P) (R, error)) handler {
	h := quick(backend, call)
	h.slow = true
	return h
}

// decode returns a pointer to the parameters, and what is wrong with them.
func (h *handler) decode(raw []byte) (any, error) {
	value := reflect.New(h.params)
	params := value.Interface()
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, params, json.RejectUnknownMembers(true)); err != nil {
			return params, explain(err)
		}
	}
	for _, field := range h.required {
		if value.Elem().FieldByIndex(field.Index).IsZero() {
			return params, fmt.Errorf("the parameter %s is missing or empty", field.Tag.Get("json"))
		}
	}
	if p, ok := params.(interface{ check() error }); ok {
		return params, p.check()
	}
	return params, nil
}

// explain words a decoding error without Go's names for things.
func explain(err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("the parameters are not valid JSON: %w", err)
	}
	switch name := strings.TrimPrefix(string(wrong.JSONPointer), "/"); {
	case name == "":
		return errors.New("the parameters are not an object")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no parameter %.100q", name)
	default:
		return fmt.Errorf("the parameter %.100s is not of the right type", name)
	}
}

// Nothing is the parameters or result of a method that has none.
type Nothing struct{}
