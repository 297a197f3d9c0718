// Package image_test builds the real Dockerfile with buildah, on base images made from this machine's files,
// and runs the result. It needs Linux and root. Run it with `make test-image`.
package image_test

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/testing/image"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func TestImage(t *testing.T) {
	log.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	RunSpecs(t, "Image")
}

var builder *image.Builder

func buildah(args ...string) string {
	GinkgoHelper()
	out, err := builder.Run(args...)
	Expect(err).NotTo(HaveOccurred(), out)
	return out
}

// build returns a container of the image for an architecture, and where its files are.
func build(architecture string) (container, files string) {
	GinkgoHelper()
	name := "localhost/operator-" + architecture
	buildah(slices.Concat([]string{"build"}, builder.Flags,
		[]string{"--tag=" + name, "--build-arg=TARGETARCH=" + architecture, "--build-arg=VERSION=v9.9.9", "--build-arg=COMMIT=abc123", "."})...)
	container = buildah("from", "--pull-never", name)
	return container, buildah("mount", container)
}

func expectStatic(path string, machine elf.Machine) {
	GinkgoHelper()
	binary, err := elf.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer func() { _ = binary.Close() }()
	Expect(binary.Machine).To(Equal(machine))
	Expect(binary.Progs).NotTo(ContainElement(HaveField("Type", elf.PT_INTERP)))
}

var _ = Describe("The image", Ordered, func() {
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	var container, files string
	BeforeAll(func() {
		var err error
		builder, err = image.NewBuilder(GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		container, files = build(runtime.GOARCH)
	})

	It("is static and non-root, has CA roots, and tells its version", func() {
		expectStatic(filepath.Join(files, "manager"), machines[runtime.GOARCH])
		Expect(buildah("inspect", "--format={{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}", container)).To(Equal("65532:65532 [/manager]"))
		Expect(os.ReadFile(filepath.Join(files, image.Roots))).To(ContainSubstring("BEGIN CERTIFICATE"))
		Expect(buildah("run", container, "/manager", "--version")).To(Equal("secretscluster v9.9.9 (commit abc123)"))
		Expect(buildah("run", container, "/manager", "render", "--help")).To(ContainSubstring("Usage: manager render"))
		Expect(buildah("run", container, "/gateway", "--version")).To(Equal("secretscluster v9.9.9 (commit abc123)"))
	})

	It("syncs an item", func(ctx context.Context) {
		plane, err := testbed.Start()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(plane.Stop)
		connect := standin.New()
		Expect(connect.Listen()).To(Succeed())
		DeferCleanup(connect.Close)
		account := connect.NewAccount()
		account.Add("Prod", standin.NewItem("db", "password", "from the image"))
		Expect(plane.Install()).To(Succeed())
		Expect(plane.Create(ctx, testbed.NewItem("default", "db", "op://Prod/db"))).To(Succeed())

		kubeconfig, err := plane.OperatorKubeconfig(testbed.OperatorNamespace)
		Expect(err).NotTo(HaveOccurred())
		buildah("copy", "--chown=65532:65532", container, kubeconfig, "/kubeconfig")
		process, err := plane.StartProcess(builder.Command("run", "--env=OP_CONNECT_HOST="+connect.URL, "--env=OP_CONNECT_TOKEN="+account.Token,
			container, "/manager", "--kubeconfig=/kubeconfig", "--health-probe-bind-address=0"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { _ = process.Stop() })
		Expect(plane.AwaitValue(ctx, "default", "db", "password", "from the image")).To(Succeed(), process.Log.String)
	})

	It("builds for another architecture", func() {
		other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
		_, otherFiles := build(other)
		By(fmt.Sprint("reading the binary for ", other, ", which cannot run here"))
		expectStatic(filepath.Join(otherFiles, "manager"), machines[other])
	})
})
