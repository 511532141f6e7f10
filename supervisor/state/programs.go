package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"paddock/sandbox/paths"
	"paddock/sandbox/program"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// selectVersions gives a plugin that was just resolved the runtimes that its workspace selects.
// A package keeps the version that it was built for, and a full path means that version.
func selectVersions(p *plugin.Plugin) *plugin.Plugin {
	for name, found := range p.Programs {
		if p.Dir == "" && !paths.Within(found.Path, filepath.Dir(name)) {
			p.Programs[name] = found.In(p.Workspace)
		}
	}
	return p
}

// CheckPrograms names a program or script of the plugin that has been removed since it was approved.
func CheckPrograms(p *plugin.Plugin) error {
	for _, name := range slices.Sorted(maps.Keys(p.Programs)) {
		if gone := p.Programs[name].Gone(); gone != "" {
			return fmt.Errorf("its program %s is gone; run `paddock approve %s` to find it again", gone, p.Name)
		}
	}
	for _, child := range p.Children {
		if gone := program.GoneScript(p.Variables().ExpandAll(child.Args)); gone != "" {
			return fmt.Errorf("its script %s is gone; put it back, or add the server again with its new command", gone)
		}
	}
	return nil
}

// CheckAllPrograms is [CheckPrograms] for every plugin, in every project that has approved it.
func (s *State) CheckAllPrograms(ctx context.Context) error {
	records, err := store.Get(ctx, s.Store, (*store.Tx).Plugins)
	for _, record := range records {
		places := []project.Place{{}}
		for _, root := range record.Projects() {
			places = append(places, project.Find(root))
		}
		for _, place := range places {
			if gone := CheckPrograms(s.Resolve(record, record.Current(), place)); gone != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", record.Name, gone))
				break
			}
		}
	}
	return err
}
