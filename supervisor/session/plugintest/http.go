package plugintest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"paddock/capability"
	"paddock/capability/endpoint"
	"paddock/capability/host"
	"paddock/manifest"
	"paddock/sandbox"
)

// maxUnanswered bounds the requests that one check names.
const maxUnanswered = 10

// canned answers requests from the manifest's [[tests.http]].
type canned struct {
	mu         sync.Mutex
	answers    []*answer
	running    int      // the test whose answers come first
	unanswered []string // since the last verdict
}

type answer struct {
	manifest.Answer
	test int
	url  *url.URL
	body []byte
	used bool
}

// mockHosts has the tests' answers stand in for their hosts, and notes the grants that those take.
func (t *test) mockHosts() error {
	mock := &sandbox.Mock{RoundTripper: &t.canned}
	for i, declared := range t.plugin.Manifest.Tests {
		for _, given := range declared.HTTP {
			a, err := newAnswer(given, i, t.plugin.Files)
			if err != nil {
				return err
			}
			// A wildcard is not granted, since it would open real hosts too.
			granted := given.Host()
			for _, asked := range t.plugin.Manifest.Allow.Hosts() {
				if !strings.Contains(asked, "*") && (capability.Set{capability.Net(asked)}).CoversHost(given.Host()) {
					granted = asked
				}
			}
			to, _ := endpoint.Parse(granted) // the manifest has checked it
			t.canned.answers, mock.Hosts, t.mocked = append(t.canned.answers, a), append(mock.Hosts, to), t.mocked.With(capability.Net(granted))
		}
	}
	if len(mock.Hosts) > 0 {
		t.state.Mock = mock
	}
	return nil
}

func newAnswer(given manifest.Answer, test int, files fs.FS) (_ *answer, err error) {
	a := &answer{Answer: given, test: test, body: append([]byte(given.Body), given.JSON...)}
	if a.url, err = url.Parse(given.URL); err == nil && given.File != "" {
		if a.body, err = fs.ReadFile(files, given.File); err != nil {
			return nil, fmt.Errorf("the answer to %s: %w; put that file in the package", given.URL, err)
		}
	}
	return a, err
}

// matches wants the same method, host and path, and each query parameter that the answer names.
func (a *answer) matches(request *http.Request) bool {
	asked := request.URL.Query()
	for name, values := range a.url.Query() {
		if !slices.Equal(asked[name], values) {
			return false
		}
	}
	to, _ := capability.ParseHost(host.Endpoint(request.URL))
	return request.Method == a.Method && to == a.Host() && path.Join("/", request.URL.Path) == path.Join("/", a.url.Path)
}

// find prefers the running test's answers, and among those one that has not been given yet.
func (c *canned) find(request *http.Request) (best *answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.answers {
		if a.matches(request) && (best == nil || a.test == c.running && (best.test != c.running || best.used)) {
			best = a
		}
	}
	if best != nil {
		best.used = true
		return best
	}
	shown := *request.URL
	shown.Host = strings.TrimSuffix(shown.Host, ":443")
	if line := clip(request.Method+" "+shown.String(), 300); len(c.unanswered) < maxUnanswered && !slices.Contains(c.unanswered, line) {
		c.unanswered = append(c.unanswered, line)
	}
	return nil
}

func (c *canned) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		_, _ = io.Copy(io.Discard, request.Body) // a client that is cut short would fail before it reads the answer
		request.Body.Close()
	}
	a := c.find(request)
	if a == nil {
		a = &answer{Answer: manifest.Answer{Status: http.StatusNotImplemented}, body: []byte("paddock test has no answer to this request\n")}
	}
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	if a.JSON != nil {
		header.Set("Content-Type", "application/json")
	} else if byName := mime.TypeByExtension(path.Ext(a.File)); byName != "" {
		header.Set("Content-Type", byName)
	}
	for name, value := range a.Headers {
		header.Set(name, value)
	}
	return &http.Response{
		StatusCode: a.Status, ProtoMajor: 1, ProtoMinor: 1, Header: header, Request: request,
		Body: io.NopCloser(bytes.NewReader(a.body)), ContentLength: int64(len(a.body)),
	}, nil
}

func (c *canned) begin(test int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = test
}

// takeUnanswered names the requests that had no answer since it was last called.
func (c *canned) takeUnanswered() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.unanswered {
		err = errors.Join(err, fmt.Errorf("no [[tests.http]] answers %s", request))
	}
	c.unanswered = nil
	return err
}

// unused names the running test's answers that nothing has asked for.
func (c *canned) unused() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.answers {
		if a.test == c.running && !a.used {
			err = errors.Join(err, fmt.Errorf("the plugin never asked for %s %s", a.Method, a.URL))
		}
	}
	return err
}
