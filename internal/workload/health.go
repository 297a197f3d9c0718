package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// Health is what a workload's status says of its pods.
type Health int

// The states of health.
const (
	// Idle means that it should have no pods.
	Idle Health = iota
	// Unhealthy means that it has no available pod, or lacks over a quarter with no rollout under way to explain that.
	Unhealthy
	// Progressing means that it has available pods, and is replacing or adding some.
	Progressing
	// Healthy means that all its pods are up to date and available.
	Healthy
)

// pods is the part of a status that all kinds have.
type pods struct {
	wanted, available int32
	// settled means that the workload's controller has seen its spec, and has no more pods to replace.
	settled bool
	// stuck means that the controller has given up on a rollout.
	stuck bool
}

func (w Workload) pods() pods {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		s, wanted := o.Status, ptr.Deref(o.Spec.Replicas, 1)
		return pods{wanted, s.AvailableReplicas, s.ObservedGeneration >= o.Generation && s.UpdatedReplicas >= wanted && s.Replicas <= s.UpdatedReplicas, len(gaveUp(o)) > 0}
	case *appsv1.StatefulSet:
		s, wanted := o.Status, ptr.Deref(o.Spec.Replicas, 1)
		return pods{wanted: wanted, available: s.AvailableReplicas, settled: s.ObservedGeneration >= o.Generation && s.UpdatedReplicas >= wanted-partition(o)}
	case *appsv1.DaemonSet:
		s := o.Status
		return pods{wanted: s.DesiredNumberScheduled, available: s.NumberAvailable, settled: s.ObservedGeneration >= o.Generation && s.UpdatedNumberScheduled >= s.DesiredNumberScheduled}
	case *Rollout:
		s, wanted := o.Status, ptr.Deref(o.Spec.Replicas, 1)
		return pods{wanted, s.AvailableReplicas, s.RestartedAt == o.Spec.RestartAt && s.UpdatedReplicas >= wanted, s.Phase == "Degraded"}
	}
	return pods{}
}

// gaveUp returns the condition that a Deployment has once it is past its progress deadline.
func gaveUp(d *appsv1.Deployment) []appsv1.DeploymentCondition {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return []appsv1.DeploymentCondition{{Type: c.Type, Status: c.Status}}
		}
	}
	return nil
}

func partition(s *appsv1.StatefulSet) int32 {
	return ptr.Deref(ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
}

// Health returns the workload's health.
func (w Workload) Health() Health {
	switch p := w.pods(); {
	case p.wanted == 0:
		return Idle
	case p.settled && p.available >= p.wanted:
		return Healthy
	case p.settled && p.available*4 < p.wanted*3, p.stuck, p.available == 0:
		return Unhealthy
	}
	return Progressing
}

// Replicas returns how many pods the workload should have.
func (w Workload) Replicas() int32 { return w.pods().wanted }

// Available returns how many of its pods are.
func (w Workload) Available() int32 { return w.pods().available }

// ReplacesPods reports whether a restart gives the workload a new pod now.
func (w Workload) ReplacesPods() bool {
	if set, ok := w.Object.(*appsv1.StatefulSet); ok && partition(set) >= w.Replicas() {
		return false
	}
	return w.Replicas() > 0 && (w.Kind == ArgoRollout || w.Caveat() == "")
}

// IsCanary reports whether the workload asks to be the first in a staged change.
func (w Workload) IsCanary() bool {
	yes, _ := ParseAutoRestart("", w.annotation(opv1.AnnotationCanary))
	return yes
}

// copyState gives a trimmed object of the same kind what Health and Caveat read.
func (w Workload) copyState(to Workload) {
	switch from := w.Object.(type) {
	case *appsv1.Deployment:
		o := to.Object.(*appsv1.Deployment)
		o.Spec.Paused, o.Spec.Replicas, o.Status = from.Spec.Paused, from.Spec.Replicas, from.Status
		o.Status.Conditions = gaveUp(from)
	case *appsv1.StatefulSet:
		o := to.Object.(*appsv1.StatefulSet)
		o.Spec.UpdateStrategy, o.Spec.Replicas, o.Status = from.Spec.UpdateStrategy, from.Spec.Replicas, from.Status
	case *appsv1.DaemonSet:
		o := to.Object.(*appsv1.DaemonSet)
		o.Spec.UpdateStrategy.Type, o.Status = from.Spec.UpdateStrategy.Type, from.Status
	}
}
