package item

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file asks change.Next for the next step, and carries out an undo. Neither needs Connect.

// nextStep returns the step for an item with some status. unsure means that the status may be behind the Secret.
func (r *Reconciler) nextStep(ctx context.Context, item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus, unsure bool) (change.Situation, change.Step) {
	s := r.Policy.Situation(ctx, item, status)
	r.firstStep.CompareAndSwap(nil, new(s.Now))
	s.WatchedSince = *r.firstStep.Load()
	if status.Staged == nil || s.Suspended || s.Unobserved || unsure {
		s.Unobserved = s.Unobserved || unsure
		return s, change.Next(s)
	}
	r.observeFirst(ctx, &s, false)
	step := change.Next(s)
	isArgo := status.Staged.First.Kind == workload.ArgoRollout.Name
	if !isArgo && (step.Verdict != change.Open || step.Staged.Failed != status.Staged.Failed) {
		// The cache may lag, and the result cannot be taken back.
		r.observeFirst(ctx, &s, true)
		step = change.Next(s)
	}
	if isArgo || s.Unobserved {
		// No event announces its health.
		step.Again = change.Earliest(step.Again, s.Now.Add(r.Grace/3))
	}
	return s, step
}

func (r *Reconciler) observeFirst(ctx context.Context, s *change.Situation, current bool) {
	first := s.Status.Staged.First
	s.First, s.Restarted = nil, false
	kind := workload.KindNamed(first.Kind)
	if kind == nil {
		return
	}
	w, err := r.Consumers.Get(ctx, kind, client.ObjectKey{Namespace: s.Item.Namespace, Name: first.Name}, current)
	if s.Unobserved = err != nil && !apierrors.IsNotFound(err); err == nil {
		s.Observe(w, r.Rolled.HasFor(client.ObjectKeyFromObject(s.Item), s.Status, w))
	}
}

// control returns the outcome of what has to come before a sync, if there is anything.
func (j *job) control(ctx context.Context) *outcome {
	item, store := j.item, j.store
	requested := change.UndoRequested(item, &item.Status)
	if item.Status.Staged == nil && item.Status.Undone == "" && !requested {
		return nil
	}
	if item.Status.Revision == "" {
		// The object was created with the annotation.
		j.undoHandled = true
		return nil
	}
	if w := j.state.watcher; w != nil {
		store.useKeyOf(w)
	}
	if behind := j.catchUp(ctx); behind != nil {
		return behind
	}
	situation, step := j.nextStep(ctx, item, &item.Status, false)
	switch {
	case step.Undo:
		return j.undo(ctx)
	case requested && !situation.Suspended:
		if j.undoHandled = true; item.Status.Undone == "" {
			j.undoRefused = "no previous data is kept for it"
		}
	}
	return nil
}

// catchUp returns an outcome where the status has missed a write. Nothing may be decided for a change that is not the last.
func (j *job) catchUp(ctx context.Context) *outcome {
	item, store := j.item, j.store
	if store.isAsVerified(ctx) || item.Status.SecretName != item.SecretName() {
		return nil
	}
	last, err := store.knownRecord(ctx, true)
	if err != nil {
		return &outcome{err: err, unsure: true}
	}
	if last.Revision.String() == item.Status.Revision {
		return nil
	}
	j.undoHandled = last.Undone != ""
	last.SecretUID = item.Status.SecretUID
	return &outcome{record: &last, previous: store.previousOf(ctx, last, store.observed), err: failure.ErrOutdated}
}

// undo restores the previous data. Its outcome has the item synced again at once.
func (j *job) undo(ctx context.Context) *outcome {
	record, recordErr := j.store.knownRecord(ctx, true)
	previous, err := j.store.readPrevious(ctx)
	if err := cmp.Or(recordErr, err); err != nil {
		return &outcome{err: err}
	}
	result := outcome{err: failure.New(opv1.ReasonUndone, "the Secret with its previous data is gone")}
	if j.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		result.err = failure.New(opv1.ReasonUndone, "writePolicy CreateOnce leaves the Secret as it is")
	} else if secretplan.Precedes(previous, record) {
		record.Revision, record.Undone = record.Revision.Next(time.Now()), cmp.Or(record.Digest, unknownDigest)
		record.Digest = secretplan.RecordOf(previous).Digest
		result = j.keep(ctx, record, previous.Data)
	}
	if f := failure.From(result.err); result.record == nil && f != nil && !f.Retry {
		// It would never work, and must not keep a corrected value from arriving.
		j.undoRefused = f.Message
	} else if result.record == nil {
		return &result
	}
	j.undoHandled, result.err = true, failure.ErrOutdated
	return &result
}
