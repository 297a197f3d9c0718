package cluster

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// findings are what a run has to report.
type findings struct {
	config connect.Config
	// token is what is wrong with the token, and server with the server or the way to it.
	token, server *failure.Error
	// stuck says why the server's new pods do not come up, while old ones may still answer.
	stuck string
	// stallsAt is when a server without pods passes its progress deadline. It is zero while there are pods.
	stallsAt time.Time
}

func (r *run) connection() watcher.Connection {
	return r.Hub.Get(r.key)
}

// serviceIsSafe reports whether a token that is sent to the managed server's Service can only reach that server.
func (r *run) serviceIsSafe(ctx context.Context) bool {
	service := &corev1.Service{}
	return r.Cached.Get(ctx, r.infraKey(), service) == nil && metav1.IsControlledBy(service, r.cluster) && infra.LeadsToServer(service, r.cluster)
}

// guardService closes a connection whose Service may lead elsewhere. It comes before any request to the API
// server, since the repair may hang or be refused.
func (r *run) guardService(ctx context.Context) {
	if c := r.connection(); c.Watcher != nil && c.Config.Connect.InCluster && !r.serviceIsSafe(ctx) {
		r.Hub.Block(r.key, c.Origin, failure.ErrOutdated)
	}
}

// open opens the connection, or keeps it. One that is open outlives its pods, so that Secrets are still
// repaired while they restart.
func (r *run) open(connectConfig connect.Config, deployment *appsv1.Deployment) error {
	config := watcher.Config{Connect: connectConfig, Interval: r.Settings.Interval, Vaults: source.Vaults(r.cluster)}
	config.LinkLost = meta.IsStatusConditionFalse(r.cluster.Status.Conditions, opv1.ConditionUpstreamAvailable)
	if interval := r.cluster.Spec.RefreshInterval; interval != nil {
		config.Interval = interval.Duration
	} else if connectConfig.Gateway {
		config.Interval = r.Settings.GatewayInterval()
	}
	if budget := r.cluster.Status.Budget; budget != nil {
		// The status of an earlier release has only the sum.
		config.Spent = cmp.Or(wire.Hours(budget.Hours), wire.Spread(int(budget.Used), time.Now()))
	}
	w, err := r.Hub.Open(r.key, watcher.OriginOf(r.cluster), config)
	if err == nil && deployment != nil {
		r.announcePods(w, deployment)
	}
	return err
}

// block closes the connection, and leaves its items the reason. A failure that may be transient does not close
// one that was opened for the present spec.
func (r *run) block(found findings) {
	cause, origin := cmp.Or(found.token, found.server), watcher.OriginOf(r.cluster)
	if c := r.connection(); !cause.Tentative || c.Watcher == nil || c.Origin != origin {
		r.Hub.Block(r.key, origin, cause)
	}
}
