package watcher

import (
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
)

// task is the state of one recurring read: of the vault list, an item list, an item or a file.
type task struct {
	// busy means queued, since queuedAt, or running.
	busy     bool
	queuedAt time.Time
	// readAt is when the last successful read began.
	readAt moment

	failure      *failure.Error
	failures     int
	failingSince time.Time
	retryAt      time.Time
}

// failuresToBelieve is how many attempts must fail before a failure is more than tentative. Retries up to
// that number are not rationed.
const failuresToBelieve = 3

func (t *task) succeed(began moment) { *t = task{readAt: began} }

func (t *task) fail(f *failure.Error, began time.Time, timing Timing) {
	if t.failure == nil {
		t.failingSince = began
	}
	t.failures++
	t.retryAt = time.Now().Add(jitter(min(timing.FirstRetry<<min(t.failures-1, 20), timing.MaxRetry)))

	f.Tentative = t.failures < failuresToBelieve || time.Since(t.failingSince) < timing.Blip
	// A confirmed failure keeps its words while its reason stays, so an outage is one status write.
	if t.confirmed() {
		if t.failure.Reason == f.Reason {
			return
		}
		f.Tentative = false
	}
	t.failure = f
}

func (t *task) confirmed() bool { return t.failure != nil && !t.failure.Tentative }

// confirm ends the benefit of the doubt, and reports whether that is news.
func (t *task) confirm() bool {
	if t.failure == nil || t.confirmed() {
		return false
	}
	t.failure = &failure.Error{Reason: t.failure.Reason, Message: t.failure.Message}
	return true
}

func (t *task) confirmIfOverdue(timing Timing) bool {
	return t.failure != nil && time.Since(t.failingSince) >= timing.overdue && t.confirm()
}

// stuckIn reports whether the task has not had its turn for too long, behind reads that hang.
func (t *task) stuckIn(l *lane, timing Timing) bool {
	return t.busy && t.failure == nil && !l.working && time.Since(t.queuedAt) >= timing.overdue
}

// read is a request to Connect. It runs without the lock, and returns a function that takes in the
// result with the lock held.
type read func() (commit func() *failure.Error)

// lane runs jobs in order on up to connect.Concurrency goroutines, and has none while idle. Lists have a
// lane of their own, so that a change is noticed while a long first sync is under way.
type lane struct {
	queue   []func()
	workers int
	// working means that the last read succeeded.
	working bool
}

// try starts a task's read for a subscription unless it is under way or must wait. After the read, done
// is called with the lock held.
func (w *Watcher) try(s *subscription, l *lane, t *task, request read, done func()) {
	if t.failure != nil {
		w.lookAgain(s)
	}
	// While the poll fails it alone probes the server, so an outage costs the same for any number of items.
	if t.busy || w.poll.failure != nil || w.ctx.Err() != nil || !w.mayRetry(l, t) {
		return
	}
	t.busy, t.queuedAt = true, time.Now()
	l.queue = append(l.queue, func() {
		defer done()
		if w.poll.failure != nil {
			t.busy = false
			return
		}
		began, beganAt := w.now(), time.Now()
		w.mu.Unlock()
		commit := request()
		w.mu.Lock()
		t.busy = false
		f := commit()
		if l.working = f == nil; l.working {
			t.succeed(began)
			return
		}
		t.fail(f, beganAt, w.timing)
		if t.failures == 1 && f.Reason != opv1.ReasonItemNotFound {
			// If the whole server is down, the poll should find out and hold back the other reads.
			w.PollNow()
		}
	})
	if l.workers < connect.Concurrency {
		l.workers++
		w.running.Go(func() { w.work(l) })
	}
}

// mayRetry rations retries per connection for as long as reads keep failing.
func (w *Watcher) mayRetry(l *lane, t *task) bool {
	return t.failure == nil ||
		(!time.Now().Before(t.retryAt) && (t.failures < failuresToBelieve || l.working || w.retryBudget.Allow()))
}

func (w *Watcher) work(l *lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(l.queue) > 0 && w.ctx.Err() == nil {
		job := l.queue[0]
		l.queue[0] = nil
		l.queue = l.queue[1:]
		job()
	}
	l.workers--
}

// lookAgain advances a subscription on the next beat. While the poll fails, its recovery does that.
func (w *Watcher) lookAgain(s *subscription) {
	if w.poll.failure != nil || w.ctx.Err() != nil {
		return
	}
	w.waiting[s] = struct{}{}
	if w.beat != nil {
		return
	}
	w.beat = time.AfterFunc(w.timing.spacing(), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		due := w.waiting
		w.waiting, w.beat = set[*subscription]{}, nil
		w.advanceEach(due)
	})
}
