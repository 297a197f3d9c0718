package kube

import (
	"slices"
	"sync/atomic"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Reason holds the reason of an object's Ready condition for the metrics, even if writing it failed. It is safe
// for concurrent use.
type Reason struct{ known atomic.Pointer[string] }

// Set keeps only a known reason. Anyone who may write a status could otherwise make up label values.
func (r *Reason) Set(known []string, reason string) {
	if at := slices.Index(known, reason); at >= 0 {
		r.known.Store(&known[at])
	} else {
		r.known.Store(nil)
	}
}

// String returns "Pending" while there is no known reason.
func (r *Reason) String() string { return ptr.Deref(r.known.Load(), "Pending") }

// UnlessSuspended returns the reason that the metrics give. A suspended object's condition keeps its last one.
func UnlessSuspended(suspended bool, reason string) string {
	if suspended {
		return opv1.ReasonSuspended
	}
	return reason
}

// IsReady reports whether an item or a push with such a reason is Ready.
func IsReady(reason string) bool {
	return reason == opv1.ReasonSynced || reason == opv1.ReasonChangePending
}

// ReportUnhealthy takes an object that is not Ready or is suspended.
type ReportUnhealthy func(kind string, key client.ObjectKey, reason string)
