package workload

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file describes the little of an Argo Rollout that the operator reads and patches.

// ArgoGroupVersion is the API of Argo Rollouts.
var ArgoGroupVersion = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}

// Rollout is part of the real object, so it must only ever be patched.
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              RolloutSpec   `json:"spec"`
	Status            RolloutStatus `json:"status,omitzero"`
}

// RolloutStatus is what Argo says of a Rollout's pods.
type RolloutStatus struct {
	Phase             string `json:"phase,omitempty"`
	Replicas          int32  `json:"replicas,omitempty"`
	AvailableReplicas int32  `json:"availableReplicas,omitempty"`
	UpdatedReplicas   int32  `json:"updatedReplicas,omitempty"`
	// RestartedAt is the last RestartAt for which all pods have been replaced.
	RestartedAt string `json:"restartedAt,omitempty"`
}

// RolloutSpec has a template or a workloadRef.
type RolloutSpec struct {
	Replicas    *int32                 `json:"replicas,omitempty"`
	Template    corev1.PodTemplateSpec `json:"template,omitzero"`
	Selector    *metav1.LabelSelector  `json:"selector,omitempty"`
	WorkloadRef RolloutRef             `json:"workloadRef,omitzero"`
	// RestartAt has Argo replace the pods that are older, without a new revision.
	RestartAt string `json:"restartAt,omitempty"`
}

// RolloutRef names the object that holds a Rollout's pod template.
type RolloutRef struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// UnmarshalJSON reads as much as it can. Argo's CRD admits templates that are no valid pod, and one such Rollout
// must not keep the others from being listed.
func (s *RolloutSpec) UnmarshalJSON(text []byte) error {
	type plain RolloutSpec
	_ = json.Unmarshal(text, (*plain)(s))
	return nil
}

// RolloutList is a list of Rollouts.
type RolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Rollout `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (r *Rollout) DeepCopyObject() runtime.Object {
	c := *r
	c.ObjectMeta, c.Spec.Template, c.Spec.Selector = *r.DeepCopy(), *r.Spec.Template.DeepCopy(), r.Spec.Selector.DeepCopy()
	if r.Spec.Replicas != nil {
		c.Spec.Replicas = new(*r.Spec.Replicas)
	}
	return &c
}

// DeepCopyObject implements runtime.Object.
func (l *RolloutList) DeepCopyObject() runtime.Object {
	c := &RolloutList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *l.Items[i].DeepCopyObject().(*Rollout))
	}
	return c
}

// AddArgoToScheme adds the kind to a scheme.
func AddArgoToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(ArgoGroupVersion, &Rollout{}, &RolloutList{})
	metav1.AddToGroupVersion(scheme, ArgoGroupVersion)
	return nil
}

// MapperWithRollouts returns a mapper that knows the kind without discovery. Where the CRD is absent, a request is
// then simply NotFound, and it works from the moment that the CRD is installed.
func MapperWithRollouts(others meta.RESTMapper) meta.RESTMapper {
	known := meta.NewDefaultRESTMapper(nil)
	known.Add(ArgoGroupVersion.WithKind("Rollout"), meta.RESTScopeNamespace)
	return meta.FirstHitRESTMapper{MultiRESTMapper: meta.MultiRESTMapper{known, others}}
}
