package watcher

import (
	"context"
	"errors"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
)

// listReader reads the item list of a vault in use.
type listReader struct {
	onepassword.Vault
	// archived holds the version of each item that the list shows although reading it said that it is archived.
	archived map[string]int64
	// changedAt is when contentVersion last moved.
	changedAt snapshot.Tick
	// listNextTick asks for a list on the next tick, whatever contentVersion says.
	listNextTick bool
	// relistsLeft is how many more lists may be read at once if they do not show the last change.
	relistsLeft        int
	listedAt, nextList time.Time
}

// listOf returns the list that an item or an absence depends on.
func (w *Watcher) listOf(t *task) (*task, *listReader) {
	list := w.tasks[snapshot.Key{Kind: snapshot.KindList, Vault: t.Vault}]
	if list == nil {
		return nil, nil
	}
	return list, w.lists[list]
}

func (l *listReader) note(w *Watcher, t *task, _ *want, need snapshot.Need) bool {
	if t.List == nil {
		w.lists[t] = l
	}
	t.outdated = t.outdated || ((t.List == nil || need.Uncovered) && t.Refused == nil)
	return true
}

// polled takes in the vault's entry of a new vault list, and asks for the item list if that is due.
func (l *listReader) polled(t *task, listing onepassword.Vault, tick bool) {
	changed := listing.ContentVersion != l.ContentVersion
	switch l.Vault = listing; {
	case changed:
		// The item list may come from a replica that has yet to see the change, so it is read again.
		t.required = Now().Tick
		l.changedAt, l.listNextTick, l.relistsLeft = t.required, true, 2
	case tick && (l.listNextTick || listing.ContentVersion == 0 || time.Now().After(l.nextList)):
		t.required, l.listNextTick = Now().Tick, false
	}
}

func (l *listReader) explain(err error) *failure.Error { return connect.ExplainSummaries(l.Vault, err) }

func (l *listReader) request(w *Watcher, t *task) func(context.Context) reply {
	vault, probes, size := l.Vault, l.probes(w, t), t.charge.bytes
	var needs *onepassword.Needs
	if !w.cfg.Once {
		needs = needsOf(t)
	}
	return func(ctx context.Context) reply {
		var list *snapshot.List
		if !unchanged(ctx, w.client, vault, probes) {
			listed, err := w.client.List(ctx, vault.ID, needs)
			if err != nil {
				return reply{err: err}
			}
			if list = (&snapshot.List{Index: onepassword.NewIndex(listed.Summaries)}); listed.Partial {
				list.Only = needs.Lookups()
			}
			size = list.Index.Size()
		}
		return reply{size: size, store: func(next *snapshot.Entry, began snapshot.Tick) *failure.Error {
			if l.nextList = nextDue(w.timing.Relist, l.nextList.IsZero() || time.Now().Before(l.nextList)); list != nil {
				l.store(t, list, began)
				next.List = list
			} else {
				// The probes say nothing about what only former users looked up.
				next.List = &snapshot.List{Index: t.List.Index, Only: needs.Lookups(), Known: t.List.Known}
			}
			return nil
		}}
	}
}

func (l *listReader) store(t *task, list *snapshot.List, began snapshot.Tick) {
	for id, version := range l.archived {
		listed, ok := list.Index.Get(id)
		if ok && listed.Version == version && t.refreshedAt.IsZero() && (version != 0 || l.changedAt < t.Read) {
			list.Index = list.Index.Without(id)
		} else {
			delete(l.archived, id)
		}
	}
	if l.listedAt = time.Now(); t.List == nil {
		l.relistsLeft = 0
		return
	}
	list.Known = later(t.List.Known, t.List.Index.Newest())
	// Replicas that take turns could answer every poll from the one and every list from the other.
	// A partial list cannot tell, since the change may have been to an item that it lacks.
	if l.relistsLeft > 0 && list.Only == nil && t.List.Index.Same(list.Index) {
		l.relistsLeft, t.required = l.relistsLeft-1, Now().Tick
	} else if began > l.changedAt {
		l.relistsLeft = 0
	}
}

// hide takes an archived item out of its list, for as long as its version stays.
func (w *Watcher) hide(item *task) {
	if t, l := w.listOf(item); t != nil && t.List != nil {
		if l.archived == nil {
			l.archived = map[string]int64{}
		}
		listed, _ := t.List.Index.Get(item.ID)
		list := *t.List
		list.Index = list.Index.Without(listed.ID)
		l.archived[listed.ID], w.edit(t).List = listed.Version, &list
	}
}

// Of a large vault's list, only what the wants need is kept. If they need only a few items, those are read in place of
// the list, which is then read only if one of them has changed.
const (
	// maxProbed is how many items are still cheaper to read than a large list.
	maxProbed = connect.Concurrency
	// probedLists is how many of a vault's periodic lists may be skipped in a row. A list may still show that a title
	// has got a better match.
	probedLists = 10
)

func needsOf(list *task) *onepassword.Needs {
	needs := onepassword.NewNeeds()
	for x := range list.wants.all {
		if x.Selection != nil {
			needs.AddSelection(*x.Selection)
		} else {
			needs.Add(x.Path.Item)
		}
		if x.gist.Item != nil {
			needs.AddID(x.gist.Item.ID)
		}
		for _, written := range x.user.terms.Written {
			needs.AddID(written.ItemID)
		}
	}
	return needs
}

// probes returns the items to read in place of the list, or nil if the list itself is needed.
func (l *listReader) probes(w *Watcher, list *task) map[string]*onepassword.Item {
	if list.List == nil || list.List.Only == nil || list.Failure != nil || w.cfg.Connect.Gateway || time.Since(l.listedAt) > probedLists*w.timing.Relist {
		return nil
	}
	items := map[string]*onepassword.Item{}
	for x := range list.wants.all {
		// A want that is settled depends on the list and on one item that is as listed.
		if x.pending || len(x.tasks) != 2 || x.tasks[1].Kind != snapshot.KindItem {
			return nil
		}
		t := x.tasks[1]
		if items[t.ID] = t.Item; t.due() || len(items) > maxProbed || t.reader.(*itemReader).listedOlder(t) {
			return nil
		}
	}
	return items
}

var errChanged = errors.New("the item has changed")

// unchanged reports whether some items are all as they were.
func unchanged(ctx context.Context, client *connect.Client, vault onepassword.Vault, items map[string]*onepassword.Item) bool {
	var reads errgroup.Group
	for _, held := range items {
		reads.Go(func() error {
			item, err := client.Item(ctx, vault, onepassword.Summary{ID: held.ID, Title: held.Title})
			if err == nil && (item.Version == 0 || !reflect.DeepEqual(item, held)) {
				return errChanged
			}
			return err
		})
	}
	return len(items) > 0 && reads.Wait() == nil
}
