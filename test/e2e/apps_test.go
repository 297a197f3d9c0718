package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

func sharedConnect(account *standin.Account) []string {
	return []string{"POLLING_INTERVAL=1", "OP_CONNECT_HOST=" + connect.URL, "OP_CONNECT_TOKEN=" + account.Token}
}

// newApp returns a Deployment that uses a Secret and has opted in to rollouts.
func newApp(namespace, name, secret string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels, Annotations: map[string]string{opv1.AnnotationAutoRestart: "true"}},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", EnvFrom: []corev1.EnvFromSource{
				{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}},
			}}}},
		}},
	}
}

// rollouts counts the changes of each Deployment of newApp in a namespace, or with "" in all.
func rollouts(namespace string) map[string]int64 {
	GinkgoHelper()
	var list appsv1.DeploymentList
	Expect(plane.Client.List(ctx, &list, client.InNamespace(namespace), client.HasLabels{"app"})).To(Succeed())
	counts := map[string]int64{}
	for _, d := range list.Items {
		counts[d.Namespace+"/"+d.Name] = d.Generation - 1
	}
	return counts
}

// expectSettled waits until all the items in a namespace, or with "" in all, are synced at a version of their
// 1Password item, and have no rollout left to do.
func expectSettled(namespace string, items int, version int64) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var list opv1.OnePasswordItemList
		g.Expect(plane.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		g.Expect(list.Items).To(And(HaveLen(items), HaveEach(HaveField("Status", And(
			HaveField("Conditions", ConsistOf(HaveField("Reason", opv1.ReasonSynced))),
			HaveField("Items", ConsistOf(HaveField("Version", version))), HaveField("PendingRollouts", BeEmpty()))))))
	}).Should(Succeed())
}
