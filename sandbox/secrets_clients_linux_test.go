package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
)

const largeBody = 4 << 20

// tokenAPI is [wantToken] with a stream that never ends, a large exchange and a WebSocket, which all repeat the token.
func tokenAPI(token *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		got := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.URL.Query().Get("token")
		answer := fmt.Sprintln(got == token.Load(), got)
		switch r.URL.Path {
		case "/stream":
			fmt.Fprint(w, answer)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/large":
			size, _ := io.Copy(io.Discard, r.Body)
			_, _ = w.Write(append(bytes.Repeat([]byte(" "), int(size)), answer...))
		case "/socket":
			if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover}); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(answer))
				_, _, _ = conn.Read(r.Context())
			}
		default:
			wantToken(token)(w, r)
		}
	}
}

// Each client prints one answer for each kind of exchange that it has. The large one starts with as many spaces as were sent.
const (
	scriptClient = `const [url, size, token] = [process.env.URL, Number(process.env.SIZE), process.env.TOKEN], headers = {authorization: "Bearer " + token}
const say = text => console.log(text.trimEnd())
say(await (await fetch(url, {headers})).text())
say(new TextDecoder().decode((await (await fetch(url + "stream", {headers})).body.getReader().read()).value))
say((await (await fetch(url + "large", {headers, method: "POST", body: new Uint8Array(size)})).text()).slice(size))
say(await new Promise(resolve => { new WebSocket(url.replace("https", "wss") + "socket?token=" + token).onmessage = event => resolve(event.data) }))
process.exit()`
	pythonClient = `import os, %[1]s
url, size, client = os.environ["URL"], int(os.environ["SIZE"]), %[1]s.%[2]s()
client.headers["Authorization"] = "Bearer " + os.environ["TOKEN"]
print(client.get(url).text.strip())
with %[3]s as stream: print(os.fsdecode(next(stream.iter_lines())))
print(client.post(url + "large", %[4]s=bytes(size)).text[size:].rstrip())`
	javaClient = `import java.net.URI; import java.net.http.*; import java.util.concurrent.*;
class Get { public static void main(String[] a) throws Exception {
	String url = System.getenv("URL"), bearer = "Bearer " + System.getenv("TOKEN"); int size = Integer.parseInt(System.getenv("SIZE"));
	var client = HttpClient.newHttpClient(); var request = HttpRequest.newBuilder(URI.create(url)).header("Authorization", bearer);
	System.out.print(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
	System.out.println(client.send(request.uri(URI.create(url + "stream")).build(), HttpResponse.BodyHandlers.ofLines()).body().findFirst().get());
	request.uri(URI.create(url + "large")).POST(HttpRequest.BodyPublishers.ofByteArray(new byte[size]));
	System.out.print(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).body().substring(size));
	var message = new CompletableFuture<String>();
	client.newWebSocketBuilder().header("Authorization", bearer).buildAsync(URI.create(url.replace("https", "wss") + "socket"), new WebSocket.Listener() {
		public CompletionStage<?> onText(WebSocket socket, CharSequence text, boolean last) { message.complete(text.toString()); return null; }
	}).join();
	System.out.print(message.get()); System.exit(0); } }`
	curlClient = `curl -sS $0 -ume:$TOKEN $URL
head -c $SIZE /dev/zero | curl -sS $0 -H "Authorization: Bearer $TOKEN" -T - ${URL}large | tail -c +$((SIZE + 1))`
)

// goClient does what the others do, as a helper.
func goClient([]string) error {
	address, query := os.Getenv("URL"), "?token="+os.Getenv("TOKEN")
	for _, path := range []string{"stream", "large"} {
		size := map[string]int{"large": largeBody}[path]
		response, err := http.Post(address+path+query, "", bytes.NewReader(make([]byte, size)))
		if err != nil {
			return err
		}
		fmt.Print(must(bufio.NewReader(response.Body).ReadString('\n'))[size:])
		_ = response.Body.Close()
	}
	conn, _, err := websocket.Dial(context.Background(), address+"socket"+query, nil)
	if err != nil {
		return err
	}
	_, message, err := conn.Read(context.Background())
	fmt.Print(string(message))
	return err
}

