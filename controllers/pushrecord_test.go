package controllers_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// runPushAdvice runs the command that a push's message ends with.
func (n *tenant) runPushAdvice(name string) {
	GinkgoHelper()
	runCommandIn(get[opv1.OnePasswordPush](n, name).Status.Ready().Message)
}

// recreatePush replaces the push "db".
func (n *tenant) recreatePush(title, spec string) {
	GinkgoHelper()
	remove(get[opv1.OnePasswordPush](n, "db"))
	n.push("db", title, spec)
}

var _ = Describe("A push in conflict", func() {
	It("names the keys that restoring the Secret would lose", func() {
		t.writable("")
		t.Add("Backups", tagged("db", []string{"kubernetes/" + t.ns + "/db"}, "a", one))
		create(testbed.NewSecret(t.ns, "db", "a", two, "b", three))
		w.start()
		t.push("db", "db", "secretName: db")
		t.expectPush("db", opv1.ReasonItemConflict, `lacks the Secret's keys "b", so save those`)
	})
})

var _ = Describe("A push overwrites only what it wrote:", func() {
	BeforeEach(func() {
		t.writable("")
		create(testbed.NewSecret(t.ns, "db", "a", one, "b", one))
		w.start()
	})

	DescribeTable("without a record it keeps the item's values until a refresh follows the report", func(more string) {
		t.Add("Backups", tagged("db", []string{"kubernetes/" + t.ns + "/db"}, "a", two))
		push := t.manifest(opv1.KindOnePasswordPush, "db", "spec: {itemPath: op://Backups/db, secretName: db, "+more+"}")
		annotate(push, opv1.AnnotationRefresh, "from Git")
		create(push)
		t.expectPush("db", opv1.ReasonItemConflict, `"a"`, "CreateOnce", "delete secret db")
		t.store("db", "a", three)
		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Tags = []string{"new"} })
		t.expectPush("db", opv1.ReasonItemConflict)
		Expect(t.writesSent()).To(BeZero())

		t.SetWrites(standin.Writes{ReadOnly: true})
		t.runPushAdvice("db")
		t.expectPush("db", opv1.ReasonUnauthorized)
		t.SetWrites(standin.Writes{})
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("db")).To(Equal(data{"a": three, "b": one}))
	}, Entry("by default", ""), Entry("with adopt", "adopt: true"))

	It("an edited field outlasts a pause, a new tag, a change of another key and a new token", func() {
		t.push("db", "db", "secretName: db")
		t.expectPush("db", opv1.ReasonSynced)
		t.Set("Backups", "db", "a", "edited")
		t.expectPush("db", opv1.ReasonItemEdited, `"a"`)
		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Suspend = true })
		Eventually(func() string { return health(get[opv1.OnePasswordPush](t, "db")) }).Should(HaveSuffix("Suspended"))
		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Suspend, p.Spec.Tags = false, []string{"new"} })
		t.store("db", "b", two)
		Eventually(t.stored).WithArguments("db").Should(Equal(data{"a": "edited", "b": two}))
		// The tag and the key may take a write each.
		Eventually(func(g Gomega) {
			push := get[opv1.OnePasswordPush](t, "db")
			g.Expect(push.Status).To(And(HaveField("PendingWrite", BeNil()), HaveField("Pushed.Generation", push.Generation),
				HaveField("Pushed.ItemVersion", BeEquivalentTo(t.Version("Backups", "db")))))
		}).Should(Succeed())

		w.stop()
		token := standin.NewToken(time.Time{})
		w.connect.Grant(token, t.Account)
		t.store("main-token", "token", token)
		t.store("db", "b", three)
		w.start()
		Eventually(t.stored).WithArguments("db").Should(Equal(data{"a": "edited", "b": three}))
		t.expectPush("db", opv1.ReasonItemEdited, `"a"`)
		t.store("db", "a", three)
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("db")).To(Equal(data{"a": three, "b": three}))
	})

	It("a Secret that is deleted before a write shows comes back with the newer value", func() {
		t.push("db", "db", "secretName: db")
		t.item("db", "writePolicy: CreateOnce, itemPath: op://Backups/db")
		t.expectPush("db", opv1.ReasonSynced)
		t.SetWrites(standin.Writes{ShowsAfter: 1500 * time.Millisecond})
		t.store("db", "a", two)
		Eventually(now[opv1.OnePasswordPush](t, "db")).Should(HaveField("Status.PendingWrite", HaveValue(HaveField("Accepted", true))))
		t.polls(1)
		remove(get[corev1.Secret](t, "db"))
		Eventually(t.data).WithArguments("db").Should(Equal(data{"a": two, "b": one}))
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.writesSent()).To(Equal(2))
	})

	It("it is not Synced while a suspended item leaves the Secret behind", func() {
		t.Add("Backups", standin.NewItem("loop", "password", one))
		t.item("loop", "itemPath: op://Backups/loop")
		t.push("loop", "loop", "adopt: true, secretName: loop")
		t.expectPush("loop", opv1.ReasonSynced)
		edit(t, "loop", func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
		t.expectReason("loop", opv1.ReasonSynced, "suspended")
		t.Set("Backups", "loop", "password", two)
		t.expectPush("loop", opv1.ReasonItemEdited, "is suspended")
		t.runPushAdvice("loop")
		t.expectPush("loop", opv1.ReasonSynced)
		Expect([]data{t.data("loop"), t.stored("loop")}).To(HaveEach(data{"password": two}))
	})

	It("it adopts no item of another namespace's push that is away", func() {
		t.Add("Backups", tagged("db", []string{"kubernetes/elsewhere/db"}, "a", two))
		t.push("db", "db", "adopt: true, secretName: db")
		t.expectPush("db", opv1.ReasonItemConflict, "kubernetes/elsewhere/db", "remove its tag")
		Expect(t.writesSent()).To(BeZero())
		t.Edit("Backups", "db", func(i *standin.Item) { i.Tags = nil })
		t.expectPush("db", opv1.ReasonSynced)
	})

	It("it patches a Login, or says why it cannot, and so keeps its passkey", func() {
		login := standin.NewItem("db", "a", "")
		login.Passkey = true
		t.Add("Backups", login)
		t.SetWrites(standin.Writes{OnlyReplaces: true})
		t.push("db", "db", "adopt: true, secretName: db, tags: [backup]")
		t.expectPush("db", opv1.ReasonInvalidSecret, "refuses the write", `"a", "b"`)
		t.SetWrites(standin.Writes{})
		t.refreshPush("db", "1")
		t.expectPush("db", opv1.ReasonSynced)
		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Tags = []string{"more"} })
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.Titled("Backups", "db")).To(ConsistOf(And(HaveField("Passkey", true), HaveField("Tags", HaveLen(3)))))
		Expect(t.stored("db")).To(Equal(data{"a": one, "b": one}))

		t.Add("Backups", standin.Item{Title: "odd", Category: "LOGIN", Fields: []standin.Field{{ID: "x/y", Label: "a"}}})
		t.push("odd", "odd", "adopt: true, secretName: db")
		t.expectPush("odd", opv1.ReasonItemConflict, "passkey")
	})

	It("it names a field whose type refuses the value, and does not try again", func() {
		t.Add("Backups", standin.Item{Title: "db", Category: "CREDIT_CARD", Fields: []standin.Field{{Label: "a", Type: "MONTH_YEAR", Value: "202401"}}})
		t.store("db", "a", "01/2025")
		t.push("db", "db", "adopt: true, secretName: db")
		t.expectPush("db", opv1.ReasonInvalidSecret, `field "a"`, "YYYYMM")
		t.polls(5)
		Expect(t.writesSent()).To(Equal(1))
		t.store("db", "a", "202501")
		t.expectPush("db", opv1.ReasonSynced)
	})

	It("it reports an older item with its title", func() {
		t.push("db", "db", "secretName: db")
		t.expectPush("db", opv1.ReasonSynced)
		older := t.Add("Backups", standin.Item{Title: "db", CreatedAt: time.Now().Add(-time.Hour)})
		t.expectPush("db", opv1.ReasonItemConflict, older.ID, "readers may get it")
		t.Delete("Backups", older.ID)
		t.expectPush("db", opv1.ReasonSynced)
	})
})

