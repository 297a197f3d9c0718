package snapshot

import (
	"cmp"
	"slices"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Terms are what an answer depends on beside the snapshot. All but Access and After comes from the reader's stored record.
//
// They give the rule for a replica that lags: what is behind the record is doubted until it has lasted. Meanwhile, the
// reader gets the last copy.
type Terms struct {
	Namespace string
	// Access is what that may read. No answer depends on anything else.
	Access *onepassword.Access
	// After is when the reader last asked for a refresh. No earlier read counts.
	After Moment
	// Written is the item versions that the reader last wrote. WrittenAt is when, if its paths are still the same.
	Written   []opv1.ItemVersion
	WrittenAt time.Time
	// Untagged is the versions in which items have lost the tags of a selection.
	Untagged []opv1.ItemVersion
	// AcceptOlder lifts the rule for versions, and Refreshing lets a selection go on without an item that is no longer allowed.
	AcceptOlder, Refreshing bool
}

// Expects returns the least version of an item that is not behind the record.
func (t *Terms) Expects(item Key) int64 {
	for _, written := range t.Written {
		if written.ItemID == item.ID && written.VaultID == item.Vault && !t.AcceptOlder {
			return written.Version
		}
	}
	return 0
}

// Behind reports whether a version of an item is behind the record. Connect may give none, which is 0.
func (t *Terms) Behind(item Key, version int64) bool { return version > 0 && version < t.Expects(item) }

func (t *Terms) wrote(id string) bool {
	return slices.ContainsFunc(t.Written, func(v opv1.ItemVersion) bool { return v.ItemID == id })
}

func (t *Terms) wasUntagged(id string, version int64) bool {
	return version > 0 && !t.AcceptOlder && slices.ContainsFunc(t.Untagged, func(v opv1.ItemVersion) bool { return v.ItemID == id && version < v.Version })
}

// doubts reports whether a name may lead to its match, or to none, only because the list is behind. It also returns
// the entry of the item that the name has led to, if the snapshot still has that.
func (l *lookup) doubts(vault string, list *List, name string, match onepassword.Summary) (doubted bool, held *Entry) {
	keyOf := func(id string) Key { return Key{Kind: KindItem, Vault: vault, ID: id} }
	if match.ID == "" {
		if e := l.get(keyOf(onepassword.Normalize(name))); e.Item != nil && l.mayHave(e) && !list.Index.Hides(e.Item.ID, nil) {
			return true, e
		}
	} else if key := keyOf(match.ID); match.ID == name || (l.Expects(key) > 0 && !l.Behind(key, match.Version)) {
		return false, nil
	}
	return l.doubtsForWritten(vault, list, name, match)
}

// doubtsForWritten looks for the name among the items that the reader has written.
func (l *lookup) doubtsForWritten(vault string, list *List, name string, match onepassword.Summary) (doubted bool, held *Entry) {
	for _, written := range l.Written {
		key := Key{Kind: KindItem, Vault: vault, ID: written.ItemID}
		listed, ok := list.Index.Get(written.ItemID)
		if written.VaultID != vault || written.ItemID == match.ID || list.Index.Hides(written.ItemID, nil) || (ok && !l.Behind(key, listed.Version)) {
			continue
		}
		// No replica that lags could show an item that was created after all that is known, so that one is a successor.
		succeeds := match.CreatedAt.After(cmp.Or(list.Known, l.WrittenAt))
		if e := l.get(key); e.Item == nil {
			doubted = doubted || (!succeeds && !l.WrittenAt.IsZero() && l.after == 0)
		} else if (ok || !succeeds) && l.mayHave(e) && e.Item.NamedBy(onepassword.ItemRef{Vault: vault, Item: name}) {
			return true, e
		}
	}
	return doubted, nil
}
