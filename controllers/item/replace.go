package item

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
)

// This file changes a Secret's type, which is the one write that Kubernetes cannot make atomic.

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
	// noRoomForCopy has the next try go without a copy.
	noRoomForCopy bool
	// deleted is the old Secret for as long as putting it back fails too.
	deleted *corev1.Secret
}

func (r *run) replace(ctx context.Context, write itemplan.Write) error {
	r.replacement = cmp.Or(r.replacement, &failedReplacement{})
	last, next, old := r.replacement, write.Secret, itemplan.AsNew(write.Old)
	failedBefore := last.generation == r.item.Generation
	if failedBefore && time.Now().Before(last.retryAt) {
		return last.err
	}
	// The old Secret is tried as well, since it must be possible to put it back.
	if err := cmp.Or(r.tryCreate(ctx, next), r.tryCreate(ctx, old)); err != nil {
		return err
	}
	if !last.noRoomForCopy {
		defer r.dropCopy(ctx, write.Copy)
		// It goes on without a copy where a quota, a policy or the size limit refuses that.
		if err := r.Live.Create(ctx, write.Copy.DeepCopy()); err != nil && !kube.IsRefused(err) {
			return explain(write.Copy.Name, err)
		}
		// The copy may have taken the last room in a ResourceQuota, which gives that back only after a while.
		if err := r.tryCreate(ctx, next); err != nil {
			last.noRoomForCopy = failure.Has(err, opv1.ReasonInvalidSecret)
			return failure.ErrOutdated
		}
	}

	err := step(ctx, func(ctx context.Context) error { return r.Live.Delete(ctx, write.Old, kube.Unchanged(write.Old)) })
	if kube.IsRefused(err) || kube.IsOutdated(err) {
		return explain(next.Name, err)
	}
	if err == nil {
		err = step(ctx, func(ctx context.Context) error { return r.Live.Create(ctx, next) })
	}
	if err == nil {
		return nil
	}
	// After any other error the Secret may be gone or not, and is put back to be sure.
	last.generation, last.err, last.deleted = r.item.Generation, explain(next.Name, err), old
	if kube.IsRefused(err) || failedBefore {
		last.retryAt = time.Now().Add(replacePause)
	}
	return cmp.Or(r.putBack(ctx, old), last.err)
}

// tryCreate is a dry run for a Secret that exists. The name is found taken only after validation and admission have passed.
func (r *run) tryCreate(ctx context.Context, secret *corev1.Secret) error {
	return explain(secret.Name, client.IgnoreAlreadyExists(r.Live.Create(ctx, secret.DeepCopy(), client.DryRunAll)))
}

// putBack creates a Secret that a replacement has deleted.
func (r *run) putBack(ctx context.Context, old *corev1.Secret) error {
	err := step(ctx, func(ctx context.Context) error { return r.Live.Create(ctx, old.DeepCopy()) })
	err = client.IgnoreAlreadyExists(err)
	if err == nil && r.replacement != nil {
		r.replacement.deleted = nil
	}
	return explain(old.Name, err)
}

// dropCopy deletes the copy, unless the Secret has yet to be put back. If that fails, the next plan finds the copy.
func (r *run) dropCopy(ctx context.Context, saved *corev1.Secret) {
	if r.replacement.deleted == nil {
		_ = step(ctx, func(ctx context.Context) error { return r.Live.Delete(ctx, saved) })
	}
}

// step makes a request with a deadline of its own. Neither a shutdown nor an earlier request that hung may
// leave the Secret deleted.
func step(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	return request(ctx)
}