var _ = Describe("A push that is created again", func() {
	var password string
	BeforeEach(func() {
		t.writable("")
		w.start()
		t.push("db", "db", generateOne)
		t.item("db", "deletionPolicy: Retain, data: {password: op://Backups/db/generated}")
		t.expectPush("db", opv1.ReasonSynced)
		password = t.stored("db")["generated"]
		t.expectPassword(password)
	})

	It("finds its retitled item by the tag, but a new path still gets a new item", func() {
		t.Edit("Backups", "db", func(i *standin.Item) { i.Title = "renamed" })
		t.recreatePush("db", generateOne)
		t.expectPush("db", opv1.ReasonSynced, `now titled "renamed"`)
		Expect(t.writesSent()).To(Equal(1))
		Expect(t.data("db")).To(Equal(data{"password": password}))

		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.ItemPath = "op://Backups/second" })
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("second")).To(HaveKey("generated"))
		t.recreatePush("third", generateOne)
		t.expectPush("db", opv1.ReasonItemConflict, `"renamed"`, `"second"`)
	})

	It("makes no new password for a field that was relabelled, while a Secret holds values from the item", func() {
		t.Edit("Backups", "db", func(i *standin.Item) { i.Fields[0].Label = "DB password" })
		t.expectPush("db", opv1.ReasonItemEdited)
		t.recreatePush("db", generateOne)
		t.expectPush("db", opv1.ReasonItemEdited)
		Expect(t.writesSent()).To(Equal(1))
		Expect(t.data("db")).To(Equal(data{"password": password}))
	})

	It("copies no Secret to an item of another title, which may be another cluster's", func() {
		create(testbed.NewSecret(t.ns, "copied", "a", one))
		t.recreatePush("staging", "secretName: copied, "+generateOne)
		t.expectPush("db", opv1.ReasonItemConflict, "set spec.itemPath")
		t.recreatePush("staging", "secretName: copied")
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.stored("staging")).To(HaveKeyWithValue("a", one))
		Expect(t.stored("db")).NotTo(HaveKey("a"))
	})

	DescribeTable("makes no new password for a Secret that holds one, until a refresh", func(withReader bool) {
		if !withReader {
			remove(get[opv1.OnePasswordItem](t, "db"))
		}
		t.Edit("Backups", "db", func(i *standin.Item) { i.State = "ARCHIVED" })
		t.expectPush("db", opv1.ReasonItemNotFound)
		t.recreatePush("db", generateOne)
		t.expectPush("db", opv1.ReasonItemNotFound, `Secret "db"`)
		t.polls(5)
		Expect(t.writesSent()).To(Equal(1))
		if withReader {
			t.push("unrelated", "unrelated", generateOne)
			t.expectPush("unrelated", opv1.ReasonSynced)
		}
		t.runPushAdvice("db")
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.Titled("Backups", "db")).To(HaveLen(2))
	}, Entry("that is synced", true), Entry("that is retained", false))

	It("does not replace a value that an earlier process has generated, and that does not show yet", func() {
		const both = "generate: {generated: {}, second: {}}"
		t.SetWrites(standin.Writes{ShowsAfter: w.timing.WriteWait * 3 / 4})
		edit(t, "db", func(p *opv1.OnePasswordPush) { p.Spec.Generate["second"] = opv1.Recipe{} })
		Eventually(t.Written).Should(HaveLen(2))
		w.stop()
		t.recreatePush("db", both)
		w.start()
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.Written()).To(HaveLen(2))
	})
})

