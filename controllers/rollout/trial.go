package rollout

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/workload"
)

// This file follows the first workload of a staged change.

// Verdict reports whether an item's last change has failed and is to be undone, and whether an undo has to wait.
func (t *Tracker) Verdict(ctx context.Context, item *opv1.OnePasswordItem) (restore, suspended bool) {
	status := &item.Status
	if status.Staged == nil && status.Undone == "" && !change.UndoRequested(item, status) {
		return false, false
	}
	situation, step := t.nextStep(ctx, item, status, false)
	return step.Undo, situation.Suspended
}

// advance takes the staged change and the previous data on to their next step.
func (u *update) advance(ctx context.Context) error {
	next := u.next
	for change.StateOf(next) != "" || next.Previous != nil {
		situation, step := u.nextStep(ctx, u.item, next, u.plan.Unsure)
		next.Staged = step.Staged
		if step.DropPrevious {
			next.Previous = nil
		}
		if step.Verdict == change.Open {
			u.Explanation, u.Again = situation.Explain(step), change.Earliest(u.Again, step.Again)
			return nil
		}
		users, err := u.users(ctx, true, true)
		if err != nil {
			return err
		}
		users = slices.DeleteFunc(users, func(w workload.Workload) bool { return !change.IsWaiting(next.Staged, w.Ref()) })
		waiting, err := u.optedIn(ctx, users, nil)
		if err != nil {
			return err
		}
		u.follow(situation.Proceed(step.Verdict, waiting))
	}
	return nil
}

// nextStep returns the step for an item with some status. unsure means that the status may be behind the Secret.
func (t *Tracker) nextStep(ctx context.Context, item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus, unsure bool,
) (change.Situation, change.Step) {
	s := t.Policy.Situation(ctx, item, status)
	t.firstStep.CompareAndSwap(nil, new(s.Now))
	s.WatchedSince, s.Unobserved = *t.firstStep.Load(), s.Unobserved || unsure
	if status.Staged == nil || s.Suspended || s.Unobserved {
		return s, change.Next(s)
	}
	t.observeFirst(ctx, &s, false)
	step := change.Next(s)
	isArgo := status.Staged.First.Kind == workload.ArgoRollout.Name
	if !isArgo && (step.Verdict != change.Open || step.Staged.Failed != status.Staged.Failed) {
		// The cache may lag, and the result cannot be taken back.
		t.observeFirst(ctx, &s, true)
		step = change.Next(s)
	}
	if isArgo || s.Unobserved {
		// No event announces its health.
		step.Again = change.Earliest(step.Again, s.Now.Add(t.Recheck/3))
	}
	return s, step
}

func (t *Tracker) observeFirst(ctx context.Context, s *change.Situation, current bool) {
	first := s.Status.Staged.First
	s.First, s.Restarted = nil, false
	kind := workload.KindNamed(first.Kind)
	if kind == nil {
		return
	}
	w, err := t.Finder.Get(ctx, kind, client.ObjectKey{Namespace: s.Item.Namespace, Name: first.Name}, current)
	s.Unobserved = err != nil && !apierrors.IsNotFound(err)
	if err == nil {
		s.Observe(w, t.Rolled.HasFor(client.ObjectKeyFromObject(s.Item), s.Status, w))
	}
}
