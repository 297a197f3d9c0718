package fair

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's queue, in an Order.
type Queue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	ready *readyQueue
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = Queue{}

// readyQueue holds the work that is due. Only the delaying queue calls its Add, when a delay has ended.
type readyQueue struct {
	workqueue.TypedInterface[reconcile.Request]
	order *Order[reconcile.Request]

	mu sync.Mutex
	// delayed holds the priorities of the work that is not due yet.
	delayed map[reconcile.Request]int
}

func (q *readyQueue) delay(request reconcile.Request, priority int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if known, has := q.delayed[request]; !has || known < priority {
		q.delayed[request] = priority
	}
}

func (q *readyQueue) Add(request reconcile.Request) {
	q.mu.Lock()
	priority := q.delayed[request]
	delete(q.delayed, request)
	q.mu.Unlock()
	q.add(request, priority)
}

func (q *readyQueue) add(request reconcile.Request, priority int) {
	q.order.Raise(request, priority)
	q.TypedInterface.Add(request)
}

// NewQueue returns the queue for a controller with so many workers. It keeps a quarter of them from any one namespace.
func NewQueue(name string, workers int, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
	order := NewOrder(func(r reconcile.Request) string { return r.Namespace }, max(workers*3/4, 1))
	ready := &readyQueue{
		TypedInterface: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: order}),
		order:          order, delayed: map[reconcile.Request]int{},
	}
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: ready})
	return Queue{workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{DelayingQueue: delaying}), ready}
}

func (q Queue) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	priority := ptr.Deref(options.Priority, 0)
	for _, request := range requests {
		switch {
		case options.RateLimited:
			q.ready.delay(request, priority)
			q.AddRateLimited(request)
		case options.After > 0:
			q.ready.delay(request, priority)
			q.TypedRateLimitingInterface.AddAfter(request, options.After)
		default:
			q.ready.add(request, priority)
		}
	}
}

func (q Queue) Add(request reconcile.Request) { q.ready.add(request, 0) }

func (q Queue) AddAfter(request reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, request)
}

// Len returns how much work is due, including that which must wait for its namespace.
func (q Queue) Len() int { return q.ready.order.Queued() }

func (q Queue) GetWithPriority() (reconcile.Request, int, bool) {
	// client-go's queue would hand out all that it holds before it ends.
	if q.ShuttingDown() {
		return reconcile.Request{}, 0, true
	}
	request, stopped := q.Get()
	return request, q.ready.order.Priority(request), stopped
}

func (q Queue) Done(request reconcile.Request) {
	q.ready.order.Done(request)
	q.TypedRateLimitingInterface.Done(request)
}
