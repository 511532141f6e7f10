package sandbox

import "context"

// Examine reports whether this kernel can confine a child.
func Examine(context.Context) Report {
	m, err := thisMachine()
	check := Check{Promise: "children can be confined", Holds: err == nil}
	if err != nil {
		check.Remedy = err.Error()
	}
	return Report{Landlock: m.abi, Checks: []Check{check}}
}
