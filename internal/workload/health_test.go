package workload_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/workload"
)

// views returns a workload as the API server has it and, unless it is a Rollout, as the cache has it.
func views(t *testing.T, kind, text string) []workload.Workload {
	t.Helper()
	w := workload.KindNamed(kind).New()
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{metadata: {generation: 2}, "+text+"}"), w.Object)).To(Succeed())
	if w.Kind == workload.ArgoRollout {
		return []workload.Workload{w}
	}
	trimmed, _ := workload.Of(w.Trimmed())
	return []workload.Workload{w, trimmed}
}

func TestHealth(t *testing.T) {
	const done = "observedGeneration: 2, replicas: 1, updatedReplicas: 1"
	const surging = "observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1"
	for _, c := range []struct {
		kind, text string
		want       workload.Health
	}{
		{"Deployment", "status: {" + done + ", availableReplicas: 1}", workload.Healthy},
		{"Deployment", "status: {" + done + "}", workload.Unhealthy},
		{"Deployment", "status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}", workload.Progressing},
		{"Deployment", "status: {" + surging + "}", workload.Progressing},
		{"Deployment", "status: {" + surging + ", conditions: [{type: Progressing, status: 'False'}]}", workload.Progressing},
		{"Deployment", "spec: {replicas: 10}, status: {observedGeneration: 2, replicas: 10, updatedReplicas: 10, availableReplicas: 9}", workload.Progressing},
		{"Deployment", "spec: {replicas: 10}, status: {observedGeneration: 2, replicas: 10, updatedReplicas: 10, availableReplicas: 7}", workload.Unhealthy},
		{"Deployment", "spec: {replicas: 0}", workload.Idle},
		{"StatefulSet", "spec: {replicas: 3}, status: {" + done + ", availableReplicas: 3}", workload.Progressing},
		{"StatefulSet", "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {" + done + ", availableReplicas: 3}", workload.Healthy},
		{"DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}", workload.Healthy},
		{"DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 1}", workload.Progressing},
		{"DaemonSet", "status: {observedGeneration: 2}", workload.Idle},
		{"Rollout", "spec: {restartAt: b}, status: {restartedAt: a, updatedReplicas: 1, availableReplicas: 1}", workload.Progressing},
		{"Rollout", "spec: {restartAt: b}, status: {restartedAt: b, updatedReplicas: 1, availableReplicas: 1}", workload.Healthy},
		{"Rollout", "spec: {restartAt: b}, status: {phase: Degraded, restartedAt: b, availableReplicas: 1}", workload.Healthy},
		{"Rollout", "spec: {replicas: 2}, status: {phase: Degraded, availableReplicas: 1}", workload.Unhealthy},
	} {
		for _, w := range views(t, c.kind, c.text) {
			NewWithT(t).Expect(w.Health()).To(Equal(c.want), "%s %s", c.kind, c.text)
		}
	}
}

func TestTheKeysInUse(t *testing.T) {
	const env = "containers: [{env: [{valueFrom: {secretKeyRef: {name: db, key: a}}}]}]"
	for pod, want := range map[string]workload.Use{
		env: {Keys: []string{"a"}},
		env + ", volumes: [{projected: {sources: [{secret: {name: db, optional: true, items: [{key: b}]}}]}}]": {Keys: []string{"a", "b"}, Optional: true},
		env + ", initContainers: [{envFrom: [{secretRef: {name: db}}]}]":                                       {},
		env + ", volumes: [{secret: {secretName: db}}]":                                                        {},
		env + ", volumes: [{secret: {secretName: other, optional: true}}]":                                     {Keys: []string{"a"}},
	} {
		for _, w := range views(t, "Deployment", "spec: {template: {spec: {"+pod+"}}}") {
			want.Secret, want.AtStart = "db", true
			NewWithT(t).Expect(w.UseOf("db")).To(Equal(want), pod)
		}
	}
}

func TestWhatIsReadOnlyAtTheStart(t *testing.T) {
	const volume = "volumes: [{name: v, secret: {secretName: db}}], "
	for pod, want := range map[string]*workload.Use{
		volume + "containers: [{volumeMounts: [{name: v}, {name: other, subPath: a}]}]":   nil,
		volume + "containers: [{volumeMounts: [{name: v, subPath: a}]}]":                  {},
		volume + "initContainers: [{volumeMounts: [{name: v, subPathExpr: a}]}]":          {},
		volume + "containers: [{env: [{valueFrom: {secretKeyRef: {name: db, key: a}}}]}]": {Keys: []string{"a"}},
	} {
		for _, w := range views(t, "Deployment", "spec: {template: {spec: {"+pod+"}}}") {
			use, found := w.UseAtStart("db")
			NewWithT(t).Expect(found).To(Equal(want != nil), pod)
			if found {
				NewWithT(t).Expect(use.Keys).To(Equal(want.Keys), pod)
			}
		}
	}
}
