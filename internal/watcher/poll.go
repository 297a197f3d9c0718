package watcher

import (
	"cmp"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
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
func (w *Watcher) pollOnce(tick bool) (retryAt time.Time) {
	var began snapshot.Moment
	var hints connect.Hints
	var overdueAt time.Time
	w.change(func() {
		// This poll serves whoever has asked for one so far.
		select {
		case <-w.pollNow:
		default:
		}
		began, hints.NotBefore = Now(), w.poll.refreshedAt
		overdueAt = cmp.Or(w.poll.delayed().failingSince, began.Time).Add(w.timing.overdue)
		w.reconnectIfDue()
	})
	if expired := connect.Expired(w.cfg.Connect.Token); expired != nil {
		w.updatePoll(func() { w.edit(w.poll).Failure = expired })
		return retryAt
	}
	vaults, err := w.listVaults(overdueAt, hints)

	w.updatePoll(func() {
		switch {
		case err != nil:
			w.fail(w.poll, connect.ExplainVaults(err), began.Time)
			// Unlike a 403 or a 500, a 401 is not known to be transient.
			if connect.IsPause(err) || (connect.StatusOf(err) == http.StatusUnauthorized && w.poll.delay.failures >= failuresToConfirm) {
				w.confirmAfter(w.poll, 0)
			}
			w.confirmAfter(w.poll, w.timing.overdue)
			if retryAt = w.poll.delay.until; time.Now().Before(overdueAt) && retryAt.After(overdueAt) {
				// One more attempt before the failure is called an outage.
				retryAt = overdueAt
			}
		case len(vaults) == 0 && w.poll.reads == 0 && w.emptyPolls < listsToBeGone-1:
			// With no earlier list to compare it to, an empty one is asked for again before it counts.
			w.emptyPolls++
			retryAt = time.Now().Add(w.timing.FirstRetry)
		default:
			if w.succeed(w.poll, began); w.poll.reads == 1 && !w.cfg.Once {
				w.running.Go(w.upstreamLoop)
			}
			w.storeVaults(vaults, tick)
		}
	})
	return retryAt
}

// listVaults makes the request, and reports an outage meanwhile if the server keeps it waiting too long.
func (w *Watcher) listVaults(overdueAt time.Time, hints connect.Hints) ([]onepassword.Vault, error) {
	waiting := true
	watchdog := time.AfterFunc(max(time.Until(overdueAt), w.timing.FirstRetry), func() {
		w.updatePoll(func() {
			if waiting {
				w.edit(w.poll).Failure = cmp.Or(w.poll.Failure, connect.ExplainVaults(connect.ErrTimeout)).Confirmed()
			}
		})
	})
	vaults, err := w.client.Vaults(connect.WithHints(w.ctx, hints))
	watchdog.Stop()
	w.change(func() { waiting = false })
	return vaults, err
}

// updatePoll changes the entry of the vault list. Every want depends on that, but all are evaluated only after a change
// that could affect them, so that an idle poll costs the same for any number of items.
func (w *Watcher) updatePoll(apply func()) {
	w.change(func() {
		before := w.poll.Entry
		apply()
		if !ptr.Equal(before.Failure, w.poll.Failure) || (before.Vaults != nil && !before.Vaults.SameNames(w.poll.Vaults)) {
			for _, u := range w.users {
				w.outdated.Insert(u.wants...)
			}
		}
	})
}

// missingVault is how many polls have lacked a vault, and since when.
type missingVault struct {
	polls int
	since time.Time
}

// storeVaults stores a vault list. A vault that it lacks stays until that is final.
func (w *Watcher) storeVaults(listed []onepassword.Vault, tick bool) {
	present := sets.New[string]()
	for _, listing := range listed {
		present.Insert(listing.ID)
		delete(w.missingVaults, listing.ID)
		if t := w.tasks[snapshot.Key{Kind: snapshot.KindList, Vault: listing.ID}]; t != nil {
			if w.lists[t].polled(t, listing, tick); t.due() {
				w.scheduleForAll(t)
			}
		}
	}
	for _, old := range w.poll.Vaults.All() {
		if present.Has(old.ID) {
			continue
		}
		missing := w.missingVaults[old.ID]
		if missing.polls, missing.since = missing.polls+1, cmp.Or(missing.since, time.Now()); w.isGone(missing.polls, missing.since) {
			delete(w.missingVaults, old.ID)
		} else {
			w.missingVaults[old.ID], listed = missing, append(listed, old)
		}
	}
	vaults := onepassword.NewVaults(listed, w.cfg.Vaults)
	if !vaults.SameNames(w.poll.Vaults) {
		w.state.Renames++
	}
	w.edit(w.poll).Vaults = vaults
	w.state.Answered, w.state.Vaults, w.state.LastPoll = true, w.poll.Vaults.Allowed(), time.Now()
}
