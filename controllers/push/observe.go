package push

import (
	"cmp"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/pushplan"
	"github.com/secretscluster/operator/internal/watcher"
)

// observe finds the push's vault and item in what the watcher holds, and records the item.
func (r *run) observe() error {
	recorded, err := onepassword.ParseItem(r.status.ItemPath)
	if err == nil && recorded.Key().Item != r.ref.Key().Item {
		r.forgetItem()
	}
	session := r.watcher.Begin(userOf(r.key), r.refreshToSend())
	defer session.End()
	path := onepassword.ItemRef{Vault: r.ref.Vault, Item: cmp.Or(r.status.ItemID, r.ref.Item)}
	location, err := session.Locate(path, pushplan.Tag(r.push))
	if err != nil {
		return r.withOlderVersion(err)
	}
	if r.vault = location.Vault; !location.Vaults.Lists(r.cluster.Spec.WritableVaults, r.vault.ID) {
		r.cancelWrite()
		return failure.New(opv1.ReasonVaultNotAllowed, "vault %q is not among the writableVaults of %s; add it there, or use another vault",
			r.ref.Vault, r.source.Title())
	}

	// A path that only spells its vault in another way still means the recorded item.
	if r.status.ItemPath != "" && recorded.Key().Vault != r.ref.Key().Vault && r.vault.ID != r.status.VaultID {
		r.forgetItem()
		return r.writing("looking for the item in its new vault")
	}
	return r.readItem(session, onepassword.ItemRef{Vault: path.Vault, Item: cmp.Or(r.status.ItemID, location.ItemID)})
}

func (r *run) readItem(session *watcher.Session, path onepassword.ItemRef) error {
	if path.Item == "" {
		if onepassword.IsID(r.ref.Item) {
			return failure.New(opv1.ReasonItemNotFound, "vault %q has no item with the ID %s; correct spec.itemPath, or write a title to have the item created",
				r.ref.Vault, r.ref.Item)
		}
		return nil
	}
	item, err := session.Item(path)
	switch f := failure.From(err); {
	case f != nil && f.Reason == opv1.ReasonItemNotFound && r.status.ItemID != "":
		return r.whileMissing(f)
	case err != nil:
		return r.withOlderVersion(err)
	case session.Stale != nil:
		return r.withOlderVersion(session.Stale)
	case item.Version < r.status.ItemVersion && !r.acceptsOlder():
		return r.withOlderVersion(onepassword.OlderVersion(item, r.status.ItemVersion).Transient())
	}
	if err := r.wanted.CheckOwner(item); err != nil {
		return err
	}
	r.item, r.status.ItemID, r.status.ItemVersion = item, item.ID, item.Version
	r.notePlace()
	return nil
}

func (r *run) notePlace() {
	r.status.ItemPath, r.status.VaultID = r.push.Spec.ItemPath, r.vault.ID
	r.status.SecretsCluster, r.status.Shared = r.source.Cluster, r.source.Shared
}

// forgetItem starts over. A write that is under way is still waited for, in case the path leads to its item again.
func (r *run) forgetItem() {
	s := r.status
	s.ItemPath, s.VaultID, s.ItemID, s.ItemVersion, s.Fields, s.Generated, s.Pushed = "", "", "", 0, nil, nil, nil
	if r.values = nil; s.PendingWrite != nil {
		s.PendingWrite.Accepted = false
	}
}

// whileMissing handles a recorded item that Connect does not show. It is created again only on a refresh that
// comes after the report, so that a routine one never replaces a password.
func (r *run) whileMissing(f *failure.Error) error {
	if pending := r.status.PendingWrite; pending != nil && (r.mayStillShow() || (pending.Accepted && pending.ItemVersion == 0)) {
		return nil
	}
	reported := r.status.Ready().Reason == opv1.ReasonItemNotFound
	switch {
	case f.Tentative && reported:
		return failure.ErrPending
	case reported && r.refreshing():
		r.forgetItem()
		r.status.PendingWrite = nil
		return r.writing("the item is being created again")
	default:
		r.noteRefreshed()
	}
	gone := failure.New(opv1.ReasonItemNotFound, "item %q (%s) is no longer in vault %q; restore it in 1Password, or have it created again, "+
		"with new generated values, by giving the annotation %s a new value", r.ref.Item, r.status.ItemID, r.ref.Vault, opv1.AnnotationRefresh)
	gone.Tentative = f.Tentative
	return gone
}

func (r *run) acceptsOlder() bool {
	return r.refreshing() && onepassword.IsOlderVersion(r.status.Ready().Message)
}

// withOlderVersion keeps a refresh from before an older version was reported from accepting that version.
func (r *run) withOlderVersion(err error) error {
	if onepassword.IsOlderVersion(err.Error()) && !onepassword.IsOlderVersion(r.status.Ready().Message) {
		r.noteRefreshed()
	}
	return err
}

// refreshToSend passes each value of the refresh annotation to the watcher only once.
func (r *run) refreshToSend() watcher.Refresh {
	value, reread := r.push.Annotations[opv1.AnnotationRefresh], r.reread
	asked := r.refreshing() && value != r.refreshSent
	r.refreshSent, r.reread = value, false
	switch {
	case asked && r.acceptsOlder():
		return watcher.RefreshAcceptOlder
	case asked, reread:
		return watcher.RefreshAll
	}
	return watcher.NoRefresh
}
