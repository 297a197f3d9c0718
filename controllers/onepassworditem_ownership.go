package controllers

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/owner"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/onepassword"
)

func (r *itemRun) retains() bool { return r.item.Spec.DeletionPolicy == opv1.DeletionPolicyRetain }

// claim fails unless an existing Secret is the item's to write.
func (r *itemRun) claim(ctx context.Context, secret *corev1.Secret, primary *onepassword.Item) error {
	switch holder := secret.Annotations[opv1.AnnotationOwner]; {
	case owner.IsGenerated(r.item) && len(secret.OwnerReferences) == 0 && secret.UID != r.remembered.secret.uid && !r.mayAdopt(secret, primary):
		// An annotation must not overwrite a Secret that someone retained, and take it along with its workload.
		return notOurs(secret)
	case holder == r.item.Name:
	case holder != "" && len(validation.IsDNS1123Subdomain(holder)) == 0:
		// The cache might not have seen an item that is new.
		err := r.live.Get(ctx, client.ObjectKey{Namespace: r.item.Namespace, Name: holder}, &opv1.OnePasswordItem{})
		if err == nil {
			return failure.New(opv1.ReasonSecretConflict,
				"Secret %q belongs to OnePasswordItem %q; delete that one, or set another spec.secretName", secret.Name, holder)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		if slices.ContainsFunc(secret.OwnerReferences, r.isStranger) {
			return notOurs(secret)
		}
	case secret.UID != r.remembered.secret.uid && !r.mayAdopt(secret, primary):
		return notOurs(secret)
	}
	if r.retains() || owner.Has(secret, r.item.UID) {
		return nil
	}

	// `kubectl delete --cascade=orphan` takes the owner reference away. Putting it back on a stale view of
	// the item would have the Secret collected after all.
	item := &opv1.OnePasswordItem{}
	if err := r.live.Get(ctx, r.key, item); err != nil {
		return err
	}
	if item.UID != r.item.UID || item.Generation != r.item.Generation || item.DeletionTimestamp != nil {
		return failure.ErrOutdated
	}
	return nil
}

func notOurs(secret *corev1.Secret) error {
	return failure.New(opv1.ReasonSecretConflict,
		"Secret %q exists and is not this item's, so it is left alone; delete it, or set another spec.secretName", secret.Name)
}

// mayAdopt reports whether a Secret without an owner annotation is one that the official operator made for
// this item, or for the workloads that it was generated for.
func (r *itemRun) mayAdopt(secret *corev1.Secret, primary *onepassword.Item) bool {
	if len(secret.OwnerReferences) > 0 {
		return slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool {
			return (owner.Is(o, opv1.KindOnePasswordItem) && o.Name == r.item.Name) || r.generatedFor(o)
		})
	}
	path, err := onepassword.ParseItem(secret.Annotations[opv1.AnnotationItemPath])
	return err == nil && primary != nil && primary.NamedBy(path)
}

func (r *itemRun) generatedFor(holder metav1.OwnerReference) bool {
	return owner.IsGenerated(r.item) && owner.Has(r.item, holder.UID)
}

// isStranger reports whether an owner of the Secret is not one that this item takes the place of.
func (r *itemRun) isStranger(holder metav1.OwnerReference) bool {
	return !owner.Is(holder, opv1.KindOnePasswordItem) && !r.generatedFor(holder)
}

// ownersFor returns the Secret's owner references with the item among them, or under Retain without it.
func (r *itemRun) ownersFor(owners []metav1.OwnerReference) []metav1.OwnerReference {
	owners = slices.DeleteFunc(slices.Clone(owners), func(o metav1.OwnerReference) bool { return !r.isStranger(o) })
	if r.retains() {
		return owners
	}
	own := owner.Controller(r.item, opv1.KindOnePasswordItem)
	if metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: owners}) != nil {
		own.Controller = nil
	}
	return append(owners, own)
}

// releaseFormerSecrets lets go of the Secret that the item had before secretName changed. Where there is
// no record, that is the official operator's, which has the item's name.
func (r *itemRun) releaseFormerSecrets(ctx context.Context, remembered string) error {
	for _, name := range slices.Compact([]string{cmp.Or(r.item.Status.SecretName, r.item.Name), remembered}) {
		if name != "" && name != r.item.SecretName() {
			if err := r.release(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// retainIfAsked makes Retain hold without a sync, so that an item can be deleted safely in an outage.
func (r *itemRun) retainIfAsked(ctx context.Context) error {
	name := cmp.Or(r.item.Status.SecretName, r.item.Name)
	if !r.retains() {
		return nil
	}
	if seen := r.seenSecret(ctx, name); seen == nil || !owner.Has(seen, r.item.UID) {
		return nil
	}
	return r.release(ctx, name)
}

// release deletes a Secret that the item owns, or under Retain stops owning it.
func (r *itemRun) release(ctx context.Context, name string) error {
	secret, err := r.readSecret(ctx, name)
	if secret == nil || !owner.Has(secret, r.item.UID) {
		return err
	}
	if holder := secret.Annotations[opv1.AnnotationOwner]; holder != "" && holder != r.item.Name {
		return nil
	}
	if r.retains() {
		secret.OwnerReferences = r.ownersFor(secret.OwnerReferences)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, opv1.AnnotationOwner, r.item.Name)
		return apierror.OfSecret(opv1.ReasonInvalidSecret, name, r.live.Update(ctx, secret))
	}
	if err := r.live.Delete(ctx, secret, reconciler.Unchanged(secret)); err != nil {
		return apierror.OfSecret(opv1.ReasonInvalidSecret, name, client.IgnoreNotFound(err))
	}
	r.events.Normal(ctx, r.item, "Deleted", "Deleted Secret %q, since the item now writes %q", name, r.item.SecretName())
	return nil
}
