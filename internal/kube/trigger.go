package kube

import (
	"context"
	"sync/atomic"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Trigger is a source.Source that is fed from within the process.
type Trigger struct {
	queue atomic.Pointer[priorityqueue.PriorityQueue[reconcile.Request]]
}

func (t *Trigger) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	t.queue.Store(new(queue.(priorityqueue.PriorityQueue[reconcile.Request])))
	return nil
}

func (t *Trigger) String() string { return "in-process trigger" }

// Add queues requests. Events from the API server have priority 0. Until the controller has started, and
// reconciles everything anyway, requests are dropped.
func (t *Trigger) Add(priority int, requests ...reconcile.Request) {
	if queue := t.queue.Load(); queue != nil {
		(*queue).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, requests...)
	}
}
