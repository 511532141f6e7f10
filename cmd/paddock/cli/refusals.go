package cli

import (
	"context"

	"paddock/capability"
	"paddock/manifest/plain"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
)

// offerGrants turns a plugin's recent refusals into grants, to accept one by one. It returns how many were.
func (a *app) offerGrants(ctx context.Context, name string, at project.Place) (granted int, err error) {
	d, err := ops.Describe(ctx, a.state, name, at)
	if err != nil {
		return 0, err
	}
	p, err := a.state.Plugin(ctx, name, at)
	if err != nil {
		return 0, err
	}
	var offered, agreed capability.Set
	for _, r := range d.Refusals {
		needs := r.Needs
		if r.Grant == "" || offered.Has(needs) || p.Grants.Has(needs) {
			continue
		}
		offered = offered.With(needs)
		a.say("\n%s was refused %s %s.", name, r.Act, plain.Line(r.Target))
		a.pose(p, ops.Question(p, needs))
		if yes, err := a.confirm(ctx, "  Grant "+string(needs)+forProject(at)+"?", "paddock grant"); err != nil {
			return 0, err
		} else if yes {
			agreed = agreed.With(needs)
		}
	}
	if err := a.grantAgreed(ctx, name, at, agreed); err != nil {
		return 0, err
	}
	return len(agreed), nil
}

// mendRefusals ends show for a person at a terminal. Like `paddock grant`, it grants everywhere unless a workspace is named.
func (a *app) mendRefusals(ctx context.Context, name string) error {
	if a.json || !a.interactive() || !isTerminal(a.stdout) {
		return nil
	}
	at, err := a.scope()
	if err != nil {
		return err
	}
	granted, err := a.offerGrants(ctx, name, at)
	if granted == 0 {
		return err
	}
	a.say("Granted %d. Running sessions need no restart.", granted)
	return nil
}
