package node_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// expectAWrongPasswordToBeUndone has nobody's help between the edit in 1Password and twelve healthy Deployments.
func expectAWrongPasswordToBeUndone() {
	const count = 12
	t := newTenant("staged", "refreshInterval: 1s, changes: {strategy: Staged, soak: 5s, timeout: 20s}")
	t.kubectl("label", "namespace", t.ns, "pod-security.kubernetes.io/enforce-")
	var manifests []string
	for i := range count {
		manifests = append(manifests, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%02d, labels: {app: app}, annotations: {%s: "true"}},
  spec: {selector: {matchLabels: {name: app-%02[1]d}}, template: {metadata: {labels: {app: app, name: app-%02[1]d}},
    spec: {containers: [{name: app, image: %[3]q, envFrom: [{secretRef: {name: db}}]}]}}}}`, i, opv1.AnnotationAutoRestart, appImage))
	}
	Expect(cluster.Kubectl(strings.Join(manifests, "\n---\n"), "apply", "-n", t.ns, "-f", "-")).Error().NotTo(HaveOccurred())
	allRun := func(password string) {
		GinkgoHelper()
		Eventually(t.appPasswords).Should(Equal(slices.Repeat([]string{password}, count)))
		t.kubectl("rollout", "status", "--timeout=2m", "deployment", "-l", "app=app")
	}
	others := func() (running []string) {
		for _, pod := range pods(t.ns, "app", "app") {
			if pod.Labels["name"] != "app-00" {
				running = append(running, fmt.Sprint(pod.UID, pod.Status.ContainerStatuses[0].RestartCount, pod.Status.ContainerStatuses[0].Ready))
			}
		}
		return running
	}
	allRun("first")
	before := others()

	t.Set("Prod", "Postgres", "password", "wrong")
	Eventually(pods).WithArguments(t.ns, "name", "app-00").Should(ContainElement(Satisfy(func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Terminated != nil && c.State.Terminated.ExitCode == 1 || c.RestartCount > 0
		})
	})), "the first one crashes")
	t.kubectl("wait", "--for=condition=Stalled", "--timeout=2m", "opi/db")
	Expect(t.kubectl("get", "opi/db", "-o=jsonpath={.status.conditions[0].message}")).To(ContainSubstring("undone because Deployment/app-00 failed"))
	Expect(cluster.Data(ctx, t.ns, "db")).To(HaveKeyWithValue("password", "first"))
	Eventually(t.kubectl).WithArguments("get", "deployment/app-00", "-o=jsonpath={.metadata.generation}").Should(Equal("3"))
	allRun("first")
	Expect(others()).To(And(HaveLen(count-1), Equal(before)), "the others have kept running")

	By("letting a good password reach all")
	allRun(t.rotate())
	t.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "opi/db")
}
