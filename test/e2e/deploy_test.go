package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const system = testbed.OperatorNamespace

func runMake(args ...string) {
	GinkgoHelper()
	run("make", append([]string{"--no-print-directory"}, args...)...)
}

// checksums covers all that an install or a bundle is made from.
func checksums() string {
	GinkgoHelper()
	return run("sh", "-c", "find config hack Makefile PROJECT kustomization.yaml -type f -exec cksum {} + | sort; ls bin | grep overlay || true")
}

var _ = Describe("make deploy", Ordered, Serial, func() {
	BeforeAll(startPlane)

	It("installs an operator whose pod is admitted as restricted, and changes no file", func() {
		before := checksums()
		runMake("deploy", "IMG=registry.example:5000/operator@sha256:"+strings.Repeat("a", 64))
		Expect(checksums()).To(Equal(before))
		kubectl("label", "namespace", system, "pod-security.kubernetes.io/enforce=restricted")
		Expect(plane.StartControllerManager("deployment", "replicaset", "garbagecollector", "namespace")).To(Succeed())
		Eventually(names("pods", "-n", system)).Should(HaveLen(1))
		Expect(kubectl("get", "pods", "-n", system, "-o", "yaml")).To(And(ContainSubstring("registry.example:5000/operator@sha256:aaa"),
			Not(ContainSubstring("runAsUser")), ContainSubstring("MEMORY_LIMIT"), ContainSubstring("livenessProbe")))
		Expect(clusterScoped()).To(HaveEach(ContainSubstring("/" + system + "-")))
		for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
			Expect(may(system, verb, "namespaces", "")).To(BeFalse(), verb)
		}
	})

	It("serves a namespace that is created later, and collects everything on deletion", func() {
		op := runInstalled(system)
		Eventually(testbed.Fetch).WithArguments(ctx, "http://"+op.probes+"/readyz").Should(Equal("ok"))
		account := newTenant("team-a")

		By("playing the kubelet for the pod that the restricted namespace has admitted")
		Eventually(names("pods", "-n", "team-a")).Should(HaveLen(1))
		pod := names("pods", "-n", "team-a")()[0]
		Expect(kubectl("get", "-n", "team-a", pod, "-o", "yaml")).To(ContainSubstring("docker.io/1password/connect-api:1.8.2"))
		kubectl("patch", "-n", "team-a", pod, "--subresource=status", "-p", fmt.Sprintf(
			`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}]}}`, time.Now().Format(time.RFC3339)))
		kubectl("wait", "-n", "team-a", "--for=condition=Ready", "--timeout=60s", "opsc/main", "opi/db")
		account.Set("Prod", "Postgres", "password", "rotated")
		expectPassword("team-a", "rotated")

		By("checking that the NetworkPolicy admits the operator's pod")
		var operatorPods corev1.PodList
		selector := kubectl("get", "netpol", "main-connect", "-n", "team-a", "-o",
			`go-template={{range $k, $v := (index (index .spec.ingress 0).from 1).podSelector.matchLabels}}{{$k}}={{$v}},{{end}}`)
		Expect(plane.Client.List(ctx, &operatorPods, client.InNamespace(system))).To(Succeed())
		Expect(names("pods", "-n", system, "-l", strings.TrimSuffix(selector, ","))()).To(HaveLen(len(operatorPods.Items)))

		everything := names("-n", "team-a", "deploy,rs,pods,svc,sa,netpol,pdb,secrets")
		kubectl("delete", "-n", "team-a", "opsc/main")
		Eventually(everything).Should(ConsistOf(
			"secret/db", HavePrefix("secret/db-previous-"), "secret/onepassword-token", "secret/op-credentials"))
		kubectl("delete", "-n", "team-a", "opi/db")
		Eventually(everything).Should(ConsistOf("secret/onepassword-token", "secret/op-credentials"))
		Expect(op.Stop()).To(Succeed())
		Expect(op.Log.String()).NotTo(ContainSubstring("forbidden"))
	})
})

