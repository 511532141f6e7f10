package store

import "paddock/supervisor/plugin"

// Hidings returns the operator's patterns of hidden files, oldest first.
func (t *Tx) Hidings() ([]plugin.Hiding, error) {
	return selectAll(t, asDocument[plugin.Hiding], `SELECT record FROM hidings ORDER BY rowid`)
}

// PutHidings replaces them all.
func (t *Tx) PutHidings(all []plugin.Hiding) error {
	err := t.exec(`DELETE FROM hidings`)
	for _, h := range all {
		if err == nil {
			err = t.exec(`INSERT INTO hidings VALUES (?)`, document{h})
		}
	}
	return err
}
