package watcher

import (
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// vault is a vault in use, with its item list.
type vault struct {
	onepassword.Vault
	task
	index   *onepassword.Index
	subs    set[*subscription]
	entries map[string]*entry

	// wanted is the moment after which a list must have begun. again asks for one more on the next tick.
	wanted moment
	again  bool
	// changedAt is when contentVersion was last seen to move.
	changedAt moment
	// doubts is how many more lists may be asked for at once if they show nothing of that change.
	doubts             int
	listedAt, nextList time.Time
}

// entry is an item in use. It is read once for all the paths that lead to it.
type entry struct {
	task
	summary onepassword.Summary
	subs    set[*subscription]

	item *onepassword.Item
	// updatedAt is what the summary said when item was read.
	updatedAt time.Time
	nextRead  time.Time
	files     map[string]*file
}

// file is a file that some user needs, of one version of an item.
type file struct {
	onepassword.File
	task
	entry   *entry
	content []byte
	users   set[User]
}

func (w *Watcher) joinVault(s *subscription, listing onepassword.Vault) *vault {
	if s.vault != nil && s.vault.ID == listing.ID {
		return s.vault
	}
	w.leaveVault(s)
	v := w.vaults[listing.ID]
	if v == nil {
		v = &vault{Vault: listing, subs: set[*subscription]{}, entries: map[string]*entry{}, wanted: w.now(), again: true}
		w.vaults[v.ID] = v
	}
	v.subs[s], s.vault = struct{}{}, v
	return v
}

func (w *Watcher) leaveVault(s *subscription) {
	if s.vault == nil {
		return
	}
	w.leaveEntry(s)
	if delete(s.vault.subs, s); len(s.vault.subs) == 0 {
		delete(w.vaults, s.vault.ID)
	}
	s.vault, s.missing = nil, absence{}
}

func (w *Watcher) joinEntry(s *subscription, summary onepassword.Summary) *entry {
	if s.entry == nil || s.entry.summary.ID != summary.ID {
		w.leaveEntry(s)
		if s.entry = s.vault.entries[summary.ID]; s.entry == nil {
			s.entry = &entry{subs: set[*subscription]{}}
			s.vault.entries[summary.ID] = s.entry
		}
		s.entry.subs[s] = struct{}{}
	}
	s.entry.summary = summary
	return s.entry
}

func (w *Watcher) leaveEntry(s *subscription) {
	if s.entry == nil {
		return
	}
	if delete(s.entry.subs, s); len(s.entry.subs) == 0 {
		delete(s.vault.entries, s.entry.summary.ID)
	}
	s.entry = nil
}

// after returns when a recurring read is next due. The first time is drawn, which spreads all later ones.
func after(period time.Duration, first bool) time.Time {
	if first {
		period = jitter(period)
	}
	return time.Now().Add(period)
}

func (w *Watcher) listItems(s *subscription, v *vault) {
	listing := v.Vault
	w.try(s, &w.lists, &v.task, func() func() *failure.Error {
		summaries, err := w.client.Summaries(w.ctx, listing.ID)
		index := onepassword.NewIndex(summaries)
		return func() *failure.Error {
			if err != nil {
				return connect.ExplainSummaries(listing, err)
			}
			v.nextList = after(w.timing.Relist, v.nextList.IsZero() || time.Now().Before(v.nextList))
			// Replicas that take turns could answer every poll from the one and every list from the other.
			if v.doubts--; v.doubts >= 0 && v.index != nil && v.index.Same(index) {
				v.wanted = w.now()
			} else {
				v.doubts = 0
			}
			v.index, v.listedAt = index, time.Now()
			return nil
		}
	}, func() { w.advanceEach(v.subs) })
}

// outdated reports whether the item should be read. A summary that is older than the item is a replica
// lagging, and no reason to.
func (e *entry) outdated(v *vault) bool {
	switch {
	case e.item == nil, e.summary.Version > e.item.Version, time.Now().After(e.nextRead):
		return true
	case e.summary.Version == 0:
		return e.readAt < v.changedAt || e.summary.UpdatedAt.After(e.updatedAt)
	}
	return e.summary.Version == e.item.Version && e.summary.UpdatedAt.After(e.updatedAt)
}

func (w *Watcher) readItem(s *subscription, e *entry) {
	listing, summary, ref := s.vault.Vault, e.summary, s.ref
	w.try(s, &w.reads, &e.task, func() func() *failure.Error {
		item, err := w.client.Item(w.ctx, listing, summary)
		return func() *failure.Error {
			switch {
			case err != nil:
				return connect.ExplainItem(ref, err)
			case e.item != nil && item.Version < e.item.Version:
				return OlderVersion(item, e.item.Version)
			case e.item != nil && item.Version == e.item.Version && item.Version < summary.Version:
				return OlderVersion(item, summary.Version)
			case e.item != nil && item.Version == e.item.Version && len(item.Fields) == 0 && len(e.item.Fields) > 0:
				return connect.ExplainItem(ref, &connect.Error{Cause: "the reply lacks the item's fields"})
			}
			e.nextRead = after(w.timing.Reread, e.item == nil)
			e.item, e.updatedAt, e.files = item, summary.UpdatedAt, nil
			return nil
		}
	}, func() { w.advanceEach(e.subs) })
}

// OlderVersion is the failure for an item that Connect serves in an older version than is known to exist.
func OlderVersion(item *onepassword.Item, known int64) *failure.Error {
	return failure.New(opv1.ReasonConnectUnavailable,
		"Connect serves version %d of item %q, which has reached version %d; check that every Connect pod syncs with 1Password",
		item.Version, item.Title, known)
}

func (w *Watcher) readFiles(s *subscription, e *entry) {
	for _, f := range e.files {
		if f.readAt != 0 {
			continue
		}
		if f.confirmIfOverdue(w.timing) {
			w.wakeEach(f.users, Trouble)
		}
		item, before := e.item, value(f.failure)
		w.try(s, &w.reads, &f.task, func() func() *failure.Error {
			content, err := w.client.File(w.ctx, item, f.File)
			return func() *failure.Error {
				if err != nil {
					return connect.ExplainFile(item, f.File, err)
				}
				f.content = content
				return nil
			}
		}, func() {
			switch {
			case f.readAt != 0:
				w.wakeEach(f.users, Change)
			case value(f.failure) != before:
				w.wakeEach(f.users, Trouble)
			}
			w.advanceEach(e.subs)
		})
	}
}
