package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errBoom    = errors.New("exited: boom")
	errStopped = errors.New("was stopped by the test")
)

type fakeInstance struct {
	done chan struct{}
	end  func()
}

func (f *fakeInstance) Done() <-chan struct{} { return f.done }
func (f *fakeInstance) Err() error            { return errBoom }
func (f *fakeInstance) Stop()                 { f.end() }

// fixture is a child of fake instances, on the fake clock of its bubble.
type fixture struct {
	*Child[*fakeInstance]
	t *testing.T

	mu        sync.Mutex
	starts    int
	startErr  error
	startTime time.Duration
	idle      atomic.Int64
	needed    atomic.Bool
	abandoned atomic.Bool
}

func onFakeClock(t *testing.T, idle time.Duration, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		f.idle.Store(int64(idle))
		f.Child = New(Config[*fakeInstance]{
			Start:     f.start,
			Idle:      func() time.Duration { return time.Duration(f.idle.Load()) },
			Needed:    func(*fakeInstance) bool { return f.needed.Load() },
			Changed:   func(Status) {},
			Abandoned: func(*fakeInstance, error) { f.abandoned.Store(true) },
		})
		defer f.Close(errStopped)
		test(t, f)
	})
}

func (f *fixture) start(ctx context.Context) (*fakeInstance, error) {
	f.mu.Lock()
	f.starts++
	err, takes := f.startErr, f.startTime
	f.mu.Unlock()
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	done := make(chan struct{})
	return &fakeInstance{done, sync.OnceFunc(func() { close(done) })}, err
}

func (f *fixture) borrow() *fakeInstance {
	f.t.Helper()
	instance, err := f.Borrow(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	return instance
}

func (f *fixture) giveBack(lent *fakeInstance) {
	f.Return(func(instance *fakeInstance) bool { return instance == lent })
}

func (f *fixture) crash() {
	instance := f.borrow()
	instance.end()
	f.giveBack(instance)
}

// timeToServe measures how long the next call waits.
func (f *fixture) timeToServe() time.Duration {
	began := time.Now()
	f.giveBack(f.borrow())
	return time.Since(began)
}

func (f *fixture) want(state State, starts int) {
	f.t.Helper()
	synctest.Wait()
	got := f.Status().State
	f.mu.Lock()
	defer f.mu.Unlock()
	if got != state || f.starts != starts {
		f.t.Fatalf("%s after %d starts, want %s after %d", got, f.starts, state, starts)
	}
}

func TestStartsOnceOnFirstUse(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		if _, ok := f.TryBorrow(); ok {
			t.Fatal("lent an instance before any start")
		}
		f.want(Stopped, 0)
		f.startTime = time.Second
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { f.timeToServe() })
		}
		callers.Wait()
		f.want(Running, 1)
	})
}

func TestBackoffDoublesToItsCeilingAndResets(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		var waits []time.Duration
		for range 11 {
			f.crash()
			waits = append(waits, f.timeToServe()/time.Millisecond)
			time.Sleep(3 * time.Minute) // too seldom for the cut-off
		}
		want := []time.Duration{100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000}
		if !slices.Equal(waits, want) {
			t.Errorf("waited %d ms, want %d", waits, want)
		}
		time.Sleep(crashWindow)
		f.crash()
		if wait := f.timeToServe(); wait != firstDelay {
			t.Errorf("waited %v after ten quiet minutes, want %v", wait, firstDelay)
		}
	})
}

func TestRestartsWithoutBeingAsked(t *testing.T) {
	onFakeClock(t, 0, func(_ *testing.T, f *fixture) {
		f.crash()
		f.want(Restarting, 1)
		time.Sleep(firstDelay)
		f.want(Running, 2)
	})
}

func TestFifthCrashCutsOffUntilStop(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		for range 5 {
			f.crash()
		}
		time.Sleep(time.Hour)
		f.want(CutOff, 5)
		if _, err := f.Borrow(t.Context()); !errors.Is(err, ErrCutOff) || !errors.Is(err, errBoom) {
			t.Fatalf("got %v, want the cut-off and its cause", err)
		}
		f.Stop(errStopped)
		f.crash()
		if wait := f.timeToServe(); wait != firstDelay {
			t.Errorf("waited %v: earlier crashes were not forgotten", wait)
		}
	})
}

