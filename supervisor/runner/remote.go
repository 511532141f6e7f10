package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"paddock/mcpbridge"
	"paddock/supervisor/plugin"
	"paddock/supervisor/policy"
)

// A connection stands where a server that runs here has its process. It was opened under one spec.
type connection struct{ spec }

func (connection) PID() int           { return 0 }
func (connection) Memory() int64      { return 0 }
func (connection) NewProgram() string { return "" }
func (connection) release()           {}

func (c connection) String() string { return "a connection to " + c.child.URL }

func (c connection) reconcile(next *plugin.Plugin, child plugin.Child, site policy.Site) verdict {
	if c.sameStart(next, child, func(string) policy.Site { return site }) {
		return unchanged
	}
	return outdated
}

// sameStart reports whether a later snapshot would start the child, or connect to it, just as this one does.
func (s spec) sameStart(next *plugin.Plugin, child plugin.Child, site func(workspace string) policy.Site) bool {
	if !s.child.IsRemote() && !child.IsRemote() {
		return s.sameLaunch(next, child, site)
	}
	address, header, _ := s.plugin.Address(s.child) // both are nil after an error
	nextAddress, nextHeader, _ := next.Address(child)
	return reflect.DeepEqual(address, nextAddress) && reflect.DeepEqual(header, nextHeader)
}

var errHungUp = errors.New("was disconnected")

// dial is [Group.connect] for a remote server, which is told of no folder.
func (g *Group) dial(ctx context.Context, current spec, options mcpbridge.LinkOptions, cause func(error) string) (*instance, error) {
	server, err := g.env.State.Remote(current.plugin, current.child)
	if err = cmp.Or(current.plugin.CheckSettings(), err); err != nil {
		return nil, fmt.Errorf("could not connect: %w", err)
	} else if current.child.Off != "" {
		return nil, errors.New(current.child.Off)
	}
	abandoned := new(atomic.Pointer[error])
	end := func() error { return *cmp.Or(abandoned.Load(), &errHungUp) }
	options.Cause = func() string { return cause(end()) }
	link, err := mcpbridge.Dial(ctx, server.Open(), options)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, masked{err, "could not connect: " + g.log.Mask(err.Error())}
	}
	return &instance{backing: connection{current}, link: link, end: end, abandoned: abandoned}, nil
}
