package push

import (
	"cmp"
	"context"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// observe finds the push's vault and item in the watcher's snapshot, and records the item.
func (r *run) observe(ctx context.Context) error {
	terms := r.terms
	terms.After, terms.AcceptOlder = r.readAfter(), r.acceptsOlder()
	if r.status.ItemID != "" {
		terms.Written = []opv1.ItemVersion{{VaultID: r.status.VaultID, ItemID: r.status.ItemID, Version: r.status.ItemVersion}}
	}
	reading := r.watcher.Snapshot().Read(terms)
	err := r.find(ctx, reading)
	return cmp.Or(r.watcher.Want(userOf(r.key), reading), err)
}

func (r *run) find(ctx context.Context, reading *snapshot.Reading) error {
	location, err := reading.Locate(r.ref)
	if err != nil {
		return r.withOlderVersion(err)
	}
	r.vault, r.index = location.Vault, location.Index
	mayWrite := func(title string) error {
		return source.CheckWrite(r.cluster, r.push.Namespace, location.Vaults, r.vault, title)
	}
	title := r.ref.Item
	if listed, isID := r.index.Get(title); isID {
		title = listed.Title
	}
	if err := mayWrite(title); err != nil {
		return err
	}
	id, err := r.findItem(reading)
	switch {
	case err != nil:
		return err
	case id != "":
		return r.withOlderVersion(r.readItem(reading, id, mayWrite))
	case onepassword.IsID(r.ref.Item):
		return failure.New(opv1.ReasonItemNotFound, "vault %q has no item with the ID %s; correct spec.itemPath, or write a title to have the item created",
			r.ref.Vault, r.ref.Item)
	case r.status.ItemPath == "" && len(r.push.Spec.Generate) > 0:
		return r.checkNothingHeld(ctx, reading)
	}
	return nil
}

// findItem returns the ID of the push's item, or "" if it has none.
func (r *run) findItem(reading *snapshot.Reading) (string, error) {
	atPath, tagged := r.wanted.AtPath(r.ref, r.index)
	if r.pathHasChanged() && (atPath == "" || atPath != r.status.ItemID) {
		r.forgetItem()
	}
	if !r.isNew() || tagged || len(r.push.Spec.Generate) == 0 || onepassword.IsID(r.ref.Item) {
		return cmp.Or(r.status.ItemID, atPath), nil
	}
	own := onepassword.Selection{Vault: r.ref.Vault, Tags: []string{pushplan.Tag(r.push)}}
	candidates, err := reading.Tagged(own)
	if err != nil && !failure.Has(err, opv1.ReasonItemNotFound) {
		return "", err
	}
	if r.index.HidesAny(own) {
		// A second item would have other passwords. No answer of the watcher changes with an item that is hidden.
		r.requeueAfter = r.Grace
		return "", failure.New(opv1.ReasonVaultNotAllowed, "this push's tag %s is on an item that namespace %q may not use, "+
			"so no other is created; ask the operator's administrator for a rule, to retitle that item or to remove the tag, "+
			"or give this push another name", pushplan.Tag(r.push), r.push.Namespace)
	}
	return r.wanted.ByTag(r.ref, atPath, candidates)
}

// isNew reports whether the push has never had an item. One that has left an item must not find it again by its tag.
func (r *run) isNew() bool { return r.status.VaultID == "" }

// pathHasChanged is false for a path that only spells its vault in another way.
func (r *run) pathHasChanged() bool {
	recorded, err := onepassword.ParseItem(r.status.ItemPath)
	was, is := recorded.Key(), r.ref.Key()
	return err == nil && (was.Item != is.Item || (was.Vault != is.Vault && r.vault.ID != r.status.VaultID))
}

func (r *run) readItem(reading *snapshot.Reading, id string, mayWrite func(title string) error) error {
	item, err := reading.Item(onepassword.ItemRef{Vault: r.ref.Vault, Item: id})
	switch {
	case failure.Has(err, opv1.ReasonItemNotFound) && r.status.ItemID != "":
		return r.whileMissing(failure.From(err))
	case err != nil:
		return err
	case reading.Stale != nil:
		return reading.Stale
	case item.Version < r.status.ItemVersion && !r.acceptsOlder():
		return onepassword.OlderVersion(item, r.status.ItemVersion).Transient()
	}
	// It may have another title than the path.
	if err := cmp.Or(mayWrite(item.Title), r.wanted.CheckOwner(item)); err != nil {
		return err
	}
	r.item, r.status.ItemID, r.status.ItemVersion = item, item.ID, item.Version
	r.notePlace()
	return nil
}

func (r *run) notePlace() {
	r.status.ItemPath, r.status.VaultID = r.push.Spec.ItemPath, r.vault.ID
	if onepassword.UsesDefaultVault(r.status.ItemPath) {
		r.status.ItemPath = r.ref.String()
	}
	r.status.SecretsCluster, r.status.Shared = r.source.Cluster, r.source.Shared
}

// forgetItem starts over. A write that is under way is still waited for, in case the path leads to its item again.
func (r *run) forgetItem() {
	s := r.status
	s.ItemPath, s.ItemID, s.ItemVersion, s.Fields, s.Generated, s.Pushed = "", "", 0, nil, nil, nil
	s.Rotations, r.values = nil, nil
	if s.PendingWrite != nil {
		s.PendingWrite.Accepted = false
	}
}

func (r *run) acceptsOlder() bool {
	return r.refreshing() && r.status.OlderVersion
}

// withOlderVersion keeps a refresh from before an older version was reported from accepting that version.
func (r *run) withOlderVersion(err error) error {
	if f := failure.From(err); f != nil && f.OlderVersion && !r.status.OlderVersion {
		r.noteRefreshed()
	}
	return err
}

// readAfter takes in each value of the refresh annotation only once.
func (r *run) readAfter() snapshot.Moment {
	value := r.push.Annotations[opv1.AnnotationRefresh]
	if r.reread || (r.refreshing() && value != r.refreshTaken) {
		r.refreshed = watcher.Now()
	}
	r.refreshTaken, r.reread = value, false
	return r.refreshed
}
