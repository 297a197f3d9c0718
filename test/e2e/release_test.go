package e2e_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

// release is one that is published to a registry on loopback and to a directory, and signed with a local key.
type release struct {
	dir, registry string
	env           []string
}

func newRelease() release {
	GinkgoHelper()
	server, err := gexec.Start(exec.Command(testbed.Path("bin", "crane"), "registry", "serve", "--address=127.0.0.1:0"), nil, nil)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { server.Kill().Wait() })
	const serving = `serving on port (\d+)\n`
	Eventually(server.Err).Should(gbytes.Say(serving))
	port := regexp.MustCompile(serving).FindSubmatch(server.Err.Contents())[1]

	// The tools use a proxy for every address but loopback.
	var contacted atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contacted.Store(r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	DeferCleanup(func() {
		proxy.Close()
		Expect(contacted.Load()).To(BeNil(), "no transparency log or other service is contacted")
	})
	r := release{dir: GinkgoT().TempDir(), registry: fmt.Sprintf("127.0.0.1:%s", port)}
	r.env = append(os.Environ(), "PATH="+testbed.Path("bin")+":"+os.Getenv("PATH"), "ROOT="+testbed.Path(),
		"HTTPS_PROXY="+proxy.URL, "HTTP_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=", "DOCKER_CONFIG="+r.dir,
		"COSIGN_PASSWORD=", "COSIGN_KEY="+filepath.Join(r.dir, "cosign.key"), "DIST="+filepath.Join(r.dir, "dist"),
		"IMG="+r.registry+"/secretscluster/operator:v0.1.0",
		"IMAGE_TAG_BASE="+r.registry+"/secretscluster/operator", "CHART_REPOSITORY="+r.registry+"/secretscluster/charts",
		"PLATFORMS=linux/amd64,linux/arm64", "PLUGIN_PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "HELM_FLAGS=--plain-http")
	return r
}

func (r release) shell(script string) (string, error) {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	return testbed.Run(cmd)
}

// verify follows the install page, with a key in place of the workflow's identity.
func (r release) verify(key string) (string, error) {
	GinkgoHelper()
	page, err := os.ReadFile(testbed.Path("docs", "install.md"))
	Expect(err).NotTo(HaveOccurred())
	steps := regexp.MustCompile("(?s)## Verify a release.*?```sh\n(.*?)```").FindStringSubmatch(string(page))[1]
	signer := "signer=(--key ../" + key + " --insecure-ignore-tlog)"
	steps = regexp.MustCompile(`signer=\([^)]*\)`).ReplaceAllLiteralString(steps, signer)
	return r.shell("cd dist\n" + strings.ReplaceAll(steps, "ghcr.io", r.registry))
}

// pushImages stands in for Docker, with the built operator as each image's one file.
const pushImages = `tar -cf layer.tar -C "$ROOT/bin" manager
for arch in amd64 arm64; do
  crane append --oci-empty-base -f layer.tar -t "$IMAGE_TAG_BASE:$arch"
  crane mutate --set-platform "linux/$arch" "$IMAGE_TAG_BASE:$arch"
done
crane index append -m "$IMAGE_TAG_BASE:amd64" -m "$IMAGE_TAG_BASE:arm64" -t "$IMAGE_TAG_BASE:v0.1.0"
for name in bundle catalog; do crane copy "$IMAGE_TAG_BASE:amd64" "$IMAGE_TAG_BASE-$name:v0.1.0"; done
`

func statementsIn(output string) (statements []string) {
	for _, match := range regexp.MustCompile(`"payload":"([^"]+)"`).FindAllStringSubmatch(output, -1) {
		statement, err := base64.StdEncoding.DecodeString(match[1])
		Expect(err).NotTo(HaveOccurred())
		statements = append(statements, string(statement))
	}
	return statements
}

var _ = Describe("A release", Serial, func() {
	It("is signed so that the install page's commands accept it, and nothing else", func() {
		r := newRelease()
		Expect(r.shell(pushImages + `cosign generate-key-pair; cosign generate-key-pair --output-key-prefix other
			make -C "$ROOT" sign-image sign-olm chart-push sign-chart plugin-release sign-files`)).Error().NotTo(HaveOccurred())
		out, err := r.verify("cosign.pub")
		Expect(out, err).To(MatchRegexp(`kubectl-onepassword_v0.1.0_\w+.tar.gz: OK`))
		commit, err := r.shell(`git -C "$ROOT" rev-parse HEAD`)
		Expect(err).NotTo(HaveOccurred())
		sbomOf := func(platform string) OmegaMatcher {
			return And(ContainSubstring("spdx.dev"), ContainSubstring(platform), ContainSubstring("sigs.k8s.io/controller-runtime"))
		}
		Expect(statementsIn(out)).To(ConsistOf(sbomOf("linux/amd64"), sbomOf("linux/arm64"), ContainSubstring(strings.TrimSpace(commit))))
		Expect(r.shell(`grep -q k8s.io/client-go dist/*.spdx.json; key="--key cosign.pub --insecure-ignore-tlog"
			for image in "$IMAGE_TAG_BASE"{:arm64,-bundle:v0.1.0,-catalog:v0.1.0}; do cosign verify $key "$image"; done
			cosign verify-blob-attestation $key --type slsaprovenance1 --bundle dist/checksums.txt{.provenance.json,}`)).
			Error().NotTo(HaveOccurred())

		By("refusing another key, and each part once it is changed")
		Expect(r.verify("other.pub")).Error().To(HaveOccurred())
		for _, c := range []struct{ change, refusal string }{
			{`echo >>"$(ls dist/*.tar.gz)"`, "FAILED"},
			{`echo >>dist/checksums.txt`, "invalid signature"},
			{`crane mutate --annotation a=b "$CHART_REPOSITORY/secretscluster:0.1.0"`, "no signatures"},
			{`crane index filter --platform linux/amd64 "$IMAGE_TAG_BASE:v0.1.0" -t "$IMAGE_TAG_BASE:v0.1.0"`, "no signatures"},
		} {
			Expect(r.shell(c.change)).Error().NotTo(HaveOccurred())
			out, err := r.verify("cosign.pub")
			Expect(fmt.Sprint(out, err)).To(ContainSubstring(c.refusal), c.change)
			Expect(err).To(HaveOccurred())
		}
	})
})
