package controllers

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/controllers/push"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/watcher"
)

// priorities order each namespace's work. Events from the API server have 0, so neither a rotation nor the repair
// of a Secret waits behind a first sync, and nothing waits behind the status writes of an outage.
var priorities = map[watcher.Priority]int{
	watcher.PriorityChange:    10,
	watcher.PriorityFirstRead: -10,
	watcher.PriorityFailure:   handler.LowPriority - 1,
}

// wakeups is the hub's watcher.Listener, and passes what it hears on to the controllers' queues.
type wakeups struct {
	cached, cachedPushes    cache.Cache
	items, pushes, clusters kube.Trigger
}

func (w *wakeups) Wake(user watcher.User, priority watcher.Priority) {
	if request, isPush := push.RequestFor(user); isPush {
		w.wakePush(request)
		return
	}
	w.items.Add(priorities[priority], reconcile.Request{NamespacedName: user})
}

func (w *wakeups) HealthChanged(key watcher.Key) {
	if key != watcher.Shared {
		w.clusters.Add(priorities[watcher.PriorityFirstRead], reconcile.Request{NamespacedName: key})
	}
}

func (w *wakeups) ConnectionChanged(key watcher.Key, priority watcher.Priority) {
	// The deletion of a SecretsCluster wakes its items by itself.
	if cluster := (&opv1.SecretsCluster{}); w.cached.Get(context.Background(), key, cluster) == nil {
		w.items.Add(priorities[priority], w.cached.ServedBy(context.Background(), cluster, &opv1.OnePasswordItemList{})...)
		w.pushes.Add(0, w.cachedPushes.ServedBy(context.Background(), cluster, &opv1.OnePasswordPushList{})...)
	}
}

func (w *wakeups) wakePush(request reconcile.Request) { w.pushes.Add(0, request) }

func (w *wakeups) wakeItems(requests ...reconcile.Request) { w.items.Add(0, requests...) }
