// Plugin is the code of every plugin that the scale benchmark installs.
//
//	plugin TOOLS [NAME]        an MCP server, whose tool host times a host call, and whose tool wait never answers
//	plugin harness COMMAND...  stands in for Claude Code, with COMMAND as its server
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	if os.Args[1] == "harness" {
		actAsHarness(os.Args[2:])
		return
	}
	tools, err := strconv.Atoi(os.Args[1])
	check(err)
	check(newServer(tools).Run(context.Background(), &mcp.StdioTransport{}))
}

func newServer(tools int) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "plugin", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{"word"}}}, nil
		},
	})
	schema := json.RawMessage(`{"type":"object","properties":{"text":{"type":"string","description":"Any text."}}}`)
	server.AddTool(&mcp.Tool{Name: "host", InputSchema: schema}, hostTimer())
	server.AddTool(&mcp.Tool{Name: "wait", InputSchema: schema}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	for i := range tools {
		tool := &mcp.Tool{Name: fmt.Sprint("t", i), Description: strings.Repeat("Gives back its arguments. ", 18), InputSchema: schema}
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
		})
	}
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "hello"}}}}, nil
	})
	read := func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "hello"}}}, nil
	}
	if len(os.Args) > 2 {
		server.AddResource(&mcp.Resource{Name: "note", URI: "note://" + os.Args[2]}, read)
		server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "notes", URITemplate: "note://" + os.Args[2] + "/{id}"}, read)
	}
	return server
}

// hostTimer passes its arguments to the host, and gives the nanoseconds that took, and the answer.
func hostTimer() mcp.ToolHandler {
	host := os.NewFile(3, "host")
	answers := bufio.NewReader(host)
	return func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		began := time.Now()
		if _, err := fmt.Fprintf(host, "%s\n", r.Params.Arguments); err != nil {
			return nil, err
		}
		answer, err := answers.ReadString('\n')
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf("%d %s", time.Since(began), answer)}}}, err
	}
}

// actAsHarness says which conversation is its own, greets its server, and reads its terminal until that closes.
func actAsHarness(command []string) {
	stat, err := os.ReadFile("/proc/self/stat")
	check(err)
	note := fmt.Appendf(nil, `{"sessionId":"talk","procStart":%q}`, strings.Fields(string(stat))[21])
	check(os.WriteFile(fmt.Sprintf("%s/.claude/sessions/%d.json", os.Getenv("HOME"), os.Getpid()), note, 0o600))
	server := exec.Command(command[0], command[1:]...)
	requests, err := server.StdinPipe()
	check(err)
	check(server.Start())
	fmt.Fprintln(requests, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"claude-code"}}}`)
	_, _ = io.Copy(io.Discard, os.Stdin) // a terminal that closes is an error
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
