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

	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The alert rules", Serial, func() {
	It("pass promtool's checks and tests, as two installs load them", func() {
		dir := GinkgoT().TempDir()
		tests, err := os.ReadFile("testdata/alerts.yaml")
		Expect(errors.Join(err, os.WriteFile(filepath.Join(dir, "tests.yaml"), tests, 0o600))).To(Succeed())
		for _, namespace := range []string{"one", "two"} {
			Expect(testbed.Run(asUser("make", "build-installer", "COMPONENTS=monitoring", "NAMESPACE="+namespace))).Error().NotTo(HaveOccurred())
			installer, err := os.ReadFile(testbed.Path("dist", "install.yaml"))
			Expect(err).NotTo(HaveOccurred())
			var rule struct{ Spec json.RawMessage }
			Expect(json.Unmarshal([]byte(objects(string(installer))["PrometheusRule/"+namespace+"/secretscluster"]), &rule)).To(Succeed())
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
	})
})
