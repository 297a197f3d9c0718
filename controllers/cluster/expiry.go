package cluster

import (
	"context"
	"time"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/watcher"
)

// expiryNotice is how long before a token expires the daily Warnings begin.
const expiryNotice = 14 * 24 * time.Hour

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
