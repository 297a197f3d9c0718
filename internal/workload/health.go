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

// Pods is the part of a status that all kinds have.
type Pods struct {
	Wanted, Available int32
	// Old counts those that a restart has yet to replace. For an Argo Rollout that is all of them, until it is none.
	Old int32
	// Observed means that the workload's controller has seen its spec.
	Observed bool
	// settled means that it has no more pods to replace or add, and stuck that it has given up on that.
	settled, stuck bool
	// all counts those that exist, and updated those of the present template. staying are the old ones below a partition.
	all, updated, staying int32
}

// Pods returns what the workload's status says.
func (w Workload) Pods() Pods {
	p := Pods{Observed: true}
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		p.Wanted, p.Available = ptr.Deref(o.Spec.Replicas, 1), o.Status.AvailableReplicas
		p.all, p.updated = o.Status.Replicas, o.Status.UpdatedReplicas
		p.Observed = o.Status.ObservedGeneration >= o.Generation
		p.stuck = conditionOf(o, appsv1.DeploymentProgressing) == corev1.ConditionFalse
	case *appsv1.StatefulSet:
		p.Wanted, p.Available = ptr.Deref(o.Spec.Replicas, 1), o.Status.AvailableReplicas
		p.all, p.updated, p.staying = o.Status.Replicas, o.Status.UpdatedReplicas, partition(o)
		p.Observed = o.Status.ObservedGeneration >= o.Generation
	case *appsv1.DaemonSet:
		p.Wanted, p.Available = o.Status.DesiredNumberScheduled, o.Status.NumberAvailable
		p.all, p.updated = o.Status.CurrentNumberScheduled, o.Status.UpdatedNumberScheduled
		p.Observed = o.Status.ObservedGeneration >= o.Generation
	case *Rollout:
		p.Wanted, p.Available = ptr.Deref(o.Spec.Replicas, 1), o.Status.AvailableReplicas
		p.all, p.updated = o.Status.Replicas, o.Status.UpdatedReplicas
		if o.Status.RestartedAt != o.Spec.RestartAt {
			p.Old = p.Wanted
		}
		// A canary that was aborted or is paused has fewer updated pods, and serves all the same.
		p.settled, p.stuck = p.Old == 0, o.Status.Phase == "Degraded"
		return p
	}
	p.Old = max(p.all-p.updated-p.staying, 0)
	p.settled = p.Observed && p.Old == 0 && p.updated >= p.Wanted-p.staying
	return p
}

// Replaced returns how many pods are certain to be both new and available.
func (p Pods) Replaced() int32 { return max(p.Available-p.Old-p.staying, 0) }

// Missing returns how many are wanted and not available.
func (p Pods) Missing() int32 { return max(p.Wanted-p.Available, 0) }

func conditionOf(d *appsv1.Deployment, kind appsv1.DeploymentConditionType) corev1.ConditionStatus {
	for _, c := range d.Status.Conditions {
		if c.Type == kind {
			return c.Status
		}
	}
	return corev1.ConditionUnknown
}

// CannotCreatePods reports whether the workload's status has the condition ReplicaFailure, as under a full quota.
func (w Workload) CannotCreatePods() bool {
	d, ok := w.Object.(*appsv1.Deployment)
	return ok && conditionOf(d, appsv1.DeploymentReplicaFailure) == corev1.ConditionTrue
}

// KeepsOldPods reports whether the workload goes on serving while a new pod fails.
func (w Workload) KeepsOldPods() bool {
	d, ok := w.Object.(*appsv1.Deployment)
	return ok && d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
}

func partition(s *appsv1.StatefulSet) int32 {
	return ptr.Deref(ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
}

// Health returns the workload's health.
func (w Workload) Health() Health {
	switch p := w.Pods(); {
	case p.Wanted == 0:
		return Idle
	case p.settled && p.Available >= p.Wanted:
		return Healthy
	case (p.settled || p.stuck) && p.Available*4 < p.Wanted*3, p.Available == 0:
		return Unhealthy
	}
	return Progressing
}

// Replicas returns how many pods the workload should have.
func (w Workload) Replicas() int32 { return w.Pods().Wanted }

// ReplacesPods reports whether a restart gives the workload a new pod now.
func (w Workload) ReplacesPods() bool {
	p := w.Pods()
	if rollout, ok := w.Object.(*Rollout); ok {
		return p.Wanted > 0 && rollout.Status.Phase != "Paused"
	}
	return p.Wanted > p.staying && w.Caveat() == ""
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
		o.Spec.Strategy.Type, o.Status.Conditions = from.Spec.Strategy.Type, nil
		for _, c := range from.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure || c.Status == corev1.ConditionFalse {
				o.Status.Conditions = append(o.Status.Conditions, appsv1.DeploymentCondition{Type: c.Type, Status: c.Status})
			}
		}
	case *appsv1.StatefulSet:
		o := to.Object.(*appsv1.StatefulSet)
		o.Spec.UpdateStrategy, o.Spec.Replicas, o.Status = from.Spec.UpdateStrategy, from.Spec.Replicas, from.Status
	case *appsv1.DaemonSet:
		o := to.Object.(*appsv1.DaemonSet)
		o.Spec.UpdateStrategy.Type, o.Status = from.Spec.UpdateStrategy.Type, from.Status
	}
}
