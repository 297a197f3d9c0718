package node_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const system = testbed.OperatorNamespace

// tenant is a namespace with a SecretsCluster "main" and the item "db".
type tenant struct {
	ns string
	*standin.Account
	credentials []byte
}

func newAccount(namespace string) *tenant {
	t := &tenant{ns: namespace, Account: standin.New().NewAccount()}
	t.Add("Prod", standin.NewItem("Postgres", "password", "first"))
	t.credentials = upstream.NewCredentials(t.Account)
	return t
}

// newTenant creates a restricted namespace, given its SecretsCluster's spec in YAML's flow style, and waits for Ready.
func newTenant(namespace, spec string, more ...client.Object) *tenant {
	GinkgoHelper()
	t := newAccount(namespace)
	Expect(cluster.Create(ctx, append([]client.Object{
		testbed.NewNamespace(namespace), testbed.NewSecret(namespace, "op-credentials", infra.CredentialsKey, string(t.credentials)),
		testbed.NewSecret(namespace, "onepassword-token", "token", t.Token), testbed.NewItem(namespace, "db", "op://Prod/Postgres"),
	}, more...)...)).To(Succeed())
	Expect(cluster.Kubectl("{apiVersion: onepassword.com/v1, kind: SecretsCluster, metadata: {name: main}, spec: {"+spec+"}}",
		"apply", "-n", namespace, "-f", "-")).Error().NotTo(HaveOccurred())
	t.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "opsc/main", "opi/db")
	DeferCleanup(func() { kubectl("delete", "namespace", namespace, "--wait=false") })
	return t
}

func (t *tenant) kubectl(args ...string) string {
	GinkgoHelper()
	return kubectl(append([]string{"--namespace", t.ns}, args...)...)
}

func (t *tenant) update(secret string, keysAndValues ...string) {
	GinkgoHelper()
	Expect(cluster.Client.Update(ctx, testbed.NewSecret(t.ns, secret, keysAndValues...))).To(Succeed())
}

// rotate changes the password in 1Password, and waits for it in the Secret.
func (t *tenant) rotate() string {
	GinkgoHelper()
	password := standin.NewID()
	t.Set("Prod", "Postgres", "password", password)
	Expect(cluster.AwaitValue(ctx, t.ns, "db", "password", password)).To(Succeed())
	return password
}

func (t *tenant) condition(conditionType string) metav1.Condition {
	GinkgoHelper()
	main := &opv1.SecretsCluster{}
	Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: t.ns, Name: "main"}, main)).To(Succeed())
	return ptr.Deref(meta.FindStatusCondition(main.Status.Conditions, conditionType), metav1.Condition{})
}

// pods returns the pods of a namespace that have a label, including those that are terminating.
func pods(namespace, key, value string) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(cluster.Client.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{key: value})).To(Succeed())
	return list.Items
}

func (t *tenant) serverPods() []corev1.Pod {
	return pods(t.ns, "app.kubernetes.io/name", "onepassword-connect")
}

// replacingPods makes a change, and waits until none of the server's former pods is left and the new ones are ready.
func (t *tenant) replacingPods(change func()) {
	GinkgoHelper()
	former := t.serverPods()
	change()
	for _, pod := range former {
		Eventually(t.serverPods).ShouldNot(ContainElement(HaveField("UID", pod.UID)))
	}
	t.kubectl("rollout", "status", "--timeout=2m", "deployment/main-connect")
}

// expectNoFlap returns a function that fails if Ready has changed since, on the SecretsCluster or the item.
func (t *tenant) expectNoFlap() func() {
	GinkgoHelper()
	transitions := func() string {
		return t.kubectl("get", "opsc/main", "opi/db", `-o=jsonpath={.items[*].status.conditions[?(@.type=="Ready")]['status','lastTransitionTime']}`)
	}
	before := transitions()
	Expect(strings.Count(before, "True")).To(Equal(2))
	return func() {
		GinkgoHelper()
		Expect(transitions()).To(Equal(before), "Ready has flapped")
	}
}

// startApp runs an application with the Secret "db", if there is one, in its environment. It has opted in to rollouts.
func startApp(namespace string) {
	GinkgoHelper()
	Expect(cluster.Kubectl(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app, annotations: {operator.1password.io/auto-restart: "true"}},
  spec: {selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}}, spec: {containers: [
    {name: app, image: "`+appImage+`", envFrom: [{secretRef: {name: db, optional: true}}]}]}}}}`,
		"apply", "-n", namespace, "-f", "-")).Error().NotTo(HaveOccurred())
	kubectl("rollout", "status", "--timeout=2m", "-n", namespace, "deployment/app")
}

// appPasswords returns the password that each of the application's pods has in its environment.
func (t *tenant) appPasswords() (passwords []string) {
	for _, pod := range pods(t.ns, "app", "app") {
		passwords = append(passwords, fetch(pod, "/password"))
	}
	return passwords
}

// fetch asks a pod from the node, which every NetworkPolicy admits. An error is returned as the text.
func fetch(pod corev1.Pod, path string) string {
	if pod.Status.PodIP == "" {
		return "no address yet"
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	text, err := testbed.Fetch(ctx, "http://"+pod.Status.PodIP+":8080"+path)
	if err != nil {
		return err.Error()
	}
	return text
}

// plugin runs the plugin in the namespace, with the item "db" as its standard input.
func (t *tenant) plugin(line string) (string, error) {
	cmd := cluster.Command(testbed.Path("bin", "kubectl-onepassword"), append(strings.Fields(line), "-n", t.ns)...)
	cmd.Stdin = strings.NewReader("apiVersion: onepassword.com/v1\nkind: OnePasswordItem\nmetadata: {name: db}\nspec: {itemPath: op://Prod/Postgres}")
	return testbed.Run(cmd)
}
