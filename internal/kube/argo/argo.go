// Package argo describes the little of an Argo Rollout that the operator reads and patches.
package argo

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API of Argo Rollouts.
var GroupVersion = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}

// Rollout is part of the real object, so it must only ever be patched.
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              Spec `json:"spec"`
}

// Spec has a template or a workloadRef.
type Spec struct {
	Template    corev1.PodTemplateSpec `json:"template,omitzero"`
	Selector    *metav1.LabelSelector  `json:"selector,omitempty"`
	WorkloadRef WorkloadRef            `json:"workloadRef,omitzero"`
	// RestartAt has Argo replace the pods that are older, without a new revision.
	RestartAt string `json:"restartAt,omitempty"`
}

// WorkloadRef names the object that holds a Rollout's pod template.
type WorkloadRef struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// UnmarshalJSON reads as much as it can. Argo's CRD admits templates that are no valid pod, and one such Rollout
// must not keep the others from being listed.
func (s *Spec) UnmarshalJSON(text []byte) error {
	type plain Spec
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

// AddToScheme adds the kind to a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Rollout{}, &RolloutList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// WithRollouts returns a mapper that knows the kind without discovery. Where the CRD is absent, a request is
// then simply NotFound, and it works from the moment that the CRD is installed.
func WithRollouts(others meta.RESTMapper) meta.RESTMapper {
	known := meta.NewDefaultRESTMapper(nil)
	known.Add(GroupVersion.WithKind("Rollout"), meta.RESTScopeNamespace)
	return meta.FirstHitRESTMapper{MultiRESTMapper: meta.MultiRESTMapper{known, others}}
}
