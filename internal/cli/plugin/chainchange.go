package plugin

import (
	"context"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/workload"
)

// addChange says what the operator does next about an item's last change, by the operator's own rule.
func (c *Chain) addChange(ctx context.Context, item *opv1.OnePasswordItem) {
	status, object := &item.Status, "change of Secret/"+item.SecretName()
	if change.StateOf(status) == "" && status.Previous == nil {
		return
	}
	situation := c.Cluster.RestartPolicy(c.Namespace).Situation(ctx, item, status)
	if status.Staged != nil {
		c.observeFirst(ctx, &situation)
	}
	step := change.Next(situation)
	const check = "; if that does not happen, check that the operator runs"
	var plan itemplan.Plan
	if step.Undo {
		plan = c.Cluster.Decide(ctx, item, c.Cluster.OperatorFor(c.Namespace).Shaping, nil, true)
	}
	switch explanation := situation.Explain(step); {
	case plan.Notes.UndoRefused != "":
		c.add(verdictBroken, object, "it cannot be undone, because %s; correct the value in 1Password", plan.Notes.UndoRefused)
	case step.Undo:
		c.add(verdictBroken, object, "the previous data is to be restored now"+check)
	case step.Verdict != change.Open:
		c.add(verdictNote, object, "the workloads that wait are to go on now"+check)
	case step.Write:
		c.add(verdictNote, object, "the change that was held back is due"+check+" and that Connect answers")
	case !strings.Contains(status.Ready().Message, explanation) && (status.Undone != "" || step.Staged.IsHalted()):
		c.add(verdictBroken, object, "%s", explanation)
	case !strings.Contains(status.Ready().Message, explanation):
		c.add(verdictNote, object, "%s", explanation)
	}
	if change.CanUndo(status) && !step.Undo && !step.DropPrevious {
		until := "the staged change has ended"
		if status.Staged == nil {
			until = situation.Policy.KeptUntil(status.Previous).UTC().Format(time.RFC3339)
		}
		c.add(verdictNote, object, "%s. Until %s, `kubectl onepassword undo opi/%s` takes it back", change.DescribeKeys(status.ChangedKeys), until, item.Name)
	}
}

func (c *Chain) observeFirst(ctx context.Context, situation *change.Situation) {
	all, err := c.Cluster.Workloads(ctx, c.Namespace)
	situation.Unobserved = c.unchecked("workloads", err) || situation.Unobserved
	for _, w := range all {
		situation.Observe(w, w.HasRolledFor(situation.Status))
	}
}

// addStaged adds the link of a workload that takes part in a staged change, and reports whether it does.
func (c *Chain) addStaged(w workload.Workload, item *opv1.OnePasswordItem) bool {
	name, stage := workload.Key(w.Ref()), item.Status.Staged
	switch {
	case stage == nil:
		return false
	case change.IsWaiting(stage, w.Ref()):
		c.add(verdictNote, name, "it keeps the earlier data of Secret %q until %s has stayed healthy with the new", item.SecretName(), workload.Key(stage.First.WorkloadRef))
	case stage.First.WorkloadRef != w.Ref() || w.Awaits(&item.Status):
		return false
	case stage.Failed:
		c.add(verdictBroken, name, "it has failed with the new data of Secret %q; look at its pods' logs", item.SecretName())
	default:
		c.add(verdictNote, name, "it is the first to try the new data of Secret %q", item.SecretName())
	}
	return true
}
