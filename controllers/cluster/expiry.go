package cluster

import (
	"context"
	"time"

	"github.com/secretscluster/operator/internal/render"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/watcher"
)

// warnOfExpiry returns when to look at the token again, or 0.
func (r *run) warnOfExpiry(ctx context.Context, token credentials.Token) time.Duration {
	expiry, expires := token.Expiry()
	switch {
	case !expires:
		return 0
	case time.Until(expiry) <= 0:
		// The items learn of it from the watcher, whose next tick may be hours away.
		if w := r.Hub.Get(watcher.Key{Namespace: r.cluster.Namespace, Name: r.cluster.Name}).Watcher; w != nil {
			w.PollNow()
		}
		return 0
	}
	due, again := r.state.reminder.Due(expiry, expiry.Add(-render.ExpiryNotice))
	if due {
		r.Events.Warning(ctx, r.cluster, "TokenExpiring", "the token expires at %s; issue a new one and store it in Secret %q",
			expiry.Format(time.RFC3339), infra.TokenInput(r.cluster).Secret)
	}
	return max(time.Until(again), time.Millisecond)
}
