package item

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file writes, reads and deletes the Secret with an item's previous data.

// previousData is what is known of that Secret for one revision.
type previousData struct {
	revision secretplan.Revision
	// kept means that it precedes the revision, and restored that the revision has the same data.
	kept, restored bool
	// err is why it could not be written.
	err error
}

// savePrevious comes before a change, and never keeps it from being written.
func (j *job) savePrevious(ctx context.Context, d secretplan.Decision, policy change.Policy, cluster *opv1.SecretsCluster) {
	if !d.Changed || j.item.Status.Revision == "" {
		return
	}
	result := &previousData{revision: d.Record.Revision}
	j.state.secret.previous = result
	// An undo could not try an old token, and might lock the operator out.
	if _, newToken := j.changedToken(cluster, d.Secret); newToken || d.Action == secretplan.Replace || j.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, j.Timeout/2)
	defer cancel()
	previous, err := j.nextPrevious(ctx, d, policy)
	if previous != nil {
		result.restored = secretplan.SameData(previous.Data, secretplan.OwnData(j.item, d.Secret))
		secretplan.Precede(previous, d.Record.Revision)
		err = j.store.writePrevious(ctx, previous)
	}
	result.kept, result.err = previous != nil && err == nil, err
}

// nextPrevious returns what the Secret should be, or nil. Data that no workload has proven never takes the place of the last.
func (j *job) nextPrevious(ctx context.Context, d secretplan.Decision, policy change.Policy) (*corev1.Secret, error) {
	status, last := &j.item.Status, secretplan.LastRecord(j.item, j.store.observed)
	if status.Staged != nil || last.Undone != "" || last.Revision.String() != status.Revision {
		switch existing, err := j.store.readPrevious(ctx); {
		case secretplan.Precedes(existing, last):
			return existing, nil
		case err != nil, status.Staged != nil:
			return nil, err
		}
	}
	if d.Before == nil || !policy.KeepsPrevious(func() bool { return j.restartsAny(ctx, d) }) {
		return nil, nil
	}
	last.Digest = j.store.digest(d.Before)
	previous := secretplan.NewPrevious(j.item, last, d.Before)
	j.store.keepExpiry(previous)
	return previous, nil
}

// restartsAny reports whether a change is going to restart a workload.
func (j *job) restartsAny(ctx context.Context, d secretplan.Decision) bool {
	decide, name := j.Policy.For(ctx, j.item, &j.item.Status), d.Secret.Name
	users, err := j.Consumers.Recent(ctx, j.item.Namespace, name)
	return err != nil || len(j.item.Status.PendingRollouts) > 0 || slices.ContainsFunc(users, func(w workload.Workload) bool {
		decision, err := decide(w)
		return (decision.Roll || err != nil) && w.UseOf(name).Takes(d.Record.Keys.All())
	})
}

// readPrevious returns nil if the item has no such Secret.
func (s *store) readPrevious(ctx context.Context) (*corev1.Secret, error) {
	previous, name := &corev1.Secret{}, secretplan.PreviousName(s.item)
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: s.item.Namespace, Name: name}, previous); err != nil || !secretplan.IsPreviousOf(s.item, previous) {
		return nil, explain(name, client.IgnoreNotFound(err))
	}
	s.previous = previous
	return previous, nil
}

func (s *store) writePrevious(ctx context.Context, next *corev1.Secret) error {
	if next.ResourceVersion == "" && s.seen(ctx, next.Name) == nil {
		if err := s.live.Create(ctx, next); !apierrors.IsAlreadyExists(err) {
			return explain(next.Name, err)
		}
	}
	if next.ResourceVersion == "" {
		existing, err := s.readPrevious(ctx)
		if err != nil {
			return err
		}
		if existing == nil {
			return explain(next.Name, s.live.Create(ctx, next))
		}
		next.ResourceVersion, s.displaced = existing.ResourceVersion, existing
	}
	return explain(next.Name, s.live.Update(ctx, next))
}

// putBackPrevious follows a change that has failed. If that was certainly not written, the last one can still be undone.
func (s *store) putBackPrevious(ctx context.Context, d secretplan.Decision, err error) {
	if s.displaced != nil && s.state.verified.revision != d.Record.Revision && (failure.Has(err, opv1.ReasonInvalidSecret) || errors.Is(err, failure.ErrOutdated)) {
		s.displaced.ResourceVersion = ""
		// If this fails too, an undo finds that it has nothing to go back to.
		_ = s.live.Update(ctx, s.displaced)
	}
}

// previousOf returns what is known for the revision that a Secret has, if the status does not have that yet.
func (s *store) previousOf(ctx context.Context, record secretplan.Record, secret *corev1.Secret) *previousData {
	switch known := s.state.previous; {
	case record.Revision.String() == s.item.Status.Revision:
		return nil
	case known != nil && known.revision == record.Revision:
		return known
	case record.Undone != "":
		return &previousData{kept: true, restored: true}
	case record.Revision.Count <= 1 || s.seen(ctx, secretplan.PreviousName(s.item)) == nil:
		return nil
	}
	previous, err := s.readPrevious(ctx)
	if !secretplan.Precedes(previous, record) {
		// An undo looks for itself.
		return &previousData{kept: err != nil}
	}
	return &previousData{kept: true, restored: secretplan.SameData(previous.Data, secretplan.OwnData(s.item, secret))}
}

// dropPrevious deletes the Secret, if there is one.
func (r *Reconciler) dropPrevious(ctx context.Context, item *opv1.OnePasswordItem) error {
	seen := cache.SecretMetadata()
	if r.Cached.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: secretplan.PreviousName(item)}, seen) != nil || !secretplan.HasOwner(seen, item.UID) {
		return nil
	}
	return explain(seen.Name, client.IgnoreNotFound(r.Live.Delete(ctx, seen, client.Preconditions{ResourceVersion: &seen.ResourceVersion})))
}

// notKept explains a failure to write the Secret.
func notKept(item *opv1.OnePasswordItem, err error) string {
	cause := "Secret " + failure.Names([]string{secretplan.PreviousName(item)}) + " is someone else's, or has just changed"
	if f := failure.From(err); f != nil && f.Reason == opv1.ReasonWriteFailed {
		cause = "the API server failed to store them; check its logs"
	} else if f != nil {
		cause = f.Message
	}
	return "The change was written, but cannot be undone, as the previous values were not kept: " + cause
}
