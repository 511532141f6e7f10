package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestFaultyReactions(t *testing.T) {
	const source = "[[sources]]\nname = 's'\n"
	for tables, want := range map[string]string{
		"[[on]]\nevents = 'file.change'":                                    `the nearest is "file.changed"`,
		"[[on]]\nevents = 'graph'":                                          "needs graph:read",
		"[[on]]\nevents = 'source.none'":                                    "nor one of the plugin's [[sources]]",
		"[[on]]\nevents = 'timer'\nevery = 60":                              "with its unit",
		"[[on]]\nevents = 'file'\npaths = '[a'":                             "not a glob",
		"[[on]]\nevents = 'file'\nrun = 'sh x'":                             `"sh" is not allowed`,
		"[[on]]\nevents = 'file'\n[[on]]\nevents = 'file'":                  "a name of its own",
		source + "type = 'smtp'":                                            "not a type of source",
		source + "type = 'imap'\nurl = 'imap://example.com'":                "use imaps://, as Paddock has no STARTTLS",
		source + "type = 'imap'\nurl = 'imaps://me:pw@example.com'":         "give that as username",
		source + "type = 'imap'\nurl = 'imaps://example.com'\ntopics = 'a'": "has no topics",
		source + "type = 'websocket'\nurl = 'wss://example.org/x'":          `"example.org:443" is not allowed`,
		source + "type = 'websocket'\nurl = '${settings.url}'":              "not declared",
	} {
		_, err := loadText("plugin.toml", "name = 'a'\nmain = 'node x'\n[allow]\nfs = 'read:workspace'\nnet = 'example.com'\n"+tables)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want only %q", tables, err, want)
		}
	}
}

func TestModelFlowEventSourcesArePolled(t *testing.T) {
	p := must(loadText("manifest.json", `{"manifestVersion": "1.0", "id": "org.example.tides", "name": "Tides", "version": "1",
		"runtime": {"command": "python3"}, "permissions": [{"type": "event_source"}], "eventSources": [
		{"id": "High.Tide", "type": "poll", "tool": "new", "interval": 1, "pollArguments": {"n": 1}}, {"id": "b", "type": "push"}]}`))
	if len(p.Sources) != 1 || len(p.Unsupported) != 1 {
		t.Fatalf("got %+v and %+v", p.Sources, p.Unsupported)
	}
	if s := p.Sources[0]; s.Kind() != "source.high-tide" || s.Tool != "new" || s.Every != "5s" || string(s.Arguments) != `{"n":1}` {
		t.Errorf("got %+v", s)
	}
}

func TestManifestJSONDeclaresWhatPluginTOMLDoes(t *testing.T) {
	p := must(loadText("manifest.json", `{"name": "tides", "tools": [{"name": "check", "run": "python tides.py"}],
		"sources": [{"name": "broker", "type": "mqtt", "url": "mqtts://broker.example.com", "topics": "tides/#"}],
		"on": [{"events": ["source.broker", "file.changed"], "run": "node react.js"}],
		"pages": [{"title": "Chart", "file": "chart.html"}], "actions": [{"title": "Check", "tool": "check"}],
		"menuEntries": [{"label": "Check Dover", "action": "check", "args": {"port": "Dover"}}, {"label": "Check", "action": "check"}, {"label": "Idle"}]}`))
	if got, want := fmt.Sprint(p.Allow), "[agents:tools net:broker.example.com:8883 exec:node fs:read:workspace exec:python3]"; got != want {
		t.Errorf("it asks for %s, want %s", got, want)
	}
	if len(p.Tools[0].Network.Hosts) > 0 {
		t.Errorf("its tool reaches %v, which only Paddock needs to", p.Tools[0].Network.Hosts)
	}
	if len(p.Sources) != 1 || len(p.On) != 1 || len(p.Pages) != 1 || len(p.Actions) != 2 || len(p.Unsupported) != 2 {
		t.Fatalf("got %+v", p)
	}
	if a := p.Actions[1]; a.Title != "Check Dover" || a.Tool != "check" || string(a.Arguments) != `{"port":"Dover"}` {
		t.Errorf("got %+v", a)
	}
}
