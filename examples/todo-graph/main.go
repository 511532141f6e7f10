// Todograph keeps a workspace's TODO comments in its graph. Under each file that has
// some it puts a node that lists them all, and under that one a node for each.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"todograph/paddock"
)

const (
	listKind = "todo-list"
	maxFile  = 512 << 10 // of a larger one, which is seldom written by hand, only the start is read
	maxNodes = 25        // for one file, to stay within a run's 32 host calls
	maxLists = 200       // in one search
)

// A file is the argument of index, and the data of an event.
type file struct{ Path string }

func main() {
	paddock.Plugin{
		Tools:   map[string]paddock.Tool{"search": paddock.NewTool(search), "index": paddock.NewTool(index)},
		OnEvent: onEvent,
	}.Serve()
}

func onEvent(event paddock.Event) error {
	var changed file
	err := json.Unmarshal(event.Data, &changed)
	if err == nil {
		_, err = index(changed)
	}
	return err
}

// index brings the graph in line with a file, which may be gone.
func index(f file) (map[string]int, error) {
	content, err := paddock.FSRead(paddock.ReadParams{Path: f.Path, Length: maxFile})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	comments := findComments(content.Text + string(content.Base64))
	return map[string]int{"comments": len(comments)}, store("file:"+f.Path, comments)
}

func store(id string, comments []comment) error {
	children, err := paddock.GraphChildren(paddock.PageParams{ID: id})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listing := list(comments)
	for _, old := range children.Nodes {
		if old.Kind != listKind {
			continue
		} else if old.Description == listing {
			return nil
		} else if _, err := paddock.GraphRemove(paddock.NodeID{ID: old.ID}); err != nil {
			return err
		}
	}
	if len(comments) == 0 {
		return nil
	}
	parent, err := paddock.GraphCreate(paddock.CreateParams{Parent: id, Kind: listKind, Name: "TODOs in " + strings.TrimPrefix(id, "file:")})
	if err != nil {
		return err
	}
	for _, c := range comments[:min(len(comments), maxNodes)] {
		params := paddock.CreateParams{Parent: parent.ID, Kind: "todo", Name: c.text, Description: fmt.Sprint("line ", c.line), Tags: []string{c.marker}}
		if _, err := paddock.GraphCreate(params); err != nil {
			return err
		}
	}
	// The listing comes last, so that a run that is cut short is not taken for a whole one.
	_, err = paddock.GraphPatch(paddock.PatchParams{ID: parent.ID, Description: &listing})
	return err
}

func search(query struct{ Words string }) (string, error) {
	lists, err := paddock.GraphSearch(paddock.SearchParams{Query: listKind + " " + query.Words, Limit: maxLists})
	var found []string
	for _, n := range lists.Nodes {
		if n.Kind != listKind {
			continue
		}
		for line := range strings.Lines(n.Description) {
			line = strings.TrimPrefix(n.Parent, "file:") + ":" + line
			lacks := func(word string) bool { return !strings.Contains(strings.ToLower(line), word) }
			if !slices.ContainsFunc(strings.Fields(strings.ToLower(query.Words)), lacks) {
				found = append(found, line)
			}
		}
	}
	if lists.More {
		found = append(found, "More files match; give more words.\n")
	} else if len(found) == 0 {
		found = append(found, "Nothing found.\n")
	}
	return strings.Join(found, ""), err
}
