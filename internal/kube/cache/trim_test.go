package cache

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheCacheKeepsNothingUnrelated(t *testing.T) {
	const bulk = "unrelated content"
	meta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Name: "kept", Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: bulk}, Labels: map[string]string{"l": bulk},
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: bulk}},
		}
	}
	pod := corev1.PodTemplateSpec{ObjectMeta: meta(), Spec: corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{{Value: bulk}}}}}}
	for _, object := range []client.Object{
		&metav1.PartialObjectMetadata{ObjectMeta: meta()}, &corev1.Service{ObjectMeta: meta()}, &corev1.ServiceAccount{ObjectMeta: meta()},
		&appsv1.Deployment{ObjectMeta: meta(), Spec: appsv1.DeploymentSpec{Template: pod}},
		&appsv1.StatefulSet{ObjectMeta: meta(), Spec: appsv1.StatefulSetSpec{Template: pod}},
	} {
		NewWithT(t).Expect(json.Marshal(trim(object))).To(And(ContainSubstring("kept"), Not(ContainSubstring(bulk))))
	}
}
