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
	d.login = remote.Choices{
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

// A SignInNeed says whether a remote server waits for a sign-in before its entry is moved.
type SignInNeed int

// The harness may be signed in, and that cannot be seen from its entry.
const (
	NoSignIn       SignInNeed = iota
	SignInOffered             // it lists its tools to anyone, but its calls may need one
	SignInRequired            // it refused the trial, or its entry says how to sign in
)

// SignInNeed returns what the server's last start showed.
func (s *Server) SignInNeed() SignInNeed { return s.signInNeed }

// checkSignIn follows a remote server's trial. It keeps the entry's client and scopes, for any later `paddock login` too.
func (s *Server) checkSignIn(ctx context.Context) error {
	if s.signInNeed = NoSignIn; s.signInSettled || s.trial.Failure != nil && !errors.Is(s.trial.Listings[0].Err, remote.ErrSignIn) {
		return nil
	}
	in, err := s.trial.SignInTo(s.trial.Plugin.Children[0])
	switch {
	case err != nil:
		return err
	case s.trial.Failure == nil && (in.SignedIn() || in.Header.Get("Authorization") != ""):
		return nil
	case s.trial.Failure != nil || s.entry.SignIn != (harness.SignIn{}):
		s.signInNeed = SignInRequired
	case !s.draft.hasSecret() && in.OffersSignIn(ctx):
		s.signInNeed = SignInOffered
	}
	return in.Choose(ctx, s.draft.login)
}

func (d *draft) hasSecret() bool {
	return slices.ContainsFunc(d.Settings, func(s manifest.Setting) bool { return s.Type == manifest.TypeSecret && d.values[s.Key] != "" })
}

// SignIn has login sign in with the entry's own client and scopes. If that works, the next [Plan.Start] tries the server again.
func (s *Server) SignIn(ctx context.Context, login func(*ops.SignIn, remote.LoginOptions) error) {
	in, err := s.trial.SignInTo(s.trial.Plugin.Children[0])
	if err == nil {
		err = login(in, remote.LoginOptions{Choices: s.draft.login})
	}
	if s.retry, s.signInSettled = err == nil, err == nil; err != nil {
		s.wait("%v; `%s` tries again", err, s.again())
	}
}

// SkipSignIn lets a server that only offers a sign-in be moved without one.
func (s *Server) SkipSignIn() { s.signInNeed, s.signInSettled = NoSignIn, true }
