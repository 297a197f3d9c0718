package workload

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/secretscluster/operator/internal/secretplan"
)

// This file tells how old a workload's pods can be, since the operator cannot read pods.

// annotationRestartedAt is what kubectl rollout restart puts on a pod template.
const annotationRestartedAt = "kubectl.kubernetes.io/restartedAt"

// HasOlderPods reports whether some pods may be from an earlier template, or from before the last restart.
func (w Workload) HasOlderPods() bool {
	if rollout, isArgo := w.Object.(*Rollout); isArgo && rollout.Status.RestartedAt != rollout.Spec.RestartAt {
		return true
	}
	p := w.Pods()
	return !p.Observed || p.updated < p.all
}

// HasNoPods reports whether the workload's controller says that it has none.
func (w Workload) HasNoPods() bool {
	p := w.Pods()
	return p.Observed && p.all == 0
}

// PodsSince returns a time before which none of the workload's pods has started, going by the workload alone.
func (w Workload) PodsSince() time.Time {
	since := w.GetCreationTimestamp().Time
	raise := func(t time.Time) {
		if t.After(since) {
			since = t
		}
	}
	if rollout, isArgo := w.Object.(*Rollout); isArgo {
		raise(parseTime(rollout.Status.RestartedAt))
	} else if !w.HasOlderPods() {
		raise(parseTime(w.Template.Annotations[annotationRestartedAt]))
		for _, revision := range w.Marks() {
			raise(secretplan.ParseRevision(revision).Time)
		}
	}
	return since
}

// parseTime returns the zero value for other text.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

// HasReplicaSets reports whether the workload keeps its templates in ReplicaSets, and not in ControllerRevisions.
func (w Workload) HasReplicaSets() bool { return w.Kind == ArgoRollout || w.Kind.Name == "Deployment" }

// PodsSinceReplicaSets is PodsSince by the creation of the workload's oldest ReplicaSet that has pods. That shows a restart
// by any tool.
func (w Workload) PodsSinceReplicaSets(sets []appsv1.ReplicaSet) (since time.Time) {
	for _, set := range sets {
		isOlder := since.IsZero() || set.CreationTimestamp.Time.Before(since)
		if metav1.IsControlledBy(&set, w) && set.Status.Replicas > 0 && isOlder {
			since = set.CreationTimestamp.Time
		}
	}
	return since
}

// PodsSinceRevisions does the same by the ControllerRevision of the present template.
func (w Workload) PodsSinceRevisions(revisions []appsv1.ControllerRevision) (since time.Time) {
	var newest int64
	for _, revision := range revisions {
		if metav1.IsControlledBy(&revision, w) && revision.Revision > newest && !w.HasOlderPods() {
			newest, since = revision.Revision, revision.CreationTimestamp.Time
		}
	}
	return since
}
