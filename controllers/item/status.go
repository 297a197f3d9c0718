package item

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/workload"
)

// maxWarnings keeps a condition's message short.
const maxWarnings = 5

// report is the one place where an outcome becomes status and Events. It leaves the stored status in item.
func (r *Reconciler) report(ctx context.Context, item *opv1.OnePasswordItem, s *state, result outcome) error {
	if _, warning := workload.ParseAutoRestart("this item", item.Annotations[opv1.AnnotationAutoRestart]); warning != "" {
		result.warnings = append(result.warnings, warning)
	}
	if item.Spec.DeletionPolicy == opv1.DeletionPolicyDelete && item.WritePolicy() != opv1.WritePolicySync {
		result.warnings = append(result.warnings, fmt.Sprintf("under writePolicy %s the Secret outlives this item; remove deletionPolicy: Delete", item.WritePolicy()))
	}
	result.warnings = result.warnings[:min(len(result.warnings), maxWarnings)]

	status := nextStatus(item, result)
	if err := r.updateRollouts(ctx, item, s, status, result.changed); err != nil {
		return err
	}
	if status.ArgoRolloutsUnlisted && !item.Spec.Suspend {
		result.warnings = append(result.warnings, argoUnlisted)
		status.Conditions = nextStatus(item, result).Conditions
	}
	s.reason.Set(reasons, status.Ready().Reason)
	if equality.Semantic.DeepEqual(status, &item.Status) {
		return nil
	}
	updated := item.DeepCopy()
	updated.Status = *status
	if err := r.Live.Status().Update(ctx, updated); err != nil {
		r.Cached.Recheck(item.Namespace, err)
		return err
	}
	s.superseded.Note(item, updated)
	if status.ObservedGeneration != 0 && updated.Status.ObservedGeneration == 0 {
		r.Events.Warning(ctx, updated, "OutdatedCRD", "the CRD drops this operator's fields, so it is the official operator's, "+
			"and no workload rolls; upgrade it with `make install`, or let the Helm release take it over")
		return nil
	}
	before := item.Status.Ready()
	if status.Revision != item.Status.Revision {
		r.announceRollouts(ctx, updated, s)
	}
	*item = *updated
	if !item.Spec.Suspend || result.failure != nil {
		r.announce(ctx, item, before, result)
	}
	return nil
}

// nextStatus returns the status for an outcome, with the pending rollouts as they were.
func nextStatus(item *opv1.OnePasswordItem, result outcome) *opv1.OnePasswordItemStatus {
	status, f := item.Status.DeepCopy(), result.failure
	if result.record != nil {
		result.record.CopyTo(status)
		status.SecretName = item.SecretName()
	}
	if result.secretType != "" {
		if status.SecretType = ""; item.WritePolicy() == opv1.WritePolicyMerge {
			status.SecretType = string(result.secretType)
		}
	}
	if f != nil && (f.Reason == "" || (f.Tentative && hasResult(item))) {
		return status
	}

	status.ObservedGeneration = item.Generation
	before := status.Ready()
	if item.Spec.Suspend && f == nil {
		if before.Type != "" {
			status.Conditions = []opv1.ItemCondition{suspended(before, item.Generation)}
		}
		return status
	}
	status.Conditions = []opv1.ItemCondition{ready(item, result)}
	// A refresh from before an older version was reported must not count as accepting that version.
	carriedOut := !result.newerRefresh && (f == nil || isAboutTheData(f) || (result.record != nil && f.Reason == opv1.ReasonSecretContested))
	status.OlderVersion = f != nil && f.OlderVersion
	if carriedOut || (status.OlderVersion && !item.Status.OlderVersion) {
		status.LastRefresh = cmp.Or(item.Annotations[opv1.AnnotationRefresh], status.LastRefresh)
	}
	return status
}