func TestFailedStartFailsItsWaiters(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		f.startErr = errBoom
		if _, err := f.Borrow(t.Context()); !errors.Is(err, errBoom) {
			t.Fatalf("got %v, want %v", err, errBoom)
		}
		f.want(Restarting, 1)
		time.Sleep(time.Minute)
		f.want(CutOff, 5)
	})
}

func TestIdleStop(t *testing.T) {
	onFakeClock(t, 10*time.Minute, func(t *testing.T, f *fixture) {
		instance := f.borrow()
		time.Sleep(time.Hour + time.Minute)
		f.want(Running, 1) // never during a call
		f.giveBack(instance)
		time.Sleep(10*time.Minute - time.Second)
		f.want(Running, 1)
		time.Sleep(time.Second)
		f.want(Stopped, 1)
		if status := f.Status(); status.Crashes != 0 || !errors.Is(status.Reason, ErrIdle) {
			t.Errorf("got %+v, want an idle stop and no crash", status)
		}
		f.timeToServe()
		f.want(Running, 2)
	})
}

func TestIdleLimitFromNoneToSome(t *testing.T) {
	onFakeClock(t, 0, func(_ *testing.T, f *fixture) {
		f.timeToServe()
		time.Sleep(1000 * time.Hour)
		f.want(Running, 1)
		f.idle.Store(int64(time.Minute))
		f.Reconsider()
		f.want(Stopped, 1)
	})
}

func TestNeededIsNotIdleButRetires(t *testing.T) {
	onFakeClock(t, time.Minute, func(_ *testing.T, f *fixture) {
		f.needed.Store(true)
		f.timeToServe()
		time.Sleep(time.Hour)
		f.want(Running, 1)
		f.Retire(errStopped)
		f.want(Stopped, 1)
	})
}

func TestRetireWaitsForCallsAndStopDoesNot(t *testing.T) {
	onFakeClock(t, 0, func(_ *testing.T, f *fixture) {
		first := f.borrow()
		f.Retire(errStopped)
		f.want(Running, 1)
		f.giveBack(first)
		f.want(Stopped, 1)

		instance := f.borrow()
		f.Stop(errStopped)
		<-instance.Done()
		f.want(Stopped, 2)
	})
}

func TestRetiredChildThatIsNeverIdleIsReplaced(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		old := f.borrow()
		f.Retire(errStopped)
		if _, lent := f.TryBorrow(); lent {
			t.Fatal("the retired instance was lent at once")
		}
		time.AfterFunc(time.Second, func() { f.giveBack(old) })
		if f.borrow() == old {
			t.Error("a call that overlaps a short one got the retired instance")
		}
	})
}

func TestACallThatNeverEndsKeepsNoOldInstanceInService(t *testing.T) {
	for name, end := range map[string]func(*fixture, *fakeInstance){
		"it finishes":    func(f *fixture, old *fakeInstance) { f.giveBack(old) },
		"it is too long": func(*fixture, *fakeInstance) { time.Sleep(drainLimit) },
		"it is revoked":  func(f *fixture, _ *fakeInstance) { f.StopDraining(errStopped) },
	} {
		onFakeClock(t, 0, func(t *testing.T, f *fixture) {
			old := f.borrow()
			f.Retire(errStopped)
			if waited := f.timeToServe(); waited != drainWindow {
				t.Errorf("the first call waited %v, want %v", waited, drainWindow)
			}
			if f.want(Running, 2); len(f.Draining()) != 1 || f.borrow() == old {
				t.Errorf("the old instance must finish its call, and take no other")
			}
			end(f, old)
			<-old.Done()
			if f.want(Running, 2); len(f.Draining()) != 0 || f.abandoned.Load() == (name == "it finishes") {
				t.Errorf("when %s, %d are draining; abandoned: %v", name, len(f.Draining()), f.abandoned.Load())
			}
		})
	}
}

func TestWaiterCanGiveUp(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		f.startTime = time.Minute
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := f.Borrow(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the caller's own deadline", err)
		}
		f.want(Starting, 1)
	})
}

func TestCloseEndsAStartAndItsWaiters(t *testing.T) {
	onFakeClock(t, 0, func(t *testing.T, f *fixture) {
		f.startTime = time.Minute
		time.AfterFunc(time.Second, func() { f.Close(errStopped) })
		if _, err := f.Borrow(t.Context()); !errors.Is(err, errStopped) {
			t.Fatalf("got %v, want %v", err, errStopped)
		}
		f.want(Stopped, 1)
	})
}