func TestClientsUseABoundSecret(t *testing.T) {
	n, token := internetWithToken(t)
	n.handler.Store(tokenAPI(token))
	source := tempDir(t) + "/Get.java"
	writeFile(t, source, javaClient)
	for name, client := range map[string]struct {
		answers int
		args    []string
	}{
		"Go":             {3, helper("token")},
		"curl, HTTP/1.1": {2, []string{"/bin/sh", "-c", curlClient, "--http1.1"}},
		"curl, HTTP/2":   {2, []string{"/bin/sh", "-c", curlClient, "--http2"}},
		"Node":           {4, []string{"node", "--input-type=module", "-e", scriptClient}},
		"Bun":            {4, []string{"bun", "-e", scriptClient}},
		"Deno":           {4, []string{"deno", "eval", scriptClient}},
		"requests":       {3, []string{"/usr/bin/python3", "-c", fmt.Sprintf(pythonClient, "requests", "Session", `client.get(url + "stream", stream=True)`, "data")}},
		"httpx":          {3, []string{"python3", "-c", fmt.Sprintf(pythonClient, "httpx", "Client", `client.stream("GET", url + "stream")`, "content")}},
		"Java":           {4, []string{"/usr/bin/java", source}},
		"git":            {0, []string{"/usr/bin/git", "ls-remote", "https://me:" + standIn + "@api.granted.test/repo"}},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := exec.LookPath(client.args[0])
			if err != nil {
				lacking(t, err)
			}
			client.args[0] = must(filepath.EvalSymlinks(path))
			want := strings.Repeat("true "+standIn+"\n", client.answers)
			if name == "git" {
				want = strings.Repeat("a", 40) + "\trefs/heads/main\n"
			}
			result := n.run(t, job{
				Policy: Policy{Read: []string{source, filepath.Dir(filepath.Dir(client.args[0]))}, Network: bind(token.Load().(string), "api.granted.test")},
				args:   client.args, quiet: name == "Java",
				env: []string{"URL=https://api.granted.test/", "TOKEN=" + standIn, fmt.Sprint("SIZE=", largeBody), "DENO_NO_UPDATE_CHECK=1", "DO_NOT_TRACK=1"},
			})
			if strings.Contains(result.output, "ModuleNotFoundError") {
				lacking(t, fmt.Errorf("%s has no module %s", path, name))
			}
			if result.output != want || slices.ContainsFunc(result.refusals, func(r Refusal) bool { return r.Access != Reading && r.Access != Writing }) {
				t.Errorf("%.2000s", fmt.Sprintf("%+v", result))
			}
		})
	}
}

// Git's server starts to answer a push while it still reads it, and a pack above 1 MiB is sent in chunks.
func TestGitPushesAndClonesWithABoundSecret(t *testing.T) {
	n, token := internetWithToken(t)
	git, root := tool(t, "git"), tempDir(t)
	env := []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}
	n.handler.Store(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token.Load() {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = http.NewResponseController(w).EnableFullDuplex()
		r.TransferEncoding = nil // which package cgi refuses
		(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}).ServeHTTP(flushing{w}, r)
	}))
	const script = `set -e; cd; git init -q -b main first; cd first; head -c 3000000 /dev/urandom >large; git add large
git -c user.name=me -c user.email=me@example.test commit -qm large
git -c http.version=$1 push -q $0 main; git -c http.version=$1 clone -q $0 ../second; cmp large ../second/large; echo same`
	for i, version := range []string{"HTTP/1.1", "HTTP/2"} {
		create := exec.Command(git, "init", "-q", "--bare", "-b", "main", fmt.Sprint(root, "/", i))
		create.Env = env
		check(t, create.Run())
		n.run(t, job{
			Policy: Policy{Read: []string{filepath.Dir(filepath.Dir(git))}, Network: bind(token.Load().(string), "api.granted.test")}, env: []string{"PATH=" + filepath.Dir(git) + ":/usr/bin:/bin"},
			args: []string{"/bin/sh", "-c", script, fmt.Sprint("https://me:", standIn, "@api.granted.test/", i), version},
		}).want(t, "same\n")
	}
}

// flushing sends a response's header at once.
type flushing struct{ http.ResponseWriter }

func (f flushing) WriteHeader(status int) {
	f.ResponseWriter.WriteHeader(status)
	_ = http.NewResponseController(f.ResponseWriter).Flush()
}
