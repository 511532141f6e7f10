package ops

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"paddock/manifest"
	"paddock/manifest/launcher"
	"paddock/manifest/signature"
	"paddock/supervisor/ops/source"
	"paddock/supervisor/store"
)

// recordFor returns the record that a version belongs to, making one for a new plugin.
func recordFor(tx *store.Tx, name string, version *store.Version, options InstallOptions) (*store.Plugin, error) {
	record, err := tx.Plugin(name)
	if err == nil {
		return record, checkSuccessor(record, version, options.Update)
	}
	if !errors.Is(err, store.ErrNotInstalled) {
		return nil, err
	}
	unsigned := *version
	unsigned.Publisher = ""
	kept, err := tx.Reclaim(name, origin(version))
	if kept == "" && err == nil {
		kept, err = tx.Reclaim(name, origin(&unsigned))
	}
	record = &store.Plugin{Name: name, ID: cmp.Or(kept, name+"-"+newID())}
	if options.Workspace != store.Everywhere {
		record.Scope(store.Everywhere).Enabled = new(false)
	}
	return record, err
}

// checkSuccessor keeps grants, secrets and data with the plugin that they were given to, and not with its name.
func checkSuccessor(record *store.Plugin, version *store.Version, named bool) error {
	if current := record.Newest(); !named && !sameOrigin(current, version) {
		return fmt.Errorf("a plugin named %s is already installed, from %s; choose another name, or replace it with `paddock update %[1]s SOURCE`",
			record.Name, cmp.Or(source.Shown(current.Source), "a command"))
	}
	// A version that waits holds its successor to its key too, but only while it waits.
	err := signature.CheckPinned(cmp.Or(record.Publisher, record.Newest().Publisher), version.Publisher)
	if err != nil && version.Publisher != "" {
		return fmt.Errorf("%s: %w: paddock trust %s --for %[1]s", record.Name, err, version.Publisher)
	} else if err != nil {
		return fmt.Errorf("%s: %w", record.Name, err)
	}
	return nil
}

// origin says who made a version or else where it came from, which decides who may inherit its data.
func origin(v *store.Version) string {
	switch {
	case v.Publisher != "":
		return "key:" + string(v.Publisher)
	case v.Source != "":
		return unversioned(v.Source)
	}
	return strings.Join(v.Manifest.Servers[0].CommandLine(), " ")
}

// sameOrigin reports whether a version comes from where another did, or from the same key.
func sameOrigin(a, b *store.Version) bool {
	return unversioned(a.Source) == unversioned(b.Source) || a.Publisher != "" && a.Publisher == b.Publisher && a.Manifest.Name == b.Manifest.Name
}

// unversioned returns a source without the version that a registry's package may have.
func unversioned(from string) string {
	ecosystem, spec, _ := strings.Cut(from, ":")
	if ecosystem != string(launcher.NPM) && ecosystem != string(launcher.PyPI) || spec == "" {
		return from
	}
	// An alias, "a@npm:b", and an address are other packages than their first word says.
	if end := strings.IndexAny(spec[1:], "@[=<>~! "); end >= 0 && !strings.Contains(spec, ":") {
		return ecosystem + ":" + spec[:end+1]
	}
	return from
}

// sameSource reports whether two versions were the same before they were built.
func sameSource(a, b *store.Version) bool {
	if a == nil || a.Linked != b.Linked || a.SourceHash() != b.SourceHash() {
		return false
	}
	return a.SourceHash() != "" || sameManifest(a.Manifest, b.Manifest)
}

// sameManifest compares them as they are stored, where empty and absent are the same.
func sameManifest(a, b *manifest.Plugin) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
