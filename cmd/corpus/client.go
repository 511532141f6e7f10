//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	callTimeout = 90 * time.Second
	pause       = 3 * time.Second
	// A model makes a failed call again when it is told to, but not without end.
	maxRepeats = 3
)

// A person allows for the session whatever Paddock asks.
type person struct {
	mu        sync.Mutex
	questions []string
}

func (p *person) answer(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	const allow = "Allow for this session"
	if schema, _ := json.Marshal(request.Params.RequestedSchema); !strings.Contains(string(schema), allow) {
		return &mcp.ElicitResult{Action: "decline"}, nil // the server's own question
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.questions = append(p.questions, request.Params.Message)
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": allow}}, nil
}

func (p *person) asked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.questions
}

// call starts a server or Paddock as a harness does, and makes the trial's calls.
func (t *trial) call(ctx context.Context, cmd *exec.Cmd, o *outcome) error {
	var p person
	defer func() { o.Questions = append(o.Questions, p.asked()...) }()
	client := mcp.NewClient(&mcp.Implementation{Name: "claude-code", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: p.answer})
	client.AddRoots(&mcp.Root{URI: "file://" + t.workspace}) //nolint:staticcheck // harnesses still offer roots
	transport, err := t.start(cmd)
	if err != nil {
		return err
	}
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: t.revision()})
	if err != nil {
		return err
	}
	defer session.Close()
	tools := t.listTools(ctx, session)
	if t.Pause {
		time.Sleep(pause)
	}
	var text string
	for _, call := range t.Calls {
		name, arguments, _ := strings.Cut(t.expand(call), " ")
		if t.Mode != direct && len(tools) > 0 { // import may have chosen a better name for the plugin
			plugin, _, _ := strings.Cut(strings.TrimPrefix(tools[0], "plugin_"), "_")
			name = "plugin_" + plugin + "_" + name
		}
		last := call == t.Calls[len(t.Calls)-1]
		for {
			before := len(p.asked())
			text, err = callTool(ctx, session, name, arguments)
			fmt.Fprintf(t.log, "%s: %.1500s (%v)\n", name, text, err)
			if err == nil && last && !strings.Contains(text, t.Want) {
				err = fmt.Errorf("no %q in its answer: %s", t.Want, text)
			}
			if err == nil || len(p.asked()) == before || o.Repeats == maxRepeats {
				break
			}
			o.Repeats++
		}
		if err != nil {
			return err
		}
	}
	o.Bound = len(t.Mocks) > 0 && strings.Contains(fmt.Sprint(t.Command, t.Env), key) && !keyIsHeld()
	return nil
}

// keyIsHeld reports whether a process of the trial, other than this first one, has the key in its environment or arguments.
func keyIsHeld() bool {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range slices.DeleteFunc(processes, func(path string) bool { return path == "/proc/1" }) {
		for _, file := range []string{"environ", "cmdline"} {
			if text, _ := os.ReadFile(filepath.Join(process, file)); strings.Contains(string(text), key) {
				return true
			}
		}
	}
	return false
}

// start runs a server. Like a harness, it passes over lines that are no messages.
func (t *trial) start(cmd *exec.Cmd) (mcp.Transport, error) {
	cmd.Stderr = t.log
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	messages, writer := io.Pipe()
	go func() {
		defer writer.Close()
		lines := bufio.NewScanner(stdout)
		for lines.Buffer(nil, 64<<20); lines.Scan(); {
			if json.Valid(lines.Bytes()) {
				fmt.Fprintln(writer, lines.Text())
			}
		}
	}()
	return &mcp.IOTransport{Reader: messages, Writer: stdin}, nil
}

// revision is the newest for Paddock, and for a server itself the one that they all speak.
func (t *trial) revision() string {
	if t.Mode != direct {
		return ""
	}
	return "2025-11-25"
}

func callTool(ctx context.Context, session *mcp.ClientSession, name, arguments string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, content := range result.Content {
		if block, ok := content.(*mcp.TextContent); ok {
			fmt.Fprintln(&text, block.Text)
		}
	}
	if result.IsError {
		return "", fmt.Errorf("%s failed: %s", name, &text)
	}
	return text.String(), nil
}

// listTools asks for the list, as a harness does first.
func (t *trial) listTools(ctx context.Context, session *mcp.ClientSession) (names []string) {
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			break
		}
		names = append(names, tool.Name)
	}
	fmt.Fprintf(t.log, "its tools: %.900s\n", strings.Join(names, " "))
	return names
}
