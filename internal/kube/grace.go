package kube

import (
	"cmp"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// Grace tracks how long one object's reconciles have been ending in a transient failure.
type Grace struct {
	reason string
	since  time.Time
	// pausedAt is when a retry began to wait for a read. That time neither counts nor ends the failure.
	pausedAt time.Time
}

// Apply returns the failure of a reconcile that began at some time, or nil. Once a transient failure has lasted
// for the period it is confirmed, so that no retry loop can hide behind a status that says all is well.
func (g *Grace) Apply(err error, began time.Time, period time.Duration) *failure.Error {
	f := FailureOf(err)
	if f == failure.ErrPending {
		g.pausedAt = cmp.Or(g.pausedAt, began)
		return f
	}
	if !g.pausedAt.IsZero() {
		g.since, g.pausedAt = g.since.Add(began.Sub(g.pausedAt)), time.Time{}
	}
	if f == nil || !f.Retry || !f.Tentative {
		*g = Grace{}
		return f
	}
	if reason := cmp.Or(f.Reason, opv1.ReasonWriteFailed); g.reason != reason {
		*g = Grace{reason: reason, since: began}
	}
	switch {
	case time.Since(g.since) < period:
		return f
	case f.Reason == "":
		return failure.New(opv1.ReasonWriteFailed, "every write conflicts with another change, and the operator keeps trying; "+
			"check whether something else keeps writing the same object, or the namespace is being deleted").WithRetry()
	}
	return f.Confirmed()
}
