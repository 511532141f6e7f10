package graph

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"paddock/capability/host"
	"paddock/sandbox/guard"
	"paddock/supervisor/backend/files"
	"paddock/supervisor/store"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newGraph(tb testing.TB, names ...string) Graph {
	db, err := store.Open(tb.Context(), filepath.Join(tb.TempDir(), "db"), nil)
	must(tb, err)
	tb.Cleanup(func() { db.Close() })
	workspace := tb.TempDir()
	for _, name := range names {
		must(tb, os.WriteFile(filepath.Join(workspace, name), nil, 0o600))
	}
	return New(db, workspace, files.NewFolder(workspace, guard.Rules{})).By("test")
}

func create(tb testing.TB, g Graph, name, parent string) string {
	created, err := g.Create(tb.Context(), host.CreateParams{Name: name, Parent: parent})
	must(tb, err)
	return created.ID
}

func wantNames(t *testing.T, g Graph, want ...string) {
	t.Helper()
	export, err := g.Export(t.Context())
	must(t, err)
	var got []string
	for _, node := range export.Nodes {
		if !isFile(node) {
			got = append(got, node.Name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the graph holds %q, want %q", got, want)
	}
}

func TestAChangeSharesItsTransactionsFate(t *testing.T) {
	g := newGraph(t)
	abandoned := errors.New("abandoned")
	for _, end := range []error{abandoned, nil} {
		err := g.store.UpdateQuietly(t.Context(), func(tx *store.Tx) error {
			create(t, g.In(tx), "whole", "")
			if _, err := g.In(tx).Create(t.Context(), host.CreateParams{Name: "half", Links: []host.Link{{To: "node:99"}}}); err == nil {
				t.Error("a link to nothing was made")
			}
			return end
		})
		if !errors.Is(err, end) {
			t.Fatal(err)
		}
	}
	wantNames(t, g, "whole")
}

func TestWhatHangsFromARemovedFileIsKept(t *testing.T) {
	g := newGraph(t, "file")
	create(t, g, "leaf", create(t, g, "branch", "file:./file"))
	create(t, g, "other", "")
	must(t, os.Remove(filepath.Join(g.workspace, "file")))
	view, err := g.Browse(t.Context(), host.PageParams{NodeParams: host.NodeParams{ID: "file:file"}})
	if must(t, err); !view.Node.Missing || len(view.Children.Nodes) != 1 {
		t.Errorf("got %+v", view)
	}
	_, err = g.Remove(t.Context(), host.NodeID{ID: "file:file"})
	must(t, err)
	wantNames(t, g, "other")
}

func TestPagesGiveEachNodeOnce(t *testing.T) {
	g := newGraph(t, "x1", "x2", "x3")
	create(t, g, "x4", "")
	create(t, g, "x5", "")
	_, err := g.Patch(t.Context(), host.PatchParams{ID: "file:x2", Tags: []string{"tag"}})
	must(t, err)
	for limit := 1; limit <= 6; limit++ {
		for name, list := range map[string]func(host.Page) (host.Nodes, error){
			"children": func(p host.Page) (host.Nodes, error) { return g.Children(t.Context(), host.PageParams{Page: p}) },
			"search": func(p host.Page) (host.Nodes, error) {
				return g.Search(t.Context(), host.SearchParams{Query: "X", Page: p})
			},
		} {
			var got []string
			for page := (host.Nodes{More: true}); page.More; {
				page, err = list(host.Page{Offset: len(got), Limit: limit})
				must(t, err)
				for _, node := range page.Nodes {
					got = append(got, fmt.Sprint(node.Name, node.Tags))
				}
			}
			if slices.Sort(got); fmt.Sprint(got) != "[x1[] x2[tag] x3[] x4[] x5[]]" {
				t.Errorf("%s in pages of %d: %v", name, limit, got)
			}
		}
	}
}

// BenchmarkLookUp compares look-ups of random nodes, with their children and links, in a small graph and a large one.
func BenchmarkLookUp(b *testing.B) {
	sizes := [2]int{1000, 100_000}
	var graphs [2]Graph
	for i, size := range sizes {
		graphs[i] = newGraph(b)
		must(b, graphs[i].store.UpdateQuietly(b.Context(), func(tx *store.Tx) error {
			for parent := ""; size > 0; size-- {
				if parent = create(b, graphs[i].In(tx), "a node", parent); size%10 == 0 {
					parent = ""
				}
			}
			return nil
		}))
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, g := range graphs {
			id, began := fmt.Sprint(nodePrefix, 1+rand.IntN(sizes[i])), time.Now()
			_, err := g.Browse(b.Context(), host.PageParams{NodeParams: host.NodeParams{ID: id}})
			must(b, err)
			took[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "x-small")
}

func TestLimits(t *testing.T) {
	g := newGraph(t)
	refused := func(err error, limit int) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint(limit)) {
			t.Errorf("got %v, want the limit %d", err, limit)
		}
	}
	_, err := g.Search(t.Context(), host.SearchParams{Query: strings.Repeat("x", host.MaxQuery+1)})
	refused(err, host.MaxQuery)

	must(t, g.store.UpdateQuietly(t.Context(), func(tx *store.Tx) error {
		g := g.In(tx)
		loose, deepest := create(t, g, "loose", ""), ""
		for range maxDepth + 1 {
			deepest = create(t, g, "deep", deepest)
		}
		_, err := g.Move(t.Context(), host.MoveParams{ID: loose, Parent: deepest})
		refused(err, maxDepth)

		_, _, err = tx.Graph(g.workspace).Count(maxSize - (maxDepth + 2))
		must(t, err)
		_, err = g.Create(t.Context(), host.CreateParams{Name: "one more"})
		refused(err, maxSize)
		_, err = g.Remove(t.Context(), host.NodeID{ID: loose})
		create(t, g, "in its place", "")
		return err
	}))
}
