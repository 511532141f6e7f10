package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestRemoteURLs(t *testing.T) {
	for address, want := range map[string]string{
		"https://MCP.example.com/mcp?key=${settings.key}": "net:mcp.example.com:443",
		"http://localhost:3000/sse":                       "net:localhost:3000",
		"http://192.168.1.9/mcp":                          "net:192.168.1.9:80",
		"http://nas.local:8123/mcp":                       "net:nas.local:8123",
		"http://example.com/mcp":                          "use https",
		"https://me:hunter2@example.com/":                 "Authorization header",
		"https://me:${settings.pw}@example.com/":          "Authorization header",
		"https://${settings.tenant}.example.com/":         "must be written out",
		"https://example.com${settings.rest}":             "must be written out",
		"https://*.example.com/":                          "wildcard",
		"example.com/mcp?key=hunter2":                     "must be written like",
		"ws://localhost:1":                                "must be written like",
	} {
		got := string(Server{URL: address}.Needs())
		if err := CheckURL(address); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestSettingsStayTextInARemoteRequest(t *testing.T) {
	s := Server{URL: "https://example.com/${settings.a}?k=${settings.a}", Headers: map[string]string{"x-a": "${settings.a}", "Authorization": "Bearer ${settings.unset}"}}
	address, header, err := Variables{Settings: map[string]string{"a": "../b?c&d e"}}.ExpandRemote(s)
	const want = "https://example.com/..%2Fb%3Fc%26d%20e?k=..%2Fb%3Fc%26d%20e map[X-A:[../b?c&d e]] <nil>"
	if got := fmt.Sprint(address, " ", header, " ", err); got != want {
		t.Errorf("got %s", got)
	}
	if _, _, err := (Variables{Settings: map[string]string{"a": "b\r\nHost: c"}}).ExpandRemote(s); err == nil {
		t.Error("a line break got into a header")
	}
}

func TestATokenMayBeTypedWithItsScheme(t *testing.T) {
	s := Server{URL: "https://example.com/", Headers: map[string]string{"Authorization": "Bearer ${settings.token}"}}
	for _, typed := range []string{"abc", "Bearer abc", "bearer  abc"} {
		_, header, err := Variables{Settings: map[string]string{"token": typed}}.ExpandRemote(s)
		if got := header.Get("Authorization"); got != "Bearer abc" || err != nil {
			t.Errorf("%q is sent as %q, %v", typed, got, err)
		}
	}
}
