package team

import (
	"context"

	"paddock/manifest/signature"
	"paddock/supervisor/ops"
	"paddock/supervisor/ops/source"
)

// A Catalog is where a plugin's source is listed. The source gives its name.
type Catalog struct {
	Location string              `json:"location"`
	Key      signature.PublicKey `json:"key"`
}

// catalogToShare returns nil for a catalog whose address may hold a password or a token.
func (s *Set) catalogToShare(p Plugin) (*Catalog, error) {
	known, found, err := s.state.Catalogs().Named(ops.CatalogOf(p.Source))
	if !found || source.Shown(known.Location) != known.Location {
		return nil, err
	}
	return &Catalog{known.Location, known.Key}, nil
}

// catalogToAdd returns the name of p's catalog if this machine lacks it. One that the person has under that name
// stays as it is, since the package's hash decides.
func (s *Set) catalogToAdd(p Plugin) (string, error) {
	name := ops.CatalogOf(p.Source)
	if _, found, err := s.state.Catalogs().Named(name); found || err != nil || p.Catalog == nil {
		return "", err
	}
	return name, nil
}

// locate returns what to fetch p from, adding its catalog if need be.
func (s *Set) locate(ctx context.Context, p Plugin) (string, error) {
	name, err := s.catalogToAdd(p)
	if name != "" {
		_, err = s.state.Catalogs().Add(ctx, name, p.Catalog.Location, p.Catalog.Key)
	}
	if p.Version == "" {
		return p.Source, err
	}
	return p.Source + "@" + p.Version, err // the catalog may have a newer one by now
}
