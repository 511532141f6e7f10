package session

import (
	"context"
	"sync"
)

// tasks counts work in progress. Unlike a WaitGroup, it can be waited for with a deadline.
type tasks struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // nil or closed while nothing is running
}

func (t *tasks) run(task func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running++; t.running == 1 {
		t.idle = make(chan struct{})
	}
	go func() {
		task()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.running--; t.running == 0 {
			close(t.idle)
		}
	}()
}

func (t *tasks) wait(ctx context.Context) {
	t.mu.Lock()
	idle := t.idle
	t.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}
