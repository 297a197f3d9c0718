package generated

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
)

// The functions in this file make a generated item give way to a user's own.

// yield deletes a generated item whose Secret a user's item asks for. It first hands the Secret over, which would
// otherwise count as retained and keep its data. An item with adopt has asked for just that.
func (r *Reconciler) yield(ctx context.Context, item *opv1.OnePasswordItem, writers []reconcile.Request) error {
	successor, secret := &opv1.OnePasswordItem{}, &corev1.Secret{}
	at := slices.IndexFunc(writers, func(writer reconcile.Request) bool { return writer.Name != item.Name })
	if err := r.Cached.Get(ctx, writers[at].NamespacedName, successor); err != nil {
		return err
	}
	err := r.Live.Get(ctx, client.ObjectKeyFromObject(item), secret)
	if err == nil && secretplan.HasOwner(secret, item.UID) && successor.WritePolicy() == opv1.WritePolicySync && !successor.Spec.Adopt {
		secretplan.HandOver(item, successor.Name, &secret.ObjectMeta)
		err = r.Live.Update(ctx, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return kube.SecretFailure(opv1.ReasonInvalidSecret, item.Name, err)
	}
	return r.deleteAndKeepSecret(ctx, item)
}

func (r *Reconciler) deleteAndKeepSecret(ctx context.Context, item *opv1.OnePasswordItem) error {
	return r.Live.Delete(ctx, item, kube.Unchanged(item), client.PropagationPolicy(metav1.DeletePropagationOrphan))
}

// takenOver reports whether a user has applied a manifest of their own over a generated item.
func takenOver(item *opv1.OnePasswordItem) bool {
	return item.Spec.ItemPath != item.Annotations[opv1.AnnotationGeneratedFrom] || item.SecretName() != item.Name || secretplan.WasApplied(item)
}

// handOver makes an item the user's, so that it no longer follows the workloads or goes with them.
func (r *Reconciler) handOver(ctx context.Context, item *opv1.OnePasswordItem) error {
	next := item.DeepCopy()
	delete(next.Annotations, opv1.AnnotationGeneratedFrom)
	next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, isWorkload)
	return r.Live.Patch(ctx, next, kube.LockedMerge(item))
}
