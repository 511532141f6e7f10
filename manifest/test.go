package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strings"

	"paddock/capability"
)

// A Test is one call that `paddock test` makes, or one event that it sends.
type Test struct {
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Event     string          `json:"event,omitempty"` // its kind
	Data      json.RawMessage `json:"data,omitempty"`
	Equals    json.RawMessage `json:"equals,omitempty"`
	Contains  string          `json:"contains,omitempty"`
	Fails     bool            `json:"fails,omitempty"`
	HTTP      []Answer        `json:"http,omitempty"`
}

// An Answer is what a test says to an HTTP request, in place of the real host.
type Answer struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	// The body is at most one of these. File is in the package.
	Body string          `json:"body,omitempty"`
	JSON json.RawMessage `json:"json,omitempty"`
	File string          `json:"file,omitempty"`
}

// Host returns the host and port of a valid answer's URL.
func (a Answer) Host() string {
	u, err := url.Parse(a.URL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(u.Host, "*") {
		return ""
	}
	host, _ := capability.ParseHost(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])))
	return host
}

func readTest(t *table) Test {
	return Test{
		Tool: t.text("tool"), Arguments: t.object("arguments"),
		Event: t.text("event"), Data: t.object("data"),
		Equals: t.json("equals"), Contains: t.text("contains"), Fails: t.flag("fails"),
		HTTP: readAll(t, "http", readAnswer),
	}
}

func readAnswer(t *table) Answer {
	return Answer{
		Method: strings.ToUpper(cmp.Or(t.text("method"), "GET")), URL: t.text("url"),
		Status: *cmp.Or(t.integer("status"), new(200)), Headers: t.mapping("headers"),
		Body: t.text("body"), JSON: t.json("json"), File: strings.TrimPrefix(t.text("file"), "./"),
	}
}

func (c checker) test(at string, t Test) {
	if t.Event != "" {
		c.eventTest(at, t)
	} else {
		c.toolTest(at, t)
	}
	for i, answer := range t.HTTP {
		c.answer(fmt.Sprintf("%s.http.%d", at, i), answer)
	}
}

func (c checker) toolTest(at string, t Test) {
	var declared []string
	for _, tool := range c.Tools {
		declared = append(declared, tool.Name)
	}
	switch {
	case t.Tool == "":
		c.report(at+".tool", "a test has no tool; name the one that it calls, or the event that it sends")
	case t.Data != nil:
		c.report(at+".data", "data is for an event; give a tool arguments")
	case len(c.Servers)+len(c.Main) > 0 || slices.Contains(declared, strings.TrimPrefix(t.Tool, "plugin_"+c.Name+"_")):
	case len(declared) == 0:
		c.report(at+".tool", "the plugin has no tool %q to test; declare it under [[tools]]", t.Tool)
	default:
		near, _ := nearest(t.Tool, declared)
		c.report(at+".tool", "the plugin has no tool %q to test; the nearest is %q", t.Tool, near)
	}
}

func (c checker) eventTest(at string, t Test) {
	c.kinds(at+".event", []string{t.Event})
	switch {
	case t.Tool != "" || t.Arguments != nil:
		c.report(at+".event", "a test sends an event or calls a tool; make two tests of it")
	case t.Equals != nil || t.Contains != "" && !t.Fails:
		c.report(at+".event", "a handler gives no result to compare; check what it did with a later test that calls a tool")
	case t.Event == Family(t.Event) && t.Event != TimerEvents:
		c.report(at+".event", "%q is a family of events; name one kind of it, as in file.changed", t.Event)
	case !slices.ContainsFunc(c.On, func(s Subscription) bool { return s.Takes(t.Event) }):
		c.report(at+".event", "nothing handles %s events; add an [[on]] for them", t.Event)
	}
}

func (c checker) answer(at string, a Answer) {
	switch host := a.Host(); {
	case host == "":
		c.report(at+".url", `%q is not the url of a request; write one such as "https://api.example.com/items"`, a.URL)
	case !c.Allow.CoversHost(host) && !c.Allow.Has(capability.NetAny):
		c.report(at+".url", "the host %q is not allowed; add it to net under [allow]", strings.TrimSuffix(host, ":443"))
	}
	if a.Status < 200 || a.Status > 599 {
		c.report(at+".status", "status cannot be %d; give one from 200 to 599", a.Status)
	}
	if a.Body != "" && a.JSON != nil || a.File != "" && (a.Body != "" || a.JSON != nil) {
		c.report(at, "an answer has one of body, json and file; remove the others")
	} else if a.File != "" && !fs.ValidPath(a.File) {
		c.report(at+".file", `the file of an answer cannot be %q; name one in the package, such as "testdata/items.json"`, a.File)
	}
}
