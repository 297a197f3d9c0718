package push

import (
	"context"
	"fmt"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
)

// The functions in this file keep an item that is gone from being created again, with new passwords, unasked.

// whileMissing handles a recorded item that Connect does not show.
func (r *run) whileMissing(f *failure.Error) error {
	if pending := r.status.PendingWrite; pending != nil && (r.mayStillShow() || (pending.Accepted && pending.ItemVersion == 0)) {
		return nil
	}
	return r.awaitRefresh(f, fmt.Sprintf("item %q (%s) is no longer in vault %q", r.ref.Item, r.status.ItemID, r.ref.Vault))
}

// checkNothingHeld stands in for the record that a new push lacks. It fails if a Secret of the namespace holds values
// from an item that is gone, and that may have been the push's.
func (r *run) checkNothingHeld(ctx context.Context, reading *snapshot.Reading) error {
	cluster := &lookups{run: r, ctx: ctx}
	holdings := r.wanted.MayHoldGenerated(r.ref, r.vault.ID, cluster.secrets(), cluster.findReader)
	if cluster.err != nil {
		return cluster.err
	}
	var errs []error
	for _, held := range holdings {
		_, err := reading.Item(onepassword.ItemRef{Vault: r.ref.Vault, Item: held.ItemID})
		// Under a rule for some items, one that is gone looks like one that is not allowed.
		if failure.Has(err, opv1.ReasonItemNotFound) || failure.Has(err, opv1.ReasonVaultNotAllowed) {
			return r.awaitRefresh(failure.From(err), fmt.Sprintf("vault %q has no item %q, and Secret %q holds values from an item (%s) that is no longer there",
				r.ref.Vault, r.ref.Item, held.Secret, held.ItemID))
		}
		errs = append(errs, err)
	}
	return failure.Join(errs...)
}

// awaitRefresh reports that the item is gone. It is created again only on a refresh that comes after the report, so
// that a routine one never replaces a password.
func (r *run) awaitRefresh(notFound *failure.Error, cause string) error {
	reported := r.status.Ready().Reason == opv1.ReasonItemNotFound
	switch {
	case notFound.Tentative && reported:
		return failure.ErrPending
	case reported && r.refreshing():
		r.forgetItem()
		r.notePlace()
		r.status.PendingWrite = nil
		// The refresh is spent, and must not also overwrite another item that the path may lead to.
		r.noteRefreshed()
		return r.writing("the item is being created again")
	}
	r.noteRefreshed()
	gone := failure.New(opv1.ReasonItemNotFound, "%s; restore it in 1Password, or have it created again, with new generated values, with: %s",
		cause, r.wanted.RefreshCommand())
	gone.Tentative = notFound.Tentative
	return gone
}
