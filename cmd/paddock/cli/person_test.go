package cli_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
)

// A person sits at a script's harness, and gives the answers that the script has lined up.
type person struct {
	revision string
	answers  chan string

	mu    sync.Mutex
	asked []string
}

func attend(ts *testscript.TestScript, negated bool, args []string) {
	if harnessOf(ts).person = nil; !negated {
		harnessOf(ts).person = &person{revision: args[0], answers: make(chan string, 32)}
	}
}

func (p *person) fillIn(ctx context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	p.mu.Lock()
	p.asked = append(p.asked, request.Params.Message)
	p.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(timeout): // the client cannot close while a question is open
		return nil, fmt.Errorf("the script has no answer to %q", request.Params.Message)
	case answer := <-p.answers:
		if answer == "decline" || answer == "cancel" {
			return &mcp.ElicitResult{Action: answer}, nil
		}
		field := request.Params.RequestedSchema.(map[string]any)["required"].([]any)[0].(string)
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{field: answer}}, nil
	}
}

func answer(ts *testscript.TestScript, _ bool, args []string) {
	for _, arg := range args {
		harnessOf(ts).person.answers <- arg
	}
}

func asked(ts *testscript.TestScript, negated bool, _ []string) {
	p := harnessOf(ts).person
	var questions []string
	waitFor(ts, func() string { return "a question" }, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		questions, p.asked = p.asked, nil
		return negated || len(questions) > 0
	})
	if negated && len(questions) > 0 {
		ts.Fatalf("the person was asked %q", questions)
	}
	for _, question := range questions {
		fmt.Fprintf(ts.Stdout(), "? %s\n", question)
	}
}
