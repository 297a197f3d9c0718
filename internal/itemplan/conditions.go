package itemplan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// Report is what an item's conditions and Events are made from, once its plan has been carried out.
type Report struct {
	// Item has the status as it was.
	Item *opv1.OnePasswordItem
	Plan Plan
	// Failure is the plan's, as it is to be reported. It is tentative until it has lasted.
	Failure *failure.Error
	// Explanation is that of the state of the item's last change.
	Explanation string
	// CopiesNote says what is wrong with the item's copies.
	CopiesNote string
	Now        time.Time
}

// SetConditions completes the plan's status.
func (r Report) SetConditions() {
	item, status, f := r.Item, r.Plan.Status, r.Failure
	before, state, stateBefore := item.Status.Ready(), change.StateOf(status), change.StateOf(&item.Status)
	next := before
	switch {
	case r.isUndecided():
		if state == stateBefore && equality.Semantic.DeepEqual(status.Staged, item.Status.Staged) {
			return
		}
		if before.Reason == stateBefore.Reason() {
			next = r.ready(nil)
			next.ObservedGeneration = before.ObservedGeneration
		}
	case item.Spec.Suspend && f == nil:
		status.ObservedGeneration = item.Generation
		if before.Type == "" {
			return
		}
		next = suspended(before, item.Generation)
	default:
		status.ObservedGeneration, next = item.Generation, r.ready(f)
		r.noteRefresh()
	}
	status.Conditions = []opv1.ItemCondition{next}
	// This is what makes Flux fail at once.
	stalled := next
	stalled.Type, stalled.Status = opv1.ConditionStalled, metav1.ConditionTrue
	if state.Failed() {
		stalled.Reason, stalled.Message = state.Reason(), r.Explanation
	}
	if state.Failed() || next.Reason == opv1.ReasonUndone {
		status.Conditions = append(status.Conditions, r.dated(stalledOf(&item.Status), stalled))
	}
}

// isUndecided reports whether the last result stands for now.
func (r Report) isUndecided() bool {
	if f := r.Failure; f != nil {
		return f.Reason == "" || (f.Tentative && hasResult(upgradeItem(r.Item)))
	}
	return r.Plan.Unfinished
}

// hasResult reports whether the status gives the result of a sync of the present spec.
func hasResult(item *opv1.OnePasswordItem) bool {
	ready := item.Status.Ready()
	return ready.Reason != "" && ready.ObservedGeneration == item.Generation && !waitsForSource(ready)
}

func waitsForSource(ready opv1.ItemCondition) bool { return strings.HasPrefix(ready.Reason, "Source") }

func (r Report) ready(f *failure.Error) opv1.ItemCondition {
	state, notes := change.StateOf(r.Plan.Status), r.Plan.Notes
	c := opv1.ItemCondition{
		Type: opv1.ConditionReady, Status: metav1.ConditionFalse, Reason: state.Reason(), ObservedGeneration: r.Item.Generation,
	}
	switch {
	case f != nil:
		c.Reason, c.Message = f.Reason, fmt.Sprintf("%.8000s", f.Message)
	case state.Failed():
		c.Message = r.Explanation
	case notes.Invalid != nil:
		c.Reason, c.Message = opv1.ReasonInvalidChanges, failure.WithNotes(notes.Invalid.Error(), r.Explanation)
	default:
		// Being in the message makes a new warning a change, which is announced once.
		c.Status, c.Message = metav1.ConditionTrue, failure.WithNotes(r.success(), r.warnings()...)
	}
	return r.dated(r.Item.Status.Ready(), c)
}

func (r Report) success() string {
	switch notes := r.Plan.Notes; {
	case r.Explanation != "":
		return r.Explanation
	case r.Item.WritePolicy() == opv1.WritePolicyCreateOnce:
		return "the Secret exists, and writePolicy CreateOnce leaves it as it is"
	case notes.FrozenBy != "":
		return fmt.Sprintf("the Secret is frozen by the tag %s on item %q; remove the tag to resume",
			opv1.TagIgnoreSecret, notes.FrozenBy)
	case notes.LinkLost:
		return "the Secret is in step with Connect's local copy, but " + failure.UpstreamLostText
	}
	return "the Secret is in step with 1Password"
}

