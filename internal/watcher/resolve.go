package watcher

import (
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// The functions in this file follow a subscription's path from the vault list to the item list to the item.
// Each queues its read if that is due, and returns the result so far.

func (w *Watcher) resolveVault(s *subscription) result {
	if !s.mayUse(&w.poll) {
		return result{}
	}
	listing, warning, f := w.vaultList.Find(s.ref.Vault)
	if f != nil {
		w.leaveVault(s)
		return w.withoutVault(s, f)
	}

	v := w.joinVault(s, listing)
	if !v.covers(s) {
		v.require(s.joined)
	}
	if s.requireRefresh(&v.task); v.due() {
		w.enqueue(s, w.listWorkers, v)
	}
	if v.stuckIn(w.listWorkers, w.timing) {
		v.failure = connect.ExplainSummaries(v.Vault, connect.ErrTimeout)
	}
	v.confirmAfter(w.timing.overdue)
	var r result
	switch {
	case !s.mayUse(&v.task), !v.covers(s):
	case s.selection != nil:
		r = w.resolveTags(s, v)
	default:
		r = w.resolveTitle(s, v)
	}
	if r.item != nil || r.matches != nil {
		r.vaultWarning = warning
	}
	return r.after(&v.task)
}

func (w *Watcher) withoutVault(s *subscription, f *failure.Error) result {
	if f.Reason != opv1.ReasonVaultNotFound {
		return result{failure: *f}
	}
	if !s.readSinceRequest(&w.poll) {
		if w.poll.failure == nil {
			w.PollNow()
		}
		return result{}
	}
	f.Tentative = w.poll.reads-s.pollsAtStart < listsToBeGone
	return result{failure: *f}
}

func (w *Watcher) resolveTitle(s *subscription, v *vault) result {
	summary, warning, found := v.index.Find(s.ref.Item)
	if listed, lags := s.listLags(summary); lags {
		return w.resolveItem(s, listed, s.result.itemWarning)
	}
	if !found || s.wouldFallBack(summary) {
		// A refresh reports what its own list found.
		s.missing.confirmed = s.missing.confirmed || (!found && s.refreshed && s.entry != nil && !s.readSinceRequest(&s.entry.task))
		if !s.missing.gone(&v.task, w.cfg.Interval) {
			return w.whileMissing(s, v)
		}
		if !found {
			w.leaveEntry(s)
			return result{failure: w.notFound(s)}
		}
	}
	s.expected, s.missing, s.sharedTitle = nil, missingItem{}, v.index.Shared(s.ref.Item)
	return w.resolveItem(s, summary, warning)
}

func (w *Watcher) resolveItem(s *subscription, summary onepassword.Summary, warning string) result {
	e := w.joinEntry(s, summary)
	if s.requireRefresh(&e.task); e.outdated() {
		w.enqueue(s, w.readWorkers, e)
	} else {
		// A read that failed does not matter once nothing needs it.
		e.clearFailure()
	}
	w.readFiles(s)
	if e.stuckIn(w.readWorkers, w.timing) {
		e.failure = connect.ExplainItem(s.ref, connect.ErrTimeout)
	}
	if e.confirmAfter(w.timing.overdue); e.servedOlder() {
		e.confirmAfter(w.timing.lag())
	}
	if e.listedOlder() {
		s.vault.listNextTick = true
	}
	var r result
	if s.mayUse(&e.task) {
		r = result{item: e.item, itemWarning: warning}
	}
	return r.after(&e.task)
}

// wouldFallBack reports whether a match only wins because the item in use is missing from the list. An
// item that was newly created in its place does not count, and is followed at once.
func (s *subscription) wouldFallBack(match onepassword.Summary) bool {
	if s.entry == nil {
		return !s.refreshed && s.expected.contradicts(match, s.vault)
	}
	_, listed := s.vault.index.Get(s.entry.summary.ID)
	_, archived := s.vault.archived[s.entry.summary.ID]
	return !listed && !archived && (s.sharedTitle || !match.CreatedAt.After(s.entry.summary.CreatedAt))
}

// listLags reports whether the path leads elsewhere only because the list has an older version of the item
// in use, such as one with its former title. It returns that version too.
func (s *subscription) listLags(match onepassword.Summary) (onepassword.Summary, bool) {
	if s.entry == nil || s.entry.item == nil || match.ID == s.entry.item.ID {
		return onepassword.Summary{}, false
	}
	listed, ok := s.vault.index.Get(s.entry.item.ID)
	return listed, ok && listed.Version > 0 && listed.Version < s.entry.item.Version
}

// whileMissing is the result for an item that the list lacks, until that is final.
func (w *Watcher) whileMissing(s *subscription, v *vault) result {
	v.listNextTick = true
	switch {
	case s.entry != nil && s.entry.item != nil:
		return result{item: s.entry.item, itemWarning: s.result.itemWarning}
	case s.readSinceRequest(&v.task):
		f := w.notFound(s)
		f.Tentative = true
		return result{failure: f}
	case time.Since(v.listedAt) < w.timing.spacing():
		w.retryLater(s)
	default:
		w.enqueue(s, w.listWorkers, v)
	}
	return result{}
}

// notFound keeps its message for a while, since looking for the nearest title is slow in a large vault.
func (w *Watcher) notFound(s *subscription) failure.Error {
	if s.selection != nil {
		return *s.selection.NotFound()
	}
	if m := &s.missing; m.failure == nil || (m.explainedList != s.vault.reads && time.Since(m.explainedAt) >= w.timing.Relist) {
		m.failure, m.explainedList, m.explainedAt = s.vault.index.NotFound(s.ref), s.vault.reads, time.Now()
	}
	return *s.missing.failure
}
