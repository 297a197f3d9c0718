package copies

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file deletes a copy that is no longer wanted, and decides whether its Secret goes with it.

// remove deletes a copy. Only the API server itself can show that the original has let go of it.
func (r *Reconciler) remove(ctx context.Context, item *opv1.OnePasswordItem) error {
	key, original := client.ObjectKey{Namespace: r.Settings.Namespace, Name: item.Name}, &opv1.OnePasswordItem{}
	if err := r.Live.Get(ctx, key, original); client.IgnoreNotFound(err) != nil {
		return kube.Fault("requests for the original", err)
	}
	if wants(original, item.Namespace) {
		return failure.ErrOutdated
	}
	policy := original.Spec.DeletionPolicy
	switch {
	case original.UID != "" && original.DeletionTimestamp == nil:
		if original.Status.ObservedGeneration != original.Generation {
			// Its status has yet to note which Secrets stay.
			return failure.ErrOutdated
		}
		// A pattern that stops matching may be a typo.
		policy = cmp.Or(policy, opv1.DeletionPolicyRetain)
		r.announceRemoval(ctx, original, policy)
	case r.retaining.Find(key) != nil:
		policy = opv1.DeletionPolicyRetain
	}
	if policy != "" && policy != item.Spec.DeletionPolicy {
		next := item.DeepCopy()
		next.Spec.DeletionPolicy = policy
		return r.Live.Patch(ctx, next, kube.LockedMerge(item))
	}
	if item.Spec.DeletionPolicy != "" && item.Status.ObservedGeneration != item.Generation && item.Status.SecretName != "" {
		// The policy has yet to reach the Secret. The next status brings another reconcile.
		return nil
	}
	if item.Spec.DeletionPolicy == opv1.DeletionPolicyRetain {
		if err := r.checkReleased(ctx, item); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(r.Live.Delete(ctx, item, kube.Unchanged(item)))
}

// checkReleased fails while a copy's Secret would be collected with it, as after a write that has failed.
func (r *Reconciler) checkReleased(ctx context.Context, item *opv1.OnePasswordItem) error {
	secret := cache.SecretMetadata()
	name := cmp.Or(item.Status.SecretName, item.SecretName())
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: name}, secret)
	if client.IgnoreNotFound(err) != nil {
		return kube.Fault("requests for the copy's Secret", err)
	}
	if secretplan.HasOwner(secret, item.UID) {
		return failure.ErrOutdated
	}
	return nil
}

// announceRemoval records one Event for all the namespaces that an edit of the original has dropped.
func (r *Reconciler) announceRemoval(ctx context.Context, original *opv1.OnePasswordItem, policy opv1.DeletionPolicy) {
	announced := r.announced.For(client.ObjectKeyFromObject(original))
	if announced.Load() == original.Generation {
		return
	}
	namespaces := r.dropped(ctx, original)
	// The worker that gets here first has made its list before any copy was deleted.
	if announced.Swap(original.Generation) == original.Generation {
		return
	}
	if policy == opv1.DeletionPolicyDelete {
		r.Events.Normal(ctx, original, "CopiesDeleted", "spec.copyTo no longer matches the namespaces %s, "+
			"so their copies are deleted under deletionPolicy: Delete", failure.Names(namespaces))
		return
	}
	r.Events.Warning(ctx, original, "CopiesRetained", "spec.copyTo no longer matches the namespaces %s. Their Secrets %q "+
		"stay, and no longer follow 1Password; correct spec.copyTo to take them over again, or delete them",
		failure.Names(namespaces), original.SecretName())
}
