package watcher

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
)

func (w *Watcher) pollLoop() {
	nextTick := time.Now()
	for {
		began := time.Now()
		tick := !began.Before(nextTick)
		if tick {
			nextTick = began.Add(w.cfg.Interval)
		}
		next := nextTick
		if retryAt := w.pollOnce(tick); !retryAt.IsZero() {
			next = retryAt
		}

		select {
		case <-w.ctx.Done():
			return
		case <-time.After(time.Until(next)):
			continue
		case <-w.pollNow:
		}
		select {
		case <-w.ctx.Done():
			return
		case <-time.After(min(time.Until(began.Add(w.timing.spacing())), time.Until(next))):
		}
	}
}

// pollOnce lists the vaults. It returns when to try again, if that is not the next tick.
func (w *Watcher) pollOnce(tick bool) time.Time {
	var began sequence
	var hints connect.Hints
	var beganAt time.Time
	w.locked(func() {
		began, beganAt, hints.NotBefore = w.nextSequence(), time.Now(), w.poll.refreshedAt
		w.reconnectIfDue()
	})
	// This poll serves whoever has asked for one so far.
	select {
	case <-w.pollNow:
	default:
	}

	if expired := connect.Expired(w.cfg.Connect.Token); expired != nil {
		w.updatePoll(func() { w.poll.failure = expired })
		return time.Time{}
	}
	vaults, err := w.listVaults(beganAt, hints)

	var retryAt time.Time
	w.updatePoll(func() {
		switch {
		case err != nil:
			w.poll.fail(connect.ExplainVaults(err), beganAt, w.timing)
			// Unlike a 403 or a 500, a 401 is not known to be transient.
			if connect.IsPause(err) || (connect.StatusOf(err) == http.StatusUnauthorized && w.poll.failures >= failuresToConfirm) {
				w.poll.confirm()
			}
			w.poll.confirmAfter(w.timing.overdue)
			retryAt = w.poll.retryAt
		case len(vaults) == 0 && w.poll.reads == 0 && w.emptyPolls < listsToBeGone-1:
			// With no earlier list to compare it to, an empty one is asked for again before it counts.
			w.emptyPolls++
			retryAt = time.Now().Add(w.timing.FirstRetry)
		default:
			if w.poll.succeed(began, beganAt); w.poll.reads == 1 {
				w.running.Go(w.upstreamLoop)
			}
			w.storeVaults(vaults, tick)
		}
	})
	if wait := w.untilOverdue(beganAt); err != nil && wait > 0 && time.Until(retryAt) > wait {
		// One more attempt before the failure is called an outage.
		retryAt = time.Now().Add(wait)
	}
	return retryAt
}

// listVaults makes the request, and reports an outage meanwhile if the server keeps it waiting too long.
func (w *Watcher) listVaults(began time.Time, hints connect.Hints) ([]onepassword.Vault, error) {
	waiting := true
	watchdog := time.AfterFunc(max(w.untilOverdue(began), w.timing.FirstRetry), func() {
		w.updatePoll(func() {
			if !waiting {
				return
			}
			if w.poll.failure == nil {
				w.poll.failure = connect.ExplainVaults(connect.ErrTimeout)
			}
			w.poll.confirm()
		})
	})
	vaults, err := w.client.Vaults(connect.WithHints(w.ctx, hints))
	watchdog.Stop()
	w.locked(func() { waiting = false })
	return vaults, err
}

func (w *Watcher) untilOverdue(began time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.poll.failure != nil {
		began = w.poll.failingSince
	}
	return time.Until(began.Add(w.timing.overdue))
}

// updatePoll changes the state of the poll, on which every subscription depends.
func (w *Watcher) updatePoll(change func()) {
	w.locked(func() {
		if w.ctx.Err() != nil {
			return
		}
		failed, reads, listed := w.poll.failure != nil, w.poll.reads, w.vaultList
		change()
		w.afterPoll(failed || w.poll.failure != nil || reads == 0 || !listed.SameNames(w.vaultList))
		w.announceHealth()
		w.wakeIdle()
	})
}

// afterPoll updates all subscriptions, or else only those that it could change, so that an idle poll costs the same
// for any number of items.
func (w *Watcher) afterPoll(all bool) {
	w.updateEach(w.homeless.Clone())
	for _, v := range slices.Collect(maps.Values(w.vaults)) {
		if all || v.restless || v.busy {
			v.restless = false
			w.updateEach(v.subs)
		} else if v.due() {
			w.queueList(v)
		}
	}
}

// queueList queues a vault's list for each namespace that uses it. Its subscriptions are updated after the read.
func (w *Watcher) queueList(v *vault) {
	queued := sets.New[string]()
	for s := range v.subs {
		if !queued.HasAll(s.namespaces...) {
			queued.Insert(s.namespaces...)
			w.enqueue(s, w.listWorkers, v)
		}
	}
}

// storeVaults stores a vault list. A vault that it lacks stays until that is final.
func (w *Watcher) storeVaults(listed []onepassword.Vault, tick bool) {
	w.lastPollTime = time.Now()
	present := sets.New[string]()
	for _, listing := range listed {
		present.Insert(listing.ID)
		delete(w.missingVaults, listing.ID)
		if v := w.vaults[listing.ID]; v != nil {
			v.polled(w, listing, tick)
		}
	}
	for _, old := range w.vaultList.All() {
		if present.Has(old.ID) {
			continue
		}
		missing := w.missingVaults[old.ID]
		if missing.gone(&w.poll, w.cfg.Interval) {
			delete(w.missingVaults, old.ID)
			continue
		}
		w.missingVaults[old.ID] = missing
		listed = append(listed, old)
	}
	w.vaultList = onepassword.NewVaults(listed, w.cfg.Vaults)
}
