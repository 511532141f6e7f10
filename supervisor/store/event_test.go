package store

import (
	"errors"
	"path/filepath"
	"testing"

	"paddock/supervisor/plugin"
)

func TestAQueueForgetsOnlyItsOldestPast(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	err = s.UpdateQuietly(t.Context(), func(tx *Tx) error {
		err := tx.Put(&plugin.Record{Name: "p"})
		queue, openErr := tx.OpenQueue("p", "w", 0)
		for state, count := range map[string]int{EventWaiting: 3, EventDone: doneKept + 1, EventFailed: failedKept + 1} {
			err = errors.Join(err, tx.exec(`WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
				INSERT INTO events SELECT NULL, ?, '', '', i, NULL, 1, 0, ?, 0, 0, '', x'31' FROM n`, count, queue, state))
		}
		dropped, pruneErr := tx.Queue(queue).Prune()
		left, _, countErr := selectOne(tx, func(c *[5]int) []any { return []any{&c[0], &c[1], &c[2], &c[3], &c[4]} },
			`SELECT sum(state = 'waiting'), sum(state = 'done'), sum(state = 'failed'), sum(state = 'done' AND data NOT NULL), sum(subject = '1') FROM events`)
		if want := [5]int{3, doneKept, failedKept, dataKept, 1}; left != want || dropped != 1 {
			t.Errorf("%v are left and %d dropped, want %v and 1", left, dropped, want)
		}
		return errors.Join(err, openErr, pruneErr, countErr)
	})
	if err != nil {
		t.Fatal(err)
	}
}
