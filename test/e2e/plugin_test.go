package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("The plugin", Ordered, func() {
	BeforeAll(startPlane)

	It("is released with a krew manifest", func() {
		dist := GinkgoT().TempDir()
		Expect(testbed.Run(asUser("make", "plugin-release", "VERSION=9.9.9", "DIST="+dist, "PLUGIN_PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH))).Error().NotTo(HaveOccurred())
		name := fmt.Sprintf("kubectl-onepassword_v9.9.9_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
		archive, err := os.ReadFile(filepath.Join(dist, name))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(filepath.Join(dist, "onepassword.yaml"))).To(And(ContainSubstring("/v9.9.9/"+name), ContainSubstring("%x", sha256.Sum256(archive))))
		run("tar", "-xzf", filepath.Join(dist, name), "-C", dist)
		Expect(run(filepath.Join(dist, "kubectl-onepassword"), "--version")).To(ContainSubstring("v9.9.9"))
		Expect(os.ReadFile(testbed.Path("go.mod"))).NotTo(ContainSubstring("=>"), "go install refuses a module with replacements")
	})
})
