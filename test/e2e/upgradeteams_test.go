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

// expectField waits for a field of an object, as KIND/NAME.
func expectField(namespace, object, path string, matcher OmegaMatcher) {
	GinkgoHelper()
	Eventually(plane.Kubectl).WithArguments("", "get", "-n", namespace, object, "-o=jsonpath={"+path+"}").Should(matcher, object)
}

func expectReason(namespace, object, reason string) {
	GinkgoHelper()
	expectField(namespace, object, ".status.conditions[0].reason", Equal(reason))
}

func upgradeTeamsFrom(commit string) {
	const team = "team-a"
	operator := testbed.Operator{
		Binary: installRelease(commit), Args: []string{"--allowed-connect-hosts=127.0.0.1"}, Env: []string{"POLLING_INTERVAL=1"},
	}
	Expect(plane.StartControllerManager("garbagecollector", "serviceaccount")).To(Succeed())
	account := connect.NewAccount()
	account.Add("team-b", standin.NewItem("theirs", "password", "first"))
	account.Add("Common", standin.NewItem("registry-pull", "password", "first"))
	changing := map[string]string{"pending": "delay: 1h", "staged": "strategy: Staged, soak: 1h", "undone": "strategy: AllAtOnce"}
	create(testbed.NewNamespace(team), testbed.NewSecret(system, "onepassword-token", "token", account.Token))
	annotate := func(object, annotation, value string) {
		kubectl("annotate", "--overwrite", "-n", team, object, annotation+"="+value)
	}
	value := func(secret, key string) func() (string, error) {
		return func() (string, error) {
			data, err := plane.Data(ctx, team, secret)
			return data[key], err
		}
	}

	By("storing rules beside a pattern, a copy, a key that has rotated, and a change in each state")
	apply(system, opv1.KindSecretsCluster, "main", fmt.Sprintf(`external: {url: %q}, writableVaults: ["team-*"], shareWith: {
	  namespaces: ["team-*"], rules: [{namespaces: ["team-*"], vaults: [$(NAMESPACE)], writableVaults: [$(NAMESPACE)]},
	  {namespaces: ["*"], vaults: [Common], items: ["registry-*"]}]}`, connect.URL))
	apply(system, opv1.KindOnePasswordItem, "registry", "itemPath: op://Common/registry-pull, copyTo: {namespaces: ['team-*']}")
	apply(team, opv1.KindOnePasswordItem, "theirs", "itemPath: op://team-b/theirs")
	apply(team, opv1.KindOnePasswordItem, "session", "itemPath: op://team-a/session")
	apply(team, opv1.KindOnePasswordPush, "session", "itemPath: op://team-a/session, secretsClusterRef: {name: main, shared: true}, "+
		"generate: {key: {rotateEvery: 720h, previousField: previous}}")
	for name, changes := range changing {
		account.Add(team, standin.NewItem(name, "password", "first"))
		apply(team, opv1.KindOnePasswordItem, name, "itemPath: op://team-a/"+name+", changes: {"+changes+"}")
		create(newApp(team, name, name))
	}
	create(newApp(team, "waiting", "staged"))
	DeferCleanup(plane.PlayPods(ctx, team, func(map[string]string) bool { return true }))
	old := start(operator)
	for _, name := range []string{"registry", "theirs", "session", "pending", "staged", "undone"} {
		expectReason(team, "opi/"+name, opv1.ReasonSynced)
	}
	expectReason(team, "oppush/session", opv1.ReasonSynced)
	// An application that is older than the pushed item may also restart for the Secret's first data.
	create(newApp(team, "session", "session"))
	annotate("oppush/session", opv1.AnnotationRotate, "1")
	for name := range changing {
		account.Set(team, name, "password", "second")
	}
	restarts := func(pending, staged, waiting, undone, session int64) map[string]int64 {
		return map[string]int64{
			team + "/pending": pending, team + "/staged": staged, team + "/waiting": waiting, team + "/undone": undone, team + "/session": session,
		}
	}
	Eventually(rollouts).WithArguments(team).Should(Equal(restarts(0, 1, 0, 1, 1)))
	annotate("opi/undone", opv1.AnnotationUndo, "1")
	Eventually(rollouts).WithArguments(team).Should(Equal(restarts(0, 1, 0, 2, 1)))
	expectStates := func() {
		GinkgoHelper()
		expectReason(team, "opi/pending", opv1.ReasonChangePending)
		expectReason(team, "opi/undone", opv1.ReasonUndone)
		expectReason(team, "opi/registry", opv1.ReasonSynced)
		expectReason(team, "oppush/session", opv1.ReasonSynced)
		expectField(team, "opi/staged", ".status.staged.healthySince", Not(BeEmpty()))
		expectField(team, "opi", ".items[*].status.pendingRollouts", BeEmpty())
	}
	expectStates()

	By("upgrading")
	Expect(old.Stop()).To(Succeed())
	Expect(plane.Install()).To(Succeed())
	audit, secrets, writes := plane.Audit(), secretsByName(), len(account.Written())
	operator.Binary = ""
	start(operator)
	expectReason(team, "opi/theirs", opv1.ReasonVaultNotAllowed)
	expectField(system, "opsc/main", `.status.conditions[?(@.type=="AccessValid")].message`, ContainSubstring("write a rule"))
	Consistently(audit.Requests, 3*time.Second).WithArguments(changesAnObject).Should(BeEmpty())
	expectStates()
	Expect(secretsByName()).To(Equal(secrets))
	Expect(account.Written()).To(HaveLen(writes))

	By("letting each go on")
	key, err := value("session", "key")()
	Expect(err).NotTo(HaveOccurred())
	annotate("oppush/session", opv1.AnnotationRotate, "2")
	Eventually(value("session", "previous")).Should(Equal(key))
	annotate("opi/pending", opv1.AnnotationRefresh, "1")
	kubectl("patch", "-n", team, "opi/staged", "--type=merge", "-p", `{"spec":{"changes":{"soak":"1s"}}}`)
	kubectl("delete", "-n", team, "secret/undone")
	Eventually(value("undone", "password")).Should(Equal("first"))
	account.Set(team, "undone", "password", "third")
	account.Set("Common", "registry-pull", "password", "second")
	Eventually(value("registry", "password")).Should(Equal("second"))
	Eventually(rollouts).WithArguments(team).Should(Equal(restarts(1, 1, 1, 3, 2)))
	Expect(value("undone", "password")()).To(Equal("third"))
}
