package acceptance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A model stands in for the four vendors' APIs. It calls one tool, and once
// the conversation holds that tool's answer it says "RESULT: " and the answer.
type model struct {
	tool      *regexp.Regexp // each harness decorates the name in its own way
	arguments object
	answer    *regexp.Regexp
	mayCall   func() bool // if set, the call waits for it
}

// start serves the model on loopback and returns its URL.
func (m model) start(t *testing.T) string {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", m.handler(anthropicEvents))
	mux.Handle("POST /v1/responses", m.handler(responsesEvents))
	mux.Handle("POST /v1/chat/completions", m.handler(chatEvents))
	mux.Handle("POST /v1beta/models/", m.handler(geminiEvents))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// A turn is the model's next move: a call if it names a tool, or else text.
type turn struct {
	namespace, tool string
	arguments       object
	text            string
}

// An offeredTool is an entry of a request's tool list, in any of the APIs.
type offeredTool struct {
	Name                 string
	Function             struct{ Name string } // chat completions
	Tools                []offeredTool         // a namespace of the responses API
	FunctionDeclarations []offeredTool         // Gemini
}

func (m model) handler(encode func(turn) []object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body fails to decode
		var request struct{ Tools []offeredTool }
		if err := json.Unmarshal(body, &request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range encode(m.next(string(body), request.Tools)) {
			if kind, ok := event["type"]; ok {
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			fmt.Fprintf(w, "data: %s\n\n", toJSON(event))
		}
	}
}

func (m model) next(conversation string, offered []offeredTool) turn {
	if answer := m.answer.FindString(conversation); answer != "" {
		return turn{text: "RESULT: " + answer}
	}
	for _, key := range []string{`"tool_result"`, `"function_call_output"`, `"tool_call_id"`, `"functionResponse"`} {
		if at := strings.LastIndex(conversation, key); at >= 0 {
			return turn{text: fmt.Sprintf("The call went wrong: %.500s", conversation[at:])}
		}
	}
	if call, ok := m.choose("", offered); ok {
		for end := time.Now().Add(time.Minute); m.mayCall != nil && !m.mayCall() && time.Now().Before(end); {
			time.Sleep(20 * time.Millisecond)
		}
		return call
	}
	return turn{text: "No tool matches " + m.tool.String()}
}

func (m model) choose(namespace string, offered []offeredTool) (turn, bool) {
	for _, tool := range offered {
		if name := cmp.Or(tool.Function.Name, tool.Name); m.tool.MatchString(name) {
			return turn{namespace: namespace, tool: name, arguments: m.arguments}, true
		}
		if call, ok := m.choose(tool.Name, append(tool.Tools, tool.FunctionDeclarations...)); ok {
			return call, true
		}
	}
	return turn{}, false
}

func anthropicEvents(t turn) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": t.text}, "end_turn"
	if t.tool != "" {
		block = object{"type": "tool_use", "id": "toolu_1", "name": t.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": toJSON(t.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	message := object{"id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": []any{}, "usage": usage}
	return []object{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesEvents(t turn) []object {
	item := object{"type": "message", "id": "msg_1", "role": "assistant", "content": []object{{"type": "output_text", "text": t.text}}}
	if t.tool != "" {
		item = object{"type": "function_call", "call_id": "call_1", "namespace": t.namespace, "name": t.tool, "arguments": toJSON(t.arguments)}
	}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_1"}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_1"}},
	}
}

func chatEvents(t turn) []object {
	delta, finish := object{"content": t.text}, "stop"
	if t.tool != "" {
		function := object{"name": t.tool, "arguments": toJSON(t.arguments)}
		delta, finish = object{"tool_calls": []object{{"index": 0, "id": "call_1", "type": "function", "function": function}}}, "tool_calls"
	}
	return []object{{"id": "chat_1", "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}}
}

func geminiEvents(t turn) []object {
	part := object{"text": t.text}
	if t.tool != "" {
		part = object{"functionCall": object{"name": t.tool, "args": t.arguments}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}
