package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func applyText(manifests string) {
	GinkgoHelper()
	Expect(plane.Kubectl(manifests, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
}

// installCRDs installs ones that accept anything, given as GROUP/VERSION/KIND.
func installCRDs(kinds ...string) {
	GinkgoHelper()
	for _, kind := range kinds {
		parts, scope := strings.Split(kind, "/"), "Namespaced"
		if strings.HasPrefix(parts[2], "Cluster") {
			scope = "Cluster"
		}
		applyText(testbed.ForeignCRD(parts[0], parts[1], parts[2], scope))
	}
	kubectl("wait", "--for=condition=Established", "crd", "--all")
}

func freeAddress() (address, port string) {
	GinkgoHelper()
	address, err := testbed.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	_, port, _ = net.SplitHostPort(address)
	return address, port
}

// gitOpsBlock returns the block of the manual's page on Argo CD and Flux that starts with some text.
func gitOpsBlock(start string) string {
	GinkgoHelper()
	manual, err := os.ReadFile(testbed.Path("docs", "gitops.md"))
	Expect(err).NotTo(HaveOccurred())
	return string(regexp.MustCompile("(?s)```yaml\n(" + start + ".*?)```").FindSubmatch(manual)[1])
}

// startArgoCD runs its own repo server and application controller, with the manual's health check and some settings.
func startArgoCD(settings string) {
	GinkgoHelper()
	installCRDs("argoproj.io/v1alpha1/Application", "argoproj.io/v1alpha1/AppProject")
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "argocd-cm"}}
	Expect(yaml.Unmarshal([]byte(gitOpsBlock("resource.customizations")+settings), &config.Data)).To(Succeed())
	secret := testbed.NewSecret("argocd", "argocd-secret", "server.secretkey", "test")
	config.Labels = map[string]string{"app.kubernetes.io/part-of": "argocd"}
	secret.Labels = config.Labels
	create(testbed.NewNamespace("argocd"), config, secret)
	applyText(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default, namespace: argocd}, spec: {
  sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}}`)

	home := GinkgoT().TempDir()
	launch := func(program, part string, args ...string) {
		cmd := plane.Command(testbed.Path("bin", program), args...)
		cmd.Dir, cmd.Env = home, append(cmd.Env, "ARGOCD_BINARY_NAME="+part, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
			"ARGOCD_PLUGINSOCKFILEPATH="+home, "HOME="+home, "TMPDIR="+home, "PATH="+testbed.Path("bin")+":"+os.Getenv("PATH"))
		process, err := plane.StartProcess(cmd)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() {
			process.Kill()
			GinkgoWriter.Print(onFailure(process.Log.String()))
		})
	}
	redis, redisPort := freeAddress()
	repoServer, repoPort := freeAddress()
	metricsPort := func() string {
		_, port := freeAddress()
		return "--metrics-port=" + port
	}
	launch("redis-server", "", "--bind", "127.0.0.1", "--port", redisPort, "--save", "")
	launch("argocd", "argocd-repo-server", "--redis="+redis, "--address=127.0.0.1", "--port="+repoPort, "--disable-tls",
		"--metrics-address=127.0.0.1", metricsPort())
	launch("argocd", "argocd-application-controller", "--redis="+redis, "--namespace=argocd", "--repo-server="+repoServer,
		"--repo-server-plaintext", metricsPort())
}

// application creates one that prunes and heals. source and more add to its source and its spec, as YAML.
func (r *repository) application(name, path, namespace, source, more string) {
	GinkgoHelper()
	applyText(fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd}
spec:
  project: default
  source: {repoURL: "file://%s", targetRevision: HEAD, path: %s, %s}
  destination: {name: in-cluster, namespace: %s}
%s
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    retry: {limit: 10, backoff: {duration: 1s}}
`, name, r.dir, path, source, namespace, more))
}

func ofApplication(name, template string) string {
	GinkgoHelper()
	return kubectl("get", "-n", "argocd", "application/"+name, "-o=jsonpath="+template)
}

