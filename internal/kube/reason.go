package kube

import (
	"slices"
	"sync/atomic"

	"k8s.io/utils/ptr"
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
