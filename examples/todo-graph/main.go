//go:build wasip1

// Todograph keeps a workspace's TODO comments in its graph. Under each file that has
// some it puts a node that lists them all, and under that one a node for each.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	listKind = "todo-list"
	maxFile  = 512 << 10 // of a larger one, which is seldom written by hand, only the start is read
	maxNodes = 25        // for one file, to stay within a run's 32 host calls
	maxLists = 200       // in one search
)

type node struct{ ID, Parent, Kind, Description string }

type page struct {
	Nodes []node
	More  bool
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var input struct {
		Path, Words string                // a tool's arguments
		Data        struct{ Path string } // an event's
	}
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		return err
	}
	switch os.Getenv("PADDOCK_TOOL") {
	case "search":
		return search(input.Words)
	case "index":
		return index(input.Path)
	default:
		return index(input.Data.Path)
	}
}

// index brings the graph in line with a file, which may be gone.
func index(path string) error {
	content, err := call[struct {
		Text   string
		Base64 []byte
	}]("fs.read", object{"path": path, "length": maxFile})
	if err != nil && !isNotFound(err) {
		return err
	}
	comments := findComments(content.Text + string(content.Base64))
	if err := store("file:"+path, comments); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(object{"comments": len(comments)})
}

func store(file string, comments []comment) error {
	children, err := call[page]("graph.children", object{"id": file})
	if err != nil && !isNotFound(err) {
		return err
	}
	listing := list(comments)
	for _, old := range children.Nodes {
		if old.Kind != listKind {
			continue
		} else if old.Description == listing {
			return nil
		} else if _, err := call[node]("graph.remove", object{"id": old.ID}); err != nil {
			return err
		}
	}
	if len(comments) == 0 {
		return nil
	}
	parent, err := call[node]("graph.create", object{"parent": file, "kind": listKind, "name": "TODOs in " + strings.TrimPrefix(file, "file:")})
	if err != nil {
		return err
	}
	for _, c := range comments[:min(len(comments), maxNodes)] {
		params := object{"parent": parent.ID, "kind": "todo", "name": c.text, "description": fmt.Sprint("line ", c.line), "tags": []string{c.marker}}
		if _, err := call[node]("graph.create", params); err != nil {
			return err
		}
	}
	// The listing comes last, so that a run that is cut short is not taken for a whole one.
	_, err = call[node]("graph.patch", object{"id": parent.ID, "description": listing})
	return err
}

func search(words string) error {
	lists, err := call[page]("graph.search", object{"query": listKind + " " + words, "limit": maxLists})
	if err != nil {
		return err
	}
	var found []string
	for _, n := range lists.Nodes {
		if n.Kind != listKind {
			continue
		}
		for line := range strings.Lines(n.Description) {
			line = strings.TrimPrefix(n.Parent, "file:") + ":" + line
			lacks := func(word string) bool { return !strings.Contains(strings.ToLower(line), word) }
			if !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), lacks) {
				found = append(found, line)
			}
		}
	}
	if lists.More {
		found = append(found, "More files match; give more words.\n")
	} else if len(found) == 0 {
		found = append(found, "Nothing found.\n")
	}
	_, err = fmt.Print(strings.Join(found, ""))
	return err
}
