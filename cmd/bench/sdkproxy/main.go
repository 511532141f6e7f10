// Sdkproxy is the multiplexer that anyone would write first: a typed
// pass-through on the official Go SDK, with default options and no sandbox. It
// is the benchmark's baseline.
//
//	sdkproxy COUNT COMMAND [ARG]...
//
// It starts COUNT copies of the server at once, waits for their tools, and then
// serves them on stdio as sN__TOOL.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"
)

var identity = &mcp.Implementation{Name: "sdkproxy", Version: "1.0.0"}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: sdkproxy COUNT COMMAND [ARG]...")
	}
	count, err := strconv.Atoi(os.Args[1])
	if err == nil {
		err = serve(context.Background(), count, os.Args[2:])
	}
	if err != nil {
		log.Fatal("sdkproxy: ", err)
	}
}

func serve(ctx context.Context, count int, command []string) error {
	server := mcp.NewServer(identity, nil)
	var children errgroup.Group
	for i := range count {
		children.Go(func() error { return mount(ctx, server, fmt.Sprint("s", i), exec.Command(command[0], command[1:]...)) })
	}
	if err := children.Wait(); err != nil {
		return err
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}

// mount starts one child and adds its tools to server.
func mount(ctx context.Context, server *mcp.Server, name string, cmd *exec.Cmd) error {
	cmd.Stderr = os.Stderr
	session, err := mcp.NewClient(identity, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		return err
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		renamed := *tool
		renamed.Name = name + "__" + tool.Name
		server.AddTool(&renamed, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: req.Params.Arguments})
		})
	}
	return nil
}