// isAboutTheData reports whether a failure is the final result of reading from 1Password. That ends a refresh, which must
// not stay in force until some later edit makes a path lead elsewhere.
func isAboutTheData(f *failure.Error) bool {
	return !f.Tentative && !f.Retry && slices.Contains([]string{
		opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed, opv1.ReasonItemNotFound, opv1.ReasonFieldNotFound, opv1.ReasonFieldAmbiguous,
		opv1.ReasonTemplateError, opv1.ReasonInvalidSecret, opv1.ReasonSecretConflict,
	}, f.Reason)
}

// hasResult reports whether the status gives the result of a sync of the present spec.
func hasResult(item *opv1.OnePasswordItem) bool {
	ready := item.Status.Ready()
	if ready.Reason == "" {
		// The official operator's condition.
		return ready.Status == metav1.ConditionTrue
	}
	return ready.ObservedGeneration == item.Generation && !waitsForSource(ready)
}

func waitsForSource(ready opv1.ItemCondition) bool { return strings.HasPrefix(ready.Reason, "Source") }

const suspendedAfterFailure = "syncing is suspended, and nothing is being retried; unset spec.suspend to resume. The last failure was: "

// suspended keeps the result of the last sync, so that tools which wait for Ready do not wait for ever.
func suspended(ready opv1.ItemCondition, generation int64) opv1.ItemCondition {
	ready.ObservedGeneration = generation
	if ready.Status == metav1.ConditionTrue {
		ready.Message = "the Secret was in step with 1Password when syncing was suspended; unset spec.suspend to resume"
	} else {
		ready.Message = suspendedAfterFailure + strings.TrimPrefix(ready.Message, suspendedAfterFailure)
	}
	return ready
}

func ready(item *opv1.OnePasswordItem, result outcome) opv1.ItemCondition {
	c := opv1.ItemCondition{Type: opv1.ConditionReady, Status: metav1.ConditionTrue, Reason: opv1.ReasonSynced, ObservedGeneration: item.Generation}
	// Being in the message makes a new warning a change, which is announced once.
	switch f := result.failure; {
	case f != nil:
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, f.Reason, fmt.Sprintf("%.8000s", f.Message)
	case item.WritePolicy() == opv1.WritePolicyCreateOnce:
		c.Message = failure.WithNotes("the Secret exists, and writePolicy CreateOnce leaves it as it is", result.warnings...)
	case result.frozenBy != "":
		c.Message = failure.WithNotes(fmt.Sprintf("the Secret is frozen by the tag %s on item %q; remove the tag to resume",
			opv1.TagIgnoreSecret, result.frozenBy), result.warnings...)
	case result.upstreamLost:
		c.Message = failure.WithNotes("the Secret is in step with Connect's local copy, but "+kube.UpstreamLostText, result.warnings...)
	default:
		c.Message = failure.WithNotes("the Secret is in step with 1Password", result.warnings...)
	}
	before := item.Status.Ready()
	if c.LastTransitionTime = before.LastTransitionTime; before.Status != c.Status || before.LastTransitionTime.IsZero() {
		c.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	return c
}

func (r *Reconciler) announce(ctx context.Context, item *opv1.OnePasswordItem, before opv1.ItemCondition, result outcome) {
	ready := item.Status.Ready()
	if ready.Reason == before.Reason && ready.Message == before.Message {
		return
	}
	if ready.Status == metav1.ConditionFalse {
		r.Events.Warning(ctx, item, ready.Reason, "%s", ready.Message)
		return
	}
	for _, warning := range result.warnings {
		if !strings.Contains(before.Message, warning) {
			r.Events.Warning(ctx, item, "Caution", "%s", warning)
		}
	}
	// Waiting for a source is part of a first sync, which has its own Event.
	if result.frozenBy != "" || (before.Status == metav1.ConditionFalse && !waitsForSource(before)) {
		r.Events.Normal(ctx, item, ready.Reason, "%s", ready.Message)
	}
}
