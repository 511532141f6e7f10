package refusal

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestEqualActsShareAQuestionAndAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked, reported, allowed atomic.Int32
		answers := make(chan bool)
		a := NewAsker(func(context.Context, Refusal) bool { asked.Add(1); return <-answers }, func(Refusal) { reported.Add(1) })
		hold := func(r Refusal) bool {
			return a.Hold(r, func(yes bool) {
				if yes {
					allowed.Add(1)
				}
			})
		}
		if hold(Refusal{Protected: true}) {
			t.Error("a protected act was held")
		}
		for i := range maxHeld + 1 {
			if held := hold(Refusal{Target: strconv.Itoa(i % 2)}); held != (i < maxHeld) {
				t.Errorf("act %d: held is %v", i, held)
			}
		}
		answers <- true
		synctest.Wait()
		a.Close() // although the other question ignores its context
		close(answers)
		if asked.Load() != 2 || allowed.Load() != maxHeld/2 || reported.Load() != 3 || hold(Refusal{}) {
			t.Errorf("asked %d, allowed %d, reported %d", asked.Load(), allowed.Load(), reported.Load())
		}
	})
}
