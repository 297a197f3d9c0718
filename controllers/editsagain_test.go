package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

var _ = Describe("An edit that was undone before", func() {
	names := []string{"db", "shop", "tasks", "users", "web"}

	DescribeTable("is tried on one workload again after a refresh", func(refreshed string) {
		shareWithChanges(staged)
		apps := t.appsWithItems(names...)
		t.playPods(apps...)
		savePassword(wrong)
		expectRestarts(apps, 2, 0, 0, 0, 0)
		t.requestOf(refreshed, opv1.AnnotationRefresh)
		Eventually(apps[0].rollouts).Should(BeEquivalentTo(4))
		t.expectReaders(opv1.ReasonUndone, one, names...)
		expectRestarts(apps, 4, 0, 0, 0, 0)
		t.expectNeverChanged(names[1:]...)
	}, Entry("of the item that tried it", "db"), Entry("of another", "web"))

	It("can be undone by hand for all again after a refresh", func() {
		shareWithChanges("")
		t.playPods(t.appsWithItems(names...)...)
		savePassword(wrong)
		t.expectReaders(opv1.ReasonSynced, wrong, names...)
		undoDB("1")
		t.expectReaders(opv1.ReasonUndone, one, names...)
		t.refreshDB("1")
		t.expectReaders(opv1.ReasonSynced, wrong, names...)
		undoDB("2")
		t.expectReaders(opv1.ReasonUndone, one, names...)
	})

	It("has a second typo kept from a CronJob while the only workload recovers", func() {
		shareWithChanges(staged)
		t.reader("nightly", readsPassword)
		t.app("CronJob", "nightly", optIn, usesSecrets("nightly"))
		apps := t.appsWithItems("db")
		t.playPods(apps...)
		savePassword(wrong)
		t.expectReaders(opv1.ReasonUndone, one, "db", "nightly")
		savePassword(wrong + "-again")
		Consistently(t.data, "20s").WithArguments("nightly").Should(HaveKeyWithValue("password", one))
	})

	It("has the same typo in another 1Password item undone too", func() {
		t.Add("Prod", standin.NewItem("api", "key", two))
		web := t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.reader("db", "data: {password: op://Prod/db/password, key: op://Prod/api/key}, changes: {"+staged+"}")
		t.playPods(web)
		savePassword(wrong)
		expectRestarts([]app{web}, 2)
		t.Set("Prod", "api", "key", wrong)
		expectRestarts([]app{web}, 4)
	})
})

var _ = Describe("A new item", func() {
	It("says that it has a typo that was on trial when it came, until that is corrected", func() {
		shareWithChanges(staged)
		t.playPods(t.appsWithItems("db", "web")...)
		t.rotate(wrong)
		t.item("late", readsPassword)
		t.expectReaders(opv1.ReasonUndone, one, "db", "web")
		message := func() string { return get[opv1.OnePasswordItem](t, "late").Status.Ready().Message }
		Eventually(message).Should(ContainSubstring("an edit that was undone for other items"))
		savePassword(three)
		t.expectReaders(opv1.ReasonSynced, three, "db", "web", "late")
		Eventually(message).ShouldNot(ContainSubstring("undone"))
	})
})

var _ = DescribeTable("The plugin's undo exits with 1 for a reader without previous data", onEnvtest, func(changes, reason string) {
	var cli command
	t.external("main", t.Account, "changes: {"+changes+"}")
	w.start()
	t.playPods(t.appsWithItems("db", "web")...)
	t.reader("forgetful", readsPassword+", changes: {strategy: AllAtOnce, delay: 0, keepPrevious: 0}")
	savePassword(wrong)
	t.expectReason("db", reason)
	t.expectReaders(opv1.ReasonSynced, wrong, "forgetful")
	cli.finds("undo op://Prod/db")
},
	Entry("that got the edit before the others", "strategy: Staged, timeout: 1s, onFailure: Halt, delay: 3s", opv1.ReasonRolloutHalted),
	Entry("while the others wait", "delay: 1h", opv1.ReasonChangePending),
)
