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
var priorities = map[watcher.News]int{
	watcher.Change:      10,
	watcher.FirstAnswer: -10,
	watcher.Trouble:     handler.LowPriority - 1,
}

// trigger is a source.Source that is fed from within the process.
type trigger struct {
	queue atomic.Pointer[priorityqueue.PriorityQueue[reconcile.Request]]
}

func (t *trigger) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.queue.Store(new(queue.(priorityqueue.PriorityQueue[reconcile.Request])))
	return nil
}

func (t *trigger) String() string { return "news from Connect" }

// add drops requests until the controller has started, which then reconciles everything anyway.
func (t *trigger) add(news watcher.News, requests ...reconcile.Request) {
	if queue := t.queue.Load(); queue != nil {
		(*queue).AddWithOpts(priorityqueue.AddOpts{Priority: new(priorities[news])}, requests...)
	}
}

// newsRouter is the hub's watcher.Listener.
type newsRouter struct {
	*operator
	items, clusters trigger
}

func (n *newsRouter) Wake(user watcher.User, news watcher.News) {
	n.items.add(news, reconcile.Request{NamespacedName: user})
}

func (n *newsRouter) HealthChanged(key watcher.Key) {
	if key != watcher.Shared {
		n.clusters.add(watcher.FirstAnswer, reconcile.Request{NamespacedName: key})
	}
}

func (n *newsRouter) ConnectionChanged(key watcher.Key) {
	news := watcher.FirstAnswer
	if n.hub.Get(key).Failure != nil {
		news = watcher.Trouble
	}
	n.items.add(news, n.cached.Items(context.Background(), key.Namespace)...)
}
