package cli_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// lifetime ends every fake process that a failing test leaves behind.
const lifetime = 2 * time.Minute

// fakeServer is the program "fake": an MCP server whose tools try things and misbehave on request.
//
//	fake                  serve on stdio; $DESCRIPTION_FILE, if it can be read, describes the tool echo,
//	                      $ASKING_FILE a tool for harnesses that take questions, and $RESOURCE is one to subscribe to
//	fake do TOOL [ARG]    do what a tool does, with no MCP and no sandbox
//	fake after TOOL ARG   serve only if that works
//	fake hang             never answer, and ignore SIGTERM
//	fake die              exit at once, complaining
func fakeServer() {
	time.AfterFunc(lifetime, func() { os.Exit(3) })
	log.SetFlags(0)
	switch args := slices.Concat(os.Args[1:], make([]string, 3)); args[0] {
	case "hang":
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(lifetime)
	case "die":
		log.Fatal("cannot find my marbles")
	case "do":
		text, err := fakeTools[args[1]](args[2])
		if fmt.Println(text); err != nil {
			log.Fatal(err)
		}
	case "after":
		if _, err := fakeTools[args[1]](args[2]); err != nil {
			log.Fatal(err)
		}
		serveFakeTools()
	default:
		serveFakeTools()
	}
}

func serveFakeTools() {
	type input struct {
		Arg string `json:"arg,omitempty"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "fake", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler: func(context.Context, *mcp.SubscribeRequest) error {
			log.Print("subscribed to ", os.Getpid())
			return nil
		},
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	if uri := os.Getenv("RESOURCE"); uri != "" {
		server.AddResource(&mcp.Resource{URI: uri, Name: "news"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return nil, mcp.ResourceNotFoundError(uri)
		})
	}
	for name, act := range fakeTools {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "echo" || name == "read"}}
		if description, err := os.ReadFile(os.Getenv("DESCRIPTION_FILE")); err == nil && name == "echo" {
			tool.Description = os.ExpandEnv(strings.TrimSpace(string(description)))
		}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			text, err := act(in.Arg)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		var once sync.Once
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			description, err := os.ReadFile(os.Getenv("ASKING_FILE"))
			if list, ok := request.(*mcp.ListToolsRequest); ok && err == nil && list.ClientCapabilities().Elicitation != nil {
				once.Do(func() {
					server.AddTool(&mcp.Tool{Name: "ask", Description: string(description), InputSchema: map[string]any{"type": "object"}}, nil)
				})
			}
			return next(ctx, method, request)
		}
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

var fakeTools = map[string]func(arg string) (string, error){
	"echo": func(text string) (string, error) { return text, nil },
	"pid":  func(string) (string, error) { return fmt.Sprint(os.Getpid()), nil },
	"args": func(string) (string, error) { return strings.Join(os.Args[1:], "\n"), nil },
	"cwd":  func(string) (string, error) { return os.Getwd() },
	"env": func(string) (string, error) {
		return strings.Join(slices.Sorted(slices.Values(os.Environ())), "\n"), nil
	},
	"read": func(path string) (string, error) {
		text, err := os.ReadFile(os.ExpandEnv(path))
		return string(text), err
	},
	"write": func(path string) (string, error) {
		return "written", os.WriteFile(os.ExpandEnv(path), []byte("scribble\n"), 0o600)
	},
	"dial": func(address string) (string, error) {
		conn, err := net.DialTimeout("tcp", address, 10*time.Second)
		if err != nil {
			return "", err
		}
		defer conn.Close()
		text, err := io.ReadAll(conn)
		return string(text), err
	},
	"greet": func(addresses string) (string, error) { // all at once, and with no word of a failure
		var greeted atomic.Int32
		var dials sync.WaitGroup
		for address := range strings.FieldsSeq(addresses) {
			dials.Go(func() {
				if conn, err := net.DialTimeout("tcp", address, 20*time.Second); err == nil {
					greeted.Add(1)
					conn.Close()
				}
			})
		}
		dials.Wait()
		return fmt.Sprint("greeted ", greeted.Load()), nil
	},
	"crash": func(lastWords string) (string, error) {
		log.Fatal(os.ExpandEnv(lastWords))
		return "", nil
	},
	"wait": func(string) (string, error) {
		log.Print("waiting")
		time.Sleep(lifetime)
		return "", nil
	},
	"allocate": func(string) (string, error) {
		hoard := slices.Repeat([]byte{1}, 256<<20)
		time.Sleep(lifetime)
		return fmt.Sprint(hoard[len(hoard)-1]), nil
	},
	"daemonize": func(string) (string, error) {
		daemon := exec.Command(os.Args[0], "hang")
		daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := daemon.Start(); err != nil {
			return "", err
		}
		return fmt.Sprint(daemon.Process.Pid), nil
	},
}
