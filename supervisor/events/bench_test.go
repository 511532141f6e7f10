package events

import (
	"context"
	"database/sql"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"paddock/supervisor/store"
)

// BenchmarkEvents takes b.N events from their feed until they are saved as done, and
// compares that with as many commits of one row to a bare database that is as durable.
func BenchmarkEvents(b *testing.B) {
	idle := func(context.Context, *Delivery) error { return nil }
	change := func(ctx context.Context, d *Delivery) error {
		_, err := d.Call(ctx, "graph.create", []byte(`{"name": "node"}`))
		return err
	}
	b.Run("each stored alone", func(b *testing.B) { benchmark(b, 1, idle) })
	b.Run("a burst", func(b *testing.B) { benchmark(b, 100, idle) })
	b.Run("a burst, each adding a node", func(b *testing.B) { benchmark(b, 100, change) })
}

func benchmark(b *testing.B, together int, handle handlerFunc) {
	r := newRig(b, handle)
	before := bareCommits(b, (b.N+1)/2)
	b.ResetTimer()
	r.start(func(ctx context.Context, inbox *Inbox) (err error) {
		var batch []Message
		for n := 1; n <= b.N && err == nil; n++ {
			batch = append(batch, Message{Kind: "source.test", Key: strconv.Itoa(n), Data: Payload{Text: "a short message"}})
			if len(batch) == together || n == b.N {
				err, batch = inbox.Add(ctx, nil, batch...), nil
			}
		}
		return err
	})
	r.await(int64(b.N), store.EventDone)
	b.StopTimer()
	bare := before + bareCommits(b, b.N/2)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(bare.Seconds()/b.Elapsed().Seconds(), "×bare")
}

func bareCommits(b *testing.B, count int) time.Duration {
	db, err := sql.Open("sqlite", filepath.Join(b.TempDir(), "bare"))
	check(b, err)
	defer db.Close()
	_, err = db.Exec(`PRAGMA journal_mode = WAL; CREATE TABLE rows (data TEXT)`)
	check(b, err)
	began := time.Now()
	for range count {
		_, err := db.Exec(`INSERT INTO rows VALUES (?)`, "a short message")
		check(b, err)
	}
	return time.Since(began)
}
