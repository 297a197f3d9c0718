package watcher

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// resource is something that the workers read from Connect: an item list, an item or a file.
type resource interface {
	state() *task
	// request returns what fetch needs to know. It runs with the lock held.
	request() request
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
	}
	reply struct {
		index   *onepassword.Index
		item    *onepassword.Item
		content []byte
		err     error
	}
)

// workerPool reads resources in order, up to connect.Concurrency at once.
type workerPool struct {
	queue workqueue.TypedInterface[resource]
	// lastSucceeded is the result of the pool's last read.
	lastSucceeded bool
}

func newWorkerPool() *workerPool { return &workerPool{queue: workqueue.NewTyped[resource]()} }

// runWorkers starts a goroutine for each read, so that an idle connection has no workers.
func (w *Watcher) runWorkers(pool *workerPool) {
	var workers errgroup.Group
	workers.SetLimit(connect.Concurrency)
	for {
		r, stopped := pool.queue.Get()
		if stopped {
			_ = workers.Wait()
			return
		}
		workers.Go(func() error {
			defer pool.queue.Done(r)
			w.read(pool, r)
			return nil
		})
	}
}

func (w *Watcher) read(pool *workerPool, r resource) {
	var req request
	var skipped bool
	hints := connect.Hints{NoWait: true}
	w.locked(func() {
		req, skipped, hints.NotBefore = r.request(), w.paused(), r.state().refreshedAt
		req.began, req.beganTime = w.nextSequence(), time.Now()
		if skipped {
			w.endRead(r)
		}
	})
	if skipped {
		return
	}
	rep := r.fetch(connect.WithHints(w.ctx, hints), w.client, req)
	w.locked(func() {
		defer w.endRead(r)
		if errors.Is(rep.err, connect.ErrNotYet) && r.state().postpone(w.timing) {
			return
		}
		t, f := r.state(), r.store(w, req, rep)
		if pool.lastSucceeded = f == nil; f == nil {
			t.succeed(req.began, req.beganTime)
		} else if t.fail(f, req.beganTime, w.timing); t.failures == 1 && f.Reason != opv1.ReasonItemNotFound {
			// If the whole server is down, the poll should find out and pause the other reads.
			w.PollNow()
		}
		if connect.IsPause(rep.err) {
			t.confirm()
		}
	})
}

func (w *Watcher) endRead(r resource) {
	r.state().busy = false
	if w.ctx.Err() == nil {
		r.notify(w)
		w.announceHealth()
		w.wakeIdle()
	}
}

// paused reports whether reads must wait. While the poll fails it alone probes the server, so that an outage
// costs the same for any number of items.
func (w *Watcher) paused() bool { return w.poll.failure != nil || w.ctx.Err() != nil }

// enqueue queues a read for a subscription, unless it is under way or must wait.
func (w *Watcher) enqueue(s *subscription, pool *workerPool, r resource) {
	t := r.state()
	if t.failure != nil || t.postponed() {
		w.retryLater(s)
	}
	if t.busy || w.paused() || !w.mayRetry(pool, t) {
		return
	}
	t.busy, t.queuedAt = true, time.Now()
	pool.queue.Add(r)
}

// mayRetry limits the retries of a whole connection for as long as its reads keep failing.
func (w *Watcher) mayRetry(pool *workerPool, t *task) bool {
	return (t.failure == nil && !t.postponed()) ||
		(!time.Now().Before(t.retryAt) && (t.failures < failuresToConfirm || pool.lastSucceeded || w.retryBudget.Allow()))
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
