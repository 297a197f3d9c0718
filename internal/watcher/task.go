package watcher

import (
	"cmp"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// sequence is the Watcher's one logical clock. It orders the starts of reads and the requests for them, to
// answer one question: did this read begin after that request?
type sequence uint64

func (w *Watcher) nextSequence() sequence {
	w.sequence++
	return w.sequence
}

// task is the state of one recurring read: of the vault list, an item list, an item or a file.
type task struct {
	// lastRead is when the last successful read began, and reads counts the successful reads.
	lastRead sequence
	reads    int
	// required is when a new read was last asked for.
	required sequence
	// refreshedAt is the time of the last refresh, which a gateway must not answer from its cache.
	refreshedAt time.Time
	// postponedSince is when a gateway first answered that it is about to read the item.
	postponedSince time.Time

	// busy means that a read is running, or has been in the queue since queuedAt.
	busy, running bool
	queuedAt      time.Time

	failure      *failure.Error
	failures     int
	failingSince time.Time
	retryAt      time.Time
	// rationedAt is the task's place among the retries of a connection whose reads keep failing.
	rationedAt time.Time

	// charge is the memory of the last good read.
	charge  charge
	refused refusal
}

// failuresToConfirm is how many attempts must fail before a failure is more than tentative. Retries up to
// that number do not wait for a ration.
const failuresToConfirm = 3

func (t *task) state() *task { return t }

// require asks for a read that begins after the given point.
func (t *task) require(after sequence) { t.required = max(t.required, after) }

func (t *task) due() bool { return t.reads == 0 || t.lastRead < t.required }

func (t *task) succeed(began sequence, beganAt time.Time) {
	if t.lastRead = began; !beganAt.Before(t.refreshedAt) {
		t.refreshedAt = time.Time{}
	}
	t.reads++
	t.clearFailure()
}

func (t *task) clearFailure() {
	t.failure, t.failures, t.postponedSince, t.refused = nil, 0, time.Time{}, refusal{}
}

func (t *task) wasRefused() bool { return t.refused.began > 0 }

// reconsidered reports whether a refusal is in doubt, as when a namespace with room has joined.
func (t *task) reconsidered() bool { return t.wasRefused() && t.busy }

func (t *task) postponed() bool { return !t.postponedSince.IsZero() }

// postpone has the read made again soon, and reports false if that has gone on for too long.
func (t *task) postpone(timing Timing) bool {
	t.postponedSince, t.retryAt = cmp.Or(t.postponedSince, time.Now()), time.Now().Add(2*timing.FirstRetry)
	return time.Since(t.postponedSince) < timing.Outage
}

func (t *task) fail(f *failure.Error, began time.Time, timing Timing) {
	if t.failure == nil {
		t.failingSince = began
	}
	t.failures, t.postponedSince = t.failures+1, time.Time{}
	t.retryAt = time.Now().Add(jitter(min(timing.FirstRetry<<min(t.failures-1, 20), timing.MaxRetry)))

	// A confirmed failure keeps its message while its reason stays, so that an outage is one status write.
	// An older version is reported as such, since the way out of it differs, and so is the time of a next try.
	telling := f.OlderVersion || f.Reason != opv1.ReasonConnectUnavailable
	if !t.confirmed() || t.failure.Reason != f.Reason || (telling && f.Message != t.failure.Message) {
		f.Tentative = !t.confirmed() && (t.failures < failuresToConfirm || time.Since(t.failingSince) < timing.Grace)
		t.failure = f
	}
}

func (t *task) confirmed() bool { return t.failure != nil && !t.failure.Tentative }

// confirm makes a tentative failure final.
func (t *task) confirm() {
	if t.failure != nil && t.failure.Tentative {
		t.failure = t.failure.Confirmed()
	}
}

// confirmAfter confirms a failure that has lasted for some time, however few attempts have ended by then.
func (t *task) confirmAfter(lasted time.Duration) {
	if time.Since(t.failingSince) >= lasted {
		t.confirm()
	}
}

// stuckIn reports whether the task has waited for too long behind reads that hang.
func (t *task) stuckIn(pool *workerPool, timing Timing) bool {
	return t.busy && t.failure == nil && !pool.lastSucceeded && time.Since(t.queuedAt) >= timing.overdue
}
