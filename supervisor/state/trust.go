package state

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/manifest/signature"
	"paddock/supervisor/plugin"
	"paddock/supervisor/source"
)

// Catalogs returns the catalogs that the person has added.
func (s *State) Catalogs() source.Catalogs { return source.Catalogs(s.personal(catalogsDir)) }

// Keyring returns the publishers whom the person trusts.
func (s *State) Keyring() source.Keyring { return source.Keyring(s.personal(trustedDir)) }

func (s *State) personal(folder string) string { return filepath.Join(cmp.Or(s.Real, s.Dir), folder) }

// A Signature says who signed a version, if anyone did.
type Signature struct {
	Publisher signature.PublicKey `json:"publisher,omitempty"`
	Trusted   bool                `json:"trusted"`
	TrustedAs string              `json:"trusted_as,omitempty"` // the person's name for the key, or for its catalog
	// OfCatalog says that the key is trusted only as that of the catalog that the version came from.
	OfCatalog bool `json:"of_catalog,omitempty"`
}

// Signature says who signed a version, and whether the person trusts them now.
func (s *State) Signature(v *plugin.Version) Signature {
	name, trusted := s.Keyring().Name(v.Publisher)
	if from := source.CatalogOf(v.Source); !trusted && v.Publisher != "" && from != "" {
		if catalog, found, _ := s.Catalogs().Named(from); found && catalog.Key == v.Publisher {
			return Signature{Publisher: v.Publisher, Trusted: true, TrustedAs: from, OfCatalog: true}
		}
	}
	return Signature{Publisher: v.Publisher, Trusted: trusted, TrustedAs: name}
}

func (s Signature) String() string {
	switch {
	case s.OfCatalog:
		return "signed with the key of your catalog " + s.TrustedAs
	case s.Trusted:
		return "signed by " + s.TrustedAs + ", whom you trust"
	case s.Publisher != "":
		return "signed by " + string(s.Publisher) + ", a key that you have not trusted"
	}
	return "unsigned"
}

// checkSigner says why a plugin's module may not run, if that is so. The error follows the plugin's name.
func (s *State) checkSigner(v *plugin.Version) error {
	switch {
	case !v.Manifest.HasModule() || v.Linked || s.Throwaway && isFolder(v.Source) || s.Signature(v).Trusted:
		return nil
	case v.Publisher == "":
		return errors.New("is a WebAssembly module, which must be signed by a key that you trust, and is unsigned; " +
			"ask its publisher to sign it or, if it is your own, use `paddock sign` or install it with --link")
	default:
		return fmt.Errorf("is a WebAssembly module, which must be signed by a key that you trust; "+
			"if you trust its publisher, run `paddock trust %s`", v.Publisher)
	}
}

// isFolder tells a version's source from an archive, a URL or a catalog's name.
func isFolder(source string) bool {
	info, err := os.Stat(source)
	return err == nil && info.IsDir() && filepath.IsAbs(source)
}
