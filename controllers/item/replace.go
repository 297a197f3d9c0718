package item

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
)

const (
	// stepTimeout bounds each request between deleting a Secret and having one again. All three fit in the 30 s
	// that the manager gives a reconcile to finish on shutdown.
	stepTimeout = 9 * time.Second
	// replacePause is the time before another try, since each one takes the Secret away for a moment.
	replacePause = 10 * time.Minute
)

// failedReplacement is a change of type that passed its dry run and failed all the same.
type failedReplacement struct {
	generation int64
	retryAt    time.Time
	err        error
	// deleted is the old Secret for as long as putting it back fails too.
	deleted *corev1.Secret
}

// replace changes a Secret's type, which is the one write that Kubernetes cannot make atomic.
func (s *store) replace(ctx context.Context, current, next *corev1.Secret) error {
	last := s.state.replacement
	failedBefore := last != nil && last.generation == s.item.Generation
	if failedBefore && time.Now().Before(last.retryAt) {
		return last.err
	}
	if len(current.Finalizers) > 0 {
		return failure.New(opv1.ReasonInvalidSecret,
			"Secret %q has finalizers, so it cannot be replaced by one of type %s; remove them, or keep the type", next.Name, next.Type)
	}
	old := asNew(current)
	*next = *asNew(next)
	// The old Secret is tried as well, since it must be possible to put it back.
	if err := cmp.Or(s.tryCreate(ctx, next), s.tryCreate(ctx, old)); err != nil {
		return err
	}
	if !s.state.noRoomForCopy {
		defer s.dropCopy(ctx)
		if err := s.saveCopy(ctx, old); err != nil {
			return err
		}
		// The copy may have taken the last room in a ResourceQuota, which gives that back only after a while.
		if err := s.tryCreate(ctx, next); err != nil {
			s.state.noRoomForCopy = failure.Has(err, opv1.ReasonInvalidSecret)
			return failure.ErrOutdated
		}
	}

	err := step(ctx, func(ctx context.Context) error { return s.live.Delete(ctx, current, kube.Unchanged(current)) })
	if kube.IsRefused(err) || kube.IsOutdated(err) {
		return explain(next.Name, err)
	}
	// After any other error the Secret may be gone or not, and is put back to be sure.
	if err == nil {
		if err = step(ctx, func(ctx context.Context) error { return s.live.Create(ctx, next) }); err == nil {
			s.events.Normal(ctx, s.item, "Replaced", "Replaced Secret %q, as its type changed from %s to %s", next.Name, current.Type, next.Type)
			return nil
		}
	}
	attempt := &failedReplacement{generation: s.item.Generation, err: explain(next.Name, err), deleted: old}
	if kube.IsRefused(err) || failedBefore {
		attempt.retryAt = time.Now().Add(replacePause)
	}
	s.state.replacement = attempt
	return cmp.Or(s.restoreDeleted(ctx), attempt.err)
}

// tryCreate is a dry run for a Secret that exists. The name is found taken only after validation and admission have passed.
func (s *store) tryCreate(ctx context.Context, secret *corev1.Secret) error {
	return explain(secret.Name, client.IgnoreAlreadyExists(s.live.Create(ctx, secret.DeepCopy(), client.DryRunAll)))
}

// step makes a request with a deadline of its own. Neither a shutdown nor an earlier request that hung may
// leave the Secret deleted.
func step(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	return request(ctx)
}

// deleted returns the Secret that a failed replacement has deleted and not yet put back, or nil.
func (s *store) deleted() *corev1.Secret {
	if s.state.replacement == nil {
		return nil
	}
	return s.state.replacement.deleted
}

// restoreDeleted puts back the Secret that a failed replacement has deleted, if there is one.
func (s *store) restoreDeleted(ctx context.Context) error {
	if err := s.loadCopy(ctx); err != nil {
		return err
	}
	old := s.deleted()
	if old == nil {
		return nil
	}
	err := step(ctx, func(ctx context.Context) error { return s.live.Create(ctx, old.DeepCopy()) })
	if client.IgnoreAlreadyExists(err) != nil {
		return explain(old.Name, err)
	}
	s.state.replacement.deleted = nil
	s.dropCopy(ctx)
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
