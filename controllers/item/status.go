package item

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/secretscluster/operator/internal/change"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/workload"
)

// maxWarnings keeps a condition's message short.
const maxWarnings = 5

// report is the one place where an outcome becomes status and Events. It leaves the stored status in item, and returns when
// time alone changes something, if ever.
func (r *Reconciler) report(ctx context.Context, item *opv1.OnePasswordItem, s *state, result outcome) (again time.Time, _ error) {
	u := &update{Reconciler: r, item: item, state: s, next: withOutcome(item, result), result: result}
	u.recordChange(ctx)
	if err := u.rollouts(ctx); err != nil {
		return again, err
	}
	situation, step, err := u.advance(ctx)
	if err != nil {
		return again, err
	}
	if s.secret.verified.name == item.SecretName() {
		setExpiry(u.next, s.secret.verified.expiry)
	}
	u.addWarnings(ctx)
	setConditions(item, u.next, u.result, situation.Explain(step))
	s.reason.Set(reasons, kube.UnlessSuspended(item.Spec.Suspend, u.next.Ready().Reason))
	s.change.Set(changeStates, string(change.StateOf(u.next)))
	// Only a status that is in step with the Secret shows that no change is about to need the previous data.
	s.dropsPrevious = u.next.Previous == nil && (s.dropsPrevious || item.Status.Previous != nil || result.secretSeen)
	if err := u.store(ctx); err != nil {
		return again, err
	}
	s.forgetReported(&item.Status)
	if s.dropsPrevious {
		err = r.dropPrevious(ctx, item)
		s.dropsPrevious = err != nil
	}
	return change.Earliest(step.Again, r.warnOfExpiry(ctx, item, s)), err
}

func (u *update) addWarnings(ctx context.Context) {
	item, warnings := u.item, u.result.warnings
	var note string
	if u.next.Copies, note = u.CountCopies(ctx, item); note != "" {
		warnings = append([]string{note}, warnings...)
	}
	if _, warning := workload.ParseAutoRestart("this item", item.Annotations[opv1.AnnotationAutoRestart]); warning != "" {
		warnings = append(warnings, warning)
	}
	if item.Spec.DeletionPolicy == opv1.DeletionPolicyDelete && item.WritePolicy() != opv1.WritePolicySync {
		warnings = append(warnings, fmt.Sprintf("under writePolicy %s the Secret outlives this item; remove deletionPolicy: Delete", item.WritePolicy()))
	}
	if u.result.warnings = warnings[:min(len(warnings), maxWarnings)]; u.next.ArgoRolloutsUnlisted {
		u.result.warnings = append(u.result.warnings, argoUnlisted)
	}
}

// store writes the next status, and announces what is new in it.
func (u *update) store(ctx context.Context) error {
	item := u.item
	if equality.Semantic.DeepEqual(u.next, &item.Status) {
		return nil
	}
	updated := item.DeepCopy()
	u.next.DeepCopyInto(&updated.Status)
	if err := u.Live.Status().Update(ctx, updated); err != nil {
		u.Cached.Recheck(item.Namespace, err)
		return err
	}
	u.state.superseded.Note(item, updated)
	if u.next.ObservedGeneration != 0 && updated.Status.ObservedGeneration == 0 {
		u.Events.Warning(ctx, updated, "OutdatedCRD", "the CRD drops this operator's fields, so it is the official operator's, "+
			"and no workload rolls; upgrade it with `make install`, or let the Helm release take it over")
		return nil
	}
	u.announceRollouts(ctx)
	if !item.Spec.Suspend || u.result.failure != nil {
		u.announceReady(ctx)
	}
	*item = *updated
	return nil
}

// withOutcome returns the status with what an outcome says of the Secret.
func withOutcome(item *opv1.OnePasswordItem, result outcome) *opv1.OnePasswordItemStatus {
	status := item.Status.DeepCopy()
	if result.record != nil {
		result.record.CopyTo(status)
		status.SecretName = item.SecretName()
	}
	if result.secretType != "" {
		if status.SecretType = ""; item.WritePolicy() == opv1.WritePolicyMerge {
			status.SecretType = string(result.secretType)
		}
	}
	if result.compared {
		status.PendingChange = result.pending
		status.SpecHash, status.DigestKey = cmp.Or(result.specHash, status.SpecHash), cmp.Or(result.digestKey, status.DigestKey)
	}
	if result.undoHandled {
		status.LastUndo = cmp.Or(item.Annotations[opv1.AnnotationUndo], status.LastUndo)
	}
	if status.Undone != "" && item.Status.Undone == "" {
		// A refresh from before the undo must not bring the data back.
		status.LastRefresh = cmp.Or(item.Annotations[opv1.AnnotationRefresh], status.LastRefresh)
	}
	if result.undoRefused != "" || (status.Undone == "" && item.Status.Undone != "") {
		status.Previous = nil
	}
	return status
}

