package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/capability"
	"paddock/manifest"
	"paddock/manifest/secret"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/remote"
	"paddock/supervisor/state"
)

// AddRemote is [Add] for a server at an address. It stores the tokens that it finds there or in the headers as secrets,
// and returns the keys of the secrets that are yet to be given.
func AddRemote(ctx context.Context, s *state.State, a Addition, address string, headers []string) (_ *plugin.Plugin, asked []string, _ error) {
	tokens, err := a.atURL(address, headers)
	if err != nil {
		return nil, nil, err
	}
	p, err := Add(ctx, s, a)
	for _, key := range a.Secrets {
		if token, found := tokens[key]; !found {
			asked = append(asked, key)
		} else if err == nil {
			err = SetSecret(ctx, s, p.Name, key, []byte(token), false)
		}
	}
	return p, asked, err
}

// atURL makes the addition a remote server. Each header is "NAME: VALUE", or only a name if its value is a secret to ask for.
// It returns the tokens that it has taken out of the URL and the headers, by the key of the secret that stands for each.
func (a *Addition) atURL(address string, headers []string) (tokens map[string]string, _ error) {
	declare := func(label string) string {
		key := strings.ToUpper(strings.ReplaceAll(manifest.NormalName(label), "-", "_"))
		for n, base := 2, key; slices.Contains(a.Secrets, key); n++ {
			key = fmt.Sprintf("%s_%d", base, n)
		}
		a.Secrets = append(a.Secrets, key)
		return key
	}
	take := func(label string) func(token string) string {
		return func(token string) string {
			key := declare(label)
			nilmap.Set(&tokens, key, token)
			return manifest.SettingVariable(key)
		}
	}
	a.Server.URL = secret.ReplaceInURL(strings.TrimSpace(address), take("url-token"))
	for _, header := range headers {
		name, value, given := strings.Cut(header, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case strings.ContainsAny(name, " ="):
			return nil, fmt.Errorf("%w: write a header as 'NAME: VALUE', or as NAME alone to be asked for its value", ErrBadCommand)
		case !given:
			value = manifest.SettingVariable(declare(name))
		case value == "" || strings.EqualFold(value, "Bearer"):
			return nil, fmt.Errorf("%w: the header %s has no value; is a variable of your shell unset?", ErrBadCommand, name)
		default:
			h := secret.Header(name, value)
			value = h.Prefix + secret.Replace(h.Label, h.Value, take(h.Label))
		}
		nilmap.Set(&a.Server.Headers, name, value)
	}
	return tokens, nil
}

// remoteManifest returns the plugin for a server at a URL.
func (a Addition) remoteManifest(s *state.State) (*manifest.Plugin, error) {
	server := a.Server
	if err := manifest.CheckURL(server.URL); err != nil {
		return nil, fmt.Errorf("%w: %v", ErrBadCommand, err)
	}
	server.Name, server.NoWorkspace = addedServer, true
	m := &manifest.Plugin{
		Name: a.Name, Limits: a.Limits, Settings: append(declareSecrets(&server, a.Secrets), a.Settings...),
		Allow: capability.Set{capability.AgentsTools, server.Needs()}.With(a.Allow...),
	}
	if unplaced := slices.Sorted(maps.Keys(server.Env)); len(unplaced) > 0 {
		return nil, fmt.Errorf("%w: a remote server has no variables; send %s in a header, as in --header 'Authorization: Bearer %s'",
			ErrBadCommand, unplaced[0], manifest.SettingVariable(unplaced[0]))
	}
	for _, c := range m.Allow {
		if err := checkGrantable(s, c, a.For); err != nil {
			return nil, err
		}
	}
	m.Servers = []manifest.Server{server}
	return m, m.Validate()
}

// A SignIn is the sign-in to one remote server.
type SignIn struct {
	*remote.Server
	Plugin string
	state  *state.State
	// forbidden says why the policy allows no sign-in, if that is so. Signing out is always allowed.
	forbidden string
}

// SignInTo finds the remote server that a name means: a plugin with one, or PLUGIN.SERVER. It is that of the
// newest version, whose trial may be what needs the sign-in.
func SignInTo(ctx context.Context, s *state.State, name string, at project.Place) (*SignIn, error) {
	name, server, _ := strings.Cut(name, ".")
	p, err := s.Newest(ctx, name, at)
	if err != nil {
		return nil, err
	}
	remotes := slices.DeleteFunc(p.Remotes(), func(child plugin.Child) bool { return server != "" && child.Name != server })
	if len(remotes) == 0 {
		return nil, fmt.Errorf("%s has no such remote server; a server that runs on this machine gets its token from `paddock secret %[1]s KEY`", name)
	} else if len(remotes) > 1 {
		return nil, fmt.Errorf("%s has several remote servers; name one, as in %s", name, p.Title(remotes[0].Name))
	}
	// An update must not get a secret sent to a new host before that is granted.
	if child := remotes[0]; p.Record.Approved != nil && !p.Grants.Has(child.Needs) && len(manifest.SettingsUsed(child.Texts()...)) > 0 {
		return nil, fmt.Errorf("%s needs %s, which is not granted; run `paddock approve %[1]s` at a terminal, which also signs in", name, child.Needs)
	}
	return newSignIn(s, p, remotes[0])
}

func newSignIn(s *state.State, p *plugin.Plugin, child plugin.Child) (*SignIn, error) {
	server, err := s.Remote(p, child)
	in := &SignIn{server, p.Name, s, p.Forbidden}
	if why := p.Denies(child.Needs); why != "" {
		in.forbidden = fmt.Sprintf("needs %s, which %s", child.Needs, why)
	}
	return in, err
}

// Login signs in. Sessions that are running take up the tokens at their next call.
func (in *SignIn) Login(ctx context.Context, options remote.LoginOptions) error {
	if in.forbidden != "" {
		return fmt.Errorf("%s %s", in.Plugin, in.forbidden)
	} else if err := in.Server.Login(ctx, options); err != nil {
		return fmt.Errorf("signing in to %s: %w", in.Name, err)
	}
	return in.audit(ctx, "signed in")
}

// Logout forgets the tokens, and reports whether there were any.
func (in *SignIn) Logout(ctx context.Context) (bool, error) {
	was, err := in.Server.Logout(ctx)
	if was && err == nil {
		err = in.audit(ctx, "signed out")
	}
	return was, err
}

func (in *SignIn) audit(ctx context.Context, outcome string) error {
	return change(ctx, in.state, in.Plugin, func(e *edit) error {
		e.audit(project.Everywhere, outcome, in.URL.Host)
		return nil
	})
}

// SignInTo returns the sign-in to a remote server of the version that was tried.
func (t *Trial) SignInTo(child plugin.Child) (*SignIn, error) {
	return newSignIn(t.review.state, t.Plugin, child)
}

// SignIn has login sign in to each server that refused the trial for want of that, and then repeats the trial.
func (t *Trial) SignIn(ctx context.Context, login func(*SignIn) error) error {
	needing := slices.DeleteFunc(slices.Clone(t.Listings), func(l Listing) bool { return !errors.Is(l.Err, remote.ErrSignIn) })
	if len(needing) == 0 {
		return nil
	}
	for _, listing := range needing {
		in, err := t.SignInTo(listing.Child)
		if err != nil {
			return err
		} else if err := login(in); err != nil {
			return err
		}
	}
	again, err := t.review.Next(ctx)
	if err == nil {
		*t = *again.(*Trial)
	}
	return err
}
