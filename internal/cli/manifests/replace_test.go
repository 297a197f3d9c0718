package manifests_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/cli/manifests"
)

func TestReplace(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	name, owner := filepath.Join(dir, "a.yaml"), os.Geteuid()
	g.Expect(os.WriteFile(name, []byte("old"), 0o640)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, ".a.yaml.next"), []byte("left by a kill"), 0o400)).To(Succeed())
	if owner == 0 {
		owner = 1234
		g.Expect(os.Chown(name, owner, owner)).To(Succeed())
	}
	g.Expect(manifests.Replace(name, "new")).To(Succeed())
	g.Expect(os.ReadDir(dir)).To(HaveLen(1))
	g.Expect(os.Stat(name)).To(And(HaveField("Mode()", os.FileMode(0o640)), WithTransform(func(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }, Equal(owner))))

	for path, mode := range map[string]os.FileMode{name: 0o440, dir: 0o550} {
		g.Expect(os.Chmod(path, mode)).To(Succeed())
		g.Expect(manifests.Replace(name, "lost")).To(MatchError(And(ContainSubstring(name), ContainSubstring("read-only"))))
		g.Expect(os.Chmod(path, mode|0o200)).To(Succeed())
	}
	g.Expect(os.ReadFile(name)).To(BeEquivalentTo("new"))
}
