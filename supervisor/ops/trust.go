package ops

import (
	"context"
	"sync"

	"paddock/manifest/catalog"
	"paddock/manifest/signature"
	"paddock/supervisor/project"
	"paddock/supervisor/source"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

// Trust adds a key to those that the person trusts.
func Trust(ctx context.Context, s *state.State, p source.Publisher) error {
	return changeTrust(ctx, s, "trusted", p.Name+" "+string(p.Key), func() error { return s.Keyring().Add(p) })
}

// Distrust undoes [Trust].
func Distrust(ctx context.Context, s *state.State, name string) error {
	return changeTrust(ctx, s, "distrusted", name, func() error { return s.Keyring().Remove(name) })
}

// AddCatalog pins a catalog's key, and so trusts it for the catalog's own packages. The key may be empty.
func AddCatalog(ctx context.Context, s *state.State, name, location string, key signature.PublicKey) (*catalog.Index, error) {
	index, err := s.Catalogs().Add(ctx, name, location, key) // it may be slow, so the store is not held
	if err != nil {
		return nil, err
	}
	return index, changeTrust(ctx, s, "catalog added", name+" "+string(index.Key), func() error { return nil })
}

// RemoveCatalog forgets a catalog, and so stops trusting its key.
func RemoveCatalog(ctx context.Context, s *state.State, name string) error {
	return changeTrust(ctx, s, "catalog removed", name, func() error { return s.Catalogs().Remove(name) })
}

// changeTrust goes through the store, so that running sessions hear of it.
func changeTrust(ctx context.Context, s *state.State, outcome, subject string, change func() error) error {
	change = sync.OnceValue(change)
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if err := change(); err != nil {
			return err
		}
		return tx.AuditChange("", project.Everywhere, outcome, subject)
	})
}

// Repin makes key the one that a plugin's updates must be signed by.
func Repin(ctx context.Context, s *state.State, name string, key signature.PublicKey) error {
	return change(ctx, s, name, func(e *edit) error {
		e.Publisher = key
		e.audit(project.Everywhere, "key pinned", string(key))
		return nil
	})
}
