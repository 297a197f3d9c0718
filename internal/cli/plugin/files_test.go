package plugin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/cli/plugin"
)

func TestInputThatGrowsWhenItIsDecodedIsRefused(t *testing.T) {
	valid := item("a", "itemPath: op://V/I")
	long := `"` + strings.Repeat("x", 500<<10) + `"`
	for name, c := range map[string]struct{ input, want string }{
		"nested lists":   {strings.Repeat("[", 9000) + long + strings.Repeat("]", 9000), "levels deep"},
		"nested objects": {strings.Repeat(`{"a":`, 9000) + long + strings.Repeat("}", 9000), "levels deep"},
		"Lists in Lists": {strings.Repeat(`{"kind":"List","items":[`, 50) + long + strings.Repeat("]}", 50), "lists of objects"},
		"aliases":        {valid + "a: &a " + long + "\nb: [" + strings.Repeat("*a,", 3000) + "]", "aliases"},
		"an alias cycle": {valid + "a: &a [*a]", "levels deep"},
	} {
		path := filepath.Join(t.TempDir(), "big.yaml")
		g := NewWithT(t)
		g.Expect(os.WriteFile(path, []byte(c.input), 0o600)).To(Succeed())
		for _, command := range []string{"check", "convert", "render"} {
			out, err := run(t, "", command, "-f", path)
			g.Expect(err).To(HaveOccurred(), "%s, %s", command, name)
			g.Expect(out).To(ContainSubstring(c.want), "%s, %s", command, name)
		}
	}
	out, err := run(t, item("&same a", "itemPath: op://V/I, secretName: *same "), "check", "-f", "-")
	NewWithT(t).Expect(out, err).To(ContainSubstring("1 valid"))
}

func TestALinkedDirectoryIsReadOnce(t *testing.T) {
	g, root, elsewhere := NewWithT(t), t.TempDir(), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(root, "real"), 0o700)).To(Succeed())
	for _, dir := range []string{elsewhere, filepath.Join(root, "real")} {
		g.Expect(os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte(item("a", "itemPath: wrong")), 0o600)).To(Succeed())
	}
	for link, target := range map[string]string{"alias": "real", "linked": elsewhere, "twice": elsewhere, "real/loop": root} {
		g.Expect(os.Symlink(target, filepath.Join(root, link))).To(Succeed())
	}
	out, err := run(t, "", "check", "-f", root)
	g.Expect(err).To(MatchError(plugin.ErrFinding))
	g.Expect(out).To(And(ContainSubstring("real/bad.yaml"), ContainSubstring("linked/bad.yaml"), ContainSubstring("2 errors")))
}

func TestADurationInDaysGetsItsHours(t *testing.T) {
	for _, line := range []string{"expiring --within=30d", "refresh opi/db --timeout=30d", "init --timeout=30d"} {
		_, err := run(t, "", strings.Fields(line)...)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("write 720h")), line)
	}
}
