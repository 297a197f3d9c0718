package fair

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Turns lets each namespace do one thing at a time. The zero value is ready to use.
type Turns struct {
	mu    sync.Mutex
	locks map[string]*turn
}

type turn struct {
	taken  *semaphore.Weighted
	wanted int
}

// Take waits for the namespace's turn, and returns the function that ends it.
func (t *Turns) Take(namespace string) (end func()) {
	// Only the end of the context can fail it.
	end, _ = t.Await(context.Background(), namespace)
	return end
}

// Await is Take for any name, until the context ends. Turns are given in the order of arrival.
func (t *Turns) Await(ctx context.Context, name string) (end func(), _ error) {
	lock := t.join(name, 1)
	if err := lock.taken.Acquire(ctx, 1); err != nil {
		t.join(name, -1)
		return nil, err
	}
	return func() {
		lock.taken.Release(1)
		t.join(name, -1)
	}, nil
}

// join keeps a turn only while someone wants it.
func (t *Turns) join(name string, more int) *turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.locks == nil {
		t.locks = map[string]*turn{}
	}
	if t.locks[name] == nil {
		t.locks[name] = &turn{taken: semaphore.NewWeighted(1)}
	}
	lock := t.locks[name]
	lock.wanted += more
	if lock.wanted == 0 {
		delete(t.locks, name)
	}
	return lock
}
