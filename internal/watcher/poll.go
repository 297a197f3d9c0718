package watcher

import (
	"net/http"
	"slices"
	"time"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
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
		case <-w.kick:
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
	w.mu.Lock()
	began, beganAt := w.now(), time.Now()
	w.mu.Unlock()
	// This poll serves whoever has asked for one so far.
	select {
	case <-w.kick:
	default:
	}

	if expired := connect.Expired(w.cfg.Connect.Token); expired != nil {
		w.update(func() { w.poll.failure = expired })
		return time.Time{}
	}
	vaults, err := w.listVaults(beganAt)

	var retryAt time.Time
	w.update(func() {
		switch {
		case err != nil:
			w.poll.fail(connect.ExplainVaults(err), beganAt, w.timing)
			// Unlike a 403 or a 500, a 401 is not known to pass.
			if connect.StatusOf(err) == http.StatusUnauthorized && w.poll.failures >= failuresToBelieve {
				w.poll.confirm()
			}
			w.poll.confirmIfOverdue(w.timing)
			retryAt = w.poll.retryAt
		case len(vaults) == 0 && w.poll.readAt == 0 && w.emptyPolls < listsToBeGone-1:
			// With no earlier list to hold against it, an empty one is asked for again before it is believed.
			w.emptyPolls++
			retryAt = time.Now().Add(w.timing.FirstRetry)
		default:
			w.poll.succeed(began)
			w.takeVaults(vaults, tick)
		}
	})
	if wait := w.untilOverdue(beganAt); err != nil && wait > 0 && time.Until(retryAt) > wait {
		// One more attempt before the failure is called an outage.
		retryAt = time.Now().Add(wait)
	}
	return retryAt
}

// listVaults makes the request, and reports an outage meanwhile if the server keeps it waiting too long.
func (w *Watcher) listVaults(began time.Time) ([]onepassword.Vault, error) {
	waiting := true
	watchdog := time.AfterFunc(max(w.untilOverdue(began), w.timing.FirstRetry), func() {
		w.update(func() {
			if !waiting {
				return
			}
			if w.poll.failure == nil {
				w.poll.failure = connect.ExplainVaults(connect.ErrTimeout)
			}
			w.poll.confirm()
		})
	})
	vaults, err := w.client.Vaults(w.ctx)
	watchdog.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting = false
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

// update changes the connection's state and tells whomever that concerns.
func (w *Watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return
	}
	change()
	for _, s := range w.subs {
		w.advance(s)
	}
	before, after := w.announced, w.health()
	w.announced = after
	if before.Answered != after.Answered || before.Vaults != after.Vaults || value(before.Failure) != value(after.Failure) {
		w.healthChanged()
	}
}

// takeVaults stores a vault list, and marks the vaults in use whose items are due to be listed.
func (w *Watcher) takeVaults(listed []onepassword.Vault, tick bool) {
	w.polls++
	w.lastPoll = time.Now()
	present := make(set[string], len(listed))
	for _, listing := range listed {
		present[listing.ID] = struct{}{}
		delete(w.vanished, listing.ID)
		if v := w.vaults[listing.ID]; v != nil {
			w.review(v, listing, tick)
		}
	}
	for _, old := range w.vaultList {
		if _, ok := present[old.ID]; ok {
			continue
		}
		gone := w.vanished[old.ID]
		gone.note()
		if gone.final(w.cfg.Interval) {
			delete(w.vanished, old.ID)
			continue
		}
		w.vanished[old.ID] = gone
		listed = append(listed, old)
	}
	w.vaultList = slices.Clip(listed)
}

func (w *Watcher) review(v *vault, listing onepassword.Vault, tick bool) {
	moved := listing.ContentVersion != v.ContentVersion
	v.Vault = listing
	switch {
	case moved:
		// The item list may come from a replica that has yet to see the change, so it is read twice.
		v.changedAt = w.now()
		v.wanted, v.again, v.doubts = v.changedAt, true, 2
	case tick && (v.again || listing.ContentVersion == 0 || time.Now().After(v.nextList)):
		v.wanted, v.again = w.now(), false
	}
}

func value(f *failure.Error) failure.Error {
	if f == nil {
		return failure.Error{}
	}
	return *f
}
