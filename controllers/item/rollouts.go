package item

import (
	"context"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/workload"
	"github.com/secretscluster/operator/internal/secret/record"
)

// chosenRollouts keeps a choice for as long as writing it to the status fails, so that a workload which is
// created meanwhile is not added.
type chosenRollouts struct {
	revision  record.Revision
	workloads []opv1.WorkloadRef
	// summary explains the choice.
	summary string
	// madeAt is when the list was last worked out, and skipped means that a run since then has not done so.
	madeAt  time.Time
	skipped bool
}

// A long list is shortened only once in a while, and not after each workload.
const longList, shortenEvery = 10, time.Second

func (c *chosenRollouts) tooSoon(pending []opv1.WorkloadRef) bool {
	return len(pending) > longList && time.Since(c.madeAt) < shortenEvery
}

// putOff returns when to shorten the list, or 0 if that is not outstanding.
func (c *chosenRollouts) putOff() time.Duration {
	if !c.skipped {
		return 0
	}
	return max(time.Until(c.madeAt.Add(shortenEvery)), time.Millisecond)
}

// pendingRollouts returns the workloads that the next status lists. A new revision gets its list in the same
// write, so that neither is stored without the other.
func (r *Reconciler) pendingRollouts(ctx context.Context, item *opv1.OnePasswordItem, s *state, next *opv1.OnePasswordItemStatus, changed bool) ([]opv1.WorkloadRef, error) {
	revision, isNew := record.ParseRevision(next.Revision), next.Revision != item.Status.Revision
	switch {
	case isNew && s.rollouts.revision == revision:
		return s.rollouts.workloads, nil
	case !isNew && len(next.PendingRollouts) == 0, isNew && (revision.Count <= 1 || (!changed && predates(revision, item))):
		return nil, nil
	case !isNew && s.rollouts.tooSoon(next.PendingRollouts):
		s.rollouts.skipped = true
		return next.PendingRollouts, nil
	}

	withArgo := isNew || slices.ContainsFunc(next.PendingRollouts, func(ref opv1.WorkloadRef) bool { return ref.Kind == workload.ArgoRollout.Name })
	users, err := r.Consumers.Of(ctx, item.Namespace, next.SecretName, withArgo)
	if err != nil {
		return nil, err
	}
	users = slices.DeleteFunc(users, func(w workload.Workload) bool {
		if !isNew {
			return !w.Awaits(next) || r.Progress.HasRolled(item, w)
		}
		// Right after the write, all that the cache holds is older than the change, whatever the clocks say.
		return !changed && w.GetCreationTimestamp().After(revision.Time)
	})
	var pending []opv1.WorkloadRef
	var summary workload.Summary
	decide := r.Policy.For(ctx, item, next)
	for _, w := range users {
		decision, err := decide(w)
		if err != nil {
			return nil, err
		}
		if isNew && decision.Warning != "" {
			r.Events.Warning(ctx, w.Object, "InvalidAutoRestart", "%s", decision.Warning)
		}
		if summary.Add(w, decision); decision.Roll {
			pending = append(pending, w.Ref())
		}
	}
	slices.SortFunc(pending, func(a, b opv1.WorkloadRef) int { return strings.Compare(workload.Key(a), workload.Key(b)) })
	s.rollouts = chosenRollouts{revision: revision, workloads: pending, summary: summary.String(), madeAt: time.Now()}
	return pending, nil
}

// predates reports whether a change is from before the item, as on a retained or restored Secret. It was another
// item's to roll for.
func predates(revision record.Revision, item *opv1.OnePasswordItem) bool {
	return item.Status.Revision == "" && revision.Time.Before(item.CreationTimestamp.Add(time.Second))
}

// announceRollouts says, once the status lists them, which workloads roll for a new revision and why others do not.
func (r *Reconciler) announceRollouts(ctx context.Context, item *opv1.OnePasswordItem, s *state) {
	if s.rollouts.summary != "" && s.rollouts.revision.String() == item.Status.Revision {
		r.Events.Normal(ctx, item, "Rollouts", "The data of Secret %q changed. %s", item.Status.SecretName, s.rollouts.summary)
	}
}
