package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// asUser returns a command with this process's own variables, which a build may need.
func asUser(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = testbed.Root()
	return cmd
}

var _ = Describe("The commands", Ordered, Serial, func() {
	BeforeAll(startPlane)
	manager := func(env string, args ...string) (string, error) {
		cmd := plane.Command(testbed.Path("bin", "manager"), args...)
		cmd.Env = append(cmd.Env, strings.Fields(env)...)
		return testbed.Run(cmd)
	}

	It("tell the version, and hold nothing of the stand-ins, and the manager not the SDK", func() {
		Expect(manager("", "--version")).To(MatchRegexp(`^secretscluster v\d+\.\d+\.\d+\S* \(commit \w+\)\n$`))
		Expect(testbed.Run(asUser("go", "list", "-deps", "."))).To(And(ContainSubstring("connect-sdk-go"), Not(MatchRegexp("standin|testbed|envtest|onepassword-sdk-go"))))
		Expect(testbed.Run(asUser("go", "list", "-deps", "./cmd/..."))).NotTo(ContainSubstring("internal/testing"))
	})

	It("do not start with a damaged service account token", func() {
		_, err := manager("OP_SERVICE_ACCOUNT_TOKEN=ops_x")
		Expect(err).To(MatchError(ContainSubstring("OP_SERVICE_ACCOUNT_TOKEN holds a service account token that is cut off")))
	})

	It("preview with no cluster, and exit with 1 on an error", func() {
		account := connect.NewAccount()
		env := "KUBECONFIG=/nonexistent OP_CONNECT_HOST=" + connect.URL + " OP_CONNECT_TOKEN=" + account.Token
		_, err := manager(env, "render", "-f", "config/samples")
		Expect(err).To(MatchError(And(ContainSubstring("exit status 1"), ContainSubstring("VaultNotFound"))))
		account.Add("Prod", standin.NewItem("Postgres", "password", "s3cret"))
		Expect(manager(env, "render", "-f", "config/samples")).To(ContainSubstring("password: '********'"))
	})

	It("run the demo to its end, and clean up", func() {
		cmd, scratch := asUser("make", "--no-print-directory", "demo"), GinkgoT().TempDir()
		cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "KUBECONFIG=/nonexistent", "USE_EXISTING_CLUSTER=true")
		out, err := testbed.Run(cmd)
		Expect(err).NotTo(HaveOccurred())
		Expect(out).To(And(ContainSubstring("Simulated"), ContainSubstring("password=rotated"), MatchRegexp(`cache: password=\S{20}\s`), ContainSubstring("cleaned up")))
		Expect(out).To(And(
			ContainSubstring("1 restarted, 4 healthy. Secrets: 1 typo, 4 original."),
			ContainSubstring("1 restarted, 5 healthy. Secrets: 5 original. Items: 5 Undone."),
			MatchRegexp(`onepassworditem/\w+ and 4 more +Undone`),
			ContainSubstring("5 restarted, 5 healthy. Secrets: 5 corrected. Items: 5 Synced.")))
		Expect(strings.Count(out, "\n")).To(BeNumerically("<=", 36), "one screen")
		Expect(os.ReadDir(scratch)).To(BeEmpty())
	})

	It("keep the demo up with a guide that works", func() {
		demo, err := plane.StartProcess(asUser("make", "--no-print-directory", "demo", "KEEP=1"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { _ = demo.Stop() })
		// The guide comes after the build and the whole demo.
		Eventually(demo.Log.String, 5*time.Minute).Should(ContainSubstring("bin/manager render"))
		_, guide, _ := strings.Cut(demo.Log.String(), "In another terminal:")
		script := regexp.MustCompile(`(?m)^[A-Z][a-z].*:$|^.*curl -X DELETE.*$`).ReplaceAllString(guide, "")
		out := run("bash", "-ec", script+"\nkubectl -n team-a wait --for=condition=Ready opi/stripe")
		Expect(out).To(And(ContainSubstring("Saved"), ContainSubstring("kind: Secret"), ContainSubstring("condition met"),
			ContainSubstring("SecretsCluster")))

		// make reports the signal that ends it.
		_ = demo.Stop()
		dir := filepath.Dir(regexp.MustCompile(`KUBECONFIG=(\S+)`).FindStringSubmatch(guide)[1])
		Eventually(func() string { return dir }).ShouldNot(BeADirectory())
	})
})