// setConditions sets them for an outcome. explanation is that of the state of the item's last change.
func setConditions(item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus, result outcome, explanation string) {
	f, before, state := result.failure, item.Status.Ready(), change.StateOf(status)
	next := before
	switch stateBefore := change.StateOf(&item.Status); {
	case f != nil && (f.Reason == "" || (f.Tentative && hasResult(item))):
		if state == stateBefore && equality.Semantic.DeepEqual(status.Staged, item.Status.Staged) {
			return
		}
		if result.failure = nil; before.Reason == stateBefore.Reason() {
			next = ready(item, result, state, explanation)
			next.ObservedGeneration = before.ObservedGeneration
		}
	case item.Spec.Suspend && f == nil:
		if status.ObservedGeneration = item.Generation; before.Type == "" {
			return
		}
		next = suspended(before, item.Generation)
	default:
		status.ObservedGeneration, next = item.Generation, ready(item, result, state, explanation)
		noteRefresh(item, status, result)
	}
	status.Conditions = []opv1.ItemCondition{next}
	if state.Failed() {
		// This is what makes Flux fail at once.
		stalled := opv1.ItemCondition{Type: opv1.ConditionStalled, Status: metav1.ConditionTrue, Reason: state.Reason(), Message: explanation, ObservedGeneration: next.ObservedGeneration}
		status.Conditions = append(status.Conditions, dated(stalled, stalledOf(&item.Status)))
	}
}

func stalledOf(status *opv1.OnePasswordItemStatus) opv1.ItemCondition {
	if at := slices.IndexFunc(status.Conditions, func(c opv1.ItemCondition) bool { return c.Type == opv1.ConditionStalled }); at >= 0 {
		return status.Conditions[at]
	}
	return opv1.ItemCondition{}
}

func noteRefresh(item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus, result outcome) {
	f := result.failure
	// A refresh from before an older version was reported must not count as accepting that version.
	carriedOut := !result.newerRefresh && (f == nil || isAboutTheData(f) || (result.record != nil && f.Reason == opv1.ReasonSecretContested))
	status.OlderVersion = f != nil && f.OlderVersion
	if carriedOut || (status.OlderVersion && !item.Status.OlderVersion) {
		status.LastRefresh = cmp.Or(item.Annotations[opv1.AnnotationRefresh], status.LastRefresh)
	}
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
	if ready.Reason == opv1.ReasonChangePending {
		ready.Message = "a change from 1Password was held back when syncing was suspended; unset spec.suspend to resume"
	} else if ready.Status == metav1.ConditionTrue {
		ready.Message = "the Secret was in step with 1Password when syncing was suspended; unset spec.suspend to resume"
	} else {
		ready.Message = suspendedAfterFailure + strings.TrimPrefix(ready.Message, suspendedAfterFailure)
	}
	return ready
}

func ready(item *opv1.OnePasswordItem, result outcome, state change.State, explanation string) opv1.ItemCondition {
	c := opv1.ItemCondition{Type: opv1.ConditionReady, Status: metav1.ConditionTrue, Reason: state.Reason(), ObservedGeneration: item.Generation}
	// Being in the message makes a new warning a change, which is announced once.
	switch f := result.failure; {
	case f != nil:
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, f.Reason, fmt.Sprintf("%.8000s", f.Message)
	case state.Failed():
		c.Status, c.Message = metav1.ConditionFalse, explanation
	case result.invalid != nil:
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, opv1.ReasonInvalidChanges, failure.WithNotes(result.invalid.Error(), explanation)
	case explanation != "":
		c.Message = failure.WithNotes(explanation, result.warnings...)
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
	return dated(c, item.Status.Ready())
}

// dated gives a condition the time at which its status last changed.
func dated(c, before opv1.ItemCondition) opv1.ItemCondition {
	if c.LastTransitionTime = before.LastTransitionTime; before.Status != c.Status || before.LastTransitionTime.IsZero() {
		c.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	return c
}
