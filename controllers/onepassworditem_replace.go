package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/reconciler"
)

const (
	// replaceTimeout bounds the steps between deleting a Secret and having one again. It is within the time
	// that the manager gives a reconcile to finish on shutdown.
	replaceTimeout = 20 * time.Second
	// replacePause is the time before another try, since each takes the Secret away for a moment.
	replacePause = 10 * time.Minute
)

// failedReplacement is a change of type that passed its dry run and was refused all the same.
type failedReplacement struct {
	generation int64
	at         time.Time
	err        error
	// unrestored is the old Secret for as long as putting it back fails too.
	unrestored *corev1.Secret
}

// replace changes a Secret's type, which is the one write that Kubernetes cannot make atomic.
func (r *itemRun) replace(ctx context.Context, current, next *corev1.Secret) error {
	if last := r.remembered.replacement; last != nil && last.generation == r.item.Generation && time.Since(last.at) < replacePause {
		return last.err
	}
	if len(current.Finalizers) > 0 {
		return failure.New(opv1.ReasonInvalidSecret,
			"Secret %q has finalizers, so it cannot be replaced by one of type %s; remove them, or keep the type", next.Name, next.Type)
	}
	old := asNew(current)
	*next = *asNew(next)
	// The name is found taken only after validation and admission have passed. The old Secret is tried as
	// well, since it must be possible to put it back.
	for _, secret := range []*corev1.Secret{next, old} {
		if err := r.live.Create(ctx, secret.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
			return apierror.OfSecret(opv1.ReasonInvalidSecret, next.Name, err)
		}
	}

	// From here on, shutting down must not leave the Secret deleted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replaceTimeout)
	defer cancel()
	attempt := &failedReplacement{generation: r.item.Generation, at: time.Now(), unrestored: old}
	err := r.live.Delete(ctx, current, reconciler.Unchanged(current))
	if apierror.IsRefused(err) || apierror.IsOutdated(err) {
		return apierror.OfSecret(opv1.ReasonInvalidSecret, next.Name, err)
	}
	// After any other error the Secret may be gone or not, and is put back to be sure.
	if err == nil {
		if err = r.live.Create(ctx, next); err == nil {
			r.remembered.replacement = nil
			r.events.Normal(ctx, r.item, "Replaced", "Replaced Secret %q, as its type changed from %s to %s", next.Name, current.Type, next.Type)
			return nil
		}
	}
	if attempt.err = apierror.OfSecret(opv1.ReasonInvalidSecret, next.Name, err); !apierror.IsRefused(err) {
		attempt.at = time.Time{}
	}
	r.remembered.replacement = attempt
	if err := r.restoreReplaced(ctx); err != nil {
		return err
	}
	return attempt.err
}

// restoreReplaced puts back a Secret whose replacement failed, if that is still to do.
func (r *itemRun) restoreReplaced(ctx context.Context) error {
	attempt := r.remembered.replacement
	if attempt == nil || attempt.unrestored == nil {
		return nil
	}
	if err := r.live.Create(ctx, attempt.unrestored.DeepCopy()); err != nil && !apierrors.IsAlreadyExists(err) {
		return apierror.OfSecret(opv1.ReasonInvalidSecret, attempt.unrestored.Name, err)
	}
	attempt.unrestored = nil
	return nil
}

// asNew returns a copy of a Secret that can be created.
func asNew(secret *corev1.Secret) *corev1.Secret {
	c := secret.DeepCopy()
	c.ObjectMeta = metav1.ObjectMeta{
		Name: c.Name, Namespace: c.Namespace, Labels: c.Labels, Annotations: c.Annotations, OwnerReferences: c.OwnerReferences,
	}
	return c
}
