package fair

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's queue, in an Order.
type Queue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	order *Order[reconcile.Request]
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = Queue{}

// NewQueue returns the queue for a controller with so many workers. It keeps a quarter of them from any one namespace.
func NewQueue(name string, workers int, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
	order := NewOrder(func(r reconcile.Request) string { return r.Namespace }, max(workers*3/4, 1))
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: order})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: ordered})
	return Queue{workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{DelayingQueue: delaying}), order}
}

func (q Queue) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		if q.order.Raise(request, ptr.Deref(options.Priority, 0)); options.RateLimited {
			q.AddRateLimited(request)
		} else {
			q.TypedRateLimitingInterface.AddAfter(request, options.After)
		}
	}
}

func (q Queue) Add(request reconcile.Request) { q.AddAfter(request, 0) }

func (q Queue) AddAfter(request reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, request)
}

func (q Queue) GetWithPriority() (reconcile.Request, int, bool) {
	// client-go's queue would hand out all that it holds before it ends.
	if q.ShuttingDown() {
		return reconcile.Request{}, 0, true
	}
	request, stopped := q.Get()
	return request, q.order.Priority(request), stopped
}

func (q Queue) Done(request reconcile.Request) {
	q.order.Done(request)
	q.TypedRateLimitingInterface.Done(request)
}
