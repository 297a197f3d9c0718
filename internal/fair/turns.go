package fair

import "sync"

// Turns lets each namespace do one thing at a time. The zero value is ready to use.
type Turns struct {
	mu    sync.Mutex
	locks map[string]*turn
}

type turn struct {
	taken  chan struct{}
	wanted int
}

// Take waits for the namespace's turn, and returns the function that ends it.
func (t *Turns) Take(namespace string) (end func()) {
	t.mu.Lock()
	if t.locks == nil {
		t.locks = map[string]*turn{}
	}
	if t.locks[namespace] == nil {
		t.locks[namespace] = &turn{taken: make(chan struct{}, 1)}
	}
	lock := t.locks[namespace]
	lock.wanted++
	t.mu.Unlock()

	lock.taken <- struct{}{}
	return func() {
		<-lock.taken
		t.mu.Lock()
		defer t.mu.Unlock()
		if lock.wanted--; lock.wanted == 0 {
			delete(t.locks, namespace)
		}
	}
}
