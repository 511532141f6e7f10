package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
	"paddock/supervisor/store"
)

// CheckPrograms names a program of the plugin that has been removed since it was approved.
func CheckPrograms(p *plugin.Plugin) error {
	for _, name := range slices.Sorted(maps.Keys(p.Programs)) {
		if found := p.Programs[name]; found.Gone() {
			return fmt.Errorf("its program %s is gone; run `paddock approve %s` to find it again", found.Path, p.Name)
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
