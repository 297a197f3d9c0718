package itemplan

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Events returns those for what is new in the status.
func (r Report) Events() (events []Event) {
	next := r.Plan.Status
	if cause := r.Plan.Notes.UndoRefused; cause != "" {
		events = append(events, warning("UndoRefused",
			"The last change of Secret %q was not undone, because %s; correct the value in 1Password", next.SecretName, cause))
	}
	if r.Item.Spec.Suspend && r.Failure == nil {
		return events
	}
	before, ready, stalled := r.Item.Status.Ready(), next.Ready(), stalledOf(next)
	if stalled.Reason != "" && stalled.Reason != stalledOf(&r.Item.Status).Reason && stalled.Reason != ready.Reason {
		events = append(events, warning(stalled.Reason, "%s", stalled.Message))
	}
	if ready.Reason == before.Reason && ready.Message == before.Message {
		return events
	}
	if ready.Status == metav1.ConditionFalse {
		return append(events, warning(ready.Reason, "%s", ready.Message))
	}
	for _, text := range r.warnings() {
		if !strings.Contains(before.Message, text) {
			events = append(events, warning("Caution", "%s", text))
		}
	}
	// Waiting for a source is part of a first sync, which has its own Event.
	recovered := before.Status == metav1.ConditionFalse && !waitsForSource(before)
	// A trial has its own Events, on the items that take part.
	held := ready.Reason == opv1.ReasonChangePending && next.PendingChange != nil && next.PendingChange.DueAt.IsZero()
	if recovered || held || r.Plan.Notes.FrozenBy != "" {
		events = append(events, normal(ready.Reason, "%s", ready.Message))
	}
	return events
}

// NotKeptEvent explains why an item's previous data could not be saved.
func NotKeptEvent(item *opv1.OnePasswordItem, err error) Event {
	cause := "Secret " + failure.Names([]string{savedName(item, rolePrevious)}) + " is someone else's, or has just changed"
	if f := failure.From(err); f != nil && f.Reason == opv1.ReasonWriteFailed {
		cause = "the API server failed to store them; check its logs"
	} else if f != nil {
		cause = f.Message
	}
	return warning("PreviousDataNotKept",
		"The change was written, but cannot be undone, as the previous values were not kept: %s", cause)
}
