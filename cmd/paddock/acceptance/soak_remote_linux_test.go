package acceptance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A farServer is the soak's remote server, and its provider of tokens.
type farServer struct {
	*httptest.Server
	soak     *soak
	sessions atomic.Pointer[mcp.StreamableHTTPHandler] // nil while it is down
	tokens   sync.Map                                  // those that are good
	issued   atomic.Int64
	ran      sync.Map // the calls, by their tokens
}

func (s *soak) newFarServer() *farServer {
	f := &farServer{soak: s}
	f.start()
	f.Server = httptest.NewServer(f)
	s.t.Cleanup(func() {
		f.CloseClientConnections()
		f.Close()
	})
	return f
}

func (f *farServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, good := f.tokens.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	switch sessions := f.sessions.Load(); {
	case sessions == nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/token":
		token := newSoakSecret()
		f.tokens.Store(token, true)
		f.issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, toJSON(object{"access_token": token, "token_type": "Bearer"}))
	case r.URL.Path != "/mcp":
		http.NotFound(w, r)
	case !good:
		w.WriteHeader(http.StatusUnauthorized)
	default:
		sessions.ServeHTTP(w, r)
	}
}

func (f *farServer) start() {
	server := mcp.NewServer(&mcp.Implementation{Name: "far"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, request *mcp.CallToolRequest, in map[string]string) (*mcp.CallToolResult, any, error) {
		if _, again := f.ran.Swap(in["token"], true); again {
			f.soak.t.Errorf("the remote call with %s ran twice", in["token"])
		}
		text := "far " + in["token"] + " for " + request.Extra.Header.Get("Authorization")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
	f.sessions.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func (f *farServer) expire() { f.tokens.Clear() }

// restart breaks every connection, and forgets every session.
func (f *farServer) restart(random *rand.Rand) {
	f.sessions.Store(nil)
	f.CloseClientConnections()
	time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
	f.start()
}
