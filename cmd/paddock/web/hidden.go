package web

import "paddock/supervisor/ops"

// A hiding is one of the operator's patterns of hidden files.
type hiding struct {
	Pattern string `json:"pattern" jsonschema:"as for paddock hide"`
	reach
}

func (c *call) hidings(in reach) ([]hiding, error) {
	at, err := in.resolve()
	if err != nil {
		return nil, err
	}
	all, err := ops.Hidings(c.ctx, c.state, at)
	listed := make([]hiding, len(all))
	for i, h := range all {
		listed[i] = hiding{h.Pattern, reach{h.Scope.String()}}
	}
	return listed, err
}

func (c *call) hide(in hiding) (none, error) {
	at, err := in.resolve()
	if err != nil {
		return none{}, err
	}
	return none{}, ops.Hide(c.ctx, c.state, at, []string{in.Pattern})
}

func (c *call) unhide(in hiding) (none, error) {
	at, err := in.resolve()
	if err != nil {
		return none{}, err
	}
	return none{}, ops.Unhide(c.ctx, c.state, at, []string{in.Pattern})
}
