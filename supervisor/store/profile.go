package store

import (
	"errors"
	"fmt"

	"paddock/supervisor/plugin"
)

// ErrNoProfile is wrapped by the error for a name that no profile has.
var ErrNoProfile = errors.New("does not exist; `paddock profile` lists those that do")

// Profiles returns every profile, by name.
func (t *Tx) Profiles() ([]plugin.Profile, error) {
	return selectAll(t, asDocument[plugin.Profile], `SELECT record FROM profiles ORDER BY name`)
}

// Profile returns one profile.
func (t *Tx) Profile(name string) (plugin.Profile, error) {
	p, found, err := selectOne(t, asDocument[plugin.Profile], `SELECT record FROM profiles WHERE name = ?`, name)
	if err == nil && !found {
		err = fmt.Errorf("profile %q %w", name, ErrNoProfile)
	}
	return p, err
}

// PutProfile saves a profile.
func (t *Tx) PutProfile(p plugin.Profile) error {
	return t.exec(`REPLACE INTO profiles VALUES (?, ?)`, p.Name, document{p})
}

// DeleteProfile forgets a profile.
func (t *Tx) DeleteProfile(name string) error {
	return t.exec(`DELETE FROM profiles WHERE name = ?`, name)
}
