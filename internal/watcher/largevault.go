package watcher

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Of a large vault's list, only what the subscriptions need is kept. If they need only a few items, those are read in
// place of the list, which is then read only if one of them has changed.

const (
	// maxProbed is how many items are still cheaper to read than a large list.
	maxProbed = connect.Concurrency
	// probedLists is how many of a vault's periodic lists may be skipped in a row. A list may still show that a title
	// has got a better match.
	probedLists = 10
)

// needs returns what the vault's subscriptions look up in its list.
func (v *vault) needs() *onepassword.Needs {
	needs := onepassword.NewNeeds(slices.Collect(maps.Keys(v.entries))...)
	for s := range v.subs {
		if needs.Add(s.ref.Item); s.selection != nil {
			needs.AddSelection(s.selection.Selection)
			needs.Add(slices.Collect(maps.Keys(s.selection.newest))...)
		}
		for i := 0; s.expected != nil && i < len(s.expected.versions); i++ {
			needs.Add(s.expected.versions[i].ItemID)
		}
	}
	return needs
}

// covers reports whether the index can answer for a subscription.
func (v *vault) covers(s *subscription) bool {
	if !v.partial || v.indexRead > s.joined {
		return true
	}
	_, byID := v.index.Get(s.ref.Item)
	return byID
}

// probes returns the items to read in place of the list, or nil if the list itself is needed.
func (v *vault) probes(w *Watcher) []*onepassword.Item {
	if !v.partial || v.failure != nil || len(v.entries) > maxProbed || w.cfg.Connect.Gateway || time.Since(v.listedAt) > probedLists*w.timing.Relist {
		return nil
	}
	for s := range v.subs {
		if !s.steady() || s.entry == nil || !v.covers(s) || !s.mayUse(&v.task) || s.entry.listedOlder() {
			return nil
		}
	}
	var items []*onepassword.Item
	for _, e := range v.entries {
		items = append(items, e.item)
	}
	return items
}

var errChanged = errors.New("the item has changed")

// unchanged reports whether some items are all as they were.
func unchanged(ctx context.Context, client *connect.Client, vault onepassword.Vault, items []*onepassword.Item) bool {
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
