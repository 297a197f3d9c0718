package e2e

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	chart    = "config/helm/secretscluster"
	itemsCRD = "onepassworditems.onepassword.com"
)

func tryHelm(args ...string) (string, error) {
	cmd := plane.Command(testbed.Path("bin", "helm"), args...)
	cmd.Env = append(cmd.Env, "HELM_CACHE_HOME="+plane.Dir, "HELM_CONFIG_HOME="+plane.Dir, "HELM_DATA_HOME="+plane.Dir)
	return testbed.Run(cmd)
}

func helm(args ...string) string {
	GinkgoHelper()
	out, err := tryHelm(args...)
	Expect(err).NotTo(HaveOccurred())
	return out
}

var _ = Describe("The Helm chart", Ordered, Serial, func() {
	var newer string
	shortNames := func() string { return kubectl("get", "crd", itemsCRD, "-o", "jsonpath={.spec.names.shortNames}") }
	BeforeAll(func() {
		startPlane()
		// A later chart, whose CRD differs.
		newer = filepath.Join(plane.Dir, "newer")
		Expect(os.CopyFS(newer, os.DirFS(testbed.Path(chart)))).To(Succeed())
		path := filepath.Join(newer, "files", "crds", "onepassword.com_onepassworditems.yaml")
		crd, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(path, []byte(strings.Replace(string(crd), "    - opi\n", "    - opi\n    - newer\n", 1)), 0o600)).To(Succeed())
	})

	DescribeTable("renders what make deploy does", func(namespace, variables, values string) {
		runMake(append([]string{"build-installer", "NAMESPACE=" + namespace}, strings.Fields(variables)...)...)
		installer, err := os.ReadFile(testbed.Path("dist", "install.yaml"))
		Expect(err).NotTo(HaveOccurred())
		want := objects(string(installer))
		delete(want, "Namespace//"+namespace)
		got := objects(helm(append([]string{"template", "any", chart, "--namespace", namespace}, strings.Fields(values)...)...))
		expectSameObjects(got, want)
	},
		Entry("by default", system, "", ""),
		Entry("for some namespaces, in one that is a number", "123", "WATCH_NAMESPACES=a,b IMG=own.example/op:1",
			"--set watchNamespaces={a,b} --set image.repository=own.example/op --set-string image.tag=1"),
		Entry("with every component", "ops", "COMPONENTS=monitoring,namespace-auto-restart",
			"--set namespaceAutoRestart=true,monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true"),
		Entry("with a service account, as the official operator", "ops", "CONFIG=config/migrate COMPONENTS=service-account",
			"--set sharedConnect.serviceAccount.enabled=true,namespaceAutoRestart=true,propagateLabels={*}"),
		Entry("with the metrics' token in a Secret", "123", "COMPONENTS=monitoring-token",
			"--set monitoring.alerts=true,monitoring.dashboard=true,monitoring.tokenFromSecret=true"),
	)

	It("refuses values that its schema does not know", func() {
		for _, value := range []string{"watchNamespace=a", "watchNamespaces={A}", "pollingInterval=5s", "sharedConnect.host=connect"} {
			_, err := tryHelm("template", "any", chart, "--set", value)
			Expect(err).To(MatchError(ContainSubstring("schema")), value)
		}
	})

	It("installs one release name in two namespaces, with the values applied", func() {
		account := connect.NewAccount()
		account.Add("Prod", standin.NewItem("Postgres", "password", "shared"))
		create(testbed.NewNamespace("one"), testbed.NewNamespace("a"), testbed.NewNamespace("two"),
			testbed.NewSecret("two", "onepassword-token", "token", account.Token))
		Expect(helm("install", "sc", chart, "-n", "one", "--set", "watchNamespaces={a,later}")).To(ContainSubstring("later does not exist yet"))
		kubectl("wait", "--for=condition=Established", "crd", "--all")
		helm("install", "sc", chart, "-n", "two", "--set", "watchNamespaces={two},pollingInterval=1,sharedConnect.host="+connect.URL+
			",resources.limits.memory=1Gi,podLabels.team=x,nodeSelector.disk=ssd,extraArgs={--zap-devel}")
		Expect(kubectl("get", "deployment", testbed.OperatorName, "-n", "two", "-o", "yaml")).To(And(ContainSubstring("memory: 1Gi"),
			ContainSubstring("cpu: 20m"), ContainSubstring("team: x"), ContainSubstring("disk: ssd"), ContainSubstring("--zap-devel")))
		Expect([]bool{may("one", "get", "secrets", "a"), may("one", "get", "secrets", "two"), may("two", "get", "secrets", "a")}).To(Equal([]bool{true, false, false}))

		runInstalled("one")
		runInstalled("two")
		newTenant("a")
		create(testbed.NewItem("two", "db", dbPath))
		expectSynced("a")
		expectPassword("two", "shared")
	})

	It("upgrades the CRDs with the release that owns them, and binds a namespace that has appeared", func() {
		helm("upgrade", "sc", newer, "-n", "two", "--reuse-values")
		Expect(shortNames()).NotTo(ContainSubstring("newer"))
		create(testbed.NewNamespace("later"))
		helm("upgrade", "sc", newer, "-n", "one", "--set", "watchNamespaces={later}")
		Expect(shortNames()).To(ContainSubstring("newer"))
		Expect([]bool{may("one", "get", "secrets", "later"), may("one", "get", "secrets", "a")}).To(Equal([]bool{true, false}))
	})

	It("leaves the CRDs, the objects and the other install on uninstall", func() {
		helm("uninstall", "sc", "-n", "one")
		Expect(clusterScoped()).To(HaveEach(ContainSubstring("/two-")))
		kubectl("get", "-n", "a", "opsc/main", "opi/db", "secret/db")
	})

	It("takes ownership of a CRD as the manual says", func() {
		runMake("install")
		manual, err := os.ReadFile(testbed.Path("docs", "install.md"))
		Expect(err).NotTo(HaveOccurred())
		_, script, _ := strings.Cut(string(manual), "for crd in")
		script, _, _ = strings.Cut(script, "helm upgrade")
		run("bash", "-ec", "RELEASE=sc NAMESPACE=two\nfor crd in"+script)
		helm("upgrade", "sc", newer, "-n", "two", "--reuse-values", "--force-conflicts")
		Expect(shortNames()).To(ContainSubstring("newer"))
		helm("uninstall", "sc", "-n", "two")
		Expect(names("crd")()).To(HaveLen(3))
	})
})

