package store

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"paddock/supervisor/plugin"
)

func TestMinutesAddUpAndAreForgotten(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	now := time.Now().Truncate(time.Minute)
	check := func(tx *Tx, plugin string, later time.Duration, at int) {
		want := Hour{Last: now.Add(later)}
		if at >= 0 {
			want.Calls[at], want.Failures[at], want.Micros[at], want.Crashes[at] = 3, 1, 35, 1
		}
		if hours, err := tx.Hours([]string{plugin}, want.Last); err != nil || *hours[plugin] != want {
			t.Errorf("%s after %v: got %+v, %v; want the counts at %d", plugin, later, hours[plugin], err, at)
		}
	}
	err = s.UpdateQuietly(t.Context(), func(tx *Tx) error {
		err := errors.Join(
			tx.Put(&plugin.Record{Name: "notes"}),
			tx.Count(Minute{Plugin: "notes", Start: now.Add(-time.Hour), Calls: 9}),
			tx.Count(Minute{Plugin: "notes", Start: now.Add(-10*time.Minute + time.Second), Calls: 2, Micros: 30}),
			tx.Count(Minute{Plugin: "notes", Start: now.Add(-9*time.Minute - time.Second), Calls: 1, Failures: 1, Micros: 5, Crashes: 1}),
			tx.Count(Minute{Plugin: "gone", Start: now, Calls: 1}))
		for later, at := range map[time.Duration]int{0: 49, 49 * time.Minute: 0, 50 * time.Minute: -1, -5 * time.Minute: 54, -2 * time.Hour: -1} {
			check(tx, "notes", later, at)
		}
		check(tx, "gone", 0, -1)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
