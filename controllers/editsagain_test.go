package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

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
	var apps []app
	beginTrial := func(password, changes string) {
		GinkgoHelper()
		shareWithChanges(staged + changes)
		apps = t.appsWithItems("db", "web")
		t.playPods(apps...)
		savePassword(password)
		t.expectReason("web", opv1.ReasonChangePending, "Deployment/db")
		t.item("late", readsPassword)
		t.expectReason("late", opv1.ReasonTrialPending, "is being tried")
	}

	It("never gets a typo that is on trial, and gets its correction", func() {
		beginTrial(wrong, "")
		t.expectReason("late", opv1.ReasonUndone)
		Expect(t.data("late")).To(BeNil())
		savePassword(three)
		t.expectReaders(opv1.ReasonSynced, three, "db", "web", "late")
		t.expectNeverChanged("late")
	})

	It("gets a right edit once that has passed", func() {
		beginTrial(two, "")
		t.expectReaders(opv1.ReasonSynced, two, "db", "web", "late")
	})

	It("waits under Halt, unless it reads other fields, is not Staged or is refreshed", func() {
		beginTrial(wrong, ", onFailure: Halt")
		t.expectReason("db", opv1.ReasonRolloutHalted)
		t.reader("name", readsUsername)
		t.reader("eager", readsPassword+", "+allAtOnce)
		Expect(t.data("late")).To(BeNil())
		t.requestOf("late", opv1.AnnotationRefresh)
		t.expectReaders(opv1.ReasonSynced, wrong, "late")
	})

	DescribeTable("does not wait for a first workload that needs its Secret", func(firstIn string) {
		beginTrial(wrong, ", onFailure: Halt"+firstIn)
		Eventually(apps[0].rollouts).Should(BeEquivalentTo(1))
		edit(t, "db", func(d *appsv1.Deployment) {
			uses := &d.Spec.Template.Spec.Containers[0].EnvFrom
			*uses = append(*uses, *(*uses)[0].DeepCopy())
			(*uses)[1].SecretRef.Name = "late"
		})
		t.expectReaders(opv1.ReasonSynced, wrong, "late")
	}, Entry("in a namespace", ""), Entry("under firstIn", `, firstIn: ["*"]`))

	It("is not Ready with an edit that is undone later, until that is corrected", func() {
		shareWithChanges("")
		t.reader("db", readsPassword)
		t.reader("name", readsUsername)
		savePassword(wrong)
		t.expectReaders(opv1.ReasonSynced, wrong, "db")
		t.reader("late", readsPassword)
		undoDB("1")
		t.expectReason("late", opv1.ReasonUndone, "an edit that was undone for other items")
		t.expectReason("name", opv1.ReasonSynced)
		savePassword(three)
		t.expectReaders(opv1.ReasonSynced, three, "db", "late")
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
	Eventually(now[opv1.OnePasswordItem](t, "forgetful")).Should(HaveField("Status.Revision", HavePrefix("2@")))
	cli.finds("undo op://Prod/db")
},
	Entry("that got the edit before the others", "strategy: Staged, timeout: 1s, onFailure: Halt, delay: 3s", opv1.ReasonRolloutHalted),
	Entry("while the others wait", "delay: 1h", opv1.ReasonChangePending),
)
