package sandbox

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const standIn = "tok_FakeFakeFakeFakeFakeFakeFake"

// newToken returns a value that is nowhere in this binary, which the child can read.
func newToken() string { return "tok_" + rand.Text() + "xy" }

// wantToken answers whether a request has the token, and repeats what it has.
func wantToken(token *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		got := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if _, password, basic := r.BasicAuth(); basic {
			got = password
		}
		switch {
		case !strings.HasPrefix(r.URL.Path, "/repo/"):
			fmt.Fprintln(w, got == token.Load(), got)
		case got != token.Load():
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/refs"):
			fmt.Fprint(w, strings.Repeat("a", 40), "\trefs/heads/main\n")
		default:
			http.NotFound(w, r)
		}
	}
}

func bind(token string, hosts ...string) Network {
	return Network{Hosts: append([]string{"other.test", "other.test:80", "api.granted.test:80"}, hosts...), Secrets: []Secret{{Name: "TOKEN", Value: token, StandIn: standIn, Hosts: hosts}}}
}

func internetWithToken(t *testing.T) (*internet, *atomic.Value) {
	n, token := newInternet(t), new(atomic.Value)
	token.Store(newToken())
	n.handler.Store(wantToken(token))
	return n, token
}

func TestABoundSecretOnEachRoute(t *testing.T) {
	n, token := internetWithToken(t)
	local := httptest.NewServer(wantToken(token))
	defer local.Close()
	network := bind(token.Load().(string), "*.example.test", asLocalhost(local.Listener))
	get := func(network Network, url string) outcome {
		return n.fetch(t, network, tool(t, "curl"), "-sS", "-HAuthorization: "+standIn, url)
	}
	const swapped, unswapped = "true " + standIn + "\n", "false " + standIn + "\n"
	get(network, "https://a.example.test").want(t, swapped)
	get(network, local.URL).want(t, swapped)
	get(network, "https://other.test").want(t, unswapped)
	get(Network{Any: true, Secrets: network.Secrets}, "https://a.example.test").want(t, swapped)
	if result := get(Network{Hosts: []string{"other.test"}, Secrets: network.Secrets}, local.URL); result.exit.Code == 0 {
		t.Errorf("a binding is no grant: %+v", result)
	}

	var requests []string
	n.setEnvironment(map[string]string{"HTTPS_PROXY": "me:p%40ss@" + n.startProxy(t, &requests)})
	if get(network, "https://a.example.test").want(t, swapped); len(n.seen(&requests)) != 1 {
		t.Errorf("the proxy got %q", requests)
	}
}

func TestWhereABoundSecretIsNotSent(t *testing.T) {
	n, token := internetWithToken(t)
	go func() { _ = http.Serve(n.plain, wantToken(token)) }()
	for _, test := range []struct {
		args           []string
		target, reason string
		alarm          bool
	}{
		{[]string{"-ume:" + standIn, "http://api.granted.test"}, "api.granted.test:80", "only over HTTPS", false},
		{[]string{"--cacert", n.authority, "https://api.granted.test"}, "api.granted.test:443", "pins certificates", false},
		{[]string{"-d", standIn, "http://other.test"}, "other.test:80", "only for api.granted.test", true},
		{[]string{"https://" + standIn + ".other.test"}, "a name server", "only for api.granted.test", true},
	} {
		c := n.spawn(t, job{Policy: Policy{Read: []string{n.authority}, Network: bind(token.Load().(string), "api.granted.test")}, args: append([]string{tool(t, "curl"), "-sS"}, test.args...)})
		if result := c.finish(t); strings.Contains(result.output, "true") {
			t.Errorf("%v: %+v", test.args, result)
		}
		eventually(t, fmt.Sprint(test.args, " is reported"), func() bool {
			return slices.ContainsFunc(c.refused(), func(r Refusal) bool {
				return r.Target == "TOKEN to "+test.target && strings.Contains(r.Reason, test.reason) && r.Alarm == test.alarm
			})
		})
	}
}

func TestReplacingABoundSecret(t *testing.T) {
	n, token := internetWithToken(t)
	c := n.spawn(t, acts(t, bind(token.Load().(string), "api.granted.test")))
	const get = `get(urllib.request.Request("https://api.granted.test", headers={"Authorization": "` + standIn + `"}))`
	c.does(t, "true "+standIn, get)
	token.Store(newToken() + "longer")
	c.does(t, "false "+standIn, get)
	check(t, c.SetNetwork(bind(token.Load().(string), "api.granted.test")))
	c.does(t, "true "+standIn, get)
}

// The child uses its token, has it echoed, and then everything that it could read is searched: its
// memory, its entries in /proc and its folders. With the token in its environment, the search finds it.
func TestAChildNeverHoldsABoundSecret(t *testing.T) {
	n, stored := internetWithToken(t)
	token := stored.Load().(string)
	for given, want := range map[string]bool{standIn: false, token: true} {
		j := acts(t, bind(token, "api.granted.test"))
		j.env = []string{"TOKEN=" + given}
		c := n.spawn(t, j)
		c.does(t, "true "+standIn, `get(urllib.request.Request("https://api.granted.test", headers={"Authorization": os.environ["TOKEN"]}))`)
		found := holds(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", c.PID()))), token) || memoryHolds(t, c.PID(), token) || memoryHolds(t, c.keeper.pid, token)
		for _, folder := range c.own {
			check(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
				content, _ := os.ReadFile(path)
				found = found || holds(content, token) || holds(content, "PRIVATE KEY")
				return err
			}))
		}
		if found != want {
			t.Errorf("found is %v, want %v", found, want)
		}
		c.does(t, "EACCES", `open("/proc/%d/mem", "rb")`, os.Getpid())
	}
}

func holds(data []byte, text string) bool { return bytes.Contains(data, []byte(text)) }

func memoryHolds(t *testing.T, pid int, text string) (found bool) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	check(t, err)
	defer memory.Close()
	for line := range strings.Lines(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))))) {
		var from, to int64
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &access); err == nil && strings.HasPrefix(access, "rw") {
			region := make([]byte, to-from)
			_, _ = memory.ReadAt(region, from)
			found = found || holds(region, text)
		}
	}
	return found
}
