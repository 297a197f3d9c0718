package controllers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/workload"
)

// maxWarnings keeps a condition's message short.
const maxWarnings = 5

// report is the one place where an outcome becomes status and Events. It returns the outcome's error,
// or its own.
func (r *itemRun) report(ctx context.Context, result outcome) error {
	f := failure.From(result.err)
	if result.err != nil && (f == nil || (f.Tentative && f.Retry)) {
		return result.err
	}
	if f != nil && f.Tentative && r.hasAnswer() {
		return failure.ErrPending
	}
	if _, warning := workload.ParseAutoRestart("this item", r.item.Annotations[opv1.AnnotationAutoRestart]); warning != "" {
		result.warnings = append(result.warnings, warning)
	}
	result.warnings = result.warnings[:min(len(result.warnings), maxWarnings)]

	status, err := r.statusFor(ctx, result)
	if err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(status, &r.item.Status) {
		return result.err
	}
	next := *r.item
	next.Status = *status
	updated := next.DeepCopy()
	if err := r.live.Status().Update(ctx, updated); err != nil {
		return err
	}
	if updated.ResourceVersion != r.item.ResourceVersion {
		r.remembered.superseded = r.item.ResourceVersion
	}
	if updated.Status.ObservedGeneration == 0 {
		r.events.Warning(ctx, updated, "OutdatedCRD", "the CRD drops this operator's fields, so it is the official operator's, "+
			"and no workload rolls; upgrade it as docs/install.md says")
		return result.err
	}
	before := r.item.Status.Ready()
	r.item = updated
	r.announce(ctx, before, result)
	return result.err
}

// hasAnswer reports whether the status tells what Connect said about the present spec.
func (r *itemRun) hasAnswer() bool {
	ready := r.item.Status.Ready()
	if ready.Reason == "" {
		// The official operator's condition.
		return ready.Status == metav1.ConditionTrue
	}
	return ready.ObservedGeneration == r.item.Generation && !strings.HasPrefix(ready.Reason, "Source")
}

func (r *itemRun) statusFor(ctx context.Context, result outcome) (*opv1.OnePasswordItemStatus, error) {
	status := r.item.Status.DeepCopy()
	status.ObservedGeneration = r.item.Generation
	status.Conditions = []opv1.ItemCondition{r.readyFor(result)}
	if result.cluster != nil {
		status.SecretsCluster = result.cluster.Name
	}
	if result.err == nil {
		status.LastRefresh = cmp.Or(r.item.Annotations[opv1.AnnotationRefresh], status.LastRefresh)
	}
	synced := result.synced
	if synced == nil {
		return status, nil
	}

	// Until the former Secret is released, the status must go on naming it.
	if result.err == nil || failure.From(result.err).Reason == opv1.ReasonConnectUnavailable {
		status.SecretName = synced.name
	}
	status.Items, status.DataDigest = synced.versions, synced.digest
	if revision := synced.revision.String(); revision != status.Revision && revision != "" {
		// The revision is mirrored in the same write that lists whom it rolls, so neither is had without the other.
		pending, err := r.chooseRollouts(ctx, synced, result.cluster)
		if err != nil {
			return nil, err
		}
		status.Revision, status.PendingRollouts = revision, pending
		status.LastChangeTime = new(metav1.NewTime(synced.revision.Time).Rfc3339Copy())
	}
	return status, nil
}

func (r *itemRun) readyFor(result outcome) opv1.ItemCondition {
	ready := opv1.ItemCondition{
		Type: opv1.ConditionReady, Status: metav1.ConditionTrue, Reason: opv1.ReasonSynced, ObservedGeneration: r.item.Generation,
		Message: "the Secret is in step with 1Password",
	}
	switch f := failure.From(result.err); {
	case f != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, f.Reason, fmt.Sprintf("%.8000s", f.Message)
	case result.frozenBy != "":
		ready.Message = fmt.Sprintf("the Secret is frozen by the tag %s on item %q; remove the tag to resume", opv1.TagIgnoreSecret, result.frozenBy)
	}
	if result.err == nil {
		// Being in the message makes a new warning a change, which is announced once.
		ready.Message = failure.WithNotes(ready.Message, result.warnings...)
	}
	before := r.item.Status.Ready()
	if ready.LastTransitionTime = before.LastTransitionTime; before.Status != ready.Status || before.LastTransitionTime.IsZero() {
		ready.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	return ready
}

func (r *itemRun) announce(ctx context.Context, before opv1.ItemCondition, result outcome) {
	ready := r.item.Status.Ready()
	if ready.Reason == before.Reason && ready.Message == before.Message {
		return
	}
	if ready.Status == metav1.ConditionFalse {
		r.events.Warning(ctx, r.item, ready.Reason, "%s", ready.Message)
		return
	}
	for _, warning := range result.warnings {
		if !strings.Contains(before.Message, warning) {
			r.events.Warning(ctx, r.item, "Caution", "%s", warning)
		}
	}
	// Waiting for a source is part of a first sync, which has been told of.
	if result.frozenBy != "" || (before.Status == metav1.ConditionFalse && !strings.HasPrefix(before.Reason, "Source")) {
		r.events.Normal(ctx, r.item, ready.Reason, "%s", ready.Message)
	}
}
