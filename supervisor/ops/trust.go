package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/manifest/signature"
	"paddock/supervisor/ops/source"
	"paddock/supervisor/store"
)

// Catalogs returns the catalogs that the person has added.
func (s *State) Catalogs() source.Catalogs { return source.Catalogs(s.personal(catalogsDir)) }

func (s *State) keyring() source.Keyring { return source.Keyring(s.personal(trustedDir)) }

func (s *State) personal(folder string) string { return filepath.Join(cmp.Or(s.Real, s.Dir), folder) }

// A Signature says who signed a version, if anyone did.
type Signature struct {
	Publisher signature.PublicKey `json:"publisher,omitempty"`
	Trusted   bool                `json:"trusted"`
	TrustedAs string              `json:"trusted_as,omitempty"` // the person's name for the key
}

// Signature says who signed a version, and whether the person trusts them now.
func (s *State) Signature(v *store.Version) Signature {
	name, trusted := s.keyring().Name(v.Publisher)
	return Signature{v.Publisher, trusted, name}
}

func (s Signature) String() string {
	switch {
	case s.Trusted:
		return "signed by " + s.TrustedAs + ", whom you trust"
	case s.Publisher != "":
		return "signed by " + string(s.Publisher) + ", a key that you have not trusted"
	}
	return "unsigned"
}

// Publishers returns the keys that the person trusts.
func (s *State) Publishers() ([]source.Publisher, error) { return s.keyring().List() }

// Trust adds a key to those that the person trusts.
func (s *State) Trust(ctx context.Context, p source.Publisher) error {
	return s.changeTrust(ctx, "trusted", p.Name+" "+string(p.Key), func() error { return s.keyring().Add(p) })
}

// Distrust undoes [State.Trust].
func (s *State) Distrust(ctx context.Context, name string) error {
	return s.changeTrust(ctx, "distrusted", name, func() error { return s.keyring().Remove(name) })
}

// changeTrust goes through the store, so that running sessions hear of it.
func (s *State) changeTrust(ctx context.Context, outcome, subject string, change func() error) error {
	return s.Store.Change(ctx, func(tx *store.Tx) error {
		if err := change(); err != nil {
			return err
		}
		return tx.AuditChange("", store.Everywhere, outcome, subject)
	})
}

// Repin makes key the one that a plugin's updates must be signed by.
func (s *State) Repin(ctx context.Context, name string, key signature.PublicKey) error {
	return s.edit(ctx, name, func(e *edit) error {
		e.Publisher = key
		e.audit(store.Everywhere, "key pinned", string(key))
		return nil
	})
}

// checkSigner says why a plugin's module may not run, if that is so. The error follows the plugin's name.
func (s *State) checkSigner(p *Plugin) error {
	switch v := p.Version; {
	case !p.Manifest.HasModule() || v.Linked || s.Throwaway && isFolder(v.Source) || s.Signature(v).Trusted:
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
