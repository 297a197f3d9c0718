package push

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/kube"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// report is the one place where a run becomes status and Events.
func (r *run) report(ctx context.Context, f *failure.Error) error {
	before := r.push.Status.Ready()
	keeps := f != nil && (f.Reason == "" || (f.Tentative && before.ObservedGeneration == r.push.Generation))
	if !keeps {
		r.status.ObservedGeneration = r.push.Generation
		if !r.push.Spec.Suspend {
			r.status.OlderVersion = f != nil && f.OlderVersion
		}
		if pending := r.status.PendingWrite; pending != nil && !r.push.Spec.Suspend {
			pending.Overdue = r.overdue
		}
		if ready := r.ready(f, before); ready.Type != "" {
			meta.SetStatusCondition(&r.status.Conditions, ready)
		}
	}
	r.reason.Set(reasons, kube.UnlessSuspended(r.push.Spec.Suspend, r.status.Ready().Reason))
	if equality.Semantic.DeepEqual(r.status, &r.push.Status) {
		return nil
	}
	updated := r.push.DeepCopy()
	updated.Status = *r.status
	if err := r.Live.Status().Update(ctx, updated); err != nil {
		r.Pushes.Recheck(r.push.Namespace, err)
		return err
	}
	r.superseded.Note(r.push, updated)
	r.announce(ctx, updated, before)
	return nil
}

const suspendedPrefix = "writing is suspended; unset spec.suspend to resume. Before that: "

// ready returns the zero value for a push that is suspended from the start.
func (r *run) ready(f *failure.Error, before metav1.Condition) metav1.Condition {
	c := metav1.Condition{Type: opv1.ConditionReady, Status: metav1.ConditionFalse}
	switch {
	case r.push.Spec.Suspend:
		c = before
		c.Message = suspendedPrefix + strings.TrimPrefix(c.Message, suspendedPrefix)
	case f == nil:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, opv1.ReasonSynced, failure.WithNotes("the item holds what this push asks for", r.notes...)
	case f.Reason == opv1.ReasonWriting:
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, f.Reason, f.Message
	default:
		c.Reason, c.Message = f.Reason, fmt.Sprintf("%.8000s", f.Message)
	}
	c.ObservedGeneration = r.push.Generation
	return c
}

func (r *run) announce(ctx context.Context, push *opv1.OnePasswordPush, before metav1.Condition) {
	switch write := r.arrived; {
	case write == nil:
	case write.ItemVersion == 0:
		r.Events.Normal(ctx, push, "Created", "Created item %q with the fields %s", r.ref.Item, failure.Names(write.Fields))
	case len(write.Rotated) > 0:
		r.Events.Normal(ctx, push, "Rotated", "Rotated the fields %s of item %q", failure.Names(write.Rotated), r.ref.Item)
	case len(write.Fields) > 0 && !slices.ContainsFunc(write.Fields, isValue):
		// The operator's own records are no news.
	case len(write.Fields) == 0:
		r.Events.Normal(ctx, push, "Updated", "Tagged item %q", r.ref.Item)
	default:
		r.Events.Normal(ctx, push, "Updated", "Wrote the fields %s of item %q", failure.Names(write.Fields), r.ref.Item)
	}
	switch ready := push.Status.Ready(); {
	case push.Spec.Suspend, ready.Reason == before.Reason && ready.Message == before.Message:
	case ready.Status == metav1.ConditionFalse:
		r.Events.Warning(ctx, push, ready.Reason, "%s", ready.Message)
	case ready.Status == metav1.ConditionTrue && r.arrived == nil:
		r.Events.Normal(ctx, push, ready.Reason, "%s", ready.Message)
	}
}

func isValue(label string) bool { return !strings.HasPrefix(label, opv1.FieldRotationPrefix) }

var reasons = []string{
	opv1.ReasonSynced, opv1.ReasonWriting, opv1.ReasonSourceNotFound, opv1.ReasonSourceAmbiguous, opv1.ReasonSourceNotReady,
	opv1.ReasonConnectUnavailable, opv1.ReasonUnauthorized, opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed,
	opv1.ReasonItemNotFound, opv1.ReasonItemConflict, opv1.ReasonItemEdited, opv1.ReasonFieldAmbiguous,
	opv1.ReasonSecretNotFound, opv1.ReasonInvalidSecret, opv1.ReasonInvalidRecipe, opv1.ReasonWriteFailed,
	opv1.ReasonRateLimited, opv1.ReasonQuotaExceeded, opv1.ReasonRotationHeld, opv1.ReasonSuspended,
}

// CountByReason counts the pushes by the reason of their Ready condition.
func (r *Reconciler) CountByReason() map[string]int {
	counts := map[string]int{opv1.ReasonSynced: 0}
	r.states.Each(func(_ client.ObjectKey, s *state) { counts[s.reason.String()]++ })
	return counts
}

// EachUnhealthy reports each push that is not Ready or is suspended.
func (r *Reconciler) EachUnhealthy(report kube.ReportUnhealthy) {
	r.states.Each(func(key client.ObjectKey, s *state) {
		if reason := s.reason.String(); !kube.IsReady(reason) {
			report(opv1.KindOnePasswordPush, key, reason)
		}
	})
}
