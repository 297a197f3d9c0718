package node_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const staging, production = "staging", "production"

// Its Secrets have names of their own, since other specs use the default ones in the operator's namespace.
const stagedCluster = `{apiVersion: onepassword.com/v1, kind: SecretsCluster, metadata: {name: staged}, spec: {
  tokenSecretRef: {name: staged-token}, connect: {credentialsSecretRef: {name: staged-credentials}},
  refreshInterval: 1s, shareWith: {namespaces: [staging, production]},
  changes: {strategy: Staged, firstIn: [staging], soak: 5s, timeout: 20s}}}`

const stagedItem = `{apiVersion: onepassword.com/v1, kind: OnePasswordItem, metadata: {name: %s},
  spec: {itemPath: op://Prod/Postgres, secretsClusterRef: {name: staged, shared: true}}}`

const stagedDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, annotations: {%[2]s: "true"}},
  spec: {selector: {matchLabels: {name: %[1]s}}, template: {metadata: {labels: {name: %[1]s}},
    spec: {containers: [{name: app, image: %[3]q, envFrom: [{secretRef: {name: %[1]s}}]}]}}}}`

// application is a Deployment, a OnePasswordItem and a Secret of one name.
type application struct{ namespace, name string }

func (a application) start() {
	GinkgoHelper()
	apply(a.namespace, fmt.Sprintf(stagedItem, a.name))
	a.awaitReason(opv1.ReasonSynced)
	apply(a.namespace, fmt.Sprintf(stagedDeployment, a.name, opv1.AnnotationAutoRestart, appImage))
}

func apply(namespace, manifest string) {
	GinkgoHelper()
	Expect(cluster.Kubectl(manifest, "apply", "-n", namespace, "-f", "-")).Error().NotTo(HaveOccurred())
}

func (a application) get(kind, path string) string {
	GinkgoHelper()
	return kubectl("get", "-n", a.namespace, kind+"/"+a.name, "-o=jsonpath={"+path+"}")
}

func (a application) pods() []corev1.Pod { return pods(a.namespace, "name", a.name) }

func (a application) awaitReason(reason string) {
	GinkgoHelper()
	Eventually(a.get).WithArguments("opi", `.status.conditions[?(@.type=="Ready")].reason`).Should(Equal(reason), "%v", a)
}

// awaitRunning waits until the application has one pod, which is available and has this password.
func (a application) awaitRunning(password string) {
	GinkgoHelper()
	Eventually(func() (passwords []string) {
		for _, pod := range a.pods() {
			passwords = append(passwords, fetch(pod, "/password"))
		}
		return passwords
	}).Should(ConsistOf(password), "%v", a)
	kubectl("rollout", "status", "--timeout=2m", "-n", a.namespace, "deployment/"+a.name)
}

func (a application) hasCrashed() bool {
	return slices.ContainsFunc(a.pods(), func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			failed := c.State.Terminated != nil && c.State.Terminated.ExitCode == 1
			return failed || c.RestartCount > 0
		})
	})
}

// history changes with every restart, and with every write of the Secret's data, even one that is taken back.
func (a application) history() []string {
	GinkgoHelper()
	secret := &corev1.Secret{}
	Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: a.namespace, Name: a.name}, secret)).To(Succeed())
	history := []string{secret.Annotations[opv1.AnnotationRevision], a.get("deployment", ".metadata.generation")}
	for _, pod := range a.pods() {
		container := pod.Status.ContainerStatuses[0]
		history = append(history, fmt.Sprint(pod.UID, container.RestartCount, container.Ready))
	}
	return history
}

// expectAWrongPasswordToBeUndone has nobody's help between the edit in 1Password and five healthy Deployments.
func expectAWrongPasswordToBeUndone() {
	account := newAccount(system)
	Expect(cluster.Create(ctx, testbed.NewSecret(system, "staged-token", "token", account.Token),
		testbed.NewSecret(system, "staged-credentials", infra.CredentialsKey, string(account.credentials)))).To(Succeed())
	apply(system, stagedCluster)
	DeferCleanup(func() { account.kubectl("delete", "opsc/staged", "secret/staged-token", "secret/staged-credentials") })
	account.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "opsc/staged")
	for _, namespace := range []string{staging, production} {
		kubectl("create", "namespace", namespace)
		DeferCleanup(func() { kubectl("delete", "namespace", namespace, "--wait=false") })
	}
	apps := []application{
		{staging, "api"}, {staging, "web"}, {production, "api"}, {production, "web"}, {production, "worker"},
	}
	for _, app := range apps {
		app.start()
	}
	before := map[application][]string{}
	for _, app := range apps {
		app.awaitRunning("first")
		before[app] = app.history()
	}

	By("trying a wrong password in one application")
	account.Set("Prod", "Postgres", "password", "wrong")
	crashed := -1
	Eventually(func() bool {
		crashed = slices.IndexFunc(apps, application.hasCrashed)
		return crashed >= 0
	}).Should(BeTrue(), "the first one crashes")
	first := apps[crashed]
	Expect(first.namespace).To(Equal(staging))

	By("undoing it for all")
	for _, app := range apps {
		app.awaitReason(opv1.ReasonUndone)
		Expect(cluster.Data(ctx, app.namespace, app.name)).To(HaveKeyWithValue("password", "first"))
	}
	Expect(first.get("opi", ".status.conditions[0].message")).
		To(ContainSubstring("undone because Deployment/%s failed", first.name))
	Eventually(first.get).WithArguments("deployment", ".metadata.generation").Should(Equal("3"))
	first.awaitRunning("first")
	for _, app := range apps {
		if app != first {
			Expect(app.history()).To(Equal(before[app]), "%v has kept its data and its pod", app)
		}
	}
	status, err := account.plugin("status -A")
	Expect(err).To(MatchError(ContainSubstring("need attention")))
	undone := slices.DeleteFunc(strings.Split(status, "\n"), func(line string) bool {
		return !strings.Contains(line, opv1.ReasonUndone)
	})
	Expect(undone).To(ConsistOf(ContainSubstring("and 4 more")))

	By("letting a right password reach all")
	account.Set("Prod", "Postgres", "password", "right")
	for _, app := range apps {
		app.awaitRunning("right")
		app.awaitReason(opv1.ReasonSynced)
	}
	for _, app := range apps {
		if app != first {
			Expect(app.get("deployment", ".metadata.generation")).To(Equal("2"), "%v has restarted once", app)
		}
	}
}
