package item

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/owner"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/secret/ownership"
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

// heldNames returns the Secrets that the item may hold. Where the status names none, that includes the official
// operator's, which has the item's name.
func (s *store) heldNames() []string {
	names := append([]string{cmp.Or(s.item.Status.SecretName, s.item.Name)}, s.state.unrecorded...)
	slices.Sort(names)
	return slices.Compact(names)
}

// releaseFormer releases the Secrets that the item had before secretName changed.
func (s *store) releaseFormer(ctx context.Context) error {
	for _, name := range s.heldNames() {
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
	if !ownership.Retains(s.item) {
		return nil
	}
	for _, name := range s.heldNames() {
		// Under the other write policies, the owner annotation has to go too, which the cache does not hold.
		if seen := s.seen(ctx, name); seen != nil && s.item.WritePolicy() == opv1.WritePolicySync && !owner.Has(seen, s.item.UID) {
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
