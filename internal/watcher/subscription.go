package watcher

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// target is an item path, or a vault and the tags of a selection.
type target struct {
	ref  onepassword.ItemRef
	tags string
	// refresher is set for a user that has asked for a refresh. It has subscriptions of its own from then on, so that
	// no other user waits for its reads or is woken by them.
	refresher User
}

// subscription follows one target for all its users.
type subscription struct {
	target
	// selection is nil for an item path.
	selection *selection
	// users is not a set, because there is usually only one, and a map of one takes ten times the memory.
	users []User
	// namespaces are those of the users.
	namespaces []string
	// synced means that one of the users has written its Secret at some time.
	synced bool
	// requested is when the path was first asked for, or last refreshed. Only a list that began later can
	// show that something is missing. After a refresh, no earlier read counts at all.
	requested   sequence
	refreshed   bool
	refreshedAt time.Time
	// pollsAtStart is the number of polls before the subscription existed.
	pollsAtStart int

	// expected is set until the path has led to an item.
	expected *expectation

	vault  *vault
	joined sequence
	entry  *entry
	// sharedTitle means that other items had the title when entry was chosen.
	sharedTitle bool
	missing     missingItem

	result result
	// hadItem means that some result has held an item.
	hadItem bool
}

// expectation is what Session.Expect was given.
type expectation struct {
	versions []opv1.ItemVersion
	at       time.Time
}

// contradicts reports whether a match may only win because the list is older than what was expected. An item that
// was created since then is followed at once.
func (e *expectation) contradicts(match onepassword.Summary, v *vault) bool {
	if e == nil || match.CreatedAt.After(e.at) || slices.ContainsFunc(e.versions, func(x opv1.ItemVersion) bool { return x.ItemID == match.ID }) {
		return false
	}
	return slices.ContainsFunc(e.versions, func(x opv1.ItemVersion) bool {
		listed, ok := v.index.Get(x.ItemID)
		return x.VaultID == v.ID && (!ok || (listed.Version > 0 && listed.Version < x.Version))
	})
}

// missingItem is the absence of a subscription's item, with the failure that explains it.
type missingItem struct {
	absence
	failure       *failure.Error
	explainedList int
	explainedAt   time.Time
}

// result is what a subscription's users get. The zero value means "pending". An item with a failure is
// the last good copy of one that cannot be read now.
type result struct {
	item *onepassword.Item
	// matches takes the place of item for a selection.
	matches                   *matches
	failure                   failure.Error
	vaultWarning, itemWarning string
}

func (r result) pending() bool { return r.item == nil && r.matches == nil && r.failure.Reason == "" }

// isOutage reports whether a failure says nothing about the item, whose last good copy is then still used.
func isOutage(f *failure.Error) bool {
	return f.Reason == opv1.ReasonConnectUnavailable || f.Reason == opv1.ReasonRateLimited
}

// withFailure adds the failure of a read that the result depends on.
func (r result) withFailure(f *failure.Error) result {
	switch {
	case f == nil:
	case f.Tentative:
		if r.pending() {
			r.failure = *f
		}
	case isOutage(f):
		r.failure = *f
	default:
		// What is revoked or deleted is not served from memory.
		return result{failure: *f}
	}
	return r
}

// after adds the state of a task that the result depends on.
func (r result) after(t *task) result {
	if t.reconsidered() {
		return result{}
	}
	return r.withFailure(t.failure)
}

// readSinceRequest reports whether a task's last read began after the subscription's request.
func (s *subscription) readSinceRequest(t *task) bool { return t.lastRead > s.requested }

// mayUse reports whether a task has a read that is recent enough for the subscription.
func (s *subscription) mayUse(t *task) bool {
	return t.reads > 0 && (!s.refreshed || s.readSinceRequest(t))
}

// requireRefresh passes a refresh on to a task that the subscription depends on.
func (s *subscription) requireRefresh(t *task) {
	if !s.refreshed {
		return
	}
	if t.require(s.requested); !s.readSinceRequest(t) && s.refreshedAt.After(t.refreshedAt) {
		t.refreshedAt = s.refreshedAt
	}
}

// busy reports whether a read is under way that may change the result.
func (s *subscription) busy() bool {
	return s.result.pending() || (s.vault != nil && s.vault.busy) || (s.entry != nil && (s.entry.busy || s.entry.postponed()))
}

// steady reports whether the subscription has its result, and nothing about it depends on the time.
func (s *subscription) steady() bool {
	if s.result.pending() || s.result.failure.Reason != "" || s.missing.firstList > 0 || s.vault.failure != nil {
		return false
	}
	e := s.entry
	if e == nil {
		return true
	}
	for _, f := range e.files {
		if f.due() {
			return false
		}
	}
	return !e.busy && !e.postponed() && e.failure == nil && !e.due()
}

func (w *Watcher) updateEach(subs sets.Set[*subscription]) {
	for s := range subs {
		w.update(s)
	}
}

// update queues the reads that a subscription needs, and wakes its users if its result has changed. It
// depends only on the current state, so it may be called at any time and any number of times.
func (w *Watcher) update(s *subscription) {
	if w.subs[s.target] != s || w.ctx.Err() != nil {
		return
	}
	last := s.result
	s.result = w.resolveVault(s).withFailure(w.poll.failure)
	if f := s.result.failure; isOutage(&f) && !f.Tentative {
		// The last good copy still repairs Secrets while a refresh cannot be carried out.
		if s.entry != nil {
			s.result.item = s.entry.item
		} else if s.selection != nil && s.selection.tooMany == nil && s.vault != nil && s.vault.index != nil {
			s.result.matches = s.selection.matches
		}
	}
	if s.vault != nil && !s.steady() {
		s.vault.restless = true
	}
	if s.result == last || s.result.pending() {
		return
	}
	priority := PriorityFailure
	if (s.result.item != nil && s.result.item != last.item) || (s.result.matches != nil && s.result.matches != last.matches) {
		priority = PriorityFirstRead
		if s.hadItem {
			priority = PriorityChange
		}
		s.hadItem = true
	}
	w.wakeEach(s.users, priority)
}
