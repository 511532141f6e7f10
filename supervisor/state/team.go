package state

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"paddock/manifest/bounded"
	"paddock/supervisor/project"
)

// ExportName is where, at the top of its checkout, a project keeps the export of its plugins.
const ExportName = "paddock.json"

// maxExport bounds what is read of it at a session's start.
const maxExport = 16 << 20

// Unapplied says so if a project has an export with plugins that are not approved on this machine. The file may be a
// stranger's, so nothing of it is quoted.
func (s *State) Unapplied(ctx context.Context, at project.Place) string {
	path := filepath.Join(at.Checkout, ExportName)
	if info, err := os.Stat(path); at.Workspace == "" || err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := bounded.ReadFile(path, maxExport) // `paddock apply` says what is wrong with it
	var export struct{ Plugins []struct{ Name string } }
	_ = json.Unmarshal(data, &export)
	for _, p := range export.Plugins {
		if record, err := s.Record(ctx, p.Name); err != nil || record.Approved == nil {
			return fmt.Sprintf("This project lists plugins that are not approved on this machine, so their tools are missing. "+
				"To review and approve them, run `paddock apply %s` at the top of the project, in a terminal.", ExportName)
		}
	}
	return ""
}
