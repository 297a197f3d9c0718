package item

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
)

// noteUnrecorded remembers the last Secret and the next, unless the status names them. It comes before a write,
// since a write that returns an error may still have been made.
func (s *store) noteUnrecorded() {
	for _, name := range []string{s.state.verified.name, s.item.SecretName()} {
		if name != "" && name != s.item.Status.SecretName && !slices.Contains(s.state.unrecorded, name) {
			s.state.unrecorded = append(s.state.unrecorded, name)
		}
	}
}

// recordedNames returns the Secrets that the item is known to have held. Where the status names none, that includes the
// official operator's, which has the item's name.
func (s *store) recordedNames() []string {
	return append([]string{cmp.Or(s.item.Status.SecretName, s.item.Name)}, s.state.unrecorded...)
}

// heldNames adds the Secrets that the item owns, since the operator may have stopped before it could record one.
func (s *store) heldNames(ctx context.Context) []string {
	names := s.recordedNames()
	if s.item.SecretName() != s.item.Name || s.item.Generation > 1 {
		if seen := s.seen(ctx, s.item.Name); seen != nil && secretplan.HasOwner(seen, s.item.UID) {
			names = append(names, seen.Name)
		}
		// The list fails only in a namespace that is no longer watched.
		var owned metav1.PartialObjectMetadataList
		_ = s.cached.List(ctx, &owned, client.InNamespace(s.item.Namespace), client.MatchingFields{cache.ByOwner: string(s.item.UID)})
		for _, secret := range owned.Items {
			if secret.Name != s.copyName() && secret.Name != secretplan.PreviousName(s.item) {
				names = append(names, secret.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// releaseFormer releases the Secrets that the item had before secretName changed.
func (s *store) releaseFormer(ctx context.Context) error {
	for _, name := range s.heldNames(ctx) {
		if name != s.item.SecretName() {
			if err := s.release(ctx, name); err != nil {
				return err
			}
		}
	}
	s.state.unrecorded = nil
	s.noteUnrecorded()
	return nil
}

// applyRetain makes Retain take effect without a sync, so that an item can be deleted safely in an outage.
func (s *store) applyRetain(ctx context.Context) error {
	for _, name := range s.heldNames(ctx) {
		if !secretplan.Retains(s.item, &metav1.ObjectMeta{Name: name}) {
			continue
		}
		// Under the other write policies, the owner annotation has to go too, which the cache does not hold.
		if seen := s.seen(ctx, name); seen != nil && s.item.WritePolicy() == opv1.WritePolicySync && !secretplan.HasOwner(seen, s.item.UID) {
			continue
		}
		if err := s.release(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) release(ctx context.Context, name string) error {
	secret, err := s.read(ctx, name)
	if secret != nil && !slices.Contains(s.recordedNames(), name) && !secretplan.WasMarkedBy(secret, kube.FieldManager) {
		// Someone has made a copy of the item's Secret, with its owner reference.
		return nil
	}
	switch secretplan.ReleaseOf(s.item, secret) {
	case secretplan.ReleaseOrphan:
		secretplan.LetGo(s.item, &secret.ObjectMeta)
		return explain(name, s.live.Update(ctx, secret))
	case secretplan.ReleaseReturn:
		secretplan.Disown(s.item, &secret.ObjectMeta)
		return explain(name, s.live.Update(ctx, secret))
	case secretplan.ReleaseDelete:
		if err := s.live.Delete(ctx, secret, kube.Unchanged(secret)); err != nil {
			return explain(name, client.IgnoreNotFound(err))
		}
		s.events.Normal(ctx, s.item, "Deleted", "Deleted Secret %q, since the item now writes %q", name, s.item.SecretName())
	}
	return err
}
