package watcher

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// entry is an item in use. Its task reads the item once for all the paths that lead to it.
type entry struct {
	task
	vault   *vault
	summary onepassword.Summary
	subs    sets.Set[*subscription]
	// ref is the path that a failure names.
	ref onepassword.ItemRef

	item *onepassword.Item
	// updatedAt is what the summary said when item was read.
	updatedAt time.Time
	nextRead  time.Time
	files     map[string]*file
	// checkedList is the number of the last list after which the item was read.
	checkedList int
	// mayGoBack lets the next read return an older version than item.
	mayGoBack bool
}

func (w *Watcher) joinEntry(s *subscription, summary onepassword.Summary) *entry {
	if s.entry == nil || s.entry.summary.ID != summary.ID {
		w.leaveEntry(s)
		if s.entry = s.vault.entries[summary.ID]; s.entry == nil {
			s.entry = &entry{vault: s.vault, subs: sets.New[*subscription](), ref: s.ref}
			s.vault.entries[summary.ID] = s.entry
		}
		s.entry.subs.Insert(s)
	}
	if was := s.entry.summary; s.entry.wasRefused() && (was.Version != summary.Version || !was.UpdatedAt.Equal(summary.UpdatedAt)) {
		s.entry.require(w.nextSequence())
	}
	s.entry.summary = summary
	return s.entry
}

func (w *Watcher) leaveEntry(s *subscription) {
	if s.entry == nil {
		return
	}
	if s.entry.subs.Delete(s).Len() == 0 {
		delete(s.vault.entries, s.entry.summary.ID)
		s.entry.dropFiles(w)
	}
	w.reassign(s.entry)
	s.entry = nil
}

func (e *entry) dropFiles(w *Watcher) {
	for _, f := range e.files {
		f.drop(w)
	}
}

// outdated reports whether the item should be read.
func (e *entry) outdated() bool {
	switch {
	case e.due(), e.summary.Version > e.item.Version, time.Now().After(e.nextRead):
		return true
	case e.listedOlder():
		// Either a replica lags, or Connect has gone back for good. Reading the item tells which.
		return e.checkedList < e.vault.reads
	}
	return (e.summary.Version == 0 || e.summary.Version == e.item.Version) && e.summary.UpdatedAt.After(e.updatedAt)
}

func (e *entry) listedOlder() bool {
	return e.item != nil && e.summary.Version > 0 && e.summary.Version < e.item.Version
}

func (e *entry) servedOlder() bool {
	return e.failure != nil && e.failure.OlderVersion
}

// acceptOlder lets the next read go back, but only where that has been reported.
func (e *entry) acceptOlder() {
	if e.servedOlder() && e.confirmed() {
		e.mayGoBack, e.retryAt, e.failures = true, time.Time{}, 1
	}
}

func (e *entry) subscribers() sets.Set[*subscription] { return e.subs }

func (e *entry) request(*Watcher) request { return request{vault: e.vault.Vault, summary: e.summary} }

func (*entry) fetch(ctx context.Context, client *connect.Client, req request) reply {
	item, err := client.Item(ctx, req.vault, req.summary)
	if err != nil {
		return reply{err: err}
	}
	return reply{item: item, size: max(item.Size()-includedSize, 0)}
}

func (e *entry) store(w *Watcher, req request, rep reply) *failure.Error {
	held, item := e.item, rep.item
	if errors.Is(rep.err, connect.ErrArchived) {
		e.vault.hide(req.summary)
	}
	switch {
	case rep.err != nil:
		return connect.ExplainItem(e.ref, rep.err)
	case held == nil:
	case item.Version < held.Version && !e.mayGoBack:
		return onepassword.OlderVersion(item, held.Version)
	case item.Version == held.Version && item.Version < req.summary.Version:
		return connect.ExplainItem(e.ref, &connect.Error{Cause: fmt.Sprintf("it lists version %d but serves version %d", req.summary.Version, item.Version)})
	case item.Version == held.Version && len(item.Fields) == 0 && len(held.Fields) > 0:
		return connect.ExplainItem(e.ref, &connect.Error{Cause: "the reply lacks the item's fields"})
	}
	e.nextRead, e.checkedList, e.mayGoBack = nextDue(w.timing.Reread, held == nil), e.vault.reads, false
	switch onlyListLagged := req.summary.Version > 0 && req.summary.Version < item.Version && !e.due(); {
	case !reflect.DeepEqual(item, held):
		e.item, e.updatedAt = item, req.summary.UpdatedAt
		e.dropFiles(w)
	case !onlyListLagged:
		// Nobody needs waking, unless a file turns out to have changed.
		e.updatedAt = req.summary.UpdatedAt
		for _, f := range e.files {
			f.require(w.nextSequence())
		}
	}
	return nil
}

func (e *entry) notify(w *Watcher) { w.updateEach(e.subs) }
