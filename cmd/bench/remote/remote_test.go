package remote

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	greeting = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	ready    = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	call     = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"message":"hello"}}}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestMain is also the server, so that every client is in another process than that.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != "serve" {
		m.Run()
		return
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in map[string]string) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in["message"]}}}, nil, nil
	})
	must(0, http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
}

// BenchmarkSmallCall takes turns between the ways, and reports each one's median.
func BenchmarkSmallCall(b *testing.B) {
	for name, line := range map[string][]string{"go-sdk": {must(os.Executable()), "serve"}, "everything": {"mcp-server-everything", "streamableHttp"}} {
		b.Run(name, func(b *testing.B) {
			if _, err := exec.LookPath(line[0]); err != nil {
				b.Skip(err)
			}
			compare(b, line)
		})
	}
}

func start(b *testing.B, cmd *exec.Cmd) {
	must(0, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	})
}

// listen starts a server that takes its port from PORT, and returns its URL.
func listen(b *testing.B, server *exec.Cmd) string {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	server.Env = append(server.Env, fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port))
	start(b, server)
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", free.Addr().String()); err == nil {
			conn.Close()
			break
		}
	}
	return "http://" + free.Addr().String() + "/mcp"
}

func compare(b *testing.B, server []string) {
	home := b.TempDir()
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = b.TempDir(), []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
		return cmd
	}
	address := listen(b, command(server[0], server[1:]...))
	paddock := filepath.Join(home, "paddock")
	must(exec.Command("go", "build", "-o", paddock, "paddock/cmd/paddock").Output())
	must(command(paddock, "add", "far", "--yes", "--url", address, "--header", "Authorization: Bearer made-up-token").Output())

	proxies := map[string]*exec.Cmd{"paddock": command(paddock, "serve", "--only", "far")}
	if peer, err := exec.LookPath("mcp-remote"); err == nil {
		proxies["mcp-remote"] = command(peer, address, "--allow-http", "--silent", "--header", "Authorization: Bearer made-up-token")
	}
	ways := map[string]func(id int) []byte{"net/http": bareClient(address), "go-sdk": sdkClient(b, address)}
	for name, cmd := range proxies {
		ways[name] = pipeClient(b, cmd)
	}
	times := map[string][]time.Duration{}
	for id := 1; b.Loop(); id += 10 {
		for name, ask := range ways {
			for i := range 10 {
				began := time.Now()
				if answer := ask(id + i); !bytes.Contains(answer, []byte("hello")) {
					b.Fatalf("%s: %s", name, answer)
				}
				times[name] = append(times[name], time.Since(began))
			}
		}
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(float64(all[len(all)/2].Microseconds()), name+"-µs")
	}
	for name, cmd := range proxies {
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))
		b.ReportMetric(must(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s+(\d+)`).FindSubmatch(status)[1]), 64))/1024, name+"-MiB")
	}
}

// bareClient decodes nothing, as the client of the proxies does not.
func bareClient(address string) func(int) []byte {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	post := func(body string) []byte {
		request := must(http.NewRequest(http.MethodPost, address, strings.NewReader(body)))
		request.Header = header
		response := must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		if id := response.Header.Get("Mcp-Session-Id"); id != "" {
			header.Set("Mcp-Session-Id", id)
		}
		return must(io.ReadAll(response.Body))
	}
	post(greeting)
	header.Set("Mcp-Protocol-Version", "2025-11-25") // without it, a server answers as in an older revision
	post(ready)
	return func(id int) []byte { return post(fmt.Sprintf(call, id)) }
}

func sdkClient(b *testing.B, address string) func(int) []byte {
	session := must(mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.Context(), &mcp.StreamableClientTransport{Endpoint: address}, nil))
	b.Cleanup(func() { session.Close() })
	return func(int) []byte {
		result := must(session.CallTool(b.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]string{"message": "hello"}}))
		return []byte(result.Content[0].(*mcp.TextContent).Text)
	}
}

func pipeClient(b *testing.B, cmd *exec.Cmd) func(int) []byte {
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	start(b, cmd)
	fmt.Fprintln(in, greeting)
	must(out.ReadSlice('\n'))
	fmt.Fprintln(in, ready)
	return func(id int) []byte {
		fmt.Fprintf(in, call+"\n", id)
		for {
			if line := must(out.ReadSlice('\n')); !bytes.Contains(line, []byte(`"method"`)) { // not a notification
				return line
			}
		}
	}
}
