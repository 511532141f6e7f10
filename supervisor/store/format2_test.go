package store

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"paddock/supervisor/filemark"
	"paddock/supervisor/plugin"
	"paddock/supervisor/project"
)

func TestDecisionsOfFormat1PassToTheirProject(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	for _, dir := range []string{"repo/.git", "repo/front", "repo/back", "repo/lib/.git", "other"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var old recordOfFormat1
	text := strings.ReplaceAll(`{"name": "db", "id": "db-1", "settings": {"colour": "red"}, "limits": {"mcp_memory_mb": 99}, "paths": {"/link": "/target"},
		"approved": {"id": "2", "programs": {"db": {"path": "/opt/db"}},
			"manifest": {"allow": ["exec:db"], "settings": [{"key": "colour"}], "servers": [{"name": "server", "command": "db", "no_workspace": true}]}},
		"previous": {"id": "1", "manifest": {"allow": ["exec:db"], "servers": [{"name": "server", "command": "db"}]}},
		"scopes": {
			"": {"approved": true, "grants": {"exec:db": "granted"}},
			"TOP/repo/back": {"grants": {"net:a.test": "refused", "fs:read:/link": "added"}, "tools": {"drop": false}},
			"TOP/repo/front": {"grants": {"net:a.test": "added"}, "tools": {"drop": true}},
			"TOP/other": {"enabled": false}}}`, "TOP", top)
	if err := json.Unmarshal([]byte(text), &old); err != nil {
		t.Fatal(err)
	}
	r := old.upgrade([]string{"workspace", "colour"})
	at := func(dir string) *plugin.Plugin {
		return plugin.Resolve(r, r.Approved, plugin.Facts{Place: project.Find(filepath.Join(top, dir))})
	}
	if p := at("repo"); p.Grants.Has("net:a.test") || !p.DisabledTools["drop"] || p.Targets["fs:read:/link"] != "/target" ||
		p.Programs["db"].Path != "/opt/db" || p.Settings["colour"] != "red" || p.Limits.MemoryMB != 99 {
		t.Errorf("the project has %+v", p)
	}
	if at("repo/lib").Grants.Has("fs:read:/link") || at(".").Grants.Has("fs:read:/link") || at("other").Enabled {
		t.Error("access has grown beyond the project")
	}
	if err := r.Rollback(); err != nil || at("repo").SeesWorkspace() || !at("repo").Grants.Has("exec:db") {
		t.Errorf("after a rollback (%v) it has %+v", err, at("repo"))
	}
}

func TestAProjectsServerOfFormat1NamesItsFilesRelativeToIt(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	var old recordOfFormat1
	text := strings.ReplaceAll(`{"name": "db", "paths": {"TOP/data": "TOP/data"}, "approved": {"programs": {"TOP/db": {"path": "TOP/db"}},
		"manifest": {"allow": ["exec:TOP/db", "fs:read:TOP/data"], "servers": [{"name": "server", "command": "TOP/db", "args": ["TOP/data"]}]}},
		"scopes": {"": {"enabled": false}, "TOP": {"approved": true, "enabled": true, "grants": {"exec:TOP/db": "granted", "fs:read:TOP/data": "granted"}}}}`, "TOP", top)
	if err := json.Unmarshal([]byte(text), &old); err != nil {
		t.Fatal(err)
	}
	r, worktree := old.upgrade(nil), project.Find(top)
	worktree.Folders[len(worktree.Folders)-1].Top = "/tree"
	p := plugin.Resolve(r, r.Approved, plugin.Facts{Place: worktree})
	if child := p.Children[0]; p.Off != "" || child.Args[0] != "${project}/data" || p.Targets["fs:read:${project}/data"] != "/tree/data" || p.Programs[child.Command].Path != "/tree/db" {
		t.Errorf("in a worktree it has %+v", p)
	}
}

func TestFileMarksOfFormat1ArePacked(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const feed = "file events for s"
	var files, others Marks
	err = s.UpdateQuietly(t.Context(), func(tx *Tx) (err error) {
		err = tx.Put(&plugin.Record{Name: "p"})
		id, failure := tx.OpenQueue("p", "/w", 0)
		q := tx.Queue(id)
		err = cmp.Or(err, failure, q.Mark(feed, Marks{"/": "[]", "7": "1a -2 3"}), q.Mark("timer", Marks{"position": "now"}), packFileMarks(tx))
		files, _ = q.Marks(feed)
		others, _ = q.Marks("timer")
		return err
	})
	want := Marks{"/": "[]", strconv.Itoa(filemark.BucketOf("7")): filemark.Pack(map[string]string{"7": filemark.Of(26, -2, 3)})}
	if err != nil || !maps.Equal(files, want) || others["position"] != "now" {
		t.Errorf("got %q and %q (%v), want %q", files, others, err, want)
	}
}
