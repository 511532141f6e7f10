package store

import "context"

// The actors that have no name of their own.
const (
	CommandLine = "command line"
	Page        = "page"
)

type actorKey struct{}

// WithActor returns a context in which changes are audited as someone's.
func WithActor(ctx context.Context, who string) context.Context {
	return context.WithValue(ctx, actorKey{}, who)
}

// Actor returns who acts in a context, if anyone does.
func Actor(ctx context.Context) string {
	who, _ := ctx.Value(actorKey{}).(string)
	return who
}

// Actor names whoever holds the token. A browser that signed in by a link has one without a name.
func (t Token) Actor() string {
	if t.Name == "" {
		return Page
	}
	return "token " + t.Name
}
