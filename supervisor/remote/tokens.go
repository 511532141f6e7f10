package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"paddock/manifest/plain"
)

const (
	// renewTimeout bounds a request for tokens. Other processes wait a little longer for its lock.
	renewTimeout = 30 * time.Second
	// renewMargin is how long before its end a token is renewed, unless that is over a tenth of its life.
	renewMargin = time.Minute
	// reservedSize is the room on disk that is made sure of before a refresh token is spent.
	reservedSize = 32 << 10
)

// A signIn is the content of a token file.
type signIn struct {
	Origin string `json:"origin"` // the only one that the tokens are sent to
	Reach  reach  `json:"reach,omitempty"`

	Chosen   Choices          `json:"chosen,omitzero"`
	ClientID string           `json:"client_id,omitempty"`
	Secret   string           `json:"client_secret,omitempty"`
	Style    oauth2.AuthStyle `json:"auth_style,omitempty"`
	TokenURL string           `json:"token_url,omitempty"`
	Resource string           `json:"resource,omitempty"`
	Scopes   []string         `json:"scopes,omitempty"`

	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	RenewAt      time.Time `json:"renew_at,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`

	// What the server asked for when it last refused a request.
	Metadata string   `json:"metadata,omitempty"`
	Wanted   []string `json:"wanted,omitempty"`
}

func (in *signIn) take(token *oauth2.Token) {
	in.AccessToken, in.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, in.RefreshToken)
	in.Expiry, in.RenewAt = token.Expiry, time.Time{}
	if !token.Expiry.IsZero() {
		in.RenewAt = token.Expiry.Add(-min(time.Until(token.Expiry)/10, renewMargin))
	}
}

func (in *signIn) renewable() bool { return in.RefreshToken != "" || in.Chosen.Client.Unattended }

func passed(moment time.Time) bool { return !moment.IsZero() && time.Now().After(moment) }

type cachedSignIn struct {
	signIn
	file fs.FileInfo
}

func (s *Server) origin() string { return s.URL.Scheme + "://" + s.URL.Host }

// read returns the sign-in as it is on disk, which is empty if there is none for this origin.
func (s *Server) read() (in signIn, err error) {
	text, err := os.ReadFile(s.TokenFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return in, err
	}
	if json.Unmarshal(text, &in) != nil || in.Origin != s.origin() { // a new sign-in mends either
		in = signIn{Origin: s.origin()}
	}
	return in, nil
}

// current returns the sign-in that is in use. It reads the file only if that has changed.
func (s *Server) current() (*signIn, error) {
	if s.hasOwnToken() {
		return &signIn{}, nil
	}
	file, err := os.Stat(s.TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return &signIn{}, nil
	} else if err != nil {
		return nil, err
	}
	cached := s.cached.Load()
	if cached == nil || !os.SameFile(cached.file, file) || !cached.file.ModTime().Equal(file.ModTime()) {
		in, err := s.read()
		if err != nil {
			return nil, err
		}
		cached = &cachedSignIn{in, file}
		s.cached.Store(cached)
	}
	return &cached.signIn, nil
}

// SignedIn reports whether there are tokens, though the server may no longer take them.
func (s *Server) SignedIn() bool {
	in, err := s.current()
	return err == nil && in.AccessToken != ""
}

// replaced reports whether another request or process has put a new token in this one's place.
func (s *Server) replaced(token string) bool {
	in, err := s.read()
	return err == nil && in.AccessToken != token
}

// accessToken returns the token to send, which is empty with no sign-in. refused
// is one that the server has just refused. renewed means that this call fetched it.
func (s *Server) accessToken(ctx context.Context, refused string) (token string, renewed bool, err error) {
	good := func(in *signIn) bool {
		return in.AccessToken == "" || in.AccessToken != refused && (!passed(in.RenewAt) || !in.renewable())
	}
	in, err := s.current()
	if err != nil {
		return "", false, fmt.Errorf("its sign-in cannot be read: %w", err)
	} else if good(in) {
		return in.AccessToken, false, nil
	}
	err = s.update(ctx, func(in *signIn) (err error) {
		if renewed = !good(in); renewed { // or another has renewed it meanwhile
			err = s.renew(in)
		}
		token = in.AccessToken
		return err
	})
	if err != nil && refused == "" && !passed(in.Expiry) {
		return in.AccessToken, false, nil // it still has a moment
	} else if err != nil {
		return "", false, err
	}
	return token, renewed, nil
}

// renew replaces the tokens, or says whether it takes a new sign-in or only another try.
func (s *Server) renew(in *signIn) error {
	if !in.renewable() {
		return s.needsSignIn(", since the last one has ended")
	}
	err := s.fetchTokens(in)
	if refusal, ok := errors.AsType[providerRefusal](err); ok && refusal.isFinal() {
		return s.needsSignIn(fmt.Sprintf(", since %v for the last one", refusal))
	} else if err != nil {
		return fmt.Errorf("its sign-in could not be renewed just now, and is kept: %w", err)
	}
	return nil
}

