package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"paddock/manifest/plain"
)

// loginTimeout is how long the person has in their browser.
const loginTimeout = 10 * time.Minute

const offlineAccess = "offline_access"

// A Client is one that the person has registered with the server's provider. With none, Paddock registers itself.
type Client struct {
	ID     string `json:"id,omitempty"`
	Secret string `json:"secret,omitempty"`
	// Redirect is its callback, on loopback. If it is empty, any free port will do.
	Redirect string `json:"redirect,omitempty"`
	// Unattended means that it signs in as itself, with no person.
	Unattended bool `json:"unattended,omitempty"`
}

// Choices are what the person has said about signing in. Each holds for later sign-ins too, until they give another.
type Choices struct {
	Client Client   `json:"client,omitzero"`
	Scopes []string `json:"scopes,omitempty"` // in place of those that the server asks for
}

// Choose keeps choices for the next sign-in, unless there is a sign-in already.
func (s *Server) Choose(ctx context.Context, choices Choices) error {
	return s.choose(ctx, choices, "")
}

// choose binds the client to the provider with that token URL or, if that is empty, to the next one.
func (s *Server) choose(ctx context.Context, choices Choices, tokenURL string) error {
	if choices.Client == (Client{}) && len(choices.Scopes) == 0 {
		return nil
	}
	return s.update(ctx, func(in *signIn) error {
		if in.AccessToken == "" {
			in.Chosen, in.TokenURL = choices, tokenURL
		}
		return nil
	})
}

// LoginOptions say how to sign in.
type LoginOptions struct {
	Choices
	// Show is given the address for the person's browser. It must not block.
	Show func(address string)
	// Pasted gives the address at which a browser on another machine ended. It may be nil.
	Pasted <-chan string
}

