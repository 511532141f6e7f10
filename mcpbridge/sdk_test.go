package mcpbridge

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A fixedPeer lends one link.
type fixedPeer struct{ link *Link }

func (p fixedPeer) TryBorrow() *Link                      { return p.link }
func (p fixedPeer) Borrow(context.Context) (*Link, error) { return p.link, nil }
func (p fixedPeer) Return(*Link)                          {}

type sum struct {
	A int `json:"a"`
	B int `json:"b"`
}

func sdkServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "adder", Version: "1"}, &mcp.ServerOptions{Instructions: "Add things.", PageSize: 1})
	mcp.AddTool(server, &mcp.Tool{Name: "add"}, func(_ context.Context, _ *mcp.CallToolRequest, in sum) (*mcp.CallToolResult, map[string]int, error) {
		return nil, map[string]int{"sum": in.A + in.B}, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "confirm"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
		if answer, ok := req.Params.InputResponses["sure"].(*mcp.ElicitResult); ok {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer.Action}}}, nil, nil
		}
		ask := &mcp.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": ask}}, nil, nil
	})
	return server
}

func connectSDKServer(t *testing.T, server *mcp.Server, protocol revision) *Link {
	stdio, stdout, stdin := newEnd(t)
	session, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: stdio.from, Writer: stdio.to}, nil)
	if err != nil {
		t.Fatal(err)
	}
	link, err := Connect(t.Context(), stdout, stdin, LinkOptions{Protocol: string(protocol)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		link.Close()
		stdio.close()
		session.Close()
	})
	return link
}

// The SDK's own client and server get on through the bridge in every pairing.
func TestSDKOnBothSides(t *testing.T) {
	revisions := []revision{"2024-11-05", withAudio, withLinks, lastHandshaking, latest}
	for _, harness := range revisions {
		for _, child := range []revision{lastHandshaking, latest} {
			t.Run(string(harness+" to "+child), func(t *testing.T) {
				t.Parallel()
				testSDKOnBothSides(t, harness, child)
			})
		}
	}
}

func testSDKOnBothSides(t *testing.T, harness, child revision) {
	server := sdkServer()
	link := connectSDKServer(t, server, child)
	listed, err := link.Probe(t.Context())
	if err != nil || len(listed.Tools) != 2 || listed.Protocol != string(child) {
		t.Fatalf("Probe = %+v, %v", listed, err)
	}
	r := newRig(t, Options{})
	served := Server{Plugin: "math", Name: "main", Peer: fixedPeer{link}, Definitions: listed}
	served.Changed = func(listed Definitions) {
		changed := served
		changed.Definitions = listed
		r.bridge.Update([]Server{changed})
	}
	r.bridge.Update([]Server{served})

	changes := make(chan bool, 16)
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes <- true },
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if req.Params.Message != "Plugin math asks: Sure?" {
				t.Errorf("asked %q", req.Params.Message)
			}
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
	})
	session, err := client.Connect(t.Context(), &mcp.IOTransport{Reader: r.from, Writer: r.to}, &mcp.ClientSessionOptions{ProtocolVersion: string(harness)})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if got := session.InitializeResult(); got.ProtocolVersion != string(harness) || !strings.Contains(got.Instructions, "Add things.") {
		t.Errorf("handshake gave %+v", got)
	}
	for name, want := range map[string]string{"plugin_math_add": `{"sum":42}`, "plugin_math_confirm": "decline"} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: sum{2, 40}})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		} else if got := result.Content[0].(*mcp.TextContent).Text; got != want {
			t.Errorf("%s gave %q, want %q", name, got, want)
		}
	}

	server.RemoveTools("confirm")
	eventually(t, "the change is announced", func() bool { return len(changes) > 0 })
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 1 {
		t.Errorf("ListTools = %+v, %v; want one tool", list, err)
	}
}
