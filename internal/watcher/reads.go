package watcher

import (
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/failure"

	"k8s.io/client-go/util/workqueue"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/snapshot"
)

// workerPool makes up to connect.Concurrency reads at once, for one namespace after the other.
type workerPool struct {
	queue workqueue.TypedInterface[job]
	order *fair.Order[job]
	// lastSucceeded is the result of the pool's last read.
	lastSucceeded bool
	// rations holds when each namespace may next retry, while the reads keep failing.
	rations map[string]time.Time
}

// job is a task in one namespace's queue. Of several namespaces, the first whose turn comes reads it.
type job struct {
	namespace string
	task      *task
}

func newWorkerPool() *workerPool {
	order := fair.NewOrder(func(j job) string { return j.namespace }, connect.Concurrency)
	return &workerPool{queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[job]{Queue: order}), order: order, rations: map[string]time.Time{}}
}

func (w *Watcher) poolFor(t *task) *workerPool {
	if t.Kind == snapshot.KindList {
		return w.listWorkers
	}
	return w.readWorkers
}

// paused reports whether reads must wait. While the poll fails it alone probes the server, so that an outage
// costs the same for any number of items.
func (w *Watcher) paused() bool { return w.poll.Failure != nil }

// schedule queues a task for a namespace, if it is due and need not wait.
func (w *Watcher) schedule(t *task, namespace string) {
	if !t.due() || w.paused() || (t.Refused != nil && !t.busy && !w.worthRetrying(t, namespace)) {
		return
	}
	if w.unfinished.Insert(t); !w.sweeping {
		w.sweeping = true
		w.running.Go(w.sweep)
	}
	if t.running || (!t.busy && !w.mayRetry(t, namespace)) {
		return
	}
	if !t.busy {
		t.busy, t.since = true, time.Now()
	}
	w.poolFor(t).queue.Add(job{namespace, t})
}

func (w *Watcher) scheduleForAll(t *task) {
	for namespace := range t.namespaces() {
		w.schedule(t, namespace)
	}
}

// mayRetry rations a namespace's retries, in turn, for as long as the connection's reads keep failing.
func (w *Watcher) mayRetry(t *task, namespace string) bool {
	d, pool, now := t.delay, w.poolFor(t), time.Now()
	switch {
	case d == nil, t.Refused != nil, d.rationed && pool.lastSucceeded:
		return true
	case !now.Before(d.until) && !d.rationed && d.failures >= failuresToConfirm && !pool.lastSucceeded:
		d.rationed, d.until = true, later(now, pool.rations[namespace])
		pool.rations[namespace] = d.until.Add(2 * w.timing.FirstRetry)
	}
	return !now.Before(d.until)
}

// sweep does all that depends on the time, for as long as any task is unfinished. After a pause, the poll restarts it.
func (w *Watcher) sweep() {
	for again := true; again && w.sleep(w.timing.spacing()); {
		w.change(func() {
			for t := range w.unfinished {
				if t.wants.empty() || (!t.busy && (!t.due() || t.Refused != nil)) {
					w.unfinished.Delete(t)
				} else {
					w.attendTo(t)
				}
			}
			if again = w.unfinished.Len() > 0 && !w.paused(); !again {
				w.sweeping, w.unfinished = false, sets.New[*task]()
			}
		})
	}
}

func (w *Watcher) attendTo(t *task) {
	if t.busy && t.Failure == nil && !w.poolFor(t).lastSucceeded && time.Since(t.since) >= w.timing.overdue {
		// It has waited for too long behind reads that hang.
		w.edit(t).Failure = t.explain(connect.ErrTimeout)
	}
	if w.confirmAfter(t, w.timing.overdue); t.Failure != nil && t.Failure.OlderVersion {
		w.confirmAfter(t, w.timing.lag())
	}
	if !t.busy && (t.delay == nil || t.delay.rationed || !time.Now().Before(t.delay.until)) {
		w.scheduleForAll(t)
	}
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
			w.read(j.task)
			pool.order.Done(j)
			pool.queue.Done(j)
			<-slots
		})
	}
}

func (w *Watcher) read(t *task) {
	var send func() reply
	var began snapshot.Moment
	w.change(func() {
		if !t.busy || t.running {
			return
		}
		if t.busy = !w.paused() && !t.wants.empty(); t.busy {
			request, ctx := t.request(w, t), connect.WithHints(w.ctx, connect.Hints{NoWait: true, NotBefore: t.refreshedAt})
			send, began, t.running = func() reply { return request(ctx) }, Now(), true
		}
	})
	if send == nil {
		return
	}
	rep := send()
	w.change(func() {
		if t.busy, t.running = false, false; !t.wants.empty() {
			w.take(t, rep, began)
		}
	})
}

func (w *Watcher) take(t *task, rep reply, began snapshot.Moment) {
	pool := w.poolFor(t)
	if errors.Is(rep.err, connect.ErrNotYet) && w.postpone(t) {
		return
	}
	next, fits := w.payer(t, rep.size)
	if rep.err == nil && !fits {
		pool.lastSucceeded = true
		w.refuse(t, rep.size)
		return
	}
	var f *failure.Error
	if rep.err == nil {
		f = rep.store(w.edit(t), began.Tick)
	} else if f = t.explain(rep.err); errors.Is(rep.err, connect.ErrArchived) {
		w.hide(t)
	}
	if pool.lastSucceeded = f == nil; f == nil {
		w.succeed(t, began)
		w.memory.set(&t.charge, next)
		clear(pool.rations)
		return
	}
	if w.fail(t, f, began.Time); t.delay.failures == 1 && f.Reason != opv1.ReasonItemNotFound {
		// If the whole server is down, the poll should find out and pause the other reads.
		w.PollNow()
	}
	if connect.IsPause(rep.err) {
		w.confirmAfter(t, 0)
	}
}
