package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"paddock/cmd/paddock/web/streamable"
	"paddock/supervisor/ops"
	"paddock/supervisor/session"
	"paddock/supervisor/store"
)

// A tokenSession is a session that a token opened. It ends with that token, or when an operator ends it.
type tokenSession struct {
	*session.Session
	ctx context.Context
	end context.CancelCauseFunc
	// inUse makes its calls end before its children, so that each is told the real cause.
	inUse sync.RWMutex
}

var errSessionEnded = failf(http.StatusNotFound, "the session has ended; start another")

// openSession opens a session with the caller's token and profile. Its children stop when it ends.
func (c *call) openSession() (*tokenSession, error) {
	options := c.options
	options.Token, options.Profile = c.token.Name, c.token.Profile
	opened, err := session.Open(c.ctx, c.state, options)
	if err != nil {
		return nil, err
	}
	s, server := &tokenSession{Session: opened}, c.Server
	s.ctx, s.end = server.whileValid(server.lifetime, bearerOf(c.request))
	opened.OnEnd(s.Close)
	server.background.Go(func() {
		<-s.ctx.Done()
		s.inUse.Lock()
		defer s.inUse.Unlock()
		opened.Close()
	})
	return s, nil
}

// use returns a context that also ends with the session.
func (s *tokenSession) use(ctx context.Context) (_ context.Context, done func()) {
	s.inUse.RLock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })
	return ctx, func() {
		stop()
		cancel(nil)
		s.inUse.RUnlock()
	}
}

func (s *tokenSession) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	ctx, done := s.use(ctx)
	defer done()
	return s.Session.Call(ctx, tool, arguments)
}

// Serve implements [streamable.Backend].
func (s *tokenSession) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, done := s.use(ctx)
	defer done()
	err := s.Session.Serve(ctx, in, out)
	if errors.Is(err, session.ErrEnded) {
		return errSessionEnded
	}
	return cmp.Or(context.Cause(s.ctx), err)
}

// Close implements [streamable.Backend].
func (s *tokenSession) Close() { s.end(errSessionEnded) }

func (c *call) serveMCP(w http.ResponseWriter) error {
	return c.mcp.Serve(w, c.request, streamable.Client{
		Owner: bearerOf(c.request), // not its name, which a later token with another profile may take
		Open:  func() (streamable.Backend, error) { return c.openSession() },
	})
}

// session returns the session that the caller's API calls go through, up to date. Browsers that
// signed in by a link share the page's own. A token has one to itself, so that it can end with the token.
func (c *call) session() (*tokenSession, error) {
	if c.token.Name == "" {
		return &tokenSession{Session: c.own, ctx: c.lifetime}, c.own.CatchUp()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text := bearerOf(c.request)
	if open := c.apiSessions[text]; open != nil && open.ctx.Err() == nil {
		return open, open.CatchUp()
	}
	open, err := c.openSession()
	if err != nil {
		return nil, err
	}
	c.apiSessions[text] = open
	return open, nil
}

func (c *call) status(none) ([]store.Report, error) { return c.state.Sessions(c.ctx) }

func (c *call) endSession(none) (none, error) {
	return none{}, ops.EndSession(c.ctx, c.state, c.name())
}
