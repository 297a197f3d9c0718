package item

import (
	opv1 "github.com/secretscluster/operator/api/v1"
)

var reasons = []string{
	opv1.ReasonSynced, opv1.ReasonSourceNotFound, opv1.ReasonSourceAmbiguous, opv1.ReasonSourceNotReady,
	opv1.ReasonConnectUnavailable, opv1.ReasonUnauthorized, opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed,
	opv1.ReasonItemNotFound, opv1.ReasonFieldNotFound, opv1.ReasonFieldAmbiguous, opv1.ReasonTemplateError,
	opv1.ReasonInvalidSecret, opv1.ReasonSecretConflict, opv1.ReasonSecretContested, opv1.ReasonWriteFailed,
	opv1.ReasonRateLimited, opv1.ReasonQuotaExceeded,
}

// CountByReason counts the items by the reason of their Ready condition.
func (r *Reconciler) CountByReason() map[string]int {
	counts := map[string]int{opv1.ReasonSynced: 0}
	r.states.Each(func(s *state) { counts[s.reason.String()]++ })
	return counts
}
