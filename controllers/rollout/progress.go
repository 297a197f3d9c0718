package rollout

import (
	"cmp"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

// This file is how the item and rollout reconcilers tell each other what they have finished: when an item
// has no change under way, so that a workload rolls once for Secrets that change together, and which workloads
// have rolled.

// Reads is the watcher that an item reads through.
type Reads interface {
	// Idle reports whether no read is under way for the item. If one is, the item is reconciled after it.
	Idle(item types.NamespacedName) bool
	// Queued reports whether the item only waits for its turn.
	Queued(item types.NamespacedName) bool
}

// Progress holds that progress. Losing it costs at most a wait, since the cluster holds what is needed to be correct.
type Progress struct {
	wake, wakeItem func(...reconcile.Request)

	mu sync.Mutex
	// finished holds the items whose last reconcile came to a result.
	finished map[types.NamespacedName]result
	// paused holds those whose last reconcile had to wait for a read.
	paused  map[types.NamespacedName]Reads
	waiting map[types.NamespacedName]sets.Set[reconcile.Request]
	rolled  map[types.NamespacedName]rolled
}

// result is an item's Reads, which may be nil, and the revision in its status.
type result struct {
	reads    Reads
	revision string
}

// rolled is the workloads that this process has rolled for one revision of an item's Secret.
type rolled struct {
	revision  string
	workloads sets.Set[types.UID]
}

// NewProgress returns a Tracker for which no item has finished. wake gets the requests that waited for one, and wakeItem
// the items for which a workload has rolled that no watch reports.
func NewProgress(wake, wakeItem func(...reconcile.Request)) *Progress {
	return &Progress{
		wake: wake, wakeItem: wakeItem, finished: map[types.NamespacedName]result{}, waiting: map[types.NamespacedName]sets.Set[reconcile.Request]{},
		rolled: map[types.NamespacedName]rolled{}, paused: map[types.NamespacedName]Reads{},
	}
}

// Begin notes that a reconcile of an item has begun.
func (t *Progress) Begin(item types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.finished, item)
	delete(t.paused, item)
}

// Pause notes that an item waits for a read.
func (t *Progress) Pause(item types.NamespacedName, reads Reads) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.paused[item] = reads
}

// Finish notes that an item's Secret and status are all that its reads so far can make of them.
func (t *Progress) Finish(item types.NamespacedName, reads Reads, revision string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished[item] = result{reads, revision}
	t.wakeWaiting(item)
}

// Forget notes that an item is gone.
func (t *Progress) Forget(item types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.finished, item)
	delete(t.paused, item)
	delete(t.rolled, item)
	t.wakeWaiting(item)
}

func (t *Progress) wakeWaiting(item types.NamespacedName) {
	if waiting := t.waiting[item]; waiting != nil {
		delete(t.waiting, item)
		t.wake(waiting.UnsortedList()...)
	}
}

// Settled reports whether an item has no change under way. If it has, the waiter is woken when it next finishes.
func (t *Progress) Settled(item types.NamespacedName, waiter reconcile.Request) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, finished := t.finished[item]; finished && (last.reads == nil || last.reads.Idle(item)) {
		return true
	}
	if t.waiting[item] == nil {
		t.waiting[item] = sets.New[reconcile.Request]()
	}
	t.waiting[item].Insert(waiter)
	return false
}

// Queued reports whether an item that is not settled is sure to be so once its turn has come.
func (t *Progress) Queued(item types.NamespacedName) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	reads := cmp.Or(t.finished[item].reads, t.paused[item])
	return reads != nil && reads.Queued(item)
}

// IsCurrent reports whether a copy of an item has the revision that its status was last given.
func (t *Progress) IsCurrent(item *opv1.OnePasswordItem) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	last, finished := t.finished[client.ObjectKeyFromObject(item)]
	return finished && last.revision == item.Status.Revision
}

// NoteRolled notes that a workload has rolled for the revision in an item's status.
func (t *Progress) NoteRolled(item *opv1.OnePasswordItem, w workload.Workload) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := client.ObjectKeyFromObject(item)
	if t.rolled[key].revision != item.Status.Revision {
		t.rolled[key] = rolled{revision: item.Status.Revision, workloads: sets.New[types.UID]()}
	}
	t.rolled[key].workloads.Insert(w.GetUID())
	if w.Kind == workload.ArgoRollout {
		t.wakeItem(reconcile.Request{NamespacedName: key})
	}
}

// HasRolled reports whether a workload has rolled for the revision in an item's status, even if another tool
// has removed the mark from its pod template since.
func (t *Progress) HasRolled(item *opv1.OnePasswordItem, w workload.Workload) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	done := t.rolled[client.ObjectKeyFromObject(item)]
	return w.HasRolledFor(&item.Status) || (done.revision == item.Status.Revision && done.workloads.Has(w.GetUID()))
}
