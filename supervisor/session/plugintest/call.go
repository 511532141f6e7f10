package plugintest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/manifest"
	"paddock/mcpbridge"
	"paddock/supervisor/definitions"
	"paddock/supervisor/peer"
	"paddock/supervisor/plugin"
	"paddock/supervisor/session"
)

// quoteLimit is how much of a result a failure shows.
const quoteLimit = 1000

func testName(i int, declared manifest.Test) string {
	what := fmt.Sprintf("%s %s", declared.Tool, declared.Arguments)
	if declared.Event != "" {
		what = fmt.Sprintf("event %s %s", declared.Event, declared.Data)
	}
	return clip(strings.TrimSpace(fmt.Sprintf("test %d: %s", i+1, what)), 100)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// call makes one test's call and judges the result.
func (t *test) call(ctx context.Context, s *session.Session, declared manifest.Test) (output string, err error) {
	tool, err := t.find(s.Tools(ctx), declared.Tool)
	if err != nil {
		return "", err
	}
	// A server that never answers must not hang the CI that tests it.
	limit := time.Duration(t.plugin.Limits.StartSeconds+t.plugin.Limits.RunSeconds) * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	t.uncalled = slices.DeleteFunc(t.uncalled, func(name string) bool { return name == tool.Own })
	before := len(t.refusalsSince(0))
	raw, err := s.Call(ctx, tool.Name, declared.Arguments)
	result := peer.ReadResult(raw)
	if ctx.Err() != nil {
		return "", fmt.Errorf("no answer within %v, its start_seconds and run_seconds together", limit)
	} else if err != nil {
		result = peer.Result{Text: err.Error(), Failed: true}
	}
	refusals := t.refusalsSince(before)
	if lacking := t.lacking(refusals); lacking != nil {
		return result.Text, lacking
	}
	return result.Text, t.excuse(judge(declared, result), t.childOf(tool), refusals)
}

func (t *test) find(tools []mcpbridge.Tool, name string) (mcpbridge.Tool, error) {
	var offered []string
	for _, tool := range tools {
		if name == tool.Own || name == tool.Name || name == tool.Server+"_"+tool.Own {
			return tool, nil
		}
		offered = append(offered, tool.Own)
	}
	if i := slices.IndexFunc(t.report.Checks, func(c Check) bool { return c.Result == Skipped && strings.HasPrefix(c.Name, "start ") }); i >= 0 {
		return mcpbridge.Tool{}, skip(t.report.Checks[i].Name + " was skipped")
	}
	return mcpbridge.Tool{}, fmt.Errorf("the plugin offers no tool %q; it offers %s", name, cmp.Or(strings.Join(offered, ", "), "none"))
}

func (t *test) childOf(tool mcpbridge.Tool) plugin.Child {
	for _, child := range t.plugin.Children {
		if child.Name == tool.Server && child.Kind != plugin.Run {
			return child
		}
	}
	tools := t.plugin.RunTools()
	return plugin.RunChild(tools[slices.IndexFunc(tools, func(run manifest.Tool) bool { return run.Name == tool.Own })])
}

// judge says how a result differs from what a test expects.
func judge(declared manifest.Test, result peer.Result) error {
	got := clip(result.Text, quoteLimit)
	switch {
	case result.Failed && !declared.Fails:
		return fmt.Errorf("the call failed: %s", got)
	case !result.Failed && declared.Fails:
		return fmt.Errorf("the call should have failed, and gave: %s", got)
	case !strings.Contains(result.Text, declared.Contains) && !strings.Contains(string(result.Structured), declared.Contains):
		return fmt.Errorf("want a result that contains %q, got: %s", declared.Contains, got)
	case declared.Equals != nil && !equals(declared.Equals, result):
		return fmt.Errorf("want %s, got: %s", declared.Equals, cmp.Or(got, clip(string(result.Structured), quoteLimit)))
	}
	return nil
}

// equals accepts the value as structured content, as JSON text or, for a string, as the text itself.
func equals(want json.RawMessage, result peer.Result) bool {
	var text string
	if json.Unmarshal(want, &text) == nil && (result.Text == text || result.Text == text+"\n") {
		return true
	}
	return definitions.SameJSON(want, result.Structured) || definitions.SameJSON(want, json.RawMessage(result.Text))
}
