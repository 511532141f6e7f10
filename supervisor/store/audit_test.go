package store

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTrailIsBoundedAndCallsDoNotFlushChanges(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	err = s.UpdateQuietly(t.Context(), func(tx *Tx) error {
		for _, kind := range []string{ChangeEntry, CallEntry} {
			kept := map[string]int{ChangeEntry: changesKept, CallEntry: entriesKept}[kind]
			if err := tx.exec(`WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
				INSERT INTO audit SELECT NULL, 0, ?, 'p', '', '', '', 1, 0, '' FROM n`, kept+trimEvery-1, kind); err != nil {
				return err
			}
			if err := tx.Audit(Entry{Kind: kind, Subject: strings.Repeat("x", 10*maxSubject)}); err != nil {
				return err
			}
		}
		counts, err := selectAll(tx, func(c *[3]int) []any { return []any{&c[0], &c[1], &c[2]} },
			`SELECT sum(kind = 'change'), sum(kind = 'call'), max(length(subject)) FROM audit`)
		if want := [3]int{changesKept, entriesKept, maxSubject + 1}; err == nil && counts[0] != want {
			t.Errorf("got %v, want %v", counts[0], want)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
