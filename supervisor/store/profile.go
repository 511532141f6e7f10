package store

import (
	"errors"
	"fmt"
)

// A Profile is a named part of what is served.
type Profile struct {
	Name string `json:"name"`
	// ReadOnly keeps only the tools that are marked read-only, and none of the grants to change things.
	ReadOnly bool `json:"read_only"`
	// Everything means that it holds every plugin, also those installed later.
	Everything bool `json:"everything"`
	// Plugins gives the own names of each plugin's tools in it. With none, the plugin is in it whole.
	Plugins map[string][]string `json:"plugins"`
}

// ErrNoProfile is wrapped by the error for a name that no profile has.
var ErrNoProfile = errors.New("does not exist; `paddock profile` lists those that do")

// Profiles returns every profile, by name.
func (t *Tx) Profiles() ([]Profile, error) {
	return selectAll(t, asDocument[Profile], `SELECT record FROM profiles ORDER BY name`)
}

// Profile returns one profile.
func (t *Tx) Profile(name string) (Profile, error) {
	p, found, err := selectOne(t, asDocument[Profile], `SELECT record FROM profiles WHERE name = ?`, name)
	if err == nil && !found {
		err = fmt.Errorf("profile %q %w", name, ErrNoProfile)
	}
	return p, err
}

// PutProfile saves a profile.
func (t *Tx) PutProfile(p Profile) error {
	return t.exec(`REPLACE INTO profiles VALUES (?, ?)`, p.Name, document{p})
}

// DeleteProfile forgets a profile.
func (t *Tx) DeleteProfile(name string) error {
	return t.exec(`DELETE FROM profiles WHERE name = ?`, name)
}
