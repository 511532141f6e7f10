package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/manifest/tree"
	"paddock/supervisor/store"
)

// A package's files lie one level down, because a read-only folder cannot be
// moved to another parent and the folder around it can.
const packageFiles = "package"

// packageDir returns where a version's files are, or nothing if it has none.
func (s *State) packageDir(v *store.Version) string {
	switch {
	case v.Linked:
		return v.Source
	case v.Hash != "":
		return s.path(packagesDir, v.Hash, packageFiles)
	}
	return ""
}

// verify checks that a version's files are the ones that were installed.
func (s *State) verify(ctx context.Context, name string, v *store.Version) error {
	if v.Hash == "" {
		return nil
	}
	hash, err := tree.Hash(ctx, s.packageDir(v))
	if err != nil {
		return fmt.Errorf("the files of %s cannot be read (%w); install it again", name, err)
	}
	if hash != v.Hash {
		return fmt.Errorf("the files of %s have changed since they were installed; install it again", name)
	}
	return nil
}

// CheckPackages hashes every package that is served or waits for approval. The error names each that has changed.
func (s *State) CheckPackages(ctx context.Context) error {
	records, err := store.Get(ctx, s.Store, (*store.Tx).Plugins)
	for _, record := range records {
		for _, version := range []*store.Version{record.Approved, record.Pending} {
			if version != nil {
				err = errors.Join(err, s.verify(ctx, record.Name, version))
			}
		}
	}
	return err
}

// A staging area holds a package until the transaction that records it.
type staging struct{ *Claim }

func (s *State) stage() (staging, error) {
	claim, err := s.Claim()
	if err != nil {
		return staging{}, err
	}
	area := staging{claim}
	return area, os.Mkdir(area.wrapper(), 0o700)
}

func (a staging) wrapper() string { return filepath.Join(a.Dir, "staged") }

// files is where the package is to be put. It does not exist yet.
func (a staging) files() string { return filepath.Join(a.wrapper(), packageFiles) }

// shelve moves a staged package among the others. An intact copy that is there
// already stays, since children may be running from it. The caller holds the
// store's write lock, which keeps dropUnusedPackages away.
func (s *State) shelve(area staging, hash string, intact bool) error {
	shelf := s.path(packagesDir, hash)
	if _, err := os.Stat(shelf); err == nil && intact {
		return nil
	}
	if err := area.discard(shelf); err != nil {
		return err
	}
	return os.Rename(area.wrapper(), shelf)
}

// dropUnusedPackages deletes the packages that no version refers to. It is
// housekeeping: whatever it misses, the next call finds.
func (s *State) dropUnusedPackages(ctx context.Context) {
	bin, err := s.Claim()
	if err != nil {
		return
	}
	defer bin.Release()
	_ = s.Store.Note(ctx, func(tx *store.Tx) error {
		_, used, err := tx.Places()
		if err != nil {
			return err
		}
		shelves, err := os.ReadDir(s.path(packagesDir))
		for _, shelf := range shelves {
			if !used[shelf.Name()] {
				_ = bin.discard(s.path(packagesDir, shelf.Name()))
			}
		}
		return err
	})
	s.Sweep(ctx)
}

// Verify checks that the files of a plugin's approved version are the ones that were approved.
func (s *State) Verify(ctx context.Context, name string) error {
	p, err := s.Plugin(ctx, name, store.Everywhere)
	if err != nil {
		return err
	}
	return s.verify(ctx, name, p.Version)
}
