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

func tokenColumns(t *Token) []any { return []any{document{t}} }

// AddToken saves a token under the hash of its text, and reports whether its name was free.
func (t *Tx) AddToken(token Token, hash []byte) (bool, error) {
	added, err := selectAll(t, tokenColumns,
		`INSERT INTO tokens VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING record`, token.Name, hash, document{token})
	return len(added) > 0, err
}

// DeleteToken forgets a token, and reports whether there was one.
func (t *Tx) DeleteToken(name string) (bool, error) {
	deleted, err := selectAll(t, tokenColumns, `DELETE FROM tokens WHERE name = ? RETURNING record`, name)
	return len(deleted) > 0, err
}

// Tokens returns every token, by name.
func (t *Tx) Tokens() ([]Token, error) {
	return selectAll(t, tokenColumns, `SELECT record FROM tokens ORDER BY name`)
}

// TokenByHash returns the token whose text has this hash, or nil.
func (t *Tx) TokenByHash(hash []byte) (*Token, error) {
	found, err := selectAll(t, tokenColumns, `SELECT record FROM tokens WHERE hash = ?`, hash)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}
