package watcher

import (
	"cmp"
	"time"

	"github.com/secretscluster/operator/internal/snapshot"
)

// A replica that lags leaves things out, so one list that lacks something proves nothing.
const listsToBeGone = 3

// isGone reports whether an absence is final. Time must have passed as well, so that polls ahead of their tick do
// not hurry the result.
func (w *Watcher) isGone(lists int, since time.Time) bool {
	return w.cfg.Once || (lists >= listsToBeGone && time.Since(since) >= w.cfg.Interval*3/2)
}

// noteAbsence counts the last list for an absence, and asks for the next.
func (w *Watcher) noteAbsence(t *task, x *want) {
	if t.Final {
		return
	}
	list, l := w.poll, (*listReader)(nil)
	if t.Kind == snapshot.KindAbsence {
		list, l = w.listOf(t)
		l.listNextTick = true
	}
	switch {
	case list.Read == t.Read:
	case list.Read > x.since || t.Read > 0 || w.cfg.Once:
		t.reads, t.since = t.reads+1, cmp.Or(t.since, time.Now())
		e := w.edit(t)
		// The vault list keeps a vault until it is gone, so one that it lacks needs no more time.
		e.Read, e.Final = list.Read, w.isGone(t.reads, t.since) || (l == nil && list.reads-x.polls >= listsToBeGone)
	case l != nil:
		// Only a list that began after the reference was asked for can show that something is missing.
		if list.required = max(list.required, x.since); list.delay == nil {
			list.delay = &delay{until: l.listedAt.Add(w.timing.spacing())}
		}
		w.schedule(list, x.user.key.Namespace)
	case !w.paused():
		w.PollNow()
	}
}
