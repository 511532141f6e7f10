package store

import (
	"strings"

	"paddock/supervisor/plugin"
)

// Recordings returns the accepted recordings, and those of a workspace, of one version of each
// plugin. versions gives that by the plugin's name.
func (t *Tx) Recordings(workspace string, versions map[string]string) ([]plugin.Recording, error) {
	if len(versions) == 0 {
		return nil, nil
	}
	var args []any
	for name, version := range versions {
		args = append(args, name, version)
	}
	return selectAll(t, recordingColumns, `SELECT recordings.* FROM (VALUES (?, ?)`+strings.Repeat(`, (?, ?)`, len(versions)-1)+`)
		CROSS JOIN recordings ON plugin = column1 AND version = column2 AND (accepted OR workspace = ?)`, append(args, workspace)...)
}

// AllRecordings returns a version's recordings from every workspace.
func (t *Tx) AllRecordings(name, version string) ([]plugin.Recording, error) {
	return selectAll(t, recordingColumns, `SELECT * FROM recordings WHERE plugin = ? AND version = ?`, name, version)
}

// PluginsWithHolds names the plugins that may have definitions which wait for approval.
func (t *Tx) PluginsWithHolds() ([]string, error) {
	return selectAll(t, func(name *string) []any { return []any{name} }, `SELECT DISTINCT plugin FROM recordings WHERE harness != ''`)
}

// PutRecording saves a recording, unless its plugin is gone.
func (t *Tx) PutRecording(r plugin.Recording) error {
	return t.exec(`REPLACE INTO recordings SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM plugins WHERE name = ?1`, recordingColumns(&r)...)
}

// DeleteRecording forgets a recording.
func (t *Tx) DeleteRecording(r plugin.Recording) error {
	return t.exec(`DELETE FROM recordings WHERE (plugin, version, child, workspace, accepted, harness) = (?, ?, ?, ?, ?, ?)`, recordingColumns(&r)[:6]...)
}

// MoveRecordings files a version's recordings under the one that takes its place.
func (t *Tx) MoveRecordings(name, from, to string) error {
	return t.exec(`UPDATE recordings SET version = ? WHERE plugin = ? AND version = ?`, to, name, from)
}

func recordingColumns(r *plugin.Recording) []any {
	return []any{&r.Plugin, &r.Version, &r.Child, &r.Workspace, &r.Accepted, &r.Definitions.Capabilities, instant{&r.Time}, document{&r.Definitions}}
}