var _ = Describe("A push whose first write does not show yet", func() {
	It("writes again only for a refresh that follows the report, whatever its message says", func() {
		t.writable("")
		t.SetWrites(standin.Writes{ShowsAfter: time.Hour})
		t.push("db", "db", generateOne)
		w.start()
		Eventually(t.Written).Should(HaveLen(1))
		refresh := func(value string) {
			edit(t, "db", func(p *opv1.OnePasswordPush) { annotate(p, opv1.AnnotationRefresh, value) })
		}
		refresh("too early")
		t.expectPush("db", opv1.ReasonConnectUnavailable, "does not show it")
		Consistently(t.Written, 2*w.timing.WriteWait).Should(HaveLen(1))
		w.intercept(only(requests(http.MethodPut, "/onepasswordpushes/db/status"), cutOff))
		push := get[opv1.OnePasswordPush](t, "db")
		push.Status.Conditions[0].Message = "in other words"
		Expect(k8s.Status().Update(ctx, push)).To(Succeed())
		refresh("after the report")
		w.intercept(nil)
		Eventually(t.Written).Should(HaveLen(2))
	})

	It("and that is created again across a restart lets one password reach the Secret, and reports a duplicate", func() {
		t.writable("")
		t.SetWrites(standin.Writes{ShowsAfter: time.Hour})
		t.push("db", "db", generateOne)
		t.item("db", "data: {password: op://Backups/db/generated}")
		w.start()
		Eventually(t.Written).Should(HaveLen(1))
		w.stop()
		t.recreatePush("db", generateOne)
		w.start()
		Eventually(t.Written).Should(HaveLen(2))
		// An edit makes every write show.
		t.Set("Prod", "db", "password", two)
		t.expectPush("db", opv1.ReasonItemConflict, t.Written()[0].ID)
		t.expectPassword(t.Written()[0].Get("generated"))
		Expect(get[corev1.Secret](t, "db").Annotations[opv1.AnnotationRevision]).To(HavePrefix("1@"))

		t.Delete("Backups", t.Written()[1].ID)
		t.expectPush("db", opv1.ReasonItemNotFound)
		t.runPushAdvice("db")
		t.expectPush("db", opv1.ReasonSynced)
		Expect(t.Written()).To(HaveLen(2))
	})
})