// fetchTokens gets tokens without the person. No caller can cancel it: the provider may already have spent the old ones.
func (s *Server) fetchTokens(in *signIn) error {
	// This is the library's one way to name the resource in a refresh.
	config := clientcredentials.Config{ClientID: in.ClientID, ClientSecret: in.Secret, TokenURL: in.TokenURL, AuthStyle: in.Style}
	config.EndpointParams = url.Values{"resource": {in.Resource}}
	if in.Chosen.Client.Unattended {
		config.Scopes = in.Scopes
	} else {
		config.EndpointParams.Set("grant_type", "refresh_token")
		config.EndpointParams.Set("refresh_token", in.RefreshToken)
	}
	token, err := config.Token(context.WithValue(context.Background(), oauth2.HTTPClient, s.providerClient(in.Reach)))
	if err == nil {
		in.take(token)
	}
	return withoutBody(err)
}

// A providerRefusal is a provider's answer in place of tokens. Its message has only the code, since the rest may quote a token.
type providerRefusal struct {
	status            int
	code, description string // OAuth's, if the answer has them
}

func withoutBody(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return providerRefusal{refusal.Response.StatusCode, refusal.ErrorCode, refusal.ErrorDescription}
	}
	return err
}

func (r providerRefusal) Error() string {
	return fmt.Sprintf("the provider answered %.60s", plain.Line(cmp.Or(r.code, fmt.Sprint(r.status, " ", http.StatusText(r.status)))))
}

// isFinal tells the provider's own refusal from an outage, and from the page of a firewall in front of it.
func (r providerRefusal) isFinal() bool {
	if r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests || r.code == "temporarily_unavailable" {
		return false
	}
	return r.code != "" || r.status == http.StatusBadRequest || r.status == http.StatusUnauthorized
}

// update changes the sign-in, while no other process can. The result is on disk before it returns.
func (s *Server) update(ctx context.Context, change func(*signIn) error) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	defer s.cached.Store(nil)
	lock, err := s.lock(ctx)
	if err != nil {
		return fmt.Errorf("its sign-in cannot be changed: %w", err)
	}
	defer lock.Close()
	in, err := s.read()
	if err != nil {
		return fmt.Errorf("its sign-in cannot be read: %w", err)
	}
	// A disk that is full must show before a refresh token is spent.
	next := s.TokenFile + ".new"
	defer os.Remove(next)
	if err := os.WriteFile(next, make([]byte, reservedSize), 0o600); err != nil {
		return fmt.Errorf("its sign-in cannot be saved: %w", err)
	}
	before, _ := json.Marshal(in) // it is plain data
	if err := change(&in); err != nil {
		return err
	}
	if after, _ := json.Marshal(in); !bytes.Equal(before, after) {
		if err := s.replaceWith(next, after); err != nil {
			return fmt.Errorf("its sign-in cannot be saved: %w", err)
		}
	}
	return nil
}

func (s *Server) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(s.TokenFile), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, renewTimeout+5*time.Second, errors.New("another Paddock is renewing it, and may be suspended"))
	defer cancel()
	lock := flock.New(s.TokenFile + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return lock, nil
}

// replaceWith fills the file that was reserved, and puts it in the token file's place.
func (s *Server) replaceWith(reserved string, text []byte) error {
	file, err := os.OpenFile(reserved, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(text); err != nil {
		return err
	} else if err := file.Truncate(int64(len(text))); err != nil {
		return err
	}
	// Renamed first, since the old tokens are spent and a kill is likelier than a power cut.
	if err := os.Rename(reserved, s.TokenFile); err != nil {
		return err
	}
	return file.Sync()
}

// Logout forgets the tokens, and reports whether there were any. It keeps what the person chose, but for
// a client that can sign in by itself.
func (s *Server) Logout(ctx context.Context) (bool, error) {
	last, _ := s.read() // one that cannot be read is removed all the same
	if err := s.removeFile(ctx); err != nil {
		return false, err
	}
	if last.Chosen.Client.Unattended {
		last.Chosen.Client = Client{}
	}
	_ = s.choose(ctx, last.Chosen, last.TokenURL) // a full disk must not prevent signing out
	return last.AccessToken != "", nil
}

func (s *Server) removeFile(ctx context.Context) error {
	// A renewal in progress would bring it back. If there is no room even for the lock, there is none.
	if lock, err := s.lock(ctx); err == nil {
		defer lock.Close()
	}
	if err := os.Remove(s.TokenFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
