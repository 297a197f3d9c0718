package plugin

import (
	"context"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/settings"
)

// A status says nothing of what has happened since the operator stopped, so the plugin looks for a leader.

// clockSlack allows for a difference between this machine's clock and the operator's.
const clockSlack = time.Minute

// operatorLink says whether an operator is at work in a namespace, or with "" anywhere.
func (c *liveCluster) operatorLink(ctx context.Context, namespace string) Link {
	operator := c.OperatorFor(namespace)
	link := func(verdict Verdict, format string, args ...any) Link {
		return Link{verdict, "operator in " + operator.Namespace, fmt.Sprintf(format, args...)}
	}
	const stale = "so no Secret follows 1Password, whatever the statuses say"
	lease := &coordinationv1.Lease{}
	err := c.Get(ctx, client.ObjectKey{Namespace: operator.Namespace, Name: settings.LeaseName}, lease)
	held := ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil &&
		time.Since(lease.Spec.RenewTime.Time) < time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second+clockSlack
	switch deployment := operator.Deployment; {
	case deployment != nil && namespace != "" && !operator.Watches(namespace) && operator.Namespace != namespace:
		return link(verdictBroken, "it watches only %s; add this namespace to its scope", strings.Join(operator.WatchNamespaces, ", "))
	case deployment != nil && ptr.Deref(deployment.Spec.Replicas, 1) == 0:
		return link(verdictBroken, "it has no leader, as Deployment %q is scaled to 0, %s; scale it up", deployment.Name, stale)
	case deployment != nil && deployment.Status.AvailableReplicas == 0:
		return link(verdictBroken, "it has no leader, as it has no available pod, %s; look at its pods' events and logs", stale)
	case !held && (err == nil || (operator.elects && apierrors.IsNotFound(err))) && (deployment == nil || operator.elects):
		return link(verdictBroken, "it has no leader, %s; look at its pods' events and logs", stale)
	case deployment == nil && !held:
		return link(verdictNote, "not checked, as its Deployment was not found or you may not see it; name its namespace with --operator-namespace")
	}
	return link(verdictOK, "it is running")
}
