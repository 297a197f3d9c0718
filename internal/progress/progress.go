// Package progress tells the rollouts when an item has no change under way, so that a workload rolls once for
// Secrets that change together.
package progress

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Reads is the watcher that an item reads through.
type Reads interface {
	// Idle reports whether no read is under way for the item. If one is, the item is reconciled after it.
	Idle(item types.NamespacedName) bool
}

// Tracker is written by the item reconciler, and asked by the rollout reconciler.
type Tracker struct {
	wake func(...reconcile.Request)

	mu sync.Mutex
	// finished holds the items whose last reconcile came to a result, with their Reads, which may be nil.
	finished map[types.NamespacedName]Reads
	waiting  map[types.NamespacedName]sets.Set[reconcile.Request]
}

// New returns a Tracker for which no item has finished. wake gets the requests that waited for one.
func New(wake func(...reconcile.Request)) *Tracker {
	return &Tracker{wake: wake, finished: map[types.NamespacedName]Reads{}, waiting: map[types.NamespacedName]sets.Set[reconcile.Request]{}}
}

// Begin notes that a reconcile of an item has begun.
func (t *Tracker) Begin(item types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.finished, item)
}

// Finish notes that an item's Secret and status are all that its reads so far can make of them.
func (t *Tracker) Finish(item types.NamespacedName, reads Reads) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished[item] = reads
	t.wakeWaiting(item)
}

// Forget notes that an item is gone.
func (t *Tracker) Forget(item types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.finished, item)
	t.wakeWaiting(item)
}

func (t *Tracker) wakeWaiting(item types.NamespacedName) {
	if waiting := t.waiting[item]; waiting != nil {
		delete(t.waiting, item)
		t.wake(waiting.UnsortedList()...)
	}
}

// Settled reports whether an item has no change under way. If it has, the waiter is woken when it next finishes.
func (t *Tracker) Settled(item types.NamespacedName, waiter reconcile.Request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if reads, finished := t.finished[item]; finished && (reads == nil || reads.Idle(item)) {
		return true
	}
	if t.waiting[item] == nil {
		t.waiting[item] = sets.New[reconcile.Request]()
	}
	t.waiting[item].Insert(waiter)
	return false
}
