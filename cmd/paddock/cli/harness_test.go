package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

type harnessKey struct{}

// A harness is a script's MCP client of the serve that it started last.
type harness struct {
	t       testscript.T
	env     []string
	process *exec.Cmd
	session *mcp.ClientSession
	changes chan struct{}
	running <-chan outcome
	person  *person // nil if the harness cannot show a question
}

type outcome struct {
	text   string
	failed bool
}

func harnessOf(ts *testscript.TestScript) *harness { return ts.Value(harnessKey{}).(*harness) }

func serve(ts *testscript.TestScript, _ bool, args []string) {
	h := harnessOf(ts)
	h.process = exec.Command("paddock", append([]string{"serve"}, args...)...)
	h.process.Env, h.process.Dir = h.env, ts.MkAbs(".")
	changes := make(chan struct{}, 1)
	revision, options := "2025-11-25", &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			select {
			case changes <- struct{}{}:
			default:
			}
		},
	}
	if h.person != nil {
		revision, options.ElicitationHandler = h.person.revision, h.person.fillIn
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "script", Version: "1"}, options)
	client.AddRoots(&mcp.Root{URI: "file://" + ts.Getenv("WORK") + "/ws"}) //nolint:staticcheck // today's harnesses offer roots
	session, err := client.Connect(context.Background(), &mcp.CommandTransport{Command: h.process},
		&mcp.ClientSessionOptions{ProtocolVersion: revision})
	ts.Check(err)
	ts.Defer(func() { session.Close() })
	h.session, h.changes = session, changes
}

func (h *harness) tools(ts *testscript.TestScript) string {
	var names strings.Builder
	for tool, err := range h.session.Tools(context.Background(), nil) {
		ts.Check(err)
		fmt.Fprintf(&names, "%s: %s\n", tool.Name, tool.Description)
	}
	return names.String()
}

func (h *harness) call(args []string) <-chan outcome {
	params := &mcp.CallToolParams{Name: args[0], Arguments: json.RawMessage(append(args[1:len(args):len(args)], "{}")[0])}
	done := make(chan outcome, 1)
	go func(session *mcp.ClientSession) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		result, err := session.CallTool(ctx, params)
		if err != nil {
			done <- outcome{err.Error(), true}
			return
		}
		var text strings.Builder
		for _, block := range result.Content {
			switch block := block.(type) {
			case *mcp.TextContent:
				fmt.Fprintln(&text, block.Text)
			case *mcp.ResourceLink:
				fmt.Fprintln(&text, block.URI)
			}
		}
		done <- outcome{text.String(), result.IsError}
	}(h.session)
	return done
}

func tools(ts *testscript.TestScript, _ bool, _ []string) {
	fmt.Fprint(ts.Stdout(), harnessOf(ts).tools(ts))
}

func call(ts *testscript.TestScript, negated bool, args []string) {
	h := harnessOf(ts)
	if last := len(args) - 1; args[last] == "&" {
		h.running = h.call(args[:last])
		return
	}
	(<-h.call(args)).report(ts, negated)
}

func result(ts *testscript.TestScript, negated bool, _ []string) {
	(<-harnessOf(ts).running).report(ts, negated)
}

func (o outcome) report(ts *testscript.TestScript, wantFailure bool) {
	fmt.Fprint(ts.Stdout(), o.text)
	if o.failed != wantFailure {
		ts.Fatalf("the call failed: %v, want %v; it gave %s", o.failed, wantFailure, o.text)
	}
}

func read(ts *testscript.TestScript, negated bool, args []string) {
	result, err := harnessOf(ts).session.ReadResource(context.Background(), &mcp.ReadResourceParams{URI: args[0]})
	if err != nil {
		outcome{err.Error(), true}.report(ts, negated)
		return
	}
	outcome{text: result.Contents[0].Text}.report(ts, negated)
}

func subscribe(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(harnessOf(ts).session.Subscribe(context.Background(), &mcp.SubscribeParams{URI: args[0]}))
}

func changed(ts *testscript.TestScript, _ bool, _ []string) {
	select {
	case <-harnessOf(ts).changes:
	case <-time.After(timeout):
		ts.Fatalf("no notification that the tools changed")
	}
}

func signalServe(ts *testscript.TestScript, _ bool, args []string) {
	process := harnessOf(ts).process.Process
	ts.Check(process.Signal(unix.SignalNum("SIG" + args[0])))
	gone(ts, false, []string{fmt.Sprint(process.Pid)})
}
