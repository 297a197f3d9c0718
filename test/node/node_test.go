package node_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/testing/connectpod"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// codeBlock returns the first shell block of a page that holds some text.
func codeBlock(page, text string) string {
	GinkgoHelper()
	blocks, err := testbed.ShellBlocks(page)
	Expect(err).NotTo(HaveOccurred())
	for _, block := range blocks {
		if strings.Contains(block, text) {
			return block
		}
	}
	Fail(page + " has no block with " + text)
	return ""
}

// followReadme runs the README's steps for a tenant, as they are written.
func followReadme() *tenant {
	GinkgoHelper()
	t, dir := newAccount("team-a"), GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, infra.CredentialsKey), t.credentials, 0o600)).To(Succeed())
	Expect(shell(dir, codeBlock("README.md", "init -n team-a"), "OP_CONNECT_TOKEN="+t.Token)).To(And(MatchRegexp(`VAULT +ID\nProd `), MatchRegexp(`password: +5 bytes`)))
	return t
}

func operatorPods() []corev1.Pod { return pods(system, "control-plane", "controller-manager") }

func awaitOperator() {
	GinkgoHelper()
	kubectl("rollout", "status", "--timeout=2m", "-n", system, "deployment/"+testbed.OperatorName)
	Eventually(operatorPods).Should(HaveLen(1))
}

