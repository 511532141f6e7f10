package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/manifest/tree"
	"paddock/supervisor/plugin"
	"paddock/supervisor/store"
)

// A package's files lie one level down, because a read-only folder cannot be
// moved to another parent and the folder around it can.
const packageFiles = "package"

// PackageDir returns where a version's files are, or nothing if it has none.
func (s *State) PackageDir(v *plugin.Version) string {
	switch {
	case v.Linked:
		return v.Source
	case v.Hash != "":
		return s.path(packagesDir, v.Hash, packageFiles)
	}
	return ""
}

// Verify checks that a version's files are the ones that were installed.
func (s *State) Verify(ctx context.Context, name string, v *plugin.Version) error {
	if v.Hash == "" {
		return nil
	}
	hash, err := tree.Hash(ctx, s.PackageDir(v))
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
		for _, version := range []*plugin.Version{record.Approved, record.Pending} {
			if version != nil {
				err = errors.Join(err, s.Verify(ctx, record.Name, version))
			}
		}
	}
	return err
}

// A Staging area holds a package until the transaction that records it.
type Staging struct{ *WorkFolder }

// Stage makes a staging area.
func (s *State) Stage() (Staging, error) {
	work, err := s.NewWorkFolder()
	if err != nil {
		return Staging{}, err
	}
	area := Staging{work}
	return area, os.Mkdir(area.wrapper(), 0o700)
}

func (a Staging) wrapper() string { return filepath.Join(a.Dir, "staged") }

// Files is where the package is to be put. It does not exist yet.
func (a Staging) Files() string { return filepath.Join(a.wrapper(), packageFiles) }

// AddPackage moves a staged package among the others. An intact copy that is there
// already stays, since children may be running from it. The caller holds the
// store's write lock, which keeps DropUnusedPackages away.
func (s *State) AddPackage(area Staging, hash string, intact bool) error {
	target := s.path(packagesDir, hash)
	if _, err := os.Stat(target); err == nil && intact {
		return nil
	}
	if err := area.discard(target); err != nil {
		return err
	}
	return os.Rename(area.wrapper(), target)
}

// DropUnusedPackages deletes the packages that no version refers to. It is
// housekeeping: whatever it misses, the next call finds.
func (s *State) DropUnusedPackages(ctx context.Context) {
	bin, err := s.NewWorkFolder()
	if err != nil {
		return
	}
	defer bin.Release()
	_ = s.Store.UpdateQuietly(ctx, func(tx *store.Tx) error {
		_, used, err := tx.Places()
		if err != nil {
			return err
		}
		entries, err := os.ReadDir(s.path(packagesDir))
		for _, entry := range entries {
			if !used[entry.Name()] {
				_ = bin.discard(s.path(packagesDir, entry.Name()))
			}
		}
		return err
	})
	s.Sweep(ctx)
}