// Login signs in, and saves the tokens. Until it has succeeded, an earlier sign-in stays as it is.
func (s *Server) Login(ctx context.Context, options LoginOptions) error {
	if s.hasOwnToken() {
		return fmt.Errorf("%s is sent an Authorization header, which takes the place of a sign-in", s.Name)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("the sign-in was not finished within %v", loginTimeout))
	defer cancel()
	last, err := s.read()
	if err != nil {
		return err
	}
	r, err := s.discover(ctx, last)
	if err != nil {
		return err
	}
	provider, err := s.providerOf(ctx, r)
	switch {
	case err != nil:
		return fmt.Errorf("reading its provider's metadata: %w", err)
	case provider == nil && r.open:
		return fmt.Errorf("%s asks for no sign-in", s.URL.Host)
	case provider == nil:
		provider = fixedEndpoints(r.issuer)
	}
	in := signIn{Origin: s.origin(), Reach: r.reach, Resource: r.Resource, Metadata: r.metadataURL, TokenURL: provider.TokenEndpoint, Chosen: options.Choices}
	if len(in.Chosen.Scopes) == 0 {
		in.Chosen.Scopes = last.Chosen.Scopes
	}
	if in.Scopes = in.Chosen.Scopes; in.Scopes == nil {
		in.Scopes = union(last.Scopes, r.scopes)
	}
	// A client's secret belongs to one provider, whichever the server names later.
	if in.Chosen.Client == (Client{}) && (last.TokenURL == "" || last.TokenURL == in.TokenURL) {
		in.Chosen.Client = last.Chosen.Client
	}
	in.ClientID, in.Secret = in.Chosen.Client.ID, in.Chosen.Client.Secret
	if in.Style = oauth2.AuthStyleInParams; in.Secret != "" {
		in.Style = styleOf(authMethod(provider, basicAuth, postAuth))
	}
	switch {
	case in.Chosen.Client.Unattended:
		if err = s.fetchTokens(&in); err != nil {
			err = fmt.Errorf("the client %q got no token: %w", in.ClientID, err)
		}
	case in.ClientID == "" && provider.RegistrationEndpoint == "":
		err = fmt.Errorf("its provider does not let a client register itself; register one there, and run `paddock login %s --client-id ID --redirect URL`", s.Name)
	default:
		err = s.authorize(ctx, provider, &in, options)
	}
	if err != nil {
		if refusal, ok := errors.AsType[providerRefusal](err); ok && refusal.description != "" { // only for the person, not for a model
			err = fmt.Errorf("%w: %.300s", err, plain.Line(refusal.description))
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	return s.update(context.WithoutCancel(ctx), func(saved *signIn) error {
		*saved = in
		return nil
	})
}

// authorize has the person approve Paddock in their browser, and fills in the client and its tokens.
func (s *Server) authorize(ctx context.Context, provider *oauthex.AuthServerMeta, in *signIn, options LoginOptions) (err error) {
	if page, err := url.Parse(provider.AuthorizationEndpoint); err != nil {
		return err
	} else if err := in.Reach.allows(page); err != nil {
		return err
	}
	back, err := listenForCallback(in.Chosen.Client.Redirect)
	if err != nil {
		return err
	}
	defer func() { back.close(err) }()
	state, verifier, resource := rand.Text(), oauth2.GenerateVerifier(), oauth2.SetAuthURLParam("resource", in.Resource)
	config := oauth2.Config{RedirectURL: back.address, Scopes: in.Scopes}
	parameters := []oauth2.AuthCodeOption{resource, oauth2.S256ChallengeOption(verifier)}
	if slices.Contains(provider.ScopesSupported, offlineAccess) { // OpenID Connect gives no refresh token without both
		config.Scopes, parameters = union(in.Scopes, []string{offlineAccess}), append(parameters, oauth2.ApprovalForce)
	}
	if in.ClientID == "" {
		if err := s.register(ctx, provider, config, in); err != nil {
			return fmt.Errorf("registering with its provider: %w", err)
		}
	}
	config.ClientID, config.ClientSecret = in.ClientID, in.Secret
	config.Endpoint = oauth2.Endpoint{AuthURL: provider.AuthorizationEndpoint, TokenURL: in.TokenURL, AuthStyle: in.Style}

	options.Show(config.AuthCodeURL(state, parameters...))
	answer, err := back.await(ctx, state, options.Pasted)
	if err != nil {
		return err
	}
	// A code that another provider issued must not go to this one.
	if issuer := answer.Get("iss"); issuer != provider.Issuer && (issuer != "" || provider.AuthorizationResponseIssParameterSupported) {
		return fmt.Errorf("the browser came back from %.200q, and not from %s", issuer, provider.Issuer)
	}
	token, err := config.Exchange(context.WithValue(ctx, oauth2.HTTPClient, s.providerClient(in.Reach)), answer.Get("code"), resource, oauth2.VerifierOption(verifier))
	if err != nil {
		return fmt.Errorf("the browser's code got no token: %w", withoutBody(err))
	}
	in.take(token)
	return nil
}

// register makes Paddock a client of the provider, with no secret if the provider has such clients.
func (s *Server) register(ctx context.Context, provider *oauthex.AuthServerMeta, config oauth2.Config, in *signIn) error {
	method := authMethod(provider, "none", postAuth, basicAuth) // the Python SDK lists basicAuth, but refuses it in its standard form
	client, err := oauthex.RegisterClient(ctx, provider.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Paddock", ApplicationType: "native", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, Scope: strings.Join(config.Scopes, " "),
	}, s.providerClient(in.Reach))
	if err == nil {
		in.ClientID, in.Secret, in.Style = client.ClientID, client.ClientSecret, styleOf(cmp.Or(client.TokenEndpointAuthMethod, method))
	}
	return err
}

const basicAuth, postAuth = "client_secret_basic", "client_secret_post"

// authMethod chooses how a client proves itself: the first method that the provider lists, or else the first.
// It is never found by trial, which could send a refresh token twice.
func authMethod(provider *oauthex.AuthServerMeta, methods ...string) string {
	return methods[max(0, slices.IndexFunc(methods, func(method string) bool { return slices.Contains(provider.TokenEndpointAuthMethodsSupported, method) }))]
}

func styleOf(method string) oauth2.AuthStyle {
	if method == basicAuth {
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleInParams
}
