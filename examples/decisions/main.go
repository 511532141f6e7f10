// Decisions answers the tools in plugin.toml, one call to a process.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

type object = map[string]any

var host = os.NewFile(3, "host")

// call is the whole client of the host API.
func call[T any](method string, params object) (T, error) {
	var reply struct {
		Result T
		Error  *struct{ Message string }
	}
	err := json.NewEncoder(host).Encode(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err == nil {
		err = json.NewDecoder(host).Decode(&reply)
	}
	if reply.Error != nil {
		err = errors.New(reply.Error.Message)
	}
	return reply.Result, err
}

type arguments struct {
	Title, Reason, File string
	Files               []string
}

type node struct{ Kind, Name, Description string }

const kind = "decision"

func record(args arguments) (string, error) {
	links := []object{}
	for _, file := range args.Files {
		links = append(links, object{"to": "file:" + file, "label": "concerns"})
	}
	_, err := call[object]("graph.create", object{"kind": kind, "name": args.Title, "description": args.Reason, "links": links})
	return "Recorded.", err
}

func about(args arguments) (string, error) {
	if args.File == "" {
		context, err := call[struct{ File string }]("context.get", object{})
		if args.File = context.File; args.File == "" {
			return "", errors.Join(err, errors.New("no file is open in the editor; name one"))
		}
	}
	found, err := call[struct{ Neighbors []struct{ Node node } }]("graph.neighbors", object{"id": "file:" + args.File})
	var nodes []node
	for _, neighbor := range found.Neighbors {
		nodes = append(nodes, neighbor.Node)
	}
	text, count := markdown(nodes)
	return fmt.Sprintf("Decisions about %s: %d\n%s", args.File, count, text), err
}

func export(arguments) (string, error) {
	found, err := call[struct{ Nodes []node }]("graph.search", object{"query": kind, "limit": 10_000})
	if err != nil {
		return "", err
	}
	text, count := markdown(found.Nodes)
	return fmt.Sprint("Decisions written: ", count), os.WriteFile("decisions.generated.md", []byte("# Decisions\n"+text), 0o644)
}

func markdown(nodes []node) (_ string, count int) {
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
	tools := map[string]func(arguments) (string, error){"record": record, "about": about, "export": export}
	var args arguments
	var text string
	err := json.NewDecoder(os.Stdin).Decode(&args)
	if err == nil {
		text, err = tools[os.Args[1]](args)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(text)
}
