package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/watcher"
)

// The operator has no rights on pods. All that it knows of them comes from their Deployment's status.

// observeServer returns a managed server's Deployment, if the token may be sent to its Service, and fails if no
// pod is there to answer. It reads only the cache.
func (r *run) observeServer(ctx context.Context, found *findings) (*appsv1.Deployment, error) {
	deployment := r.ownDeployment(ctx)
	if r.cluster.Spec.External != nil || deployment == nil || !r.serviceIsSafe(ctx) {
		return nil, nil
	}
	found.stuck = stuckRollout(deployment, infra.SpecField(r.cluster))
	if deployment.Status.AvailableReplicas > 0 {
		return deployment, nil
	}
	// A new spec may be the fix, and has yet to reach the Deployment or the cache's copy of it.
	known := r.objects["Deployment"]
	if r.cluster.Generation == r.cluster.Status.ObservedGeneration && (known == nil || known.superseded != deployment.ResourceVersion) {
		found.stallsAt = stallTime(deployment)
	}
	f := &failure.Error{Reason: opv1.ReasonPodsUnavailable, Message: cmp.Or(found.stuck,
		fmt.Sprintf("Deployment %q has no available pod; if that lasts, look at its pods' events and logs", deployment.Name))}
	if readyOf(r.cluster).Status == metav1.ConditionTrue && r.connection().Watcher != nil {
		// A pod that is lost is usually replaced within the grace period.
		return deployment, f.Transient()
	}
	return deployment, f
}

func stuckRollout(deployment *appsv1.Deployment, specField string) string {
	for _, c := range deployment.Status.Conditions {
		if (c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue) ||
			(c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse) {
			return fmt.Sprintf("Deployment %q cannot bring up its new pods; check %s, the credentials, and quotas and policies: %.1000s",
				deployment.Name, specField, c.Message)
		}
	}
	return ""
}

// stallTime returns when a Deployment without pods passes its progress deadline, or zero if that is not known yet.
// Kubernetes applies the deadline only to a rollout, and not to pods that fail later.
func stallTime(deployment *appsv1.Deployment) time.Time {
	var at time.Time
	if deployment.Status.ObservedGeneration < deployment.Generation {
		return at
	}
	for _, c := range deployment.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionTrue && c.Reason != "NewReplicaSetAvailable":
			// A rollout is under way, with a deadline of its own.
			return time.Time{}
		case c.Status != corev1.ConditionFalse:
		case c.Type == appsv1.DeploymentProgressing:
			return cmp.Or(c.LastTransitionTime.Time, deployment.CreationTimestamp.Time)
		case c.Type == appsv1.DeploymentAvailable:
			at = c.LastTransitionTime.Add(time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, 0)) * time.Second)
		}
	}
	return at
}

// announcePods tells the watcher of each change of the Deployment. At the start, only spare replicas need it.
func (r *run) announcePods(w *watcher.Watcher, deployment *appsv1.Deployment) {
	last, available := r.deploymentVersion, int(deployment.Status.AvailableReplicas)
	r.deploymentVersion = deployment.ResourceVersion
	if last != deployment.ResourceVersion && (last != "" || available > 1) {
		w.PodsChanged(available)
	}
}

// trust holds the CAs by which a managed server's pods are recognised.
type trust struct {
	certificate [sha256.Size]byte
	ca          string
	// formerCAs are those of pods that may still run. The Deployment had formerGeneration when they were replaced.
	formerCAs        string
	formerGeneration int64
}

// update returns the CAs to trust. A former one stays until the pods with its certificate have been replaced,
// since the rollout would otherwise be an outage.
func (t *trust) update(certificate []byte, ca string, deployment *appsv1.Deployment) string {
	hash, status := sha256.Sum256(certificate), deployment.Status
	if t.ca != "" && t.ca != ca && t.certificate != hash {
		t.formerCAs, t.formerGeneration = t.formerCAs+"\n"+t.ca, deployment.Generation
	}
	t.certificate, t.ca = hash, ca
	if ca == "" || (status.ObservedGeneration > t.formerGeneration && status.UpdatedReplicas == status.Replicas) {
		t.formerCAs = ""
	}
	return ca + t.formerCAs
}
