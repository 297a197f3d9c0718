package plugin_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/cli/plugin"
)

func TestASecondWriteFinishesWhatAReadOnlyFileStopped(t *testing.T) {
	const head, spec = "apiVersion: external-secrets.io/v1\nkind: ", "spec: {secretStoreRef: {name: op}, data: [{secretKey: k, remoteRef: {key: a/p}}]}\n"
	g, dir := NewWithT(t), t.TempDir()
	store, locked := filepath.Join(dir, "a-store.yaml"), filepath.Join(dir, "locked.yaml")
	g.Expect(os.WriteFile(store, []byte(head+"SecretStore\nmetadata: {name: op}\nspec: {provider: {onepasswordSDK: {vault: V, auth: {serviceAccountSecretRef: {name: t, key: k}}}}}\n"), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "open.yaml"), []byte(head+"ExternalSecret\nmetadata: {name: open}\n"+spec), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(locked, []byte(head+"ExternalSecret\nmetadata: {name: locked}\n"+spec), 0o400)).To(Succeed())

	out, err := run(t, "", "convert", "--write", "-f", dir)
	g.Expect(err).To(MatchError(plugin.ErrFinding))
	g.Expect(out).To(And(MatchRegexp("locked.yaml:1: .*read-only"), ContainSubstring("2 converted, 1 left"), ContainSubstring("needs includeEmptyKeys")))
	g.Expect(os.ReadFile(store)).To(And(ContainSubstring("kind: SecretStore"), ContainSubstring("kind: SecretsCluster")))

	g.Expect(os.Chmod(locked, 0o600)).To(Succeed())
	g.Expect(run(t, "", "convert", "--write", "-f", dir)).To(And(ContainSubstring("1 converted, 0 left"), ContainSubstring("remove the store")))
	g.Expect(os.ReadFile(locked)).To(ContainSubstring("op://V/a"))
}
