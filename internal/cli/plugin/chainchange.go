package plugin

import (
	"cmp"
	"context"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/workload"
)

// addChange says what the operator does next about an item's last change, by the operator's own rule.
func (c *Chain) addChange(ctx context.Context, item *opv1.OnePasswordItem) {
	status, object := &item.Status, "change of Secret/"+item.SecretName()
	if change.StateOf(status) == "" && status.Previous == nil {
		return
	}
	policy, suspended, _ := c.Cluster.RestartPolicy(c.Namespace).Changes(ctx, item, status)
	plan := c.Cluster.Decide(ctx, item, c.Cluster.OperatorFor(c.Namespace).Shaping, nil)
	explanation := change.Explain(item, status, policy, suspended, time.Now())
	switch {
	case plan.Notes.UndoRefused != "":
		c.add(verdictBroken, object, "it cannot be undone, because %s; correct the value in 1Password", plan.Notes.UndoRefused)
	case plan.Change.Written:
		c.add(verdictBroken, object, "the previous data is to be restored now; if that does not happen, check that the operator runs")
	case strings.Contains(status.Ready().Message, explanation):
		// The item's own link has said it.
	case change.StateOf(status).Failed():
		c.add(verdictBroken, object, "%s", explanation)
	default:
		c.add(verdictNote, object, "%s", explanation)
	}
	if change.CanUndo(status) && !plan.Unfinished {
		until := "the staged change has ended"
		if status.Staged == nil {
			until = status.Previous.ReplacedAt.Add(policy.KeepPrevious).UTC().Format(time.RFC3339)
		}
		c.add(verdictNote, object, "%s. Until %s, `kubectl onepassword undo opi/%s -n %s` takes it back",
			change.DescribeKeys(status.ChangedKeys), until, item.Name, item.Namespace)
	}
}

// distrust says why no pod should be started with the data of an item's Secret, or returns "".
func (c *Chain) distrust(ctx context.Context, item *opv1.OnePasswordItem) string {
	switch {
	case c.Cluster.verdictsIn(ctx, c.Namespace).Under(change.Policy{Staged: true}).KeptBy(&item.Status):
		return "that edit was undone for another item, so do not restart it; " + wayBack(item)
	case change.IsUnproven(&item.Status):
		return "no workload has proven the new data yet, so do not restart it before that"
	}
	return ""
}

// addStaged adds the link of a workload that takes part in a staged change, and reports whether it does.
func (c *Chain) addStaged(w workload.Workload, item *opv1.OnePasswordItem) bool {
	name, stage := w.Key(), item.Status.Staged
	switch {
	case stage == nil:
		return false
	case change.IsWaiting(stage, w.Ref()):
		c.add(verdictNote, name, "it keeps the earlier data of Secret %q until %s has stayed healthy with the new",
			item.SecretName(), firstOf(stage))
	case stage.First.WorkloadRef != w.Ref() || w.Awaits(&item.Status):
		return false
	case stage.Failed:
		c.add(verdictBroken, name, "it has failed with the new data of Secret %q; look at its pods' logs", item.SecretName())
	default:
		c.add(verdictNote, name, "it is the first to try the new data of Secret %q", item.SecretName())
	}
	return true
}

func firstOf(stage *opv1.StagedChange) string {
	if stage.First.Name == "" {
		return cmp.Or(stage.WaitsFor, "a first workload")
	}
	return workload.Key(stage.First.WorkloadRef)
}
