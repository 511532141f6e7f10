package ask_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"paddock/capability"
	"paddock/manifest"
	"paddock/sandbox"
	"paddock/supervisor/ask"
	"paddock/supervisor/plugin"
)

func notion() *plugin.Plugin {
	v := &plugin.Version{Manifest: &manifest.Plugin{Name: "notion"}}
	return plugin.Resolve(&plugin.Record{Name: "notion", Approved: v}, v, plugin.Facts{UserHome: "/home/me"})
}

// A person gives the same answer to every question.
type person struct {
	choice    ask.Choice
	questions []ask.Question
}

func (p *person) Ask(_ context.Context, q ask.Question) ask.Choice {
	p.questions = append(p.questions, q)
	return p.choice
}

func (*person) Close() {}

func askerOf(t *testing.T, p *person) *ask.Asker {
	return &ask.Asker{
		Context: t.Context(), Plugin: notion, Turn: new(sync.Mutex),
		Open:   func(string) (ask.Dialog, error) { return p, nil },
		Record: func(capability.Set, ask.Choice) error { return nil },
	}
}

func allowed(t *testing.T, a *ask.Asker, host int) bool {
	need, _ := a.Ask("server", capability.Capability(fmt.Sprintf("net:host%d.example", host)))
	return need != nil && need.Wait(t.Context()).Allows()
}

func TestAServerCannotFloodThePerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &person{choice: ask.Deny}
		a := askerOf(t, p)
		for host := range 100 {
			allowed(t, a, host)
		}
		if len(p.questions) != 3 {
			t.Errorf("one call put %d questions", len(p.questions))
		}
		for host := range 100 {
			a.CallEnded()
			allowed(t, a, 100+host)
		}
		if len(p.questions) != 12 {
			t.Errorf("many calls put %d questions", len(p.questions))
		}
		time.Sleep(11 * time.Minute)
		if p.choice = ask.Session; !allowed(t, a, 200) {
			t.Error("it was not asked again after a pause")
		}
	})
}

func TestAnAnswerThatIsNotSavedGrantsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := askerOf(t, &person{choice: ask.Always})
		a.Record = func(capability.Set, ask.Choice) error { return errors.New("the disk is full") }
		if allowed(t, a, 1) || len(a.Granted()) > 0 {
			t.Errorf("granted %v", a.Granted())
		}
	})
}

func TestEveryNeedThatIsGrantedWasShownWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &person{choice: ask.Session}
		a := askerOf(t, p)
		var needs sync.WaitGroup
		for host := range 8 {
			needs.Go(func() { allowed(t, a, host) })
		}
		needs.Wait()
		if len(a.Granted()) != 8 || len(p.questions) != 2 {
			t.Errorf("%d questions granted %v", len(p.questions), a.Granted())
		}
		for _, q := range p.questions {
			for _, host := range q.Needs.Hosts() {
				if !strings.Contains(q.Message, host) {
					t.Errorf("%q does not name %s", q.Message, host)
				}
			}
		}
	})
}

func TestAQuestionFitsTheSmallestDialog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`net:([a-z]{1,40}\.){1,5}example`), rapid.StringMatching(`fs:write:/[ -~é\n]{1,200}/end`)).Draw(t, "need")
		c, err := capability.Parse(text)
		if err != nil {
			t.Skip(err)
		}
		message := ask.NewQuestion(notion(), c).Message
		lines := strings.Split(message, "\n")
		for _, line := range lines {
			if len(lines) > 3 || utf8.RuneCountInString(line) > 76 {
				t.Fatalf("%q is too large", message)
			}
		}
		if !strings.Contains(message, text[len(text)-4:]+".") {
			t.Fatalf("%q hides the end of the name", message)
		}
	})
}

func TestIncidental(t *testing.T) {
	for target, want := range map[string]bool{
		"registry.npmjs.org:443":           true,
		"us.i.posthog.com:443":             true,
		"o1.ingest.us.sentry.io:443":       true,
		"sentry.io:443":                    false,
		"api.notion.com:443":               false,
		"analytics.googleapis.com:443":     false,
		"registry.npmjs.org.example:443":   false,
		"/home/me/src/package.json":        true,
		"/home/me/src/.editorconfig":       true,
		"/home/me/src/notes.txt":           false,
		"/home/me/other/package.json":      false,
		"/home/me/src/project/.prettierrc": false,
	} {
		act := sandbox.Refusal{Access: sandbox.Connecting, Target: target}
		if target[0] == '/' {
			act.Access = sandbox.Reading
		}
		if got := ask.Incidental(act, "/home/me/src/project", false); got != want {
			t.Errorf("%s: %v", target, got)
		}
	}
}

func TestBlames(t *testing.T) {
	for complaint, want := range map[string]bool{
		"getaddrinfo pypi.org":                         true,
		"TypeError: fetch failed":                      true,
		"<urlopen error [Errno 13] Permission denied>": true,
		"[Errno 13] Permission denied":                 true,
		"[Errno 13] Permission denied: '/etc/shadow'":  false,
		"there is no such page":                        false,
	} {
		if got := ask.Blames(complaint, sandbox.Refusal{Access: sandbox.Connecting, Target: "pypi.org:443"}); got != want {
			t.Errorf("%s: %v", complaint, got)
		}
	}
}

func TestWhatIsNeverAskedFor(t *testing.T) {
	for c, want := range map[capability.Capability]bool{
		"net:api.notion.com": true, "net:localhost:5432": true, "net:listen:9009": true, "net:unix:/run/postgresql/.s.PGSQL.5432": true,
		"fs:write:workspace": true, "fs:read:/home/me/notes": true,
		"net:any": false, "net:169.254.169.254:80": false, "net:metadata.google.internal:80": false, "net:[fe80::1]:80": false,
		"net:localhost:2375": false, "net:unix:/var/run/docker.sock": false, "net:unix:/tmp/.X11-unix/X0": false,
		"fs:read:/": false, "fs:read:/home": false, "fs:write:/home/me": false, "exec:sh": false, "agents:sample": false,
	} {
		if got := notion().MayAsk(c); got != want {
			t.Errorf("%s: %v", c, got)
		}
	}
}
