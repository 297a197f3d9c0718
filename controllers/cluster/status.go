package cluster

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/infra"
	"github.com/secretscluster/operator/internal/watcher"
)

// expiryNotice is how long before a token expires the daily Warnings begin.
const expiryNotice = 14 * 24 * time.Hour

func readyOf(cluster *opv1.SecretsCluster) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionReady), metav1.Condition{})
}

// report writes the status if it has changed. The Watcher is nil where the connection is not open.
func (r *run) report(ctx context.Context, found findings, w *watcher.Watcher) error {
	var health watcher.Health
	if w != nil {
		health = w.Health()
	}
	conditions := conditionsFor(found, health)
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
	if next.ResourceVersion != r.cluster.ResourceVersion {
		r.state.superseded = r.cluster.ResourceVersion
	}

	switch ready := readyOf(next); {
	case ready.Reason == before.Reason && ready.Message == before.Message, ready.Status == metav1.ConditionUnknown:
	case ready.Status == metav1.ConditionTrue && found.stuck != "":
		r.Events.Warning(ctx, next, "RolloutStuck", "%s", found.stuck)
	case ready.Status == metav1.ConditionTrue, ready.Reason == opv1.ReasonSuspended,
		ready.Reason == opv1.ReasonPodsUnavailable && before.Status != metav1.ConditionTrue:
		r.Events.Normal(ctx, next, ready.Reason, "%s", ready.Message)
	default:
		r.Events.Warning(ctx, next, ready.Reason, "%s", ready.Message)
	}
	return nil
}

// keepsStatus reports whether the status should stay as it is, because a failure may be transient, or
// a new connection has no answer yet. So neither a restart nor a new token makes a condition flap.
func (r *run) keepsStatus(found findings, health watcher.Health, before metav1.Condition) bool {
	for _, f := range []*failure.Error{found.token, found.server} {
		if f != nil && f.Tentative && (f.Reason == "" || before.ObservedGeneration == r.cluster.Generation) {
			return true
		}
	}
	fromConnect := before.Reason == opv1.ReasonConnected ||
		before.Reason == opv1.ReasonConnectUnavailable || before.Reason == opv1.ReasonUnauthorized
	undecided := health.Failure == nil || (health.Failure.Tentative && before.ObservedGeneration == r.cluster.Generation)
	return found.token == nil && found.server == nil && fromConnect && !health.Answered && undecided
}

// conditionsFor returns the three conditions.
func conditionsFor(found findings, health watcher.Health) []metav1.Condition {
	token, server := cmp.Or(found.token, connect.Expired(found.config.Token)), found.server
	failed := health.Failure
	if failed != nil && failed.Tentative && health.Answered {
		failed = nil
	}
	working := health.Answered && failed == nil
	answers := working
	if failed != nil && failed.Reason == opv1.ReasonUnauthorized {
		answers, token = token == nil, cmp.Or(token, failed)
	} else {
		server = cmp.Or(server, failed)
	}
	return []metav1.Condition{
		condition(opv1.ConditionReady, cmp.Or(token, server), working, failure.WithNotes("Connect answers and accepts the token", found.stuck)),
		condition(opv1.ConditionConnectAvailable, server, answers, "Connect answers"),
		condition(opv1.ConditionAuthenticated, token, working, "a read with the token has succeeded"),
	}
}

func condition(conditionType string, f *failure.Error, proven bool, success string) metav1.Condition {
	switch {
	case f != nil:
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: f.Reason, Message: f.Message}
	case proven:
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: opv1.ReasonConnected, Message: success}
	}
	return metav1.Condition{
		Type: conditionType, Status: metav1.ConditionUnknown, Reason: opv1.ReasonConnecting, Message: "waiting for an answer from Connect",
	}
}

// warnOfExpiry returns when to look at the token again, or 0.
func (r *run) warnOfExpiry(ctx context.Context, token credentials.Token) time.Duration {
	const day = 24 * time.Hour
	expiry, expires := token.Expiry()
	left := time.Until(expiry)
	switch m := r.state; {
	case !expires:
		return 0
	case left <= 0:
		// The items learn of it from the watcher, whose next tick may be hours away.
		if w := r.Hub.Get(watcher.Key{Namespace: r.cluster.Namespace, Name: r.cluster.Name}).Watcher; w != nil {
			w.PollNow()
		}
		return 0
	case left > expiryNotice:
		return left - expiryNotice
	case !m.warnedOf.Equal(expiry) || time.Since(m.warnedAt) >= day:
		m.warnedOf, m.warnedAt = expiry, time.Now()
		r.Events.Warning(ctx, r.cluster, "TokenExpiring", "the token expires at %s; issue a new one and store it in Secret %q",
			expiry.Format(time.RFC3339), infra.TokenInput(r.cluster).Secret)
	}
	return min(left, day)
}
