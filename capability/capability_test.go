package capability

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Capability{
		" terminal ":             Terminal,
		"fs:write:data":          WriteData,
		"exec:${plugin}/bin/x":   "exec:bin/x",
		"exec:./x":               "exec:x",
		"net:API.Example.com.":   "net:api.example.com",
		"net:*.example.com:0443": "net:*.example.com:443",
		"net:127.0.0.1:80":       "net:localhost:80",
		"net:[::1]:80":           "net:localhost:80",
		"net:[2001:DB8::1]":      "net:2001:db8::1",
		"net:listen:09009":       "net:listen:9009",
		"net:unix:/run//a.sock":  "net:unix:/run/a.sock",
		"fs:read:~":              "fs:read:~/",
		"fs:write:/srv//a b/":    "fs:write:/srv/a b",
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseNamesTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "paddock capabilities",
		"agents:tool":             "agents:tools",
		"exec:":                   "exec:node",
		"exec:../x":               "outside the package",
		"exec:*":                  "name each one",
		"exec:a\x1b[2K":           "invisible",
		"fs:read:data":            "starts with / or ~/",
		"fs:read:~/a/../../b":     "where it leads",
		"fs:read:/a/*":            "name the folder",
		"net:*":                   "net:any",
		"net:*.com":               "*.example.com",
		"net:ANY":                 "net:any",
		"net:localhost":           "localhost:8080",
		"net:127.0.0.2":           "localhost:8080",
		"net:listen:0":            "net:listen:any",
		"net:listen":              "net:listen:PORT",
		"net:unix:a.sock":         "starts with / or ~/",
		"net:127.1":               "four decimal numbers",
		"net:0.0.0.0:80":          "not one host's",
		"net:https://example.com": "no scheme",
		"net:example.com:70000":   "65535",
		"net:bücher.example":      "xn--",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v; want an error with %q", text, err, want)
		}
	}
}

func TestEveryRowIsReachable(t *testing.T) {
	fill := strings.NewReplacer("PROGRAM", "rg", "HOST", "example.com", "PORT", "8080", "PATH", "/srv")
	for _, row := range Table() {
		c, err := Parse(fill.Replace(row.Syntax))
		if got := c.Sentence(Details{}); err != nil || got != fill.Replace(row.Sentence) || c.API() != row.API {
			t.Errorf("%s reads %q in API %s, %v", row.Syntax, got, c.API(), err)
		}
	}
}

func TestSentenceDetails(t *testing.T) {
	details := Details{ProgramPath: "/usr/bin/rg", AgentStarts: 7}
	for c, want := range map[Capability]string{
		Exec("rg"): "run rg (/usr/bin/rg) in", AgentsStart: "up to 7 in",
		Socket("/var/run/docker.sock"): "control of this machine", Net("169.254.169.254:80"): "credentials",
	} {
		if got := c.Sentence(details); !strings.Contains(got, want) {
			t.Errorf("%s reads %q; want %q in it", c, got, want)
		}
	}
}

func TestSet(t *testing.T) {
	s := Set{NetAny, ReadWorkspace, WriteData, ReadPath("~/a"), WritePath("/b"), Exec("rg")}.
		With(Net("*.example.com"), Net("localhost:80"), Net("db.test:5432"), NetAny, Listen(81), ListenAny, Socket("/c"))
	got := slices.Concat(s.Paths(false), s.Paths(true), s.Programs(), s.Without(Net("db.test:5432")).Hosts())
	if want := []string{"~/a", "/b", "rg", "*.example.com", "localhost:80"}; !slices.Equal(got, want) {
		t.Errorf("arguments = %q; want %q", got, want)
	}
	for host, want := range map[string]bool{
		"a.example.com": true, "A.example.com:8443": true, "*.example.com": true, "127.0.0.1:80": true, "db.test:5432": true,
		"example.com": false, "a.b.example.com": false, "aexample.com": false, "localhost:81": false, "db.test": false, "any": false,
	} {
		if s.CoversHost(host) != want {
			t.Errorf("CoversHost(%q) = %v", host, !want)
		}
	}
}

func checkCanonical(t interface{ Fatalf(string, ...any) }, text string) {
	c, err := Parse(text)
	if err != nil {
		return
	}
	if again, err := Parse(string(c)); again != c || c.API() == "" {
		t.Fatalf("Parse(%q) = %q, which parses as %q, %v", text, c, again, err)
	}
}

func TestParseIsCanonical(t *testing.T) {
	texts := rapid.StringMatching(`(exec:|net:|net:listen:|net:unix:|fs:read:|fs:write:)(any|localhost|[aB1.:/~* \[\]]){0,8}`)
	rapid.Check(t, func(t *rapid.T) { checkCanonical(t, texts.Draw(t, "text")) })
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"exec:./a", "net:[::1]:80", "net:*.a.b", "fs:read:~/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkCanonical(t, text) })
}
