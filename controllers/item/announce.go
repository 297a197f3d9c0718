package item

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file turns what is new in an item's status into Events, lines of the log and counts.

// recordChange makes the one record of a change. It names keys and versions, and never a value.
func (u *update) recordChange(ctx context.Context) {
	item, next := u.item, u.next
	revision := secretplan.ParseRevision(next.Revision)
	if next.Revision == item.Status.Revision || u.state.recorded == revision.Time.UnixMilli() || !isChange(revision, item, u.result) {
		return
	}
	u.state.recorded = revision.Time.UnixMilli()
	keys, edits := ptr.Deref(next.ChangedKeys, opv1.KeyChanges{}), change.Edits(item.Status.Items, next.Items, u.result.read)
	detailed := log.IntoContext(ctx, log.FromContext(ctx).WithValues("secret", next.SecretName, "revision", next.Revision,
		"added", keys.Added, "changed", keys.Changed, "removed", keys.Removed, "edits", edits))
	if next.Undone != "" {
		u.Events.Normal(detailed, item, "Reverted", "Restored the previous data of Secret %q: %s", next.SecretName, change.DescribeKeys(next.ChangedKeys))
		u.Observe(ResultUndone)
		return
	}
	u.Events.Normal(detailed, item, "Updated", "Updated the data of Secret %q: %s%s", next.SecretName, change.DescribeKeys(next.ChangedKeys), change.DescribeEdits(edits))
	u.Observe(ResultWritten)
	if previous := u.result.previous; previous != nil && previous.err != nil {
		u.Events.Warning(ctx, item, "PreviousDataNotKept", "%s", notKept(item, previous.err))
		u.Observe(ResultNotKept)
	}
}

// announceRollouts says, once the status lists them, which workloads roll and why others do not.
func (u *update) announceRollouts(ctx context.Context) {
	item, before, next := u.item, &u.item.Status, u.next
	if known := u.state.rollouts; next.Revision != before.Revision {
		if known != nil && known.chosen != nil && known.summary != "" && known.chosen.Revision == next.Revision {
			u.Events.Normal(ctx, item, "Rollouts", "The data of Secret %q changed. %s", next.SecretName, known.summary)
		}
		if known != nil {
			known.chosen, known.summary = nil, ""
		}
	} else if before.Staged != nil && next.Staged == nil {
		u.Events.Normal(ctx, item, "Rollouts", "The staged change of Secret %q has ended, and the workloads that waited for %s restart now",
			next.SecretName, workload.Key(before.Staged.First.WorkloadRef))
	} else if before.Staged != nil && before.Staged.First != next.Staged.First {
		u.Events.Normal(ctx, item, "Rollouts", "%s is the next to try the new data of Secret %q", workload.Key(next.Staged.First.WorkloadRef), next.SecretName)
	}
	if u.result.undoRefused != "" {
		u.Events.Warning(ctx, item, "UndoRefused", "The last change of Secret %q was not undone, because %s; correct the value in 1Password", next.SecretName, u.result.undoRefused)
	}
	if state := change.StateOf(next); state == change.Halted && change.StateOf(before) != state {
		u.Observe(ResultHalted)
	}
}

// announceReady reports a new Ready condition.
func (u *update) announceReady(ctx context.Context) {
	item, before, ready := u.item, u.item.Status.Ready(), u.next.Ready()
	if stalled := stalledOf(u.next); stalled.Reason != stalledOf(&item.Status).Reason && stalled.Reason != "" && stalled.Reason != ready.Reason {
		u.Events.Warning(ctx, item, stalled.Reason, "%s", stalled.Message)
	}
	if ready.Reason == before.Reason && ready.Message == before.Message {
		return
	}
	if ready.Status == metav1.ConditionFalse {
		u.Events.Warning(ctx, item, ready.Reason, "%s", ready.Message)
		return
	}
	for _, warning := range u.result.warnings {
		if !strings.Contains(before.Message, warning) {
			u.Events.Warning(ctx, item, "Caution", "%s", warning)
		}
	}
	// Waiting for a source is part of a first sync, which has its own Event.
	if u.result.frozenBy != "" || ready.Reason == opv1.ReasonChangePending || (before.Status == metav1.ConditionFalse && !waitsForSource(before)) {
		u.Events.Normal(ctx, item, ready.Reason, "%s", ready.Message)
	}
}