// The specs share one cluster, and each leaves an install for the next.
var _ = Describe("On a node", Ordered, ContinueOnFailure, func() {
	It("an upgrade from the last release restarts no application, and Ready does not flap", func() {
		shell(filepath.Join(os.Getenv(workVariable), "release"), "make docker-build docker-push COMMIT=release\nkubectl apply -k config/default")
		awaitOperator()
		t := newTenant("upgraded", "")
		t.kubectl("label", "namespace", t.ns, "pod-security.kubernetes.io/enforce-")
		startApp(t.ns)
		app, secret, noFlap := pods(t.ns, "app", "app")[0].UID, t.kubectl("get", "secret/db", "-o=jsonpath={.metadata.uid}"), t.expectNoFlap()

		shell(testbed.Root(), codeBlock("README.md", "make docker-build"))
		awaitOperator()
		upgraded := operatorPods()[0].Name
		Eventually(kubectl).WithArguments("get", "-n", system, "lease/"+settings.LeaseName, "-o=jsonpath={.spec.holderIdentity}").
			Should(HavePrefix(upgraded))
		// A new item shows that the new operator's controllers are running.
		Expect(cluster.Create(ctx, testbed.NewItem(t.ns, "probe", "op://Prod/Postgres"))).To(Succeed())
		t.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "opi/probe")
		Expect(t.kubectl("get", "opi/db", "-o=jsonpath={.status.paths}")).NotTo(BeEmpty())
		t.kubectl("rollout", "status", "--timeout=2m", "deployment/main-connect")
		Eventually(t.serverPods).Should(HaveLen(1))
		Expect(pods(t.ns, "app", "app")).To(ConsistOf(HaveField("UID", app)))
		Expect(t.kubectl("get", "secret/db", "-o=jsonpath={.metadata.uid}")).To(Equal(secret))
		password := t.rotate()
		Eventually(t.appPasswords).Should(ConsistOf(password))
		noFlap()
	})

	It("the README's steps work with make deploy, and the NetworkPolicy admits only the operator and the tenant", func() {
		shell(testbed.Root(), "make undeploy\n"+codeBlock("README.md", "make docker-build"))
		t := followReadme()
		DeferCleanup(func() { kubectl("delete", "namespace", "team-a", "other") })
		kubectl("create", "namespace", "other")
		startApp(t.ns)
		startApp("other")
		Expect(t.appPasswords()).To(ConsistOf("first"))
		password := t.rotate()
		Eventually(t.appPasswords).Should(ConsistOf(password))

		reach := func(from string) (string, error) {
			return cluster.Kubectl("", "exec", "-n", from, "deployment/app", "--", "/program", "get", "http://main-connect.team-a.svc:8080/heartbeat")
		}
		Eventually(reach).WithArguments(t.ns).Should(ContainSubstring("200"))
		Expect(reach("other")).Error().To(MatchError(MatchRegexp("connection refused|Timeout")))
		By("showing that it was the policy which refused")
		t.kubectl("patch", "opsc/main", "--type=merge", "-p", `{"spec":{"connect":{"networkPolicy":{"from":[{"namespaceSelector":{}}]}}}}`)
		Eventually(reach).WithArguments("other").Should(ContainSubstring("200"))
	})

	It("the README's steps work with Helm", func() {
		shell(testbed.Root(), "make undeploy uninstall FORCE=1\n"+codeBlock("docs/install.md", "helm install"))
		t := followReadme()
		t.rotate()
		kubectl("delete", "namespace", t.ns, "--wait=false")
	})

	It("the README's steps for a shared server work", func() {
		t, dir := newAccount("team-b"), GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, infra.CredentialsKey), t.credentials, 0o600)).To(Succeed())
		DeferCleanup(func() { kubectl("delete", "-n", system, "opsc/default") })
		Expect(shell(dir, codeBlock("README.md", "--share-with"), "OP_CONNECT_TOKEN="+t.Token)).To(MatchRegexp(`password: +5 bytes`))
		t.rotate()
		kubectl("delete", "namespace", t.ns, "--wait=false")
	})

	It("a wrong password reaches one of five applications and is undone, and a right one reaches all",
		expectAWrongPasswordToBeUndone)

	It("a session key rotates twice, and the application fails no request", expectASessionKeyToRotate)

	It("two replicas with TLS and an arbitrary uid outlast a new certificate, new credentials and the loss of a pod", func() {
		const namespace = "hardened"
		issue := func() []string {
			cert, key := standin.NewCertificate("main-connect." + namespace + ".svc")
			return []string{"tls.crt", string(cert), "tls.key", string(key)}
		}
		t := newTenant(namespace, "connect: {replicas: 2, tls: {secretName: tls}, pod: {securityContext: {runAsUser: 1000730000, runAsGroup: 0, fsGroup: 1000730000}}}",
			testbed.NewSecret(namespace, "tls", issue()...))
		Expect(t.plugin("diff -f -")).To(ContainSubstring("db: same"), "the plugin trusts the certificate through a port-forward")
		noFlap := t.expectNoFlap()
		t.replacingPods(func() { t.update("tls", issue()...) })
		t.rotate()
		t.replacingPods(func() { t.update("op-credentials", infra.CredentialsKey, string(upstream.NewCredentials(t.Account))) })
		upstream.Revoke(t.credentials)
		t.rotate()
		t.kubectl("delete", "pod", "--force", "--grace-period=0", t.serverPods()[0].Name)
		t.rotate()
		noFlap()
	})

	It("the plugin reads through a port-forward with the user's own rights, and says why a pod does not start", func() {
		t := newTenant("forwarded", "")
		Expect(t.plugin("render --reveal -f -")).To(ContainSubstring("password: first"))
		t.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
		Eventually(t.plugin).WithArguments("why opi/db --as=viewer").Should(ContainSubstring("not checked"))
		Expect(t.plugin("render --as=viewer -f -")).Error().To(MatchError(ContainSubstring("forbidden")))

		t.kubectl("patch", "opsc/main", "--type=merge", "-p", `{"spec":{"connect":{"pod":{"nodeSelector":{"no":"node"}}}}}`)
		Eventually(func() string { out, _ := t.plugin("why opsc/main"); return out }).Should(MatchRegexp(`broken +Pod/main-connect.* cannot be scheduled`))
	})

	// The node has no route to 1Password.
	It("the gateway's pod starts, explains that it cannot reach 1Password, and keeps its count across a restart", func() {
		t := &tenant{ns: "gateway"}
		Expect(cluster.Create(ctx, testbed.NewNamespace(t.ns), testbed.NewSecret(t.ns, "onepassword-token", "token", fakesdk.NewToken("my.1password.com")),
			&opv1.SecretsCluster{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "main"}, Spec: opv1.SecretsClusterSpec{ServiceAccount: &opv1.ServiceAccountSpec{}}})).To(Succeed())
		DeferCleanup(func() { kubectl("delete", "namespace", t.ns, "--wait=false") })
		Eventually(t.condition).WithArguments(opv1.ConditionReady).Should(HaveField("Message", ContainSubstring("the gateway cannot reach 1Password")))
		Expect(t.plugin("render -f -")).Error().To(MatchError(ContainSubstring("the gateway cannot reach 1Password")))
		Expect(t.serverPods()).To(ConsistOf(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("RestartCount", BeZero())))))

		used := func() int {
			count, _ := strconv.Atoi(t.kubectl("get", "opsc/main", "-o=jsonpath={.status.budget.used}"))
			return count
		}
		Eventually(used).Should(BeNumerically(">=", 2))
		before := used()
		// The node has a PID namespace of its own, so these are only its processes.
		processes, err := procfs.AllProcs()
		Expect(err).NotTo(HaveOccurred())
		for _, process := range processes {
			if args, _ := process.CmdLine(); len(args) > 0 && args[0] == "/gateway" {
				Expect(syscall.Kill(process.PID, syscall.SIGKILL)).To(Succeed())
			}
		}
		Eventually(t.serverPods).Should(ConsistOf(HaveField("Status.ContainerStatuses", ConsistOf(And(HaveField("RestartCount", int32(1)), HaveField("Ready", true))))))
		Eventually(used).ShouldNot(Equal(before))
		Expect(used()).To(BeNumerically(">", before))
	})

	It("the loss of the only pod does not make Ready flap", func() {
		t := newTenant("single", "")
		noFlap := t.expectNoFlap()
		t.replacingPods(func() { t.kubectl("delete", "pod", "--force", "--grace-period=0", t.serverPods()[0].Name) })
		t.rotate()
		noFlap()
	})

	It("a pod that goes on answering while it terminates does not hold up a rotation", func() {
		t := newTenant("lingering", "connect: {env: [{name: "+connectpod.LingerVariable+", value: '1'}]}")
		former := t.serverPods()[0]
		t.kubectl("rollout", "restart", "deployment/main-connect")
		// From then on, the former pod's copy no longer follows 1Password.
		Eventually(func() error {
			conn, err := net.DialTimeout("tcp", former.Status.PodIP+":8081", time.Second)
			if err == nil {
				return conn.Close()
			}
			return err
		}).ShouldNot(Succeed(), "the sync container ends")
		t.rotate()
		Expect(fetch(former, "/heartbeat")).To(Equal("."), "the rotation came while the former pod still answered")
	})

	It("spare replicas are warmed up, a lost link is reported, and wrong credentials are named", func() {
		// With so long an interval, no poll reaches a spare replica by chance.
		t := newTenant("spares", "refreshInterval: 1h, connect: {replicas: 3}")
		t.kubectl("rollout", "status", "--timeout=2m", "deployment/main-connect")
		for _, pod := range t.serverPods() {
			Eventually(fetch).WithArguments(pod, "/health").Should(ContainSubstring(`"AVAILABLE"`))
		}

		noFlap := t.expectNoFlap()
		upstream.CutOff(t.Account, true)
		Eventually(t.condition).WithArguments(opv1.ConditionUpstreamAvailable).Should(HaveField("Reason", opv1.ReasonUpstreamUnreachable))
		noFlap()
		upstream.CutOff(t.Account, false)

		t.replacingPods(func() { t.update("op-credentials", infra.CredentialsKey, string(standin.NewCredentials())) })
		Eventually(t.condition).WithArguments(opv1.ConditionReady).Should(And(
			HaveField("Reason", opv1.ReasonUnauthorized), HaveField("Message", ContainSubstring(`"op-credentials"`))))
		Expect(cluster.Data(ctx, t.ns, "db")).To(HaveKeyWithValue("password", "first"))
		t.update("op-credentials", infra.CredentialsKey, string(t.credentials))
		t.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "opsc/main", "opi/db")
	})

	It("the operator runs a gateway of its own for OP_SERVICE_ACCOUNT_TOKEN", func() {
		Expect(cluster.Create(ctx, testbed.NewSecret(system, "onepassword-service-account-token", "token", fakesdk.NewToken("my.1password.com")),
			testbed.NewItem("default", "db", "op://Prod/Postgres"))).To(Succeed())
		shell(testbed.Root(), "helm upgrade secretscluster config/helm/secretscluster -n "+system+" --reuse-values --set sharedConnect.serviceAccount.enabled=true")
		awaitOperator()
		Eventually(func() string {
			return kubectl("get", "-n", "default", "opi/db", "-o=jsonpath={.status.conditions[0].message}")
		}).
			Should(ContainSubstring("the gateway cannot reach 1Password"))
	})

	if *largeWorkloads {
		It("no large workload gets the operator killed, under the shipped memory limit", func() {
			shell(testbed.Root(), "helm upgrade secretscluster config/helm/secretscluster -n "+system+" --reuse-values --set sharedConnect.serviceAccount.enabled=false")
			expectNoWorkloadKillsTheOperator()
		})
	}
})