var _ = Describe("make deploy with WATCH_NAMESPACES", Ordered, func() {
	deploy := func(namespace, watched string) {
		runMake("deploy", "NAMESPACE="+namespace, "WATCH_NAMESPACES="+watched)
	}
	BeforeAll(startPlane)

	It("takes the wider rights away, and is not failed or held up by a namespace that does not exist", func() {
		deploy("ops", "")
		Expect(may("ops", "get", "secrets", "")).To(BeTrue())
		newTenant("a")
		newTenant("other")
		deploy("ops", "a,b")
		for _, resource := range []string{"secrets", "deployments"} {
			Expect([]bool{may("ops", "get", resource, "a"), may("ops", "get", resource, "other"), may("ops", "get", resource, "ops")}).
				To(Equal([]bool{true, false, true}))
		}
		op := runInstalled("ops")
		expectSynced("a")

		By("binding the second namespace while the operator runs")
		newTenant("b")
		deploy("ops", "a,b")
		Eventually(names("-n", "b", "deployments"), 30*time.Second).Should(HaveLen(1))
		expectSynced("b")
		Expect(names("-n", "other", "deployments")()).To(BeEmpty())

		By("sharing a SecretsCluster from its own namespace, which it does not watch")
		expectSharing("ops", "a")
		kubectl("delete", "-n", "ops", "opsc/default")
		// This plane has no garbage collector, and a reconcile that is under way would put the server's objects back.
		Expect(op.Stop()).To(Succeed())
		kubectl("delete", "-n", "ops", "deployment,service,serviceaccount", "default-connect")

		deploy("ops", "b")
		Expect([]bool{may("ops", "get", "secrets", "a"), may("ops", "get", "secrets", "b")}).To(Equal([]bool{false, true}))

		By("widening it again")
		deploy("ops", "")
		Expect(kubectl("set", "env", "--list", "-n", "ops", "deployment/"+testbed.OperatorName)).To(ContainSubstring("WATCH_NAMESPACE=\n"))
		deploy("ops", "b")
	})

	It("lets installs in two namespaces coexist, and removes one without the other", func() {
		// The one's name is a prefix of the other's.
		deploy("ops-2", "other,ops")
		runInstalled("ops")
		runInstalled("ops-2")
		expectSynced("other")
		Eventually(func() string { return kubectl("get", "leases", "-A") }).Should(And(MatchRegexp(`ops +secretscluster`), MatchRegexp(`ops-2 +secretscluster`)))

		runMake("undeploy", "NAMESPACE=ops")
		Expect(clusterScoped()).To(And(HaveLen(6), HaveEach(ContainSubstring("/ops-2-secretscluster-"))))
		Expect(names("-n", "ops", "deploy,svc,sa,role,rolebinding")()).To(ConsistOf(ContainSubstring("ops-2-secretscluster-manager")))
		Expect([]bool{may("ops", "get", "secrets", "b"), may("ops-2", "get", "secrets", "other")}).To(Equal([]bool{false, true}))
		kubectl("get", "namespace", "ops")
		kubectl("get", "-n", "b", "opsc/main", "opi/db", "secret/db")
	})

	It("refuses to remove the CRDs while objects exist, unless forced", func() {
		kubectl("apply", "-n", "b", "-f", "config/samples/onepassword_v1_onepasswordpush.yaml")
		Expect(testbed.Run(plane.Command("make", "uninstall"))).Error().To(MatchError(And(
			ContainSubstring("OnePasswordItem b/db"), ContainSubstring("OnePasswordPush b/cache"), ContainSubstring("FORCE=1"))))
		Expect(names("crd")()).To(HaveLen(3))
		runMake("uninstall", "FORCE=1")
		Expect(names("crd")()).To(BeEmpty())
		runMake("install")
		runMake("uninstall")
		Expect(names("crd")()).To(BeEmpty())
	})

	It("refuses wrong variables before it changes anything", func() {
		for variable, want := range map[string]string{
			"NAMESPACE=Ops": "not a namespace's name", "WATCH_NAMESPACES=,": "names no namespace", "COMPONENTS=nope": "monitoring", "CONFIG=nope": "config/migrate",
			"WATCH_NAMESPACE=a": "WATCH_NAMESPACES=a", "COMPONENTS=monitoring": "nothing was changed",
		} {
			_, err := testbed.Run(plane.Command("make", "deploy", variable))
			Expect(err).To(MatchError(ContainSubstring(want)))
		}
		Expect(names("crd")()).To(BeEmpty())
	})
})

var _ = Describe("The plain manifests", Ordered, Serial, func() {
	BeforeAll(startPlane)

	It("are the same in dist/install.yaml and behind the repository's git URL", func() {
		repository := filepath.Join(GinkgoT().TempDir(), "operator.git")
		Expect(os.CopyFS(filepath.Join(repository, "config"), os.DirFS(testbed.Path("config")))).To(Succeed())
		run("cp", "kustomization.yaml", repository)
		for _, args := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm config"} {
			run("git", append([]string{"-C", repository}, strings.Fields(args)...)...)
		}
		kubectl("apply", "-k", "file://"+repository)
		runInstalled(system)
		newTenant("team-a")
		expectSynced("team-a")

		runMake("build-installer")
		installer, err := os.ReadFile(testbed.Path("dist", "install.yaml"))
		Expect(err).NotTo(HaveOccurred())
		expectSameObjects(objects(string(installer)), objects(kubectl("kustomize", "file://"+repository)))
		kubectl("apply", "-f", "dist/install.yaml")
	})

	It("give the official operator's behaviour with config/migrate", func() {
		account := connect.NewAccount()
		account.Add("Prod", standin.NewItem("Postgres", "password", "shared"))
		account.BindTo("onepassword-connect")
		item := testbed.NewItem("legacy", "db", dbPath)
		item.Labels = map[string]string{"team": "a", "app.kubernetes.io/instance": "x"}
		create(testbed.NewNamespace("onepassword"), testbed.NewSecret("onepassword", "onepassword-token", "token", account.Token), testbed.NewNamespace("legacy"), item)
		kubectl("annotate", "namespace", "legacy", opv1.AnnotationAutoRestart+"=true")
		kubectl("create", "deployment", "web", "-n", "legacy", "--image=web")
		kubectl("annotate", "deployment/web", "-n", "legacy", opv1.AnnotationItemName+"=db")

		runMake("deploy", "CONFIG=config/migrate", "NAMESPACE=onepassword", "COMPONENTS=namespace-auto-restart")
		// The stand-in is the proxy, in place of the cluster's DNS.
		runInstalled("onepassword", "HTTP_PROXY="+connect.URL, "POLLING_INTERVAL=1", "MANAGE_CONNECT=true")
		expectPassword("legacy", "shared")
		Expect(kubectl("get", "secret", "db", "-n", "legacy", "-o", "jsonpath={.metadata.labels}")).To(Equal(`{"team":"a"}`))
		account.Set("Prod", "Postgres", "password", "rotated")
		expectRollout("legacy", "rotated")

		runMake("deploy", "NAMESPACE=onepassword")
		Expect(may("onepassword", "get", "namespaces", "")).To(BeFalse(), "a component that is left out is taken away")
	})
})
