package load

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// NewDeployment returns one that starts no pod and has so many bytes of variables. If it names a Secret, it uses that
// and has opted in to rollouts.
func NewDeployment(namespace, name string, size int, secret string) *appsv1.Deployment {
	labels, container := map[string]string{"app": name}, corev1.Container{Name: "app", Image: "app"}
	// Each variable takes about as much again in the managed fields.
	for i := range size / 180 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("VARIABLE_", i), Value: strings.Repeat("x", 90)})
	}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	if secret != "" {
		meta.Annotations = map[string]string{opv1.AnnotationAutoRestart: "true"}
		container.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}}}
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Paused: true, Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
	}}
}