// awaitArgoCD waits until each Application has synced the last commit.
func (r *repository) awaitArgoCD() {
	GinkgoHelper()
	want := "Synced@" + strings.TrimSpace(r.shell("git rev-parse HEAD"))
	Eventually(func() []string {
		const template = "-o=jsonpath={range .items[*]}{.status.sync.status}@{.status.sync.revision} {end}"
		kubectl("annotate", "-n", "argocd", "applications", "--all", "--overwrite", "argocd.argoproj.io/refresh=normal")
		return strings.Fields(kubectl("get", "-n", "argocd", "applications", template))
	}, 2*time.Minute, time.Second).Should(HaveEach(want), func() string { return kubectl("get", "-n", "argocd", "applications", "-o=yaml") })
}

var _ = Describe("Argo CD", Ordered, func() {
	const web = `apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata: {name: db}
spec: {itemPath: op://Prod/Postgres}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {operator.1password.io/auto-restart: "true"}}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, envFrom: [{secretRef: {name: db}}]}]}
`
	var r *repository
	var account *standin.Account
	BeforeAll(func() {
		startPlane()
		startArgoCD("")
		r = newRepository(testbed.Path("config", "helm"))
		Expect(os.Mkdir(filepath.Join(r.dir, "shop"), 0o750)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(r.dir, "shop", "web.yaml"), []byte(web), 0o600)).To(Succeed())
		r.commit()
		account = connect.NewAccount()
		account.Add("Prod", standin.NewItem("Other", "password", "first"))
		create(testbed.NewNamespace(system), testbed.NewNamespace("shop"), testbed.NewSecret(system, "onepassword-token", "token", account.Token))
		values := fmt.Sprintf("helm: {valuesObject: {pollingInterval: 1, sharedConnect: {host: %q, namespaces: [shop]}}}", connect.URL)
		r.application("operator", "secretscluster", system, values, "")
		r.awaitArgoCD()
		kubectl("wait", "--for=condition=Established", "crd", "--all")
		runInstalled(system)
	})

	It("installs the chart through an Application", func() {
		Expect(may(system, "create", "secrets", "shop")).To(BeTrue())
		Expect(ofApplication("operator", "{.status.operationState.phase}")).To(Equal("Succeeded"))
	})

	It("judges an item by the manual's health check", func() {
		r.application("item", "shop", "shop", "directory: {}", "")
		r.awaitArgoCD()
		Expect(plane.SetAvailable(ctx, "shop", "web", 1)).To(Succeed())
		Eventually(ofApplication).WithArguments("item", "{.status.health.status}").Should(Equal("Degraded"))
		account.Add("Prod", standin.NewItem("Postgres", "password", "first"))
		expectPassword("shop", "first")
		Eventually(ofApplication).WithArguments("item", "{.status.health.status}").Should(BeElementOf("Healthy", "Progressing"))
		kubectl("patch", "-n", "shop", "deployment/web", "--subresource=status", "--type=merge", "-p",
			`{"status":{"observedGeneration":100,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`)
		Eventually(ofApplication).WithArguments("item", "{.status.health.status}").Should(Equal("Healthy"))
	})

	DescribeTable("keeps the rollout annotation when it heals a workload", func(settings func() string) {
		kubectl("patch", "-n", "argocd", "application/item", "--type=merge", "-p", settings())
		password := CurrentSpecReport().LeafNodeText
		account.Set("Prod", "Postgres", "password", password)
		rolled := expectRollout("shop", password)
		kubectl("scale", "-n", "shop", "deployment/web", "--replicas=3")
		Eventually(webSpec).WithArguments("shop").Should(HaveField("Replicas", HaveValue(BeEquivalentTo(1))))
		Expect(webSpec("shop").Template.Annotations).To(HaveKeyWithValue(opv1.AnnotationRollout, rolled))
	},
		Entry("by default", func() string { return "{}" }),
		Entry("under Replace=true, with the manual's settings", func() string {
			return strings.Replace(gitOpsBlock("spec:\n  ignoreDifferences"), "syncOptions: [", "syncOptions: [Replace=true, ", 1)
		}),
	)
})
