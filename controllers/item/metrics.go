package item

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/render"
)

var reasons = []string{
	opv1.ReasonSynced, opv1.ReasonSourceNotFound, opv1.ReasonSourceAmbiguous, opv1.ReasonSourceNotReady,
	opv1.ReasonConnectUnavailable, opv1.ReasonUnauthorized, opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed,
	opv1.ReasonItemNotFound, opv1.ReasonFieldNotFound, opv1.ReasonFieldAmbiguous, opv1.ReasonTemplateError,
	opv1.ReasonInvalidSecret, opv1.ReasonSecretConflict, opv1.ReasonSecretContested, opv1.ReasonWriteFailed,
	opv1.ReasonRateLimited, opv1.ReasonQuotaExceeded, opv1.ReasonChangePending, opv1.ReasonRolloutHalted, opv1.ReasonUndone,
	opv1.ReasonTrialPending, opv1.ReasonInvalidChanges, opv1.ReasonSuspended,
}

var changeStates = []string{string(change.Pending), string(change.Staged), string(change.Halted), string(change.Undone)}

// What can become of a change.
const (
	ResultWritten = "written"
	ResultHalted  = "halted"
	ResultUndone  = "undone"
	ResultNotKept = "previous_not_kept"
)

// Results lists them.
var Results = []string{ResultWritten, ResultHalted, ResultUndone, ResultNotKept}

// CountByChange counts the items in each state of a change.
func (r *Reconciler) CountByChange() map[string]int {
	all, counts := map[string]int{}, map[string]int{}
	r.states.Each(func(_ client.ObjectKey, s *state) { all[s.change.String()]++ })
	for _, name := range changeStates {
		counts[name] = all[name]
	}
	return counts
}

// CountByReason counts the items by the reason of their Ready condition.
func (r *Reconciler) CountByReason() map[string]int {
	counts := map[string]int{opv1.ReasonSynced: 0}
	r.states.Each(func(_ client.ObjectKey, s *state) { counts[s.reason.String()]++ })
	return counts
}

// EachUnhealthy reports each item that is not Ready or is suspended. A halted or undone change is reported beside another reason.
func (r *Reconciler) EachUnhealthy(report kube.ReportUnhealthy) {
	r.states.Each(func(key client.ObjectKey, s *state) {
		reason := s.reason.String()
		if !kube.IsReady(reason) {
			report(opv1.KindOnePasswordItem, key, reason)
		}
		if state := change.State(s.change.String()); state.Failed() && state.Reason() != reason {
			report(opv1.KindOnePasswordItem, key, state.Reason())
		}
	})
}

// noteMetrics takes in a status, even one that cannot be written.
func (r *run) noteMetrics(status *opv1.OnePasswordItemStatus) {
	r.reason.Set(reasons, kube.UnlessSuspended(r.item.Spec.Suspend, status.Ready().Reason))
	r.change.Set(changeStates, string(change.StateOf(status)))
}

// Expiries returns that of each item that has one.
func (r *Reconciler) Expiries() map[client.ObjectKey]render.Expiry {
	all := map[client.ObjectKey]render.Expiry{}
	r.states.Each(func(key client.ObjectKey, s *state) {
		if expiry := s.expiry.Load(); expiry != nil {
			all[key] = *expiry
		}
	})
	return all
}
