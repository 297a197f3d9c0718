package e2e

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The metrics", func() {
	It("are served to those whom RBAC allows, and hold every one that the alerts, the dashboard and the manual name", func() {
		startPlane()
		for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
			Expect(plane.Kubectl(testbed.ForeignCRD("monitoring.coreos.com", "v1", kind, "Namespaced"), "apply", "-f", "-")).Error().NotTo(HaveOccurred())
		}
		kubectl("wait", "--for=condition=Established", "crd", "--all")
		Expect(plane.StartControllerManager("serviceaccount-token")).To(Succeed())
		runMake("deploy", "COMPONENTS=monitoring-token")
		op := runInstalled(system, serviceAccountEnv(refusingProxy())...)
		create(testbed.NewItem("default", "db", dbPath))
		Eventually(readyMessage).WithArguments("default").Should(ContainSubstring("cannot reach 1Password"))
		account, token := newTenant("team-a"), standin.NewToken(time.Now().Add(time.Hour))
		connect.Grant(token, account)
		Expect(plane.Client.Update(ctx, testbed.NewSecret("team-a", "onepassword-token", "token", token))).To(Succeed())
		expectSynced("team-a")
		account.Add("Prod", standin.NewItem("expiring", "token", standin.NewToken(time.Now().Add(time.Hour))))
		create(testbed.NewItem("team-a", "expiring", "op://Prod/expiring"))
		kubectl("wait", "-n", "team-a", "--for=jsonpath={.status.expiresAt}", "opi/expiring")

		kubectl("create", "serviceaccount", "prometheus")
		prometheus, err := plane.As("default", "prometheus")
		Expect(err).NotTo(HaveOccurred())
		// The operator's certificate is self-signed.
		scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		var body string
		scrape := func(bearer string) (int, error) {
			request, err := http.NewRequest(http.MethodGet, "https://"+op.metrics+"/metrics", nil)
			Expect(err).NotTo(HaveOccurred())
			request.Header.Set("Authorization", "Bearer "+bearer)
			response, err := scraper.Do(request)
			if err != nil {
				return 0, err
			}
			defer func() { _ = response.Body.Close() }()
			text, err := io.ReadAll(response.Body)
			body = string(text)
			return response.StatusCode, err
		}
		Eventually(scrape).WithArguments("").Should(Equal(http.StatusUnauthorized))
		Expect(scrape("made-up")).To(Equal(http.StatusUnauthorized))
		Expect(scrape(prometheus.BearerToken)).To(Equal(http.StatusForbidden))
		Expect(body).NotTo(ContainSubstring("secretscluster_"))
		kubectl("create", "clusterrolebinding", "prometheus", "--clusterrole="+system+"-secretscluster-metrics-reader", "--serviceaccount=default:prometheus")
		Eventually(scrape).WithArguments(prometheus.BearerToken).Should(Equal(http.StatusOK))

		By("scraping with the credentials that the ServiceMonitor names")
		endpoint := func(path string) string {
			return kubectl("get", "servicemonitor", "secretscluster", "-n", system, "-o=jsonpath={.spec.endpoints[0]."+path+"}")
		}
		Expect(endpoint("bearerTokenFile")).To(BeEmpty())
		Eventually(func() (int, error) {
			secret, err := plane.Data(ctx, system, endpoint("authorization.credentials.name"))
			Expect(err).NotTo(HaveOccurred())
			return scrape(secret[endpoint("authorization.credentials.key")])
		}).Should(Equal(http.StatusOK))

		// Whatever has an underscore and is not a label, one of PromQL's functions or one of Grafana's variables.
		metricName := regexp.MustCompile(`([$\w]+_\w+)(\(?)`)
		expressions := regexp.MustCompile(`expr"?: .*|` + "`secretscluster_\\w+")
		for _, file := range []string{"config/components/monitoring/alerts.yaml", "config/components/monitoring/dashboard.json", "docs/monitoring.md"} {
			text, err := os.ReadFile(testbed.Path(file))
			Expect(err).NotTo(HaveOccurred())
			found := expressions.FindAllString(string(text), -1)
			Expect(len(found)).To(BeNumerically(">", 5), file)
			for _, expression := range found {
				for _, name := range metricName.FindAllStringSubmatch(expression, -1) {
					if name[2] == "" && name[1][0] != '$' && !strings.HasSuffix(name[1], "_namespace") {
						Expect(body).To(MatchRegexp(`(?m)^`+name[1]+`(_bucket)?[{ ]`), "%s names %s", file, name[1])
					}
				}
			}
		}
		Expect(body).To(ContainSubstring(`leader_election_master_status{name="secretscluster.onepassword.com"} 1`))
		Expect(body).NotTo(ContainSubstring(token))

		runMake("undeploy")
		Expect(names("-n", system, "secrets,serviceaccounts,servicemonitors,prometheusrules")()).To(BeEmpty())
		Expect(clusterScoped()).To(BeEmpty())
	})
})
