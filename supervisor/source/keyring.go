package source

import (
	"fmt"
	"slices"

	"paddock/manifest/signature"
)

// A Keyring is the folder that holds the publishers whom a person trusts.
type Keyring string

// A Publisher is a trusted key, under the name that the person gave it.
type Publisher struct {
	Name string              `json:"name"`
	Key  signature.PublicKey `json:"key"`
}

func (k Keyring) shelf() shelf[Publisher] { return shelf[Publisher]{string(k), "trusted key"} }

// List returns the trusted publishers.
func (k Keyring) List() ([]Publisher, error) { return k.shelf().all() }

// Add trusts a publisher. A name stays with its key until it is removed.
func (k Keyring) Add(p Publisher) error {
	known, err := k.List()
	if err != nil {
		return err
	}
	for _, other := range known {
		if (other.Name == p.Name) != (other.Key == p.Key) {
			return fmt.Errorf("the key %s is already trusted as %s; first run `paddock trust --remove %[2]s`", other.Key, other.Name)
		}
	}
	return k.shelf().put(p.Name, p)
}

// Remove stops trusting a publisher.
func (k Keyring) Remove(name string) error { return k.shelf().remove(name) }

// Name returns the name of a key, if it is trusted. In a keyring that cannot be read, none is.
func (k Keyring) Name(key signature.PublicKey) (name string, trusted bool) {
	if key == "" {
		return "", false
	}
	known, _ := k.List()
	i := slices.IndexFunc(known, func(p Publisher) bool { return p.Key == key })
	if i < 0 {
		return "", false
	}
	return known[i].Name, true
}
