package events

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"paddock/capability"
	"paddock/supervisor/store"
)

var errBroken = errors.New("broken")

func TestFiveAttemptsThenAReplayChangeThingsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int32
		r := newRig(t, func(ctx context.Context, d *Delivery) error {
			attempt := attempts.Add(1)
			// A retry that saw its own node would skip the first change, and lose the second.
			if found, _ := d.Call(ctx, "graph.search", []byte(`{"query": "first"}`)); !strings.Contains(string(found), "node:") {
				if _, err := d.Call(ctx, "graph.create", []byte(`{"name": "orphan", "parent": "node:99"}`)); err == nil {
					t.Error("a call that failed was given the answer of the next")
				}
				answer, err := d.Call(ctx, "graph.create", fmt.Appendf(nil, `{"name": "first", "description": "attempt %d"}`, attempt))
				if string(answer) != `{"id":"node:1"}` {
					t.Errorf("attempt %d got %s, %v", attempt, answer, err)
				}
			}
			if attempt <= maxAttempts {
				return errBroken
			}
			_, err := d.Call(ctx, "graph.create", []byte(`{"name": "second"}`))
			return err
		})
		r.send("a")
		if failed := r.await(1, store.EventFailed); attempts.Load() != 5 || failed.Problem != "broken" {
			t.Errorf("after %d attempts: %+v", attempts.Load(), failed)
		}
		r.note(func(tx *store.Tx) error { return tx.Replay(1, false) })
		r.await(1, store.EventDone)
		if names := r.nodeNames(); !slices.Equal(names, []string{"first", "second"}) {
			t.Errorf("the graph has %q", names)
		}
	})
}

func TestARetryHoldsBackOnlyItsSubject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order []int64
		r := newRig(t, func(_ context.Context, d *Delivery) error {
			if order = append(order, d.event.ID); len(order) == 1 {
				return errBroken
			}
			return nil
		})
		r.send("a", "a", "b")
		if r.await(2, store.EventDone); !slices.Equal(order, []int64{1, 3, 1, 2}) {
			t.Errorf("they were handled in the order %v", order)
		}
	})
}

func TestWhatAFailureCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts := 0
		r := newRig(t, func(context.Context, *Delivery) error {
			if starts++; starts <= maxAttempts {
				return NotReady{errBroken}
			}
			return Final{errBroken}
		})
		r.send("a")
		if failed := r.await(1, store.EventFailed); failed.Failures != 1 || starts != maxAttempts+1 {
			t.Errorf("after %d starts: %+v", starts, failed)
		}
	})
}

func TestAnOutsideEffectIsNotRepeated(t *testing.T) {
	var answered, dropped atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/answered" {
			answered.Add(1)
		} else if dropped.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	r := newRig(t, func(ctx context.Context, d *Delivery) (err error) {
		for _, path := range []string{"/answered", "/dropped"} {
			_, err = d.Call(ctx, "net.fetch", fmt.Appendf(nil, `{"method": "POST", "url": %q}`, server.URL+path))
		}
		return err
	})
	r.grants = capability.Set{capability.Net(strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1))}
	r.send("a")
	for range 2 {
		if failed := r.await(1, store.EventFailed); !strings.Contains(failed.Problem, "not sent again") || dropped.Load() != 1 {
			t.Fatalf("it was sent %d times: %+v", dropped.Load(), failed)
		}
		r.note(func(tx *store.Tx) error { return tx.Replay(1, false) })
	}
	r.await(1, store.EventFailed)
	r.note(func(tx *store.Tx) error { return tx.Replay(1, true) })
	if r.await(1, store.EventDone); answered.Load() != 1 || dropped.Load() != 2 {
		t.Errorf("the answered call was sent %d times, and the other %d", answered.Load(), dropped.Load())
	}
}

func TestAFullQueueHoldsUpItsFeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		r := newRig(t, func(context.Context, *Delivery) error { <-release; return nil })
		r.Room = Size{Count: 2, Bytes: 1000}
		var added atomic.Int32
		r.start(func(ctx context.Context, inbox *Inbox) (err error) {
			for ; err == nil && added.Load() < 3; added.Add(1) {
				err = inbox.Add(ctx, nil, Message{Kind: "source.test", Data: struct{}{}})
			}
			return err
		})
		if time.Sleep(time.Minute); added.Load() != 2 {
			t.Errorf("a queue for two took %d", added.Load())
		}
		close(release)
		r.await(3, store.EventDone)
	})
}

func TestTicksDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ticks atomic.Int32
		r := newRig(t, func(context.Context, *Delivery) error {
			if ticks.Add(1) == 1 {
				time.Sleep(10*time.Second + time.Second/2)
			}
			return nil
		})
		r.Subscriptions[0].Events = []string{"timer"}
		r.start(Timer(time.Second))
		if time.Sleep(12*time.Second + time.Second/2); ticks.Load() != 2 {
			t.Errorf("there were %d ticks, want one at the first second and one at the twelfth", ticks.Load())
		}
	})
}

func TestLikeAgreesWithARegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, pattern := rapid.StringMatching("[abA/]{0,6}").Draw(t, "text"), rapid.StringMatching("[abB/*]{0,5}").Draw(t, "pattern")
		if want := regexp.MustCompile("(?i)^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(text); like(text, pattern) != want {
			t.Errorf("like is not %v", want)
		}
	})
}

func TestAByteOrderMarkDoesNotHideJSON(t *testing.T) {
	if payload := NewPayload([]byte("\ufeff{\"level\": \"critical\"}\r\n")); Field(payload.JSON, "level") != "critical" {
		t.Errorf("got %+v", payload)
	}
}

func TestAFailureThatRepeatsIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		var tries, lines atomic.Int32
		r.Plugin.Log = func(string) { lines.Add(1) }
		r.Feeds = []Feed{{Name: "feed", Listen: func(context.Context, *Inbox) error {
			own := &net.TCPAddr{Port: int(tries.Add(1))}
			return fmt.Errorf("lost: %w", &net.OpError{Op: "read", Source: own, Addr: &net.TCPAddr{}, Err: errBroken})
		}}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		// The pauses double from 100 ms, so the tenth try comes after 51 s.
		if Run(ctx, r.Plugin); tries.Load() != 10 || lines.Load() != 1 {
			t.Errorf("%d tries made %d lines of log", tries.Load(), lines.Load())
		}
	})
}

func TestField(t *testing.T) {
	const document = `{"id": 9007199254740993, "a": {"b": "c\n"}, "none": null}`
	for path, want := range map[string]string{"id": "9007199254740993", "a.b": "c\n", "none": "", "a.x": "", "id.x": "", "": ""} {
		if got := Field([]byte(document), path); got != want {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}
