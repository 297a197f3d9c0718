package change

import (
	"slices"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// Offer is the data that 1Password and the spec give now.
type Offer struct {
	Versions []opv1.ItemVersion
	Digest   string
	// SameSpec means that the part of the spec which shapes the data is as at the last sync.
	SameSpec bool
	// NewKey means that the token has changed, so that no earlier digest can be compared.
	NewKey bool
}

// WasUndone reports whether this is the data that an undo has taken back. An edit that leaves the data as it was, such as
// a new tag, does not bring it back.
func (o Offer) WasUndone(last secretplan.Record) bool {
	return last.Undone != "" && (o.Digest == last.Undone || (o.SameSpec && o.hasVersions(last.Versions)))
}

// hasVersions is false where Connect gives none.
func (o Offer) hasVersions(versions []opv1.ItemVersion) bool {
	return slices.EqualFunc(o.Versions, versions, func(a, b opv1.ItemVersion) bool {
		return a.Version > 0 && a.Version == b.Version && a.ItemID == b.ItemID
	})
}

// Pending returns the offer as a pending change. Each further edit of the data starts its delay again.
func (o Offer) Pending(before *opv1.PendingChange, now time.Time) *opv1.PendingChange {
	pending := &opv1.PendingChange{Items: o.Versions, DataDigest: o.Digest, Since: stamp(now)}
	if before != nil && (before.DataDigest == o.Digest || (o.NewKey && slices.Equal(before.Items, o.Versions))) {
		pending.Since = before.Since
	}
	return pending
}
