package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"

	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// proxy refuses all that the real SDK sends, so that nothing reaches 1Password.
type proxy struct {
	url      string
	requests atomic.Int32
}

func refusingProxy() *proxy {
	p := &proxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	DeferCleanup(server.Close)
	p.url = server.URL
	return p
}

func serviceAccountEnv(p *proxy) []string {
	account := fakesdk.New()
	DeferCleanup(func() {
		_ = os.Remove(fmt.Sprintf("/dev/shm/secretscluster-gateway-%x.json", account.Token.MAC().Sum(nil)[:8]))
	})
	return []string{"OP_SERVICE_ACCOUNT_TOKEN=" + account.Token.Reveal(), "HTTPS_PROXY=" + p.url}
}

func readyMessage(namespace string) string {
	return kubectl("get", "-n", namespace, "opi/db", "-o=jsonpath={.status.conditions[0].message}")
}

// gateways returns the processes of the built gateway.
func gateways() (found []procfs.Proc) {
	all, err := procfs.AllProcs()
	Expect(err).NotTo(HaveOccurred())
	for _, process := range all {
		if program, _ := process.Executable(); program == testbed.Path("bin", "gateway") {
			found = append(found, process)
		}
	}
	return found
}

var _ = Describe("OP_SERVICE_ACCOUNT_TOKEN", Ordered, Serial, func() {
	BeforeAll(startPlane)

	It("runs the gateway as a child, which is restarted and does not outlive the operator", func() {
		Expect(plane.Install()).To(Succeed())
		network := refusingProxy()
		env := serviceAccountEnv(network)
		op := start(testbed.Operator{Env: append(env, "POLLING_INTERVAL=600")})
		create(testbed.NewItem("default", "db", dbPath))
		Eventually(readyMessage).WithArguments("default").Should(ContainSubstring("the gateway cannot reach 1Password"))
		Expect(gateways()).To(HaveLen(1))
		first := gateways()[0]
		Expect(first.CmdLine()).To(ContainElement("--poll-interval=10m0s"))

		Expect(syscall.Kill(first.PID, syscall.SIGKILL)).To(Succeed())
		Eventually(gateways).Should(ConsistOf(HaveField("PID", Not(Equal(first.PID)))))
		Eventually(network.requests.Load).Should(BeNumerically(">", network.requests.Load()))
		Expect(syscall.Kill(op.PID, syscall.SIGKILL)).To(Succeed())
		Eventually(gateways).Should(BeEmpty())
		Expect(op.Log.String()).To(And(ContainSubstring(`"problem":"unreachable"`), Not(ContainSubstring(env[0][40:]))))
	})

	It("is accepted by both render commands", func() {
		for _, program := range []string{"manager", "kubectl-onepassword"} {
			cmd := plane.Command(testbed.Path("bin", program), "render", "-f", "config/samples")
			cmd.Env = append(cmd.Env, serviceAccountEnv(refusingProxy())...)
			Expect(testbed.Run(cmd)).Error().To(MatchError(ContainSubstring("the gateway cannot reach 1Password")))
		}
	})

	It("has a gateway image that follows an overlay's mirror", func() {
		overlay, err := os.MkdirTemp(testbed.Path("bin"), "mirror")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(os.RemoveAll, overlay)
		Expect(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"),
			[]byte("resources: [../../config/default]\nimages: [{name: ghcr.io/secretscluster/operator, newName: mirror.example/op, newTag: v9}]"), 0o600)).To(Succeed())
		Expect(kubectl("kustomize", overlay)).To(MatchRegexp(`name: RELATED_IMAGE_GATEWAY\s+value: mirror.example/op:v9\s`))
	})
})
