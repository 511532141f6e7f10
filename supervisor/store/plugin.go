package store

import (
	"cmp"
	"errors"
	"fmt"

	"paddock/supervisor/plugin"
)

// ErrNotInstalled is wrapped by the error for a name that no plugin has.
var ErrNotInstalled = errors.New("is not installed; `paddock list` shows what is")

// Plugins returns every plugin, by name.
func (t *Tx) Plugins() ([]*plugin.Record, error) {
	return selectAll(t, asDocument[*plugin.Record], `SELECT record FROM plugins ORDER BY name`)
}

// PluginsNamed returns those of some plugins that are installed, by name.
func (t *Tx) PluginsNamed(names []string) ([]*plugin.Record, error) {
	return selectAll(t, asDocument[*plugin.Record], `SELECT record FROM plugins WHERE name`+inList+` ORDER BY name`, document{names})
}

// Places returns where each plugin came from, and the hash of every version. It is several times quicker than [Tx.Plugins].
func (t *Tx) Places() (sources, hashes map[string]bool, _ error) {
	type version struct {
		Source string `json:"source"`
		Hash   string `json:"hash"`
	}
	type outline struct {
		Approved version `json:"approved"`
		Pending  version `json:"pending"`
		Previous version `json:"previous"`
	}
	records, err := selectAll(t, asDocument[outline], `SELECT record FROM plugins`)
	sources, hashes = map[string]bool{}, map[string]bool{}
	for _, r := range records {
		sources[cmp.Or(r.Approved.Source, r.Pending.Source)] = true
		hashes[r.Approved.Hash], hashes[r.Pending.Hash], hashes[r.Previous.Hash] = true, true, true
	}
	return sources, hashes, err
}

// Plugin returns one plugin.
func (t *Tx) Plugin(name string) (*plugin.Record, error) {
	p, found, err := selectOne(t, asDocument[*plugin.Record], `SELECT record FROM plugins WHERE name = ?`, name)
	if err == nil && !found {
		err = fmt.Errorf("plugin %q %w", name, ErrNotInstalled)
	}
	return p, err
}

// Put saves a plugin, and forgets the recordings of versions that it no longer has.
func (t *Tx) Put(p *plugin.Record) error {
	if err := t.exec(`REPLACE INTO plugins VALUES (?, ?)`, p.Name, document{p}); err != nil {
		return err
	}
	var versions []string
	for _, version := range p.Versions() {
		versions = append(versions, version.ID)
	}
	return t.exec(`DELETE FROM recordings WHERE plugin = ? AND version NOT`+inList,
		p.Name, document{versions})
}

// Delete forgets a plugin. Its audit trail stays.
func (t *Tx) Delete(name string) error {
	return errors.Join(
		t.exec(`DELETE FROM plugins WHERE name = ?`, name),
		t.deleteEvents(name),
		t.exec(`DELETE FROM recordings WHERE plugin = ?`, name),
		t.exec(`DELETE FROM requests WHERE plugin = ?`, name),
		t.exec(`DELETE FROM hours WHERE plugin = ?`, name),
		t.exec(`DELETE FROM refusals WHERE plugin = ?`, name))
}

// Kept is the data of an uninstalled plugin, which may pass to a later one of the same name and origin.
type Kept struct {
	Name   string `json:"name"`
	Origin string `json:"origin"`
	ID     string `json:"id"`
}

func (k *Kept) columns() []any { return []any{&k.Name, &k.Origin, &k.ID} }

// Keep remembers kept data.
func (t *Tx) Keep(k Kept) error { return t.exec(`REPLACE INTO kept VALUES (?, ?, ?)`, k.columns()...) }

// Kept returns all kept data, newest first.
func (t *Tx) Kept() ([]Kept, error) {
	return selectAll(t, (*Kept).columns, `SELECT * FROM kept ORDER BY rowid DESC`)
}

// ForgetKept forgets the kept data with an id, and reports whether there was any.
func (t *Tx) ForgetKept(id string) (bool, error) {
	_, found, err := selectOne(t, asValue[string], `DELETE FROM kept WHERE id = ? RETURNING id`, id)
	return found, err
}
