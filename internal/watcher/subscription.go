package watcher

import (
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// subscription follows one item path for all who use it.
type subscription struct {
	ref   onepassword.ItemRef
	users set[User]
	// createdAt bounds "not found": that is only said of a list that was begun later.
	createdAt    moment
	createdPolls int
	// forcedAt bounds everything: no read that was begun earlier counts.
	forcedAt moment

	vault *vault
	entry *entry
	// contested means that other items had the title when entry was chosen.
	contested bool
	missing   absence
	lastList  moment

	answer   answer
	answered bool
}

// answer is what a subscription's users get. The zero value means "pending". An item with a failure is
// the last good copy of one that cannot be read now.
type answer struct {
	item                      *onepassword.Item
	failure                   failure.Error
	vaultWarning, itemWarning string
}

func (a answer) pending() bool { return a.item == nil && a.failure.Reason == "" }

// despite adds the failure of a read that the answer depends on.
func (a answer) despite(f *failure.Error) answer {
	switch {
	case f == nil:
	case f.Tentative:
		if a.pending() {
			a.failure = *f
		}
	case f.Reason == opv1.ReasonConnectUnavailable:
		a.failure = *f
	default:
		// What is revoked or deleted is not served from memory.
		return answer{failure: *f}
	}
	return a
}

func (w *Watcher) advanceEach(subs set[*subscription]) {
	for s := range subs {
		w.advance(s)
	}
}

// advance starts the reads that a subscription needs, and wakes its users if its answer has changed. It
// looks only at the state, so it may be called at any time and as often as is convenient.
func (w *Watcher) advance(s *subscription) {
	if w.subs[s.ref] != s || w.ctx.Err() != nil {
		return
	}
	last := s.answer
	s.answer = w.resolveVault(s).despite(w.poll.failure)
	if f := s.answer.failure; f.Reason == opv1.ReasonConnectUnavailable && !f.Tentative && s.entry != nil {
		// A refresh that cannot be carried out does not keep the last good copy from repairing Secrets.
		s.answer.item = s.entry.item
	}
	if s.answer == last || s.answer.pending() {
		return
	}
	news := Trouble
	if s.answer.item != nil && s.answer.item != last.item {
		news = FirstAnswer
		if s.answered {
			news = Change
		}
		s.answered = true
	}
	w.wakeEach(s.users, news)
}

func (w *Watcher) wakeEach(users set[User], news News) {
	for key := range users {
		w.users[key].woken = true
		w.wake(key, news)
	}
}

func (w *Watcher) resolveVault(s *subscription) answer {
	if w.poll.readAt <= s.forcedAt {
		return answer{}
	}
	listing, warning, f := onepassword.FindVault(w.vaultList, w.cfg.Vaults, s.ref.Vault)
	if f != nil {
		w.leaveVault(s)
		if f.Reason == opv1.ReasonVaultNotFound {
			if w.poll.readAt < s.createdAt {
				if w.poll.failure == nil {
					w.PollNow()
				}
				return answer{}
			}
			f.Tentative = w.polls-s.createdPolls < listsToBeGone
		}
		return answer{failure: *f}
	}

	v := w.joinVault(s, listing)
	v.wanted = max(v.wanted, s.forcedAt)
	if v.readAt < v.wanted {
		w.listItems(s, v)
	}
	if v.stuckIn(&w.lists, w.timing) {
		v.failure = connect.ExplainSummaries(v.Vault, connect.ErrTimeout)
	}
	v.confirmIfOverdue(w.timing)
	var a answer
	if v.readAt > s.forcedAt {
		a = w.resolveItem(s, v)
	}
	if a.item != nil {
		a.vaultWarning = warning
	}
	return a.despite(v.failure)
}

func (w *Watcher) resolveItem(s *subscription, v *vault) answer {
	summary, warning, found := v.index.Find(s.ref.Item)
	newList := s.lastList != v.readAt
	s.lastList = v.readAt

	if s.listLags(summary) {
		v.again = true
		return w.whileMissing(s, v)
	}
	if !found || s.wouldFallBack(summary) {
		if newList {
			s.missing.note()
		}
		// A refresh is told what its own list found.
		asked := !found && s.entry != nil && s.entry.readAt < s.forcedAt
		if !asked && !s.missing.final(w.cfg.Interval) {
			v.again = true
			return w.whileMissing(s, v)
		}
		if !found {
			w.leaveEntry(s)
			s.missing = absence{lists: listsToBeGone}
			return answer{failure: *onepassword.ItemNotFound(s.ref)}
		}
	}
	s.missing, s.contested = absence{}, v.index.Contested(s.ref.Item)

	e := w.joinEntry(s, summary)
	if e.outdated(v) || e.readAt < s.forcedAt {
		w.readItem(s, e)
	} else {
		// A read that failed is of no concern once nothing asks for it.
		e.failure, e.failures = nil, 0
	}
	w.readFiles(s, e)
	if e.stuckIn(&w.reads, w.timing) {
		e.failure = connect.ExplainItem(s.ref, connect.ErrTimeout)
	}
	e.confirmIfOverdue(w.timing)
	var a answer
	if e.readAt > s.forcedAt || (s.forcedAt == 0 && e.item != nil) {
		a = answer{item: e.item, itemWarning: warning}
	}
	return a.despite(e.failure)
}

// wouldFallBack reports whether a match only wins because the item in use is missing from the list. An
// item that was made anew in its place does not count, and is followed at once.
func (s *subscription) wouldFallBack(match onepassword.Summary) bool {
	if s.entry == nil {
		return false
	}
	_, listed := s.vault.index.Get(s.entry.summary.ID)
	return !listed && (s.contested || !match.CreatedAt.After(s.entry.summary.CreatedAt))
}

// listLags reports whether the path leads elsewhere only because the list has the item in use as it was
// before, such as under its former title.
func (s *subscription) listLags(match onepassword.Summary) bool {
	if s.entry == nil || s.entry.item == nil || match.ID == s.entry.item.ID {
		return false
	}
	listed, ok := s.vault.index.Get(s.entry.item.ID)
	return ok && listed.Version > 0 && listed.Version < s.entry.item.Version
}

// whileMissing answers for an item that is not in the list, but has not been missing for long.
func (w *Watcher) whileMissing(s *subscription, v *vault) answer {
	if s.entry != nil && s.entry.item != nil {
		return answer{item: s.entry.item, itemWarning: s.answer.itemWarning}
	}
	if v.readAt < s.createdAt {
		if time.Since(v.listedAt) < w.timing.spacing() {
			w.lookAgain(s)
		} else {
			w.listItems(s, v)
		}
		return answer{}
	}
	f := onepassword.ItemNotFound(s.ref)
	f.Tentative = true
	return answer{failure: *f}
}

// busy reports whether a read is under way that may change the answer.
func (s *subscription) busy() bool {
	return s.answer.pending() || (s.vault != nil && s.vault.busy) || (s.entry != nil && s.entry.busy)
}
