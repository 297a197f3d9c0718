package node_test

import (
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// expectASessionKeyToRotate follows docs/rotation.md with two replicas, once on request and once by the schedule.
func expectASessionKeyToRotate() {
	t := newTenant("sessions", "refreshInterval: 1s, writableVaults: [Prod]")
	t.kubectl("label", "namespace", t.ns, "pod-security.kubernetes.io/enforce-")
	// The page is for a team of a shared SecretsCluster, and says what to leave out for a namespace's own.
	recipe := regexp.MustCompile(`(?m)^ *secretsClusterRef:.*\n`).ReplaceAllString(codeBlock("docs/rotation.md", "OnePasswordPush"), "")
	shell(GinkgoT().TempDir(), strings.NewReplacer("op://team-a", "op://Prod", "team-a", t.ns, "720h", "1m").Replace(recipe))
	t.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "oppush/session", "opi/session")
	Expect(cluster.Kubectl(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {replicas: 2, selector: {matchLabels: {app: app}},
  template: {metadata: {labels: {app: app}}, spec: {containers: [{name: app, image: "`+appImage+`", envFrom: [{secretRef: {name: session}}],
    readinessProbe: {periodSeconds: 1, httpGet: {path: /session/new, port: 8080}}, lifecycle: {preStop: {sleep: {seconds: 3}}}}]}}}}`,
		"apply", "-n", t.ns, "-f", "-")).Error().NotTo(HaveOccurred())
	t.kubectl("rollout", "status", "--timeout=2m", "deployment/app")

	first := fetch(pods(t.ns, "app", "app")[0], "/session/new")
	Expect(t.plugin("rotate oppush/session")).To(ContainSubstring("rotated"))
	keys, mixed, requests := sets.New[string](), false, 0
	var before []string
	Eventually(func() bool {
		serving := slices.DeleteFunc(pods(t.ns, "app", "app"), func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
		})
		Expect(serving).NotTo(BeEmpty())
		inUse, sessions := sets.New[string](), []string{}
		for _, pod := range serving {
			inUse.Insert(fetch(pod, "/SESSION_KEY"))
			sessions = append(sessions, fetch(pod, "/session/new"))
		}
		for _, pod := range serving {
			for _, session := range slices.Concat(before, sessions) {
				requests++
				Expect(fetch(pod, "/session/check/"+session)).To(Equal("true"), "each pod takes the sessions of all")
			}
		}
		keys, mixed, before = keys.Union(inUse), mixed || inUse.Len() > 1, sessions
		return keys.Len() == 3 && inUse.Len() == 1 && fetch(serving[0], "/session/check/"+first) == "false"
	}, 4*time.Minute, 100*time.Millisecond).Should(BeTrue(), "after two rotations the first key is out")
	Expect(mixed).To(BeTrue(), "old and new pods have served together")
	AddReportEntry("requests without a failure", requests)
}
