package ops

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/manifest"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// The scopes of a token. Each allows what those before it do.
const (
	ScopeRead  = "read"  // changes nothing
	ScopeCall  = "call"  // also calls tools
	ScopeAdmin = "admin" // also manages
)

// Scopes returns the scopes, smallest first.
func Scopes() []string { return []string{ScopeRead, ScopeCall, ScopeAdmin} }

// ScopeAllows reports whether a token of one scope may do what needs another. An unknown one allows and is allowed nothing.
func ScopeAllows(held, needed string) bool {
	rank := slices.Index(Scopes(), needed)
	return rank >= 0 && slices.Index(Scopes(), held) >= rank
}

// ErrBadToken is wrapped by the error for a token that gives no access.
var ErrBadToken = errors.New("`paddock token create` makes a new one")

// CreateToken makes a bearer token and returns its text, of which only a hash is kept.
func CreateToken(ctx context.Context, s *state.State, token store.Token) (string, error) {
	if err := manifest.CheckNameOf("token", token.Name); err != nil {
		return "", err
	}
	switch token.Created = time.Now(); {
	case !slices.Contains(Scopes(), token.Scope):
		return "", fmt.Errorf("%q is not a scope; choose one of %s", token.Scope, strings.Join(Scopes(), ", "))
	case token.Scope == ScopeAdmin && token.Profile != "":
		return "", errors.New("an admin token cannot be tied to a profile, because it could change that profile; choose the scope call")
	case !token.Expires.IsZero() && token.Expires.Before(token.Created):
		return "", errors.New("the token would have expired already; give it a time in the future")
	}
	text := "paddock_" + rand.Text()
	return text, s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error {
		if token.Profile != "" {
			if _, err := tx.Profile(token.Profile); err != nil {
				return err
			}
		}
		added, err := tx.AddToken(token, hashToken(text))
		if err == nil && !added {
			err = fmt.Errorf("there is already a token named %s; choose another name, or run `paddock token revoke %[1]s`", token.Name)
		}
		return errors.Join(err, tx.AuditChange("", project.Everywhere, "token created", token.Name+": "+token.Scope))
	})
}

// RevokeToken ends a token's access.
func RevokeToken(ctx context.Context, s *state.State, name string) error {
	return s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error { return revokeToken(tx, name) })
}

func revokeToken(tx *store.Tx, name string) error {
	deleted, err := tx.DeleteToken(name)
	if err == nil && !deleted {
		err = fmt.Errorf("there is no token named %q; `paddock token list` shows them", name)
	}
	return errors.Join(err, tx.AuditChange("", project.Everywhere, "token revoked", name))
}

// revokeTokensOf keeps a profile's tokens from getting the tools of a later profile of that name.
func revokeTokensOf(tx *store.Tx, profile string) error {
	tokens, err := tx.Tokens()
	for _, token := range tokens {
		if token.Profile == profile {
			err = errors.Join(err, revokeToken(tx, token.Name))
		}
	}
	return err
}

// Tokens returns every token, including any that has expired.
func Tokens(ctx context.Context, s *state.State) ([]store.Token, error) {
	return store.Get(ctx, s.Store, (*store.Tx).Tokens)
}

// Authenticate returns the token that has this text, if it holds now.
func Authenticate(ctx context.Context, s *state.State, text string) (*store.Token, error) {
	token, err := store.Get(ctx, s.Store, func(tx *store.Tx) (*store.Token, error) { return tx.TokenByHash(hashToken(text)) })
	switch {
	case err != nil:
		return nil, err
	case token == nil:
		return nil, fmt.Errorf("the token is unknown or was revoked; %w", ErrBadToken)
	case !token.Expires.IsZero() && time.Now().After(token.Expires):
		return nil, fmt.Errorf("the token %s has expired; %w", token.Name, ErrBadToken)
	}
	return token, nil
}

// hashToken needs no salt or stretching, since a token is 130 random bits.
func hashToken(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}