var _ = Describe("The Helm chart's shared SecretsCluster", Ordered, func() {
	BeforeAll(startPlane)
	const values = "watchNamespaces={team-a},sharedCluster.create=true,sharedCluster.spec.shareWith.namespaces={team-*}"
	uid := func() string { return kubectl("get", "-n", "ops", "opsc/default", "-o=jsonpath={.metadata.uid}") }

	It("needs the namespaces to serve", func() {
		_, err := tryHelm("template", "any", chart, "--set", "sharedCluster.create=true")
		Expect(err).To(MatchError(ContainSubstring("shareWith.namespaces")))
	})

	It("is installed together with its CRD without --wait, outlasts an upgrade, and goes when it is turned off", func() {
		create(testbed.NewNamespace("ops"), testbed.NewNamespace("team-a"))
		helm("install", "sc", chart, "-n", "ops", "--set", values+",sharedCluster.spec.refreshInterval=2s,sharedCluster.spec.vaults={Prod,Other}")
		runInstalled("ops")
		shareFrom("ops", "team-a")
		expectShared("ops", "team-a")

		before := uid()
		helm("upgrade", "sc", chart, "-n", "ops", "--set", values+",sharedCluster.spec.vaults={Prod}")
		Expect(uid()).To(Equal(before))
		Expect(kubectl("get", "-n", "ops", "opsc/default", "-o=jsonpath={.spec.vaults}")).To(Equal(`["Prod"]`))
		Expect(kubectl("get", "-n", "ops", "opsc/default", "-o=jsonpath={.spec.refreshInterval}")).To(BeEmpty())
		Expect(may("ops", "create", "secretsclusters/default", "ops")).To(BeFalse(), "the operator has lost the right to create it")
		helm("upgrade", "sc", chart, "-n", "ops", "--set", "watchNamespaces={team-a}")
		Expect(names("-n", "ops", "opsc")()).To(BeEmpty())
		kubectl("get", "-n", "team-a", "secret/shared")
	})

	It("may use an external server, whose host is then allowed", func() {
		helm("upgrade", "sc", chart, "-n", "ops", "--set", values+",sharedCluster.spec.external.url="+connect.URL)
		Expect(kubectl("set", "env", "--list", "-n", "ops", "deployment/"+testbed.OperatorName)).To(ContainSubstring("ALLOWED_CONNECT_HOSTS=127.0.0.1\n"))
	})
})
