package store

import "time"

// A Token is what is kept of a bearer token for the API.
type Token struct {
	Name    string    `json:"name"`
	Scope   string    `json:"scope"`
	Profile string    `json:"profile,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
}

// AddToken saves a token under the hash of its text, and reports whether its name was free.
func (t *Tx) AddToken(token Token, hash []byte) (bool, error) {
	_, added, err := selectOne(t, asDocument[Token],
		`INSERT INTO tokens VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING record`, token.Name, hash, document{token})
	return added, err
}

// DeleteToken forgets a token, and reports whether there was one.
func (t *Tx) DeleteToken(name string) (bool, error) {
	_, deleted, err := selectOne(t, asDocument[Token], `DELETE FROM tokens WHERE name = ? RETURNING record`, name)
	return deleted, err
}

// Tokens returns every token, by name.
func (t *Tx) Tokens() ([]Token, error) {
	return selectAll(t, asDocument[Token], `SELECT record FROM tokens ORDER BY name`)
}

// TokenByHash returns the token whose text has this hash, or nil.
func (t *Tx) TokenByHash(hash []byte) (*Token, error) {
	token, _, err := selectOne(t, asDocument[*Token], `SELECT record FROM tokens WHERE hash = ?`, hash)
	return token, err
}
