package item

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/owner"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/secret/ownership"
	"github.com/secretscluster/operator/internal/secret/write"
)

// claim fails unless an existing Secret is the item's to write.
func (s *store) claim(ctx context.Context, secret *corev1.Secret, desired write.Desired) error {
	var findErr error
	claim := ownership.Claim{
		Item: s.item, Secret: secret, Primary: desired.Inputs.Primary, Type: desired.Type, Data: desired.Content.Data, Written: s.state.verified.uid,
		Digest: s.digest,
		Find: func(name string) *opv1.OnePasswordItem {
			// The cache might not have seen an item that is new.
			other := &opv1.OnePasswordItem{}
			err := s.live.Get(ctx, client.ObjectKey{Namespace: s.item.Namespace, Name: name}, other)
			if findErr = cmp.Or(findErr, client.IgnoreNotFound(err)); err != nil {
				return nil
			}
			return other
		},
	}
	conflict := claim.Check()
	if err := cmp.Or(findErr, conflict); err != nil || ownership.Retains(s.item) || owner.Has(secret, s.item.UID) {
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

// otherWriters returns the other items that name the item's Secret. Under Sync they do not matter.
func (s *store) otherWriters(ctx context.Context) ([]opv1.OnePasswordItem, error) {
	if s.item.WritePolicy() == opv1.WritePolicySync {
		return nil, nil
	}
	var items opv1.OnePasswordItemList
	err := s.cached.List(ctx, &items, client.InNamespace(s.item.Namespace), client.MatchingFields{cached.BySecret: s.item.SecretName()})
	return slices.DeleteFunc(items.Items, func(other opv1.OnePasswordItem) bool { return other.Name == s.item.Name }), err
}

// leaveAlone is all that CreateOnce does with a Secret that exists.
func (s *store) leaveAlone(ctx context.Context, secret *corev1.Secret) outcome {
	decision, lastWritten := write.LeaveAlone(s.item, secret), s.state.verified.name
	*s.state = secretState{verified: verifiedSecret{name: secret.Name}}
	if decision.Action == write.Update {
		if err := s.live.Update(ctx, decision.Secret); err != nil {
			return outcome{err: explain(secret.Name, err)}
		}
	}
	if err := s.releaseFormer(ctx, lastWritten); err != nil || decision.Record.Revision.Count == 0 {
		return outcome{err: err}
	}
	return outcome{record: &decision.Record}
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
	// Under the other write policies, the owner annotation has to go too, which the cache does not hold.
	if seen := s.seen(ctx, s.recordedName()); seen == nil || (s.item.WritePolicy() == opv1.WritePolicySync && !owner.Has(seen, s.item.UID)) {
		return nil
	}
	return s.release(ctx, s.recordedName())
}

func (s *store) release(ctx context.Context, name string) error {
	secret, err := s.read(ctx, name)
	switch ownership.ReleaseOf(s.item, secret) {
	case ownership.Orphan:
		ownership.LetGo(s.item, &secret.ObjectMeta)
		return explain(name, s.live.Update(ctx, secret))
	case ownership.Return:
		ownership.Disown(s.item, &secret.ObjectMeta)
		return explain(name, s.live.Update(ctx, secret))
	case ownership.Delete:
		if err := s.live.Delete(ctx, secret, reconciler.Unchanged(secret)); err != nil {
			return explain(name, client.IgnoreNotFound(err))
		}
		s.events.Normal(ctx, s.item, "Deleted", "Deleted Secret %q, since the item now writes %q", name, s.item.SecretName())
	}
	return err
}
