package item

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/owner"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/ownership"
)

// claim fails unless an existing Secret is the item's to write.
func (s *store) claim(ctx context.Context, secret *corev1.Secret, primary *onepassword.Item) error {
	claim := ownership.Claim{Item: s.item, Secret: secret, Primary: primary, Written: s.state.verified.uid}
	if other := ownership.OtherOwner(s.item, secret); other != "" {
		// The cache might not have seen an item that is new.
		err := s.live.Get(ctx, client.ObjectKey{Namespace: s.item.Namespace, Name: other}, &opv1.OnePasswordItem{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		claim.OtherOwnerExists = err == nil
	}
	if err := claim.Check(); err != nil || ownership.Retains(s.item) || owner.Has(secret, s.item.UID) {
		return err
	}

	// `kubectl delete --cascade=orphan` removes the owner reference. Putting it back on a stale view of the
	// item would have the Secret collected after all.
	item := &opv1.OnePasswordItem{}
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(s.item), item); err != nil {
		return err
	}
	if item.UID != s.item.UID || item.Generation != s.item.Generation || item.DeletionTimestamp != nil {
		return failure.ErrOutdated
	}
	return nil
}

// recordedName is the Secret that the status names. Without one it is the official operator's, which has the
// item's name.
func (s *store) recordedName() string { return cmp.Or(s.item.Status.SecretName, s.item.Name) }

// releaseFormer releases the Secrets that the item had before secretName changed.
func (s *store) releaseFormer(ctx context.Context, lastWritten string) error {
	for _, name := range slices.Compact([]string{s.recordedName(), lastWritten}) {
		if name != "" && name != s.item.SecretName() {
			if err := s.release(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyRetain makes Retain take effect without a sync, so that an item can be deleted safely in an outage.
func (s *store) applyRetain(ctx context.Context) error {
	if !ownership.Retains(s.item) {
		return nil
	}
	if seen := s.seen(ctx, s.recordedName()); seen == nil || !owner.Has(seen, s.item.UID) {
		return nil
	}
	return s.release(ctx, s.recordedName())
}

func (s *store) release(ctx context.Context, name string) error {
	secret, err := s.read(ctx, name)
	switch ownership.ReleaseOf(s.item, secret) {
	case ownership.Orphan:
		ownership.Mark(s.item, &secret.ObjectMeta)
		return explain(name, s.live.Update(ctx, secret))
	case ownership.Delete:
		if err := s.live.Delete(ctx, secret, reconciler.Unchanged(secret)); err != nil {
			return explain(name, client.IgnoreNotFound(err))
		}
		s.events.Normal(ctx, s.item, "Deleted", "Deleted Secret %q, since the item now writes %q", name, s.item.SecretName())
	}
	return err
}
