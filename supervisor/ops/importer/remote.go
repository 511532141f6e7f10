package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/harness"
	"paddock/manifest/secret"
	"paddock/supervisor/ops"
	"paddock/supervisor/remote"
)

// readRemote makes the draft a server at a URL.
func (d *draft) readRemote(e harness.Entry) {
	if e.Unfit != "" {
		d.problem(fmt.Errorf("it proves who you are by %s, which Paddock cannot do", e.Unfit))
	}
	d.Server = manifest.Server{URL: d.address(e.URL), Headers: map[string]string{}}
	d.readHeaders(d.config.Harness, e.Headers)
	d.readHeaders(harness.ClaudeCode, e.EnvHeaders)
	if err := manifest.CheckURL(d.Server.URL); err != nil && len(d.missing(nil)) > 0 && !strings.Contains(d.Server.URL, "?") {
		d.problem(fmt.Errorf("its address depends on %s, which has no value here", d.missing(nil)[0].Key))
	} else {
		d.problem(err)
	}
	d.login = remote.LoginOptions{
		Client: remote.Client{ID: d.literal(e.SignIn.ClientID), Secret: d.literal(e.SignIn.Secret)},
		Scopes: strings.Fields(d.literal(e.SignIn.Scopes)),
	}
	if d.login.Client.ID != "" { // one that registers itself can take any port
		d.login.Client.Redirect = d.literal(e.SignIn.Redirect)
	}
	// Two entries for one address are two accounts, unless they are named alike.
	d.account = fmt.Sprint(shortName(e.Name), d.login.Client.ID, d.login.Scopes)
}

// address fills in a URL's variables, since approval names its host. Only its secrets stay settings.
func (d *draft) address(written string) string {
	address := d.config.Harness.Expand(written, func(v harness.Variable) string {
		value := v.InEnvironment()
		if v.Kind == harness.FromEnvironment && value != "" && (strings.Contains(value, "://") || !secret.In(v.Name, value)) {
			return value
		}
		return d.reference(v.Name, v)
	})
	return secret.ReplaceInURL(address, func(token string) string {
		return d.declare(manifest.Setting{Key: "URL_TOKEN", Type: manifest.TypeSecret, Required: true}, token)
	})
}

// readHeaders takes headers whose variables are written as in a harness. A later one replaces its namesake in any case.
func (d *draft) readHeaders(syntax harness.Harness, headers map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		maps.DeleteFunc(d.Server.Headers, func(other, _ string) bool { return strings.EqualFold(other, name) })
		if a := secret.Header(name, headers[name]); a.Value != "" {
			d.Server.Headers[name] = a.Prefix + d.convertFrom(syntax, a.Label, a.Value)
		}
	}
}

// Host returns where a remote server's calls go. It is empty for any other.
func (s *Server) Host() string {
	if s.draft != nil {
		if address, err := url.Parse(s.draft.Server.URL); err == nil {
			return address.Host
		}
	}
	return ""
}

// NeedsSignIn reports whether a server that was started waits for a sign-in. Some list their tools to anyone, so an
// entry that says how to sign in waits too.
func (s *Server) NeedsSignIn(ctx context.Context) bool {
	if s.trial == nil || s.signedIn || s.Host() == "" {
		return false
	} else if s.trial.Failure != nil {
		return errors.Is(s.trial.Listings[0].Err, remote.ErrSignIn)
	}
	in, err := ops.SignInTo(ctx, s.plan.state, s.Plugin, s.Place())
	return err == nil && s.entry.SignIn != (harness.SignIn{}) && in.Header.Get("Authorization") == "" && !in.SignedIn()
}

// SignIn has login sign in with the entry's own client and scopes. If that works, the next [Plan.Start] tries the server again.
func (s *Server) SignIn(ctx context.Context, login func(*ops.SignIn, remote.LoginOptions) error) {
	in, err := ops.SignInTo(ctx, s.plan.state, s.Plugin, s.Place())
	if err == nil {
		err = login(in, s.draft.login)
	}
	if s.retry, s.signedIn = err == nil, err == nil; err != nil {
		s.wait("%v; `%s` tries again", err, s.again())
	}
}
