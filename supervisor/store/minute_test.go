package store

import (
	"errors"
	"path/filepath"
	"testing"
	"time"
)

func TestMinutesAddUpAndAreForgotten(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	now := time.Now().Truncate(time.Minute)
	var kept, gone []Minute
	err = s.Note(t.Context(), func(tx *Tx) error {
		err := errors.Join(
			tx.Put(&Plugin{Name: "notes"}),
			tx.Count(Minute{Plugin: "notes", Start: now.Add(-time.Hour), Calls: 9}),
			tx.Count(Minute{Plugin: "notes", Start: now.Add(time.Second), Calls: 2, Micros: 30}),
			tx.Count(Minute{Plugin: "notes", Start: now.Add(59 * time.Second), Calls: 1, Failures: 1, Micros: 5, Crashes: 1}),
			tx.Count(Minute{Plugin: "gone", Start: now, Calls: 1}))
		kept, _ = tx.Minutes([]string{"notes"}, now.Add(-2*time.Hour))
		gone, _ = tx.Minutes([]string{"gone"}, now.Add(-time.Hour))
		return err
	})
	if want := (Minute{"notes", now, 3, 1, 35, 1}); err != nil || len(kept) != 1 || kept[0] != want || len(gone) != 0 {
		t.Errorf("got %+v and %+v, %v; want only %+v", kept, gone, err, want)
	}
}
