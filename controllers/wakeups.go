package controllers

import (
	"context"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/secretscluster/operator/internal/watcher"
)

// priorities order the work queue. Events from the API server have 0, so neither a rotation nor the repair
// of a Secret waits behind a first sync, and nothing waits behind the status writes of an outage.
var priorities = map[watcher.Priority]int{
	watcher.PriorityChange:    10,
	watcher.PriorityFirstRead: -10,
	watcher.PriorityFailure:   handler.LowPriority - 1,
}

// trigger is a source.Source that is fed from within the process.
type trigger struct {
	queue atomic.Pointer[priorityqueue.PriorityQueue[reconcile.Request]]
}

func (t *trigger) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.queue.Store(new(queue.(priorityqueue.PriorityQueue[reconcile.Request])))
	return nil
}

func (t *trigger) String() string { return "wake-ups from the watchers" }

// add drops requests until the controller has started, which then reconciles everything anyway.
func (t *trigger) add(priority watcher.Priority, requests ...reconcile.Request) {
	if queue := t.queue.Load(); queue != nil {
		(*queue).AddWithOpts(priorityqueue.AddOpts{Priority: new(priorities[priority])}, requests...)
	}
}

// wakeups is the hub's watcher.Listener.
type wakeups struct {
	*operator
	items, clusters trigger
}

func (n *wakeups) Wake(user watcher.User, priority watcher.Priority) {
	n.items.add(priority, reconcile.Request{NamespacedName: user})
}

func (n *wakeups) HealthChanged(key watcher.Key) {
	if key != watcher.Shared {
		n.clusters.add(watcher.PriorityFirstRead, reconcile.Request{NamespacedName: key})
	}
}

func (n *wakeups) ConnectionChanged(key watcher.Key) {
	priority := watcher.PriorityFirstRead
	if n.hub.Get(key).Failure != nil {
		priority = watcher.PriorityFailure
	}
	n.items.add(priority, n.cached.Items(context.Background(), key.Namespace)...)
}
