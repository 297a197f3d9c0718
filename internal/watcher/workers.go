package watcher

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/onepassword"
)

// resource is something that the workers read from Connect: an item list, an item or a file.
type resource interface {
	state() *task
	// subscribers is empty once nothing needs the resource.
	subscribers() sets.Set[*subscription]
	// request returns what fetch needs to know. It runs with the lock held.
	request(w *Watcher) request
	// fetch runs without the lock, so it must not touch the resource.
	fetch(ctx context.Context, client *connect.Client, req request) reply
	// store takes in a reply with the lock held, and returns a failure if the reply is unusable.
	store(w *Watcher, req request, rep reply) *failure.Error
	// notify updates the subscriptions that depend on the resource, after each attempt.
	notify(w *Watcher)
}

// request and reply carry one read out of the lock and back. Each kind of resource uses the fields it needs.
type (
	request struct {
		began     sequence
		beganTime time.Time
		vault     onepassword.Vault
		summary   onepassword.Summary
		item      *onepassword.Item
		file      onepassword.File
		needs     *onepassword.Needs
		probes    []*onepassword.Item
		// size is that of the reply which is held.
		size int
	}
	reply struct {
		// index is nil where probes have shown that no list is needed.
		index   *onepassword.Index
		partial bool
		item    *onepassword.Item
		content []byte
		sum     [sha256.Size]byte
		// size is the memory that keeping it takes.
		size int
		err  error
	}
)

// workerPool reads up to connect.Concurrency resources at once, for one namespace after the other.
type workerPool struct {
	queue workqueue.TypedInterface[job]
	order *fair.Order[job]
	// lastSucceeded is the result of the pool's last read.
	lastSucceeded bool
	// rations holds when each namespace may next retry, while the reads keep failing.
	rations map[string]time.Time
}

// job is a resource in one namespace's queue. Of several namespaces, the first whose turn comes reads it.
type job struct {
	namespace string
	resource
}

func newWorkerPool() *workerPool {
	order := fair.NewOrder(func(j job) string { return j.namespace }, connect.Concurrency)
	return &workerPool{queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[job]{Queue: order}), order: order, rations: map[string]time.Time{}}
}

// runWorkers starts a goroutine for each read, so that an idle connection has no workers.
func (w *Watcher) runWorkers(pool *workerPool) {
	var workers sync.WaitGroup
	defer workers.Wait()
	// A job is taken only once there is a slot for it, so that it is the one whose turn it is then.
	for slots := make(chan struct{}, connect.Concurrency); ; {
		slots <- struct{}{}
		j, stopped := pool.queue.Get()
		if stopped {
			return
		}
		workers.Go(func() {
			w.read(pool, j.resource)
			pool.order.Done(j)
			pool.queue.Done(j)
			<-slots
		})
	}
}

func (w *Watcher) read(pool *workerPool, r resource) {
	var req request
	t, hints := r.state(), connect.Hints{NoWait: true}
	w.locked(func() {
		switch {
		case !t.busy || t.running:
		case w.paused() || len(r.subscribers()) == 0:
			w.endRead(r)
		default:
			req, hints.NotBefore, t.running = r.request(w), t.refreshedAt, true
			req.began, req.beganTime = w.nextSequence(), time.Now()
		}
	})
	if req.began == 0 {
		return
	}
	rep := r.fetch(connect.WithHints(w.ctx, hints), w.client, req)
	w.locked(func() {
		if len(r.subscribers()) > 0 {
			w.takeReply(pool, r, req, rep)
		}
		w.endRead(r)
	})
}

func (w *Watcher) takeReply(pool *workerPool, r resource, req request, rep reply) {
	t := r.state()
	if errors.Is(rep.err, connect.ErrNotYet) && t.postpone(w.timing) {
		return
	}
	next, fits := w.payer(r, rep.size)
	if t.refused = (refusal{}); rep.err == nil && !fits {
		w.refuse(r, refusal{rep.size, req.began})
		pool.lastSucceeded = true
		return
	}
	f := r.store(w, req, rep)
	if pool.lastSucceeded = f == nil; f == nil {
		t.succeed(req.began, req.beganTime)
		w.setCharge(&t.charge, next)
		clear(pool.rations)
		return
	}
	if t.fail(f, req.beganTime, w.timing); t.failures == 1 && f.Reason != opv1.ReasonItemNotFound {
		// If the whole server is down, the poll should find out and pause the other reads.
		w.PollNow()
	}
	if connect.IsPause(rep.err) {
		t.confirm()
	}
}

func (w *Watcher) endRead(r resource) {
	r.state().busy, r.state().running = false, false
	if w.ctx.Err() == nil {
		r.notify(w)
		w.announceHealth()
		w.wakeIdle()
	}
}

// paused reports whether reads must wait. While the poll fails it alone probes the server, so that an outage
// costs the same for any number of items.
func (w *Watcher) paused() bool { return w.poll.failure != nil || w.ctx.Err() != nil }

// enqueue queues a read for a subscription's namespaces, unless it is under way or must wait.
func (w *Watcher) enqueue(s *subscription, pool *workerPool, r resource) {
	t := r.state()
	if (t.failure != nil && !t.wasRefused()) || t.postponed() {
		w.retryLater(s)
	}
	if t.running || w.paused() || (!t.busy && !w.mayRetry(s, pool, r)) {
		return
	}
	if !t.busy {
		t.busy, t.queuedAt, t.rationedAt = true, time.Now(), time.Time{}
	}
	for _, namespace := range s.namespaces {
		pool.queue.Add(job{namespace, r})
	}
}

// mayRetry rations a namespace's retries, in turn, for as long as the connection's reads keep failing.
func (w *Watcher) mayRetry(s *subscription, pool *workerPool, r resource) bool {
	t, now := r.state(), time.Now()
	switch {
	case t.wasRefused():
		return w.worthRetrying(r)
	case t.failure == nil && !t.postponed():
		return true
	case now.Before(t.retryAt):
		return false
	case t.failures < failuresToConfirm || pool.lastSucceeded:
		return true
	case t.rationedAt.IsZero():
		t.rationedAt = slices.MaxFunc([]time.Time{now, pool.rations[s.namespaces[0]]}, time.Time.Compare)
		pool.rations[s.namespaces[0]] = t.rationedAt.Add(2 * w.timing.FirstRetry)
	}
	return !now.Before(t.rationedAt)
}

// retryLater updates a subscription again shortly. While the poll fails, its recovery does that.
func (w *Watcher) retryLater(s *subscription) {
	if !w.paused() {
		w.retries.AddAfter(s, w.timing.spacing())
	}
}

func (w *Watcher) retryLoop() {
	for {
		s, stopped := w.retries.Get()
		if stopped {
			return
		}
		w.locked(func() {
			w.update(s)
			w.announceHealth()
		})
		w.retries.Done(s)
	}
}
