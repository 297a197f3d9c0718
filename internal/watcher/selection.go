package watcher

import (
	"fmt"
	"slices"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// selection is the part of a subscription that follows a vault's tagged items, in place of one item. It only
// knows their IDs. A session reads each through a subscription of its own, so the rules for an item that is
// missing or older are the same as for any other.
type selection struct {
	onepassword.Selection
	// matches is what the list index selects. It is replaced only when it differs.
	matches *matches
	index   *onepassword.Index
	tooMany *failure.Error
	// newest holds the highest version of each item that was ever selected. A replica that lags would otherwise
	// bring back an item that has lost its tag.
	newest map[string]int64
}

// matches is the IDs of a selection's items. It is never changed.
type matches struct{ ids []string }

func (w *Watcher) resolveTags(s *subscription, v *vault) result {
	s.selection.follow(v.index)
	switch sel := s.selection; {
	case sel.tooMany != nil:
		return result{failure: *sel.tooMany}
	case len(sel.matches.ids) > 0:
		s.missing = missingItem{}
	case !s.missing.gone(&v.task, w.cfg.Interval):
		r := w.whileMissing(s, v)
		if !r.pending() {
			r.matches = sel.matches
		}
		return r
	default:
		return result{matches: sel.matches, failure: *sel.NotFound()}
	}
	return result{matches: s.selection.matches}
}

// follow takes in an item list. It is called on every poll, and does its work once for each list.
func (sel *selection) follow(index *onepassword.Index) {
	if sel.index == index {
		return
	}
	for id, version := range sel.newest {
		listed, _ := index.Get(id)
		sel.newest[id] = max(version, listed.Version)
	}
	var selected []onepassword.Summary
	sel.index = index
	selected, sel.tooMany = index.Select(sel.Selection)
	var ids []string
	for _, summary := range selected {
		if summary.Version >= sel.newest[summary.ID] || summary.Version == 0 {
			sel.newest[summary.ID], ids = summary.Version, append(ids, summary.ID)
		}
	}
	if sel.matches == nil || !slices.Equal(ids, sel.matches.ids) {
		sel.matches = &matches{ids: ids}
	}
}

// Tagged returns the items that may belong to a selection: those that the list shows with its tags, and those
// which the user had and of which the list may only lag. Each item's own tags say whether it belongs.
func (s *Session) Tagged(selection onepassword.Selection) ([]*onepassword.Item, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	sub := s.subscribe(target{ref: onepassword.ItemRef{Vault: selection.Vault}, tags: fmt.Sprintf("%q", selection.Tags)}, &selection)
	r := sub.result
	switch {
	case r.pending():
		return nil, failure.ErrPending
	case r.matches == nil || sub.vault == nil:
		return nil, &r.failure
	}
	s.note(r)

	index := sub.vault.index
	for _, written := range s.Written {
		if listed, _ := index.Get(written.ItemID); listed.Version > written.Version && !slices.Contains(r.matches.ids, written.ItemID) {
			s.Lacking = append(s.Lacking, opv1.ItemVersion{VaultID: written.VaultID, ItemID: written.ItemID, Version: listed.Version})
		}
	}
	var items []*onepassword.Item
	var errs []error
	for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.matches.ids, s.unconfirmed(sub.vault))))) {
		item, err := s.item(onepassword.ItemRef{Vault: selection.Vault, Item: id})
		_, listed := index.Get(id)
		switch f := failure.From(err); {
		case err == nil && slices.ContainsFunc(s.Untagged, func(v opv1.ItemVersion) bool { return v.ItemID == id && item.Version < v.Version }):
		case err == nil:
			items = append(items, item)
		case listed || f == nil || f.Reason != opv1.ReasonItemNotFound:
			errs = append(errs, err)
		case f.Tentative:
			// It is not yet known whether it is gone.
			errs = append(errs, failure.ErrPending)
		}
	}
	if err := failure.Join(errs...); err != nil || len(items) > 0 || r.failure.Reason == "" {
		return items, err
	}
	return nil, &r.failure
}

// unconfirmed returns the IDs of the items that the user had of a vault, and that its list lacks or does not show
// in as new a version.
func (s *Session) unconfirmed(v *vault) []string {
	var ids []string
	add := func(vaultID, id string, version int64) {
		if listed, _ := v.index.Get(id); vaultID == v.ID && listed.Version < max(version, 1) {
			ids = append(ids, id)
		}
	}
	for _, written := range s.Written {
		add(written.VaultID, written.ItemID, written.Version)
	}
	for _, sub := range s.last.subs {
		if item := sub.result.item; item != nil {
			add(item.VaultID, item.ID, item.Version)
		}
	}
	return ids
}
