package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

var (
	selector       = regexp.MustCompile(`\b(secretscluster_\w+)(?:\{([^}]*)\})?`)
	alertNamespace = regexp.MustCompile(`namespace="\w+", object_namespace=("\w+"), (.*severity)`)
)

// enforceNamespace rewrites rules as the Prometheus Operator does under enforcedNamespaceLabel: each selector gets the
// rule's own namespace, and so does each alert.
func enforceNamespace(spec []byte, namespace string) []byte {
	GinkgoHelper()
	var rules struct {
		Groups []struct {
			Name  string `json:"name"`
			Rules []struct {
				Alert       string            `json:"alert"`
				Expr        string            `json:"expr"`
				For         string            `json:"for"`
				Labels      map[string]string `json:"labels"`
				Annotations map[string]string `json:"annotations"`
			} `json:"rules"`
		} `json:"groups"`
	}
	Expect(yaml.UnmarshalStrict(spec, &rules)).To(Succeed())
	for _, group := range rules.Groups {
		for i := range group.Rules {
			rule := &group.Rules[i]
			rule.Expr = selector.ReplaceAllString(rule.Expr, `$1{namespace="`+namespace+`",$2}`)
			rule.Labels["namespace"] = namespace
			Expect(rule.Annotations).NotTo(ContainElement(ContainSubstring("$labels.namespace")), rule.Alert)
		}
	}
	rewritten, err := json.Marshal(rules)
	Expect(err).NotTo(HaveOccurred())
	return rewritten
}

var _ = Describe("The alert rules", Serial, func() {
	DescribeTable("pass promtool's checks and tests, as two installs load them", func(enforced bool) {
		dir := GinkgoT().TempDir()
		tests, err := os.ReadFile("testdata/alerts.yaml")
		if enforced {
			tests = alertNamespace.ReplaceAll(tests, []byte(`namespace="one", object_namespace=$1, $2`))
		}
		Expect(errors.Join(err, os.WriteFile(filepath.Join(dir, "tests.yaml"), tests, 0o600))).To(Succeed())
		for _, namespace := range []string{"one", "two"} {
			Expect(testbed.Run(asUser("make", "build-installer", "COMPONENTS=monitoring", "NAMESPACE="+namespace))).Error().NotTo(HaveOccurred())
			installer, err := os.ReadFile(testbed.Path("dist", "install.yaml"))
			Expect(err).NotTo(HaveOccurred())
			Expect(regexp.MustCompile(`.*\$\{.*`).FindAllString(string(installer), -1)).To(BeEmpty(), "Flux's postBuild would substitute these")
			var rule struct{ Spec json.RawMessage }
			Expect(json.Unmarshal([]byte(objects(string(installer))["PrometheusRule/"+namespace+"/secretscluster"]), &rule)).To(Succeed())
			if enforced {
				rule.Spec = enforceNamespace(rule.Spec, namespace)
			}
			Expect(os.WriteFile(filepath.Join(dir, namespace+".json"), rule.Spec, 0o600)).To(Succeed())
			for _, alert := range regexp.MustCompile(`"alert":"(\w+)"`).FindAllSubmatch(rule.Spec, -1) {
				Expect(string(tests)).To(ContainSubstring("alertname=\"%s\"", alert[1]), "every alert has a test")
			}
		}
		for _, args := range [][]string{{"check", "rules", "one.json", "two.json"}, {"test", "rules", "tests.yaml"}} {
			cmd := exec.Command(testbed.Path("bin", "promtool"), args...)
			cmd.Dir = dir
			out, err := testbed.Run(cmd)
			Expect(out, err).To(ContainSubstring("SUCCESS"))
		}
	}, Entry("as they are", false), Entry("under enforcedNamespaceLabel", true))
})
