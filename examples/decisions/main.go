// Decisions answers the tools in plugin.toml, one call to a process.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"decisions/paddock"
)

const kind = "decision"

type decision struct {
	Title, Reason string
	Files         []string
}

func record(d decision) (string, error) {
	node := paddock.CreateParams{Kind: kind, Name: d.Title, Description: d.Reason}
	for _, file := range d.Files {
		node.Links = append(node.Links, paddock.Link{To: "file:" + file, Label: "concerns"})
	}
	_, err := paddock.GraphCreate(node)
	return "Recorded.", err
}

func about(args struct{ File string }) (string, error) {
	if args.File == "" {
		context, err := paddock.ContextGet()
		if args.File = context.File; args.File == "" {
			return "", errors.Join(err, errors.New("no file is open in the editor; name one"))
		}
	}
	found, err := paddock.GraphNeighbors(paddock.PageParams{ID: "file:" + args.File})
	var nodes []paddock.Node
	for _, neighbor := range found.Neighbors {
		nodes = append(nodes, neighbor.Node)
	}
	text, count := markdown(nodes)
	return fmt.Sprintf("Decisions about %s: %d\n%s", args.File, count, text), err
}

func export(struct{}) (string, error) {
	found, err := paddock.GraphSearch(paddock.SearchParams{Query: kind, Limit: 10_000})
	if err != nil {
		return "", err
	}
	text, count := markdown(found.Nodes)
	return fmt.Sprint("Decisions written: ", count), os.WriteFile("decisions.generated.md", []byte("# Decisions\n"+text), 0o644)
}

func markdown(nodes []paddock.Node) (_ string, count int) {
	var text strings.Builder
	for _, n := range nodes {
		if n.Kind == kind {
			fmt.Fprintf(&text, "\n## %s\n\n%s\n", n.Name, n.Description)
			count++
		}
	}
	return text.String(), count
}

func main() {
	tools := map[string]paddock.Tool{"record": paddock.NewTool(record), "about": paddock.NewTool(about), "export": paddock.NewTool(export)}
	var arguments json.RawMessage
	var result any
	err := json.NewDecoder(os.Stdin).Decode(&arguments)
	if err == nil {
		result, err = tools[os.Args[1]](arguments)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(result)
}
