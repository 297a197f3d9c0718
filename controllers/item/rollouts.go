package item

import (
	"context"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/workload"
	"github.com/secretscluster/operator/internal/secret/record"
)

// chosenRollouts keeps a choice for as long as writing it to the status fails, so that a workload which is
// created meanwhile is not added.
type chosenRollouts struct {
	revision  record.Revision
	workloads []opv1.WorkloadRef
}

// pendingRollouts returns the workloads that the next status lists. A new revision gets its list in the same
// write, so that neither is stored without the other.
func (r *Reconciler) pendingRollouts(ctx context.Context, item *opv1.OnePasswordItem, s *state, next *opv1.OnePasswordItemStatus, changed bool) ([]opv1.WorkloadRef, error) {
	revision, isNew := record.ParseRevision(next.Revision), next.Revision != item.Status.Revision
	// A change from before the item, found on a retained or restored Secret, was another item's to roll for.
	predatesItem := !changed && item.Status.Revision == "" && revision.Time.Before(item.CreationTimestamp.Add(time.Second))
	switch {
	case !isNew && len(next.PendingRollouts) == 0, isNew && (revision.Count <= 1 || predatesItem):
		return nil, nil
	case isNew && s.rollouts.revision == revision:
		return s.rollouts.workloads, nil
	}

	users, err := r.Cached.Workloads(ctx, workload.RollingKinds, item.Namespace, cached.BySecret, next.SecretName)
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
	decide := r.Policy.For(ctx, item, next.SecretsCluster)
	for _, w := range users {
		decision, err := decide(w)
		if err != nil {
			return nil, err
		}
		if isNew && decision.Warning != "" {
			r.Events.Warning(ctx, w.Object, "InvalidAutoRestart", "%s", decision.Warning)
		}
		if decision.Roll {
			pending = append(pending, w.Ref())
		}
	}
	slices.SortFunc(pending, func(a, b opv1.WorkloadRef) int { return strings.Compare(workload.Key(a), workload.Key(b)) })
	s.rollouts = chosenRollouts{revision: revision, workloads: pending}
	return pending, nil
}