// maxWarnings keeps a condition's message short.
const maxWarnings = 5

func (r Report) warnings() []string {
	item := r.Item
	_, autoRestart := workload.ParseAutoRestart("this item", item.Annotations[opv1.AnnotationAutoRestart])
	all := slices.Concat([]string{r.CopiesNote}, r.Plan.Notes.Warnings, []string{autoRestart})
	if policy := item.WritePolicy(); item.Spec.DeletionPolicy == opv1.DeletionPolicyDelete && policy != opv1.WritePolicySync {
		all = append(all, fmt.Sprintf("under writePolicy %s the Secret outlives this item; remove deletionPolicy: Delete", policy))
	}
	all = slices.DeleteFunc(all, func(text string) bool { return text == "" })
	all = all[:min(len(all), maxWarnings)]
	if r.Plan.Status.ArgoRolloutsUnlisted {
		all = append(all, "Argo Rollouts cannot be listed, so none is restarted for the last change yet, and the operator "+
			"keeps trying; check the API server, the operator's role and the CRD of Argo Rollouts")
	}
	return all
}

// suspended keeps the result of the last sync, so that tools which wait for Ready do not wait for ever.
func suspended(ready opv1.ItemCondition, generation int64) opv1.ItemCondition {
	const resume = " when syncing was suspended; unset spec.suspend to resume"
	const afterFailure = "syncing is suspended, and nothing is being retried; unset spec.suspend to resume. " +
		"The last failure was: "
	ready.ObservedGeneration = generation
	switch {
	case ready.Reason == opv1.ReasonChangePending:
		ready.Message = "a change from 1Password was held back" + resume
	case ready.Status == metav1.ConditionTrue:
		ready.Message = "the Secret was in step with 1Password" + resume
	default:
		ready.Message = afterFailure + strings.TrimPrefix(ready.Message, afterFailure)
	}
	return ready
}

// dated gives a condition the time at which its status last changed.
func (r Report) dated(before, c opv1.ItemCondition) opv1.ItemCondition {
	c.LastTransitionTime = before.LastTransitionTime
	if before.Status != c.Status || before.LastTransitionTime.IsZero() {
		c.LastTransitionTime = metav1.NewTime(r.Now.Truncate(time.Second))
	}
	return c
}

func stalledOf(status *opv1.OnePasswordItemStatus) opv1.ItemCondition {
	for _, c := range status.Conditions {
		if c.Type == opv1.ConditionStalled {
			return c
		}
	}
	return opv1.ItemCondition{}
}

// aboutTheData are the failures that are the final result of reading from 1Password. That ends a refresh, which must not
// stay in force until some later edit makes a path lead elsewhere.
var aboutTheData = []string{
	opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed, opv1.ReasonItemNotFound, opv1.ReasonFieldNotFound,
	opv1.ReasonFieldAmbiguous, opv1.ReasonTemplateError, opv1.ReasonInvalidSecret, opv1.ReasonSecretConflict,
	opv1.ReasonSecretContested,
}

func (r Report) noteRefresh() {
	f, status := r.Failure, r.Plan.Status
	status.OlderVersion = f != nil && f.OlderVersion
	switch {
	case status.OlderVersion && !r.Item.Status.OlderVersion:
		// A refresh from before an older version was reported must not count as accepting that version.
		secretplan.Refreshes(status).Note(r.Item.Annotations[opv1.AnnotationRefresh])
	case f == nil, !f.Tentative && !f.Retry && slices.Contains(aboutTheData, f.Reason):
		secretplan.Refreshes(status).Note(r.Plan.refresh)
	}
}
