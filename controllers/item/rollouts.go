package item

import (
	"context"
	"slices"
	"strings"
	"time"

	"errors"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// chosenRollouts keeps a choice for as long as writing it to the status fails, so that a workload which is
// created meanwhile is not added.
type chosenRollouts struct {
	revision     secretplan.Revision
	workloads    []opv1.WorkloadRef
	argoUnlisted bool
	// rolled counts the workloads that have left the list because they have rolled.
	rolled int
	// summary explains the choice.
	summary string
	// madeAt is when the list was last worked out, and skipped means that a run since then has not done so.
	madeAt  time.Time
	skipped bool
}

// A long list is shortened only once in a while, and not after each workload.
const longList, shortenEvery = 10, time.Second

func (c *chosenRollouts) tooSoon(pending []opv1.WorkloadRef) bool {
	return c != nil && len(pending) > longList && time.Since(c.madeAt) < shortenEvery
}

// putOff returns when to shorten the list, or 0 if that is not outstanding.
func (c *chosenRollouts) putOff() time.Duration {
	if c == nil || !c.skipped {
		return 0
	}
	return max(time.Until(c.madeAt.Add(shortenEvery)), time.Millisecond)
}

const argoUnlisted = "Argo Rollouts cannot be listed, so none is restarted for the last change yet, and the operator keeps trying; " +
	"check the API server, the operator's role and the CRD of Argo Rollouts"

// updateRollouts sets the workloads that the next status lists. A new revision gets its list in the same write, so
// that neither is stored without the other.
func (r *Reconciler) updateRollouts(ctx context.Context, item *opv1.OnePasswordItem, s *state, next *opv1.OnePasswordItemStatus, changed bool) error {
	revision, isNew := secretplan.ParseRevision(next.Revision), next.Revision != item.Status.Revision
	switch {
	case isNew && s.rollouts != nil && s.rollouts.revision == revision:
		next.PendingRollouts, next.ArgoRolloutsUnlisted = s.rollouts.workloads, s.rollouts.argoUnlisted
	case isNew && (revision.Count <= 1 || (!changed && predates(revision, item))):
		next.PendingRollouts, next.ArgoRolloutsUnlisted = nil, false
	case !isNew && len(next.PendingRollouts) == 0 && !next.ArgoRolloutsUnlisted:
	case !isNew && s.rollouts.tooSoon(next.PendingRollouts):
		s.rollouts.skipped = true
	default:
		chosen, err := r.chooseRollouts(ctx, item, next, changed, isNew)
		if err == nil && !isNew && len(chosen.workloads)+chosen.rolled < len(next.PendingRollouts) {
			// A cache that lags is no reason to drop a workload that has not rolled.
			chosen, err = r.chooseRollouts(ctx, item, next, changed, true)
		}
		if !isNew && errors.Is(err, kube.ErrClosed) {
			// The settings of a shared SecretsCluster cannot be read, so the list stays, and the status says why.
			return nil
		} else if err != nil {
			return err
		}
		s.rollouts, next.PendingRollouts, next.ArgoRolloutsUnlisted = &chosen, chosen.workloads, chosen.argoUnlisted
	}
	return nil
}

func (r *Reconciler) chooseRollouts(ctx context.Context, item *opv1.OnePasswordItem, next *opv1.OnePasswordItemStatus, changed, current bool) (chosenRollouts, error) {
	chosen, isNew := chosenRollouts{revision: secretplan.ParseRevision(next.Revision), madeAt: time.Now()}, next.Revision != item.Status.Revision
	withArgo := isNew || next.ArgoRolloutsUnlisted ||
		slices.ContainsFunc(next.PendingRollouts, func(ref opv1.WorkloadRef) bool { return ref.Kind == workload.ArgoRollout.Name })
	users, err := r.Consumers.Of(ctx, item.Namespace, next.SecretName, withArgo, current)
	if chosen.argoUnlisted = errors.Is(err, kube.ErrArgoUnlisted); err != nil && !chosen.argoUnlisted {
		return chosen, err
	}
	users = slices.DeleteFunc(users, func(w workload.Workload) bool {
		switch {
		case chosen.argoUnlisted && w.DependsOnArgo():
			return true
		case isNew:
			// Right after the write, all that the cache holds is older than the change, whatever the clocks say.
			return !changed && w.GetCreationTimestamp().After(chosen.revision.Time)
		}
		if w.Awaits(next) && r.Rolled.Has(item, w) {
			chosen.rolled++
		}
		missed := next.ArgoRolloutsUnlisted && w.DependsOnArgo() && !w.GetCreationTimestamp().After(chosen.revision.Time)
		return (!w.Awaits(next) && !missed) || r.Rolled.Has(item, w)
	})
	var summary workload.Summary
	decide := r.Policy.For(ctx, item, next)
	for _, w := range users {
		decision, err := decide(w)
		if err != nil {
			return chosen, err
		}
		if isNew && decision.Warning != "" {
			r.Events.Warning(ctx, w.Object, "InvalidAutoRestart", "%s", decision.Warning)
		}
		if summary.Add(w, decision); decision.Roll {
			chosen.workloads = append(chosen.workloads, w.Ref())
		}
	}
	slices.SortFunc(chosen.workloads, func(a, b opv1.WorkloadRef) int { return strings.Compare(workload.Key(a), workload.Key(b)) })
	chosen.summary = summary.String()
	return chosen, nil
}

// predates reports whether a change is from before the item, as on a retained or restored Secret. It was another
// item's to roll for.
func predates(revision secretplan.Revision, item *opv1.OnePasswordItem) bool {
	return item.Status.Revision == "" && revision.Time.Before(item.CreationTimestamp.Add(time.Second))
}

// announceRollouts says, once the status lists them, which workloads roll for a new revision and why others do not.
func (r *Reconciler) announceRollouts(ctx context.Context, item *opv1.OnePasswordItem, s *state) {
	if s.rollouts != nil && s.rollouts.summary != "" && s.rollouts.revision.String() == item.Status.Revision {
		r.Events.Normal(ctx, item, "Rollouts", "The data of Secret %q changed. %s", item.Status.SecretName, s.rollouts.summary)
	}
}
