package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest/catalog"
	"paddock/manifest/signature"
)

// Catalogs is the folder that holds the catalogs that a person has added.
type Catalogs string

// A Catalog is an index at a URL or in a folder, with the key that it had when it was added.
type Catalog struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	catalog.Pin
}

// A Listing is a package in one catalog.
type Listing struct {
	Catalog string `json:"catalog"`
	catalog.Entry
	Location string `json:"-"` // of its file; it may hold the catalog's password
}

// CatalogPrefix starts the source of a version that came from a catalog.
const CatalogPrefix = "catalog:"

// CatalogOf returns the name of the catalog that a version's source names, if it names one.
func CatalogOf(source string) string {
	if spec, listed := strings.CutPrefix(source, CatalogPrefix); listed {
		return path.Dir(spec)
	}
	return ""
}

// ErrNotListed is wrapped by the error of [Catalogs.Find] for a package that no catalog has.
var ErrNotListed = errors.New("no catalog lists it")

func (c Catalogs) shelf() shelf[Catalog] { return shelf[Catalog]{string(c), "catalog"} }

// List returns the catalogs, with their locations as [Shown].
func (c Catalogs) List() ([]Catalog, error) {
	catalogs, err := c.shelf().all()
	for i := range catalogs {
		catalogs[i].Location = Shown(catalogs[i].Location)
	}
	return catalogs, err
}

// Named returns one catalog. Its location may hold a password.
func (c Catalogs) Named(name string) (_ Catalog, found bool, _ error) {
	known, err := c.shelf().all()
	if i := slices.IndexFunc(known, func(other Catalog) bool { return other.Name == name }); i >= 0 {
		return known[i], true, nil
	}
	return Catalog{}, false, err
}

// Remove forgets a catalog. What was installed from it stays.
func (c Catalogs) Remove(name string) error { return c.shelf().remove(name) }

// Add reads a catalog and pins its key, which must be key unless that is empty.
func (c Catalogs) Add(ctx context.Context, name, location string, key signature.PublicKey) (*catalog.Index, error) {
	known, found, err := c.Named(name)
	if err == nil && !IsURL(location) {
		location, err = filepath.Abs(location)
	}
	if err != nil {
		return nil, err
	}
	added := Catalog{Name: name, Location: location, Pin: catalog.Pin{Key: key}}
	if found {
		if known.Location != location || cmp.Or(key, known.Key) != known.Key {
			return nil, fmt.Errorf("there is already a catalog named %s; choose another name, or run `paddock catalog remove %[1]s`", name)
		}
		added = known
	}
	return c.open(ctx, added)
}

// open reads an index, and remembers its date so that an older one is refused from now on.
func (c Catalogs) open(ctx context.Context, from Catalog) (*catalog.Index, error) {
	var text, signed bytes.Buffer
	err := Request{Location: catalog.Locate(from.Location, catalog.IndexFile), Limit: catalog.MaxSize}.copyTo(ctx, &text)
	if err == nil {
		err = Request{Location: catalog.Locate(from.Location, catalog.SignatureFile), Limit: 1 << 20}.copyTo(ctx, &signed)
	}
	var index *catalog.Index
	if err == nil {
		index, err = catalog.Open(text.Bytes(), signed.Bytes(), from.Pin)
	}
	if err != nil {
		return nil, fmt.Errorf("the catalog %s: %w", from.Name, err)
	}
	if pin := index.Pin(); pin.Key != from.Key || !pin.Built.Equal(from.Built) {
		from.Pin = pin
		return index, c.shelf().put(from.Name, from)
	}
	return index, nil
}

// Search returns what matches in the catalogs that can be read, and an error for the others.
func (c Catalogs) Search(ctx context.Context, query string) ([]Listing, error) {
	return c.SearchIn(ctx, "", query)
}

// SearchIn is [Catalogs.Search] in the one catalog with a name, unless that is empty.
func (c Catalogs) SearchIn(ctx context.Context, only, query string) ([]Listing, error) {
	return c.collect(ctx, only, func(index *catalog.Index) []catalog.Entry { return index.Search(query) })
}

// Find returns the package [CATALOG/]NAME[@VERSION]. A name alone must be in exactly one catalog.
func (c Catalogs) Find(ctx context.Context, spec string) (Listing, error) {
	only, name, qualified := strings.Cut(spec, "/")
	if !qualified {
		only, name = "", spec
	}
	found, err := c.collect(ctx, only, func(index *catalog.Index) []catalog.Entry {
		if entry, ok := index.Find(name); ok {
			return []catalog.Entry{entry}
		}
		return nil
	})
	switch {
	case err != nil: // the one that is meant may be the one that is down
		return Listing{}, err
	case len(found) == 0:
		return Listing{}, ErrNotListed
	case len(found) > 1:
		return Listing{}, fmt.Errorf("several catalogs list %s; choose one, as in %s/%[1]s or %[3]s/%[1]s", name, found[0].Catalog, found[1].Catalog)
	}
	return found[0], nil
}

func (c Catalogs) collect(ctx context.Context, only string, choose func(*catalog.Index) []catalog.Entry) ([]Listing, error) {
	known, failures := c.shelf().all()
	found := []Listing{}
	for _, from := range known {
		if only != "" && from.Name != only {
			continue
		}
		index, err := c.open(ctx, from)
		if failures = errors.Join(failures, err); err != nil {
			continue
		}
		for _, entry := range choose(index) {
			found = append(found, Listing{from.Name, entry, entry.Location(from.Location)})
		}
	}
	return found, failures
}
