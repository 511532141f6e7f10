package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"paddock/mcpbridge"
	"paddock/supervisor/plugin"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "writer" {
		countUntilKilled(os.Args[2])
	}
	os.Exit(m.Run())
}

// countUntilKilled raises two records together, and prints a line after each commit.
func countUntilKilled(path string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	s, err := Open(ctx, path, nil)
	for err == nil {
		if err = s.Update(ctx, func(tx *Tx) error { return errors.Join(raise(tx, "a"), raise(tx, "b")) }); err == nil {
			fmt.Println()
			time.Sleep(time.Millisecond) // SQLite's lock is not fair
		}
	}
	cancel()
	log.Fatal(err)
}

func raise(tx *Tx, name string) error {
	p, err := tx.Plugin(name)
	if errors.Is(err, ErrNotInstalled) {
		p, err = &plugin.Record{Name: name}, nil
	}
	if err != nil {
		return err
	}
	p.Restarts++
	return tx.Put(p)
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func change(t *testing.T, s *Store, work func(*Tx) error) {
	t.Helper()
	if err := s.Update(t.Context(), work); err != nil {
		t.Fatal(err)
	}
}

func TestWritersRaceToCreateItAndAreKilled(t *testing.T) {
	const writers, commits = 8, 10
	path := filepath.Join(t.TempDir(), "paddock.db")
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			writer := exec.Command(os.Args[0], "writer", path)
			writer.Stderr = os.Stderr
			stdout, _ := writer.StdoutPipe()
			if err := writer.Start(); err != nil {
				t.Error(err)
				return
			}
			lines := bufio.NewScanner(stdout)
			for range commits {
				if !lines.Scan() {
					t.Error("a writer failed")
				}
			}
			_ = writer.Process.Kill()
			_ = writer.Wait()
		})
	}
	running.Wait()

	s := open(t, path)
	change(t, s, func(tx *Tx) error {
		plugins, err := tx.Plugins()
		if len(plugins) != 2 || plugins[0].Restarts < writers*commits || plugins[1].Restarts != plugins[0].Restarts {
			t.Errorf("after %d commits or more the records are %+v", writers*commits, plugins)
		}
		return err
	})
	var verdict string
	if err := s.db.QueryRow(`PRAGMA integrity_check`).Scan(&verdict); verdict != "ok" {
		t.Errorf("integrity: %s %v", verdict, err)
	}
}

func TestFailedChangeKeepsNothing(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "paddock.db"))
	failure := errors.New("second thoughts")
	if err := s.Update(t.Context(), func(tx *Tx) error { return errors.Join(raise(tx, "a"), failure) }); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	if err := s.Read(t.Context(), func(tx *Tx) error { _, err := tx.Plugin("a"); return err }); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v, want no such plugin", err)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "paddock.db")
	s := open(t, path)
	change(t, s, func(tx *Tx) error { return tx.exec(`PRAGMA user_version = 999`) })
	s.Close()
	before, _ := os.ReadFile(path)
	if _, err := Open(t.Context(), path, nil); err == nil || !strings.Contains(err.Error(), "upgrade Paddock") {
		t.Errorf("got %v, want advice to upgrade", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}

func TestDefinitionsKeepTheirSpellingAndGoWithTheirVersion(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "paddock.db"))
	definition := json.RawMessage(`{"name":"t","z":9223372036854775807,"a":"<\u00e9>","a":1.50}`)
	p := &plugin.Record{Name: "p", Approved: &plugin.Version{ID: "one"}}
	change(t, s, func(tx *Tx) error {
		offer := plugin.Recording{Plugin: "p", Version: "one", Child: "c", Accepted: true, Definitions: mcpbridge.Definitions{Tools: []json.RawMessage{definition}}}
		err := errors.Join(tx.Put(p), tx.PutRecording(offer), tx.Put(p))
		if offers, _ := tx.Recordings("/ws", map[string]string{"p": "one", "other": "one"}); len(offers) != 1 || !bytes.Equal(offers[0].Definitions.Tools[0], definition) {
			t.Errorf("got %v, want %s", offers, definition)
		}
		p.Approved.ID = "two"
		err = errors.Join(err, tx.Put(p))
		if offers, _ := tx.Recordings("/ws", map[string]string{"p": "one"}); len(offers) != 0 {
			t.Errorf("a version that is gone still has %v", offers)
		}
		return err
	})
}

func TestRecordingsOfSeveralPluginsAreReadTogether(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "paddock.db"))
	change(t, s, func(tx *Tx) (err error) {
		for _, name := range []string{"a", "b", "c"} {
			err = errors.Join(err, tx.Put(&plugin.Record{Name: name, Approved: &plugin.Version{ID: "one"}}))
			for _, workspace := range []string{"", "/here", "/other"} {
				tools := []json.RawMessage{[]byte(`"` + name + workspace + `"`)}
				err = errors.Join(err, tx.PutRecording(plugin.Recording{Plugin: name, Version: "one", Workspace: workspace, Accepted: workspace == "", Definitions: mcpbridge.Definitions{Tools: tools}}))
			}
		}
		offers, readErr := tx.Recordings("/here", map[string]string{"a": "one", "b": "one", "c": "two"})
		var got []string
		for _, o := range offers { // each still has its own bytes after later rows were read
			got = append(got, string(o.Definitions.Tools[0]))
		}
		slices.Sort(got)
		if want := []string{`"a"`, `"a/here"`, `"b"`, `"b/here"`}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		return errors.Join(err, readErr)
	})
}

func TestRefusalsAreCountedAndBounded(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "paddock.db"))
	change(t, s, func(tx *Tx) error {
		err := raise(tx, "p")
		for i := range 4 * refusalsKept {
			err = errors.Join(err, tx.AddRefusal(Refusal{Plugin: "p", Target: fmt.Sprint(i / 2), Count: 1, Last: time.Unix(int64(i), 0)}))
		}
		got, _ := tx.Refusals("p")
		if len(got) != refusalsKept || got[0].Target != fmt.Sprint(2*refusalsKept-1) || got[0].Count != 2 {
			t.Errorf("kept %d: %+v", len(got), got)
		}
		return err
	})
}
