// Package node_test runs the operator's image as a pod, on a real kubelet. Connect's two images are played by
// the stand-in. Run it with `make test-node`.
package node_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/testing/connectpod"
	"github.com/secretscluster/operator/internal/testing/image"
	"github.com/secretscluster/operator/internal/testing/node"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

const (
	appImage     = "registry.example/app:1"
	upstreamHost = node.Address + ":9000"
	// workVariable names the directory with what was built before the network was left behind.
	workVariable = "NODE_TEST_DIR"
)

var (
	ctx      = context.Background()
	cluster  *node.Node
	builder  *image.Builder
	upstream = connectpod.NewUpstream()
)

// TestMain builds what may need the network, and then runs this program again inside hack/node.sh.
func TestMain(m *testing.M) {
	if node.Isolated() {
		os.Exit(m.Run())
	}
	if err := isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func isolate() error {
	if _, err := testbed.Run(exec.Command(testbed.Path("hack", "node.sh"), "--check")); err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "secretscluster-node-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	// A signal ends the node, and this process stays to clean up after it.
	running, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	release := filepath.Join(work, "release")
	build := exec.Command("go", "build", "-o", filepath.Join(work, "program"), "./program")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err = testbed.Run(build)
	err = errors.Join(err, os.Chmod(work, 0o755), os.Mkdir(release, 0o700), testbed.BuildRelease(testbed.Releases[len(testbed.Releases)-1], release))
	if err != nil {
		return err
	}
	// The release's Dockerfile asks for all modules of its own go.mod, which differs from ours.
	if _, err := testbed.Run(exec.Command("go", "-C", release, "mod", "download")); err != nil {
		return err
	}
	inside := exec.CommandContext(running, testbed.Path("hack", "node.sh"), os.Args...)
	inside.Cancel = func() error { return inside.Process.Signal(syscall.SIGTERM) }
	inside.Stdout, inside.Stderr, inside.Env = os.Stdout, os.Stderr, append(os.Environ(), workVariable+"="+work, "TMPDIR="+work)
	return inside.Run()
}

func TestNode(t *testing.T) {
	log.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Node")
}

var _ = BeforeSuite(func() {
	var err error
	cluster, err = node.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	listener, err := net.Listen("tcp", upstreamHost)
	Expect(err).NotTo(HaveOccurred())
	go func() { _ = http.Serve(listener, upstream) }()

	builder, err = image.NewBuilder(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	// As in Connect's images, the user has a name, which runAsNonRoot cannot check.
	passwd := filepath.Join(GinkgoT().TempDir(), "passwd")
	Expect(os.WriteFile(passwd, []byte("opuser:x:999:999::/home/opuser:/none\n"), 0o644)).To(Succeed())
	files := map[string]string{filepath.Join(os.Getenv(workVariable), "program"): "/program", passwd: "/etc/passwd"}
	for name, role := range map[string]string{
		"registry.example/pause:1": "pause", appImage: "app",
		"docker.io/1password/connect-api:" + infra.DefaultVersion: "connect-api", "docker.io/1password/connect-sync:" + infra.DefaultVersion: "connect-sync",
	} {
		Expect(cluster.Load(builder, name, files, "--user=opuser", `--entrypoint=["/program","`+role+`"]`,
			"--env="+connectpod.UpstreamVariable+"=http://"+upstreamHost)).To(Succeed())
	}
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		state, _ := testbed.Run(cluster.Command("bash", "-c", `kubectl get pods,opsc,opi -A -o wide; kubectl get events -A --sort-by=.lastTimestamp | tail -n 30
			kubectl logs -n `+system+` -l control-plane=controller-manager --tail=20`))
		GinkgoWriter.Print(state, cluster.Logs(800))
	}
})

// shell runs a script in a directory, with the cluster's kubectl, our helm, and the stand-in for Docker.
func shell(dir, script string, env ...string) string {
	GinkgoHelper()
	cmd := cluster.Command("bash", "-euo", "pipefail", "-c", `PATH="$PATH:`+testbed.Path("bin")+`"`+"\n"+script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(cmd.Env, node.Docker(builder), env, []string{"HELM_CACHE_HOME=" + cluster.Dir, "HELM_CONFIG_HOME=" + cluster.Dir, "HELM_DATA_HOME=" + cluster.Dir})
	out, err := testbed.Run(cmd)
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func kubectl(args ...string) string {
	GinkgoHelper()
	out, err := cluster.Kubectl("", args...)
	Expect(err).NotTo(HaveOccurred())
	return out
}
