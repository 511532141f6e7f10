package export

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/secret"
	"paddock/manifest/signature"
	"paddock/supervisor/ops"
	"paddock/supervisor/source"
)

// A Catalog is where a plugin's source is listed. The source gives its name.
type Catalog struct {
	Location string              `json:"location"`
	Key      signature.PublicKey `json:"key"`
}

// ownCatalog returns the catalog that this machine has under the name in p's source, if any.
func (s *Set) ownCatalog(p Plugin) (_ source.Catalog, found bool, _ error) {
	if name := source.CatalogOf(p.Source); name != "" {
		return s.state.Catalogs().Named(name)
	}
	return source.Catalog{}, false, nil
}

// catalogToShare returns nil for a catalog whose address may hold a password or a token.
func (s *Set) catalogToShare(p Plugin) (*Catalog, error) {
	own, found, err := s.ownCatalog(p)
	isToken := func(part string) bool { return secret.In("", part) }
	if !found || source.Shown(own.Location) != own.Location ||
		source.IsURL(own.Location) && slices.ContainsFunc(strings.Split(own.Location, "/"), isToken) {
		return nil, err
	}
	return &Catalog{own.Location, own.Key}, nil
}

// checkCatalog says what an edit has left wrong in what p says of its catalog.
func (p Plugin) checkCatalog() error {
	name := source.CatalogOf(p.Source)
	switch {
	case p.Catalog == nil && p.Version == "":
		return nil
	case manifest.CheckName(name) != nil:
		return errors.New("it has a catalog or a version, but its source is not catalog:CATALOG/PACKAGE; remove those, or export it again")
	case p.Catalog == nil:
		return nil
	case p.Catalog.Key == "" || !source.IsURL(p.Catalog.Location) && !filepath.IsAbs(p.Catalog.Location):
		return errors.New("its catalog needs a key, and a URL or a full path as its location; export it again")
	}
	return nil
}

// location is p's source, with the version if that is a catalog, which may have a newer one by now.
func (p Plugin) location() string { return strings.TrimSuffix(p.Source+"@"+p.Version, "@") }

// fetch gets p's package, adding its catalog if none has that name. One that has stays, since the package's hash decides.
func (s *Set) fetch(ctx context.Context, p Plugin, options ops.InstallOptions) (*ops.Candidate, error) {
	own, found, err := s.ownCatalog(p)
	if err == nil && !found && p.Catalog != nil {
		_, err = ops.AddCatalog(ctx, s.state, source.CatalogOf(p.Source), p.Catalog.Location, p.Catalog.Key)
	}
	if err != nil {
		return nil, err
	}
	candidate, err := ops.Fetch(ctx, s.state, p.location(), options)
	if err != nil && found && p.Catalog != nil && own.Key != p.Catalog.Key {
		err = fmt.Errorf("%w. Your catalog %s is not the file's, which is at %s; to use that, run `paddock catalog remove %[2]s` and apply again",
			err, own.Name, p.Catalog.Location)
	}
	return candidate, err
}
