package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func apply(namespace, kind, name, spec string) {
	GinkgoHelper()
	manifest := fmt.Sprintf("{apiVersion: onepassword.com/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
	Expect(plane.Kubectl(manifest, "apply", "-n", namespace, "-f", "-")).Error().NotTo(HaveOccurred())
}

// changesAnObject leaves out the writes that only report.
func changesAnObject(r testbed.Request) bool {
	return r.Writes() && r.Object.Subresource != "status" && r.Resource() != "events"
}

func upgradeWritersFrom(commit string) {
	const team = "team"
	operator := testbed.Operator{
		Binary: installRelease(commit), Args: []string{"--allowed-connect-hosts=127.0.0.1"}, Env: []string{"POLLING_INTERVAL=1"},
	}
	account := connect.NewAccount()
	account.Add("Prod", standin.NewItem("Postgres", "password", "first"))
	account.AddVault(standin.Vault{Name: "Backups"})
	expectReasons := func(kind, want string) {
		GinkgoHelper()
		Eventually(kubectl).WithArguments("get", kind, "-n", team, "-o=jsonpath={.items[*].status.conditions[0].reason}").Should(Equal(want))
	}
	store := func(secret, key, value string) {
		GinkgoHelper()
		kubectl("patch", "secret", secret, "-n", team, "-p", fmt.Sprintf(`{"stringData":{%q:%q}}`, key, value))
	}
	stored := func(title string) []string {
		item := account.Titled("Backups", title)[0]
		return []string{item.Get("a"), item.Get("b")}
	}

	By("syncing and pushing through the release, with a shared SecretsCluster that no object names")
	merged := testbed.NewSecret(team, "merged", "host", "theirs")
	merged.Annotations = map[string]string{opv1.AnnotationAllowMerge: "merged"}
	create(testbed.NewNamespace(team), testbed.NewSecret(testbed.OperatorNamespace, "onepassword-token", "token", account.Token),
		merged, testbed.NewSecret(team, "adopted", "password", "first"))
	apply(testbed.OperatorNamespace, opv1.KindSecretsCluster, "main",
		fmt.Sprintf("external: {url: %q}, writableVaults: [Backups], shareWith: {namespaces: [%s]}", connect.URL, team))
	for name, spec := range map[string]string{"adopted": "adopt: true", "merged": "writePolicy: Merge", "plain": ""} {
		apply(team, opv1.KindOnePasswordItem, name, "itemPath: "+dbPath+", "+spec)
		create(newApp(team, name, name))
	}
	// Only this release lets a new push use it without naming it.
	ref := ""
	if commit != "0324b66" {
		ref = ", secretsClusterRef: {name: main, shared: true}"
	}
	for _, name := range []string{"changed", "edited", "quiet"} {
		create(testbed.NewSecret(team, name, "a", "1", "b", "1", "empty", ""))
		apply(team, opv1.KindOnePasswordPush, name, "itemPath: op://Backups/"+name+", secretName: "+name+", generate: {generated: {}}"+ref)
	}
	old := start(operator)
	expectSettled(team, 3, 1)
	expectReasons("oppush", "Synced Synced Synced")
	account.Set("Backups", "edited", "a", "theirs")
	expectReasons("oppush", "Synced ItemEdited Synced")
	restarts, generated := rollouts(team), account.Titled("Backups", "changed")[0].Get("generated")

	By("upgrading, while one Secret changes")
	Expect(old.Stop()).To(Succeed())
	Expect(plane.Install()).To(Succeed())
	store("changed", "a", "2")
	audit := plane.Audit()
	operator.Binary = ""
	start(operator)
	Eventually(stored).WithArguments("changed").Should(HaveExactElements("2", "1"))
	Eventually(kubectl).WithArguments("get", "opi", "-n", team, "-o=jsonpath={.items[*].status.paths[*].path}").Should(Equal(dbPath + " " + dbPath + " " + dbPath))
	Eventually(kubectl).WithArguments("get", "oppush", "-n", team, "-o=jsonpath={.items[*].status.pushed.itemVersion}").Should(Equal("2 2 1"))
	expectReasons("oppush", "Synced ItemEdited Synced")
	Consistently(audit.Requests, 2*time.Second).WithArguments(changesAnObject).Should(BeEmpty())
	Expect(account.Written()).To(HaveLen(4))

	By("changing the rest")
	store("quiet", "a", "2")
	store("edited", "b", "2")
	Eventually(stored).WithArguments("quiet").Should(HaveExactElements("2", "1"))
	Eventually(stored).WithArguments("edited").Should(HaveExactElements("theirs", "2"))
	Expect(account.Titled("Backups", "changed")[0].Get("generated")).To(Equal(generated))
	account.Set("Prod", "Postgres", "password", "second")
	expectSettled(team, 3, 2)
	Expect(plane.Data(ctx, team, "merged")).To(Equal(map[string]string{"host": "theirs", "password": "second"}))
	for name, count := range rollouts(team) {
		Expect(count).To(Equal(restarts[name]+1), name)
	}
}
