package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/infra"
)

// addCluster adds a SecretsCluster, after its server's pods where it has any.
func (c *Chain) addCluster(ctx context.Context, cluster *opv1.SecretsCluster) {
	if cluster.Spec.External == nil {
		c.addServer(ctx, cluster)
	}
	c.addState(cluster, "")
}

func (c *Chain) addServer(ctx context.Context, cluster *opv1.SecretsCluster) {
	deployment := &appsv1.Deployment{}
	// The SecretsCluster says why there is none.
	err := c.Cluster.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: infra.Name(cluster)}, deployment)
	if apierrors.IsNotFound(err) || c.unchecked("Deployment/"+infra.Name(cluster), err) {
		return
	}
	name, spec := c.name("Deployment", deployment), infra.SpecField(cluster)
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			c.add(verdictBroken, name, "its pods cannot be created: %s; correct the quota or policy, or %s", condition.Message, spec)
		}
	}
	var pods corev1.PodList
	c.unchecked("pods of "+name, c.Cluster.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels(infra.PodLabels(cluster))))
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.DeletionTimestamp == nil && !isReady(pod) {
			c.add(verdictBroken, c.name("Pod", pod), "%s", c.whyNotReady(ctx, pod, spec, spec+".pod.imagePullSecrets"))
		}
	}
	if available := deployment.Status.AvailableReplicas; available > 0 {
		c.add(verdictOK, name, "%d of %d pods are available", available, ptr.Deref(deployment.Spec.Replicas, 1))
	}
}

const notReadyYet = "it is not ready yet, and has no Warning; wait, or look at its logs"

// whyNotReady gives Kubernetes' own cause with the likely fix. It leaves out what a container has printed.
func (c *Chain) whyNotReady(ctx context.Context, pod *corev1.Pod, spec, pullSecrets string) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return fmt.Sprintf("it cannot be scheduled: %s; add capacity, or change its resources, nodeSelector or tolerations under %s", condition.Message, spec)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
		switch ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated); {
		case strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("the image %s cannot be pulled (%s); check its name, the registry and %s", container.Image, waiting.Reason, pullSecrets)
		case strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return fmt.Sprintf("container %s cannot be created: %s; correct that, or the spec", container.Name, waiting.Message)
		case container.Ready || ended == nil || ended.ExitCode == 0:
		case ended.Reason == "OOMKilled":
			return fmt.Sprintf("container %s ran out of memory; raise its limit under %s", container.Name, spec)
		default:
			return fmt.Sprintf("container %s exits with code %d; see why with: kubectl -n %s logs %s -c %[1]s --previous", container.Name, ended.ExitCode, pod.Namespace, pod.Name)
		}
	}
	var events corev1.EventList
	_ = c.Cluster.List(ctx, &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning})
	if len(events.Items) == 0 {
		return notReadyYet
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return fmt.Sprintf("it is not ready; its last Warning is %s: %s", last.Reason, last.Message)
}
