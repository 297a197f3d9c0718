package item

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
)

// claim fails unless an existing Secret is the item's to write. adopts means that the item takes it over, and that it
// has no owner.
func (s *store) claim(ctx context.Context, secret *corev1.Secret, desired secretplan.Desired, digest func(map[string][]byte) string) (adopts bool, _ error) {
	claim := desired.Claim(s.item, secret, digest)
	claim.Written = s.state.verified.uid
	// The cache might not have seen an item that is new.
	if err := kube.CheckClaim(ctx, s.live, claim); err != nil || secretplan.Retains(s.item, &secret.ObjectMeta) || secretplan.HasOwner(secret, s.item.UID) {
		return claim.Adopts(), err
	}

	// `kubectl delete --cascade=orphan` removes the owner reference. Putting it back on a stale view of the
	// item would have the Secret collected after all.
	item := &opv1.OnePasswordItem{}
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(s.item), item); err != nil {
		return false, err
	}
	if item.UID != s.item.UID || item.Generation != s.item.Generation || item.DeletionTimestamp != nil {
		return false, failure.ErrOutdated
	}
	return claim.Adopts(), nil
}

// otherWriters returns the other items that name the item's Secret. Under Sync they do not matter.
func (s *store) otherWriters(ctx context.Context) ([]opv1.OnePasswordItem, error) {
	if s.item.WritePolicy() == opv1.WritePolicySync {
		return nil, nil
	}
	var items opv1.OnePasswordItemList
	err := s.cached.List(ctx, &items, client.InNamespace(s.item.Namespace), client.MatchingFields{cache.BySecret: s.item.SecretName()})
	return slices.DeleteFunc(items.Items, func(other opv1.OnePasswordItem) bool { return other.Name == s.item.Name }), err
}

// leaveAlone is all that CreateOnce does with a Secret that exists.
func (s *store) leaveAlone(ctx context.Context, secret *corev1.Secret) outcome {
	decision := secretplan.LeaveAlone(s.item, secret)
	s.noteUnrecorded()
	*s.state = secretState{verified: verifiedSecret{name: secret.Name}, unrecorded: s.state.unrecorded}
	s.state.verified.expiry = s.expiryOf(secret.Data, nil)
	if decision.Action == secretplan.Update {
		if err := s.live.Update(ctx, decision.Secret); err != nil {
			return outcome{err: explain(secret.Name, err)}
		}
	}
	if err := s.releaseFormer(ctx); err != nil {
		return outcome{err: err}
	}
	if decision.Record.Revision.Count == 0 {
		// The Secret is someone else's, so the status will never name it.
		s.state.unrecorded = nil
		return outcome{compared: true}
	}
	decision.Record.Undone = ""
	return outcome{record: &decision.Record, compared: true}
}
