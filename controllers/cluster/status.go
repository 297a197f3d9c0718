package cluster

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/watcher"
)

func readyOf(cluster *opv1.SecretsCluster) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
}

// specConditions exist only for some specs.
var specConditions = []string{
	opv1.ConditionShared, opv1.ConditionRulesMatch, opv1.ConditionAccessValid, opv1.ConditionChangesValid,
}

// report writes the status if it has changed.
func (r *run) report(ctx context.Context, found findings) error {
	var health watcher.Health
	var vaults *onepassword.Vaults
	if w := r.connection().Watcher; w != nil {
		health = w.Health()
		vaults = w.Snapshot().Vaults()
	}
	before := readyOf(r.cluster)
	if r.keepsStatus(found, health, before) {
		return nil
	}

	next := r.cluster.DeepCopy()
	next.Status.ObservedGeneration, next.Status.Endpoint = next.Generation, infra.Endpoint(next)
	if health.Answered {
		next.Status.Vaults = new(int32(health.Vaults)) //nolint:gosec // The size cap keeps the list far shorter.
	}
	if expiry, expires := found.config.Token.Expiry(); expires {
		next.Status.TokenExpiresAt = &metav1.Time{Time: expiry}
	} else if !next.Spec.Suspend {
		next.Status.TokenExpiresAt = nil
	}
	if b := health.Budget; b.Limit > 0 {
		//nolint:gosec // Both were parsed as 32 bits.
		next.Status.Budget = &opv1.BudgetStatus{
			Used: int32(b.Used), DailyRequests: int32(b.Limit), PollInterval: metav1.Duration{Duration: b.Interval}, Hours: string(b.Hours),
		}
	} else if next.Spec.ServiceAccount == nil {
		next.Status.Budget = nil
	}
	conditions := conditionsFor(r.cluster, r.Settings.Namespace, found, health, vaults)
	meta.RemoveStatusCondition(&next.Status.Conditions, opv1.ConditionStalled)
	for _, kind := range specConditions {
		// Rules cannot be checked without the vault list, so their last result stays.
		unchecked := kind == opv1.ConditionRulesMatch && hasRules(next)
		if !unchecked && meta.FindStatusCondition(conditions, kind) == nil {
			meta.RemoveStatusCondition(&next.Status.Conditions, kind)
		}
	}
	for _, c := range conditions {
		c.ObservedGeneration = next.Generation
		meta.SetStatusCondition(&next.Status.Conditions, c)
	}
	if equality.Semantic.DeepEqual(next.Status, r.cluster.Status) {
		return nil
	}
	if err := r.Live.Status().Update(ctx, next); err != nil {
		r.Cached.Recheck(next.Namespace, err)
		return err
	}
	r.superseded.Note(r.cluster, next)

	r.announce(ctx, next, found, health)
	return nil
}

func (r *run) announce(ctx context.Context, next *opv1.SecretsCluster, found findings, health watcher.Health) {
	for _, kind := range specConditions {
		if meta.IsStatusConditionFalse(next.Status.Conditions, kind) && !meta.IsStatusConditionFalse(r.cluster.Status.Conditions, kind) {
			c := meta.FindStatusCondition(next.Status.Conditions, kind)
			r.Events.Warning(ctx, next, c.Reason, "%s", c.Message)
		}
	}
	switch before, ready := readyOf(r.cluster), readyOf(next); {
	case ready.Reason == before.Reason && ready.Message == before.Message, ready.Status == metav1.ConditionUnknown:
	case ready.Status == metav1.ConditionTrue && health.Upstream == connect.UpstreamLost:
		r.Events.Warning(ctx, next, opv1.ReasonUpstreamUnreachable, "%s", upstreamLost)
	case ready.Status == metav1.ConditionTrue && health.Budget.Low():
		r.Events.Warning(ctx, next, "BudgetLow", "%s", budgetLow)
	case ready.Status == metav1.ConditionTrue && found.stuck != "":
		r.Events.Warning(ctx, next, "RolloutStuck", "%s", found.stuck)
	case ready.Status == metav1.ConditionTrue, ready.Reason == opv1.ReasonSuspended,
		ready.Reason == opv1.ReasonPodsUnavailable && before.Status != metav1.ConditionTrue:
		r.Events.Normal(ctx, next, ready.Reason, "%s", ready.Message)
	default:
		r.Events.Warning(ctx, next, ready.Reason, "%s", ready.Message)
	}
}

// keepsStatus reports whether the status should stay as it is, because a failure may be transient, or
// a new connection has no answer yet. So neither a restart nor a new token makes a condition flap.
func (r *run) keepsStatus(found findings, health watcher.Health, before metav1.Condition) bool {
	for _, f := range []*failure.Error{found.token, found.server} {
		if f != nil && f.Tentative && (f.Reason == "" || before.ObservedGeneration == r.cluster.Generation) {
			return true
		}
	}
	fromConnect := slices.Contains([]string{opv1.ReasonConnected, opv1.ReasonConnectUnavailable, opv1.ReasonUnauthorized, opv1.ReasonRateLimited}, before.Reason)
	undecided := health.Failure == nil || (health.Failure.Tentative && before.ObservedGeneration == r.cluster.Generation)
	return found.token == nil && found.server == nil && fromConnect && !health.Answered && undecided
}

// warnOfExpiry returns when to look at the token again, or 0.
func (r *run) warnOfExpiry(ctx context.Context, token credentials.Token) time.Duration {
	expiry, expires := token.Expiry()
	switch {
	case !expires:
		return 0
	case time.Until(expiry) <= 0:
		// The items learn of it from the watcher, whose next tick may be hours away.
		if w := r.connection().Watcher; w != nil {
			w.PollNow()
		}
		return 0
	}
	due, again := r.reminder.Due(expiry, expiry.Add(-render.ExpiryNotice))
	if due {
		r.Events.Warning(ctx, r.cluster, "TokenExpiring", "the token expires at %s; issue a new one and store it in Secret %q",
			expiry.Format(time.RFC3339), infra.TokenInput(r.cluster).Secret)
	}
	return max(time.Until(again), time.Millisecond)
}
