package web

import (
	"paddock/manifest/signature"
	"paddock/supervisor/ops"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
)

func (c *call) policy(none) (ops.PolicyReport, error) {
	return ops.ExplainPolicy(c.ctx, c.state, state.Policy(), c.place())
}

func (c *call) catalogs(none) ([]source.Catalog, error) { return c.state.Catalogs().List() }

type newCatalog struct {
	Location string `json:"location" jsonschema:"a URL or a folder"`
	Key      string `json:"key,omitempty" jsonschema:"the public key that must have signed it; by default, whichever did"`
}

// A publicKey is the text of a key or of its file, and never a path.
type publicKey struct {
	Key string `json:"key" jsonschema:"a minisign public key"`
}

// addCatalog answers with the key that it pinned.
func (c *call) addCatalog(in newCatalog) (out publicKey, err error) {
	var expected signature.PublicKey
	if in.Key != "" {
		if expected, err = signature.ParsePublicKey(in.Key); err != nil {
			return out, err
		}
	}
	index, err := ops.AddCatalog(c.ctx, c.state, c.name(), in.Location, expected)
	if err != nil {
		return out, err
	}
	return publicKey{string(index.Key)}, nil
}

func (c *call) removeCatalog(none) (none, error) {
	return none{}, ops.RemoveCatalog(c.ctx, c.state, c.name())
}

func (c *call) publishers(none) ([]source.Publisher, error) { return c.state.Keyring().List() }

func (c *call) trust(in publicKey) (none, error) {
	key, err := signature.ParsePublicKey(in.Key)
	if err != nil {
		return none{}, err
	}
	return none{}, ops.Trust(c.ctx, c.state, source.Publisher{Name: c.name(), Key: key})
}

func (c *call) distrust(none) (none, error) { return none{}, ops.Distrust(c.ctx, c.state, c.name()) }

func (c *call) repin(in publicKey) (outcome, error) {
	key, err := signature.ParsePublicKey(in.Key)
	if err != nil {
		return outcome{}, err
	}
	return c.change(reach{}, func(project.Place) error { return ops.Repin(c.ctx, c.state, c.name(), key) })
}
