package watcher

import (
	"cmp"
	"context"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/snapshot"
)

// task keeps one entry of the snapshot up to date, for as long as a want depends on it.
type task struct {
	// Entry is changed only through Watcher.edit.
	*snapshot.Entry
	// reader is nil for the vault list, which the poll reads, and for an absence.
	reader
	wants wantSet
	// reads counts the good reads.
	reads int
	// required asks for a read that begins after it. refreshedAt is the time of a refresh that no read has served yet,
	// which a gateway must not answer from its cache.
	required    snapshot.Tick
	refreshedAt time.Time
	// outdated asks for any read. busy means that one is queued or running.
	outdated, busy, running bool
	// since is when the read was queued, or when the absence began.
	since time.Time
	// delay is nil for a task that may be read at once.
	delay  *delay
	charge charge
}

// delay is why and for how long a task's next read has to wait.
type delay struct {
	until time.Time
	// failures counts the attempts that have failed, of which the first began at failingSince.
	failures     int
	failingSince time.Time
	// rationed means that until is the task's place among the retries of a connection whose reads keep failing.
	rationed bool
	// postponedSince is when a gateway first answered that it is about to read the item.
	postponedSince time.Time
	// refusedBytes is the size of the reply that the quota had no room for.
	refusedBytes int
}

// reader is what differs between the tasks for an item list, an item and a file.
type reader interface {
	// note takes in what a lookup has found out, and reports whether the want may have the task read.
	note(w *Watcher, t *task, x *want, need snapshot.Need) bool
	// request returns a function that makes the request without the lock.
	request(w *Watcher, t *task) func(context.Context) reply
	explain(err error) *failure.Error
}

type reply struct {
	err error
	// size is the memory that keeping it takes.
	size int
	// store runs with the lock held, and returns a failure if the reply is unusable.
	store func(next *snapshot.Entry, began snapshot.Tick) *failure.Error
}

func (w *Watcher) newReader(need snapshot.Need) reader {
	switch need.Kind {
	case snapshot.KindList:
		return &listReader{Vault: need.Vault, listNextTick: true}
	case snapshot.KindItem:
		return &itemReader{}
	case snapshot.KindFile:
		return &fileReader{}
	}
	return nil
}

// failuresToConfirm is how many attempts must fail before a failure is more than tentative. Retries up to
// that number do not wait for a ration.
const failuresToConfirm = 3

func (t *task) due() bool { return t.outdated || t.Read < t.required || t.Failure != nil }

func (t *task) delayed() *delay {
	if t.delay == nil {
		t.delay = &delay{}
	}
	return t.delay
}

func (t *task) postponed() bool { return t.delay != nil && !t.delay.postponedSince.IsZero() }

func (t *task) confirmed() bool { return t.Failure != nil && !t.Failure.Tentative }

// refreshFor asks for a read that begins after a refresh, and reports whether that is news.
func (t *task) refreshFor(refresh snapshot.Moment) bool {
	if refresh.Tick <= t.Read || (refresh.Tick <= t.required && !refresh.Time.After(t.refreshedAt)) {
		return false
	}
	t.required, t.refreshedAt = max(t.required, refresh.Tick), later(t.refreshedAt, refresh.Time)
	t.hurryIfOlder()
	return true
}

// hurryIfOlder ends the wait for another try at an item that was served in an older version.
func (t *task) hurryIfOlder() {
	if t.Failure != nil && t.Failure.OlderVersion {
		t.delay = &delay{failures: 1, failingSince: t.delay.failingSince}
	}
}

func (w *Watcher) succeed(t *task, began snapshot.Moment) {
	e := w.edit(t)
	e.Read, e.Failure, e.Refused = began.Tick, nil, nil
	if t.reads, t.outdated, t.delay = t.reads+1, false, nil; !began.Time.Before(t.refreshedAt) {
		t.refreshedAt = time.Time{}
	}
}

// postpone has the read made again soon, and reports false if that has gone on for too long.
func (w *Watcher) postpone(t *task) bool {
	d := t.delayed()
	d.postponedSince, d.until = cmp.Or(d.postponedSince, time.Now()), time.Now().Add(2*w.timing.FirstRetry)
	return time.Since(d.postponedSince) < w.timing.Outage
}

func (w *Watcher) fail(t *task, f *failure.Error, began time.Time) {
	last := t.delayed()
	d := &delay{failures: last.failures + 1, failingSince: cmp.Or(last.failingSince, began)}
	t.delay, d.until = d, time.Now().Add(jitter(min(w.timing.FirstRetry<<min(last.failures, 20), w.timing.MaxRetry)))

	// A confirmed failure keeps its message while its reason stays, so that an outage is one status write.
	// An older version is reported as such, since the way out of it differs, and so is the time of a next try.
	confirmed := t.confirmed() && t.Refused == nil
	telling := f.OlderVersion || f.Reason != opv1.ReasonConnectUnavailable
	if !confirmed || t.Failure.Reason != f.Reason || t.Failure.OlderVersion != f.OlderVersion || (telling && f.Message != t.Failure.Message) {
		f.Tentative = !confirmed && (d.failures < failuresToConfirm || time.Since(d.failingSince) < w.timing.Grace)
		e := w.edit(t)
		e.Failure, e.Refused = f, nil
	}
}

// confirmAfter confirms a failure that has lasted for some time, however few attempts have ended by then.
func (w *Watcher) confirmAfter(t *task, lasted time.Duration) {
	if t.Failure != nil && t.Failure.Tentative && time.Since(t.delay.failingSince) >= lasted {
		w.edit(t).Failure = t.Failure.Confirmed()
	}
}
