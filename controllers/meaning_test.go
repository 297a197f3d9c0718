package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"encoding/base64"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("A path keeps its meaning", func() {
	DescribeTable("when a SecretsCluster default appears, until that gives the same data", func(shared bool) {
		host, more := t, ""
		if shared {
			host, more = w.newHome(), sharedWith(t.ns)
		}
		first, second := accountWith(one), accountWith(two)
		web := t.app("Deployment", "web", optIn, usesDB)
		host.external("payments", first, more)
		w.start()
		t.syncDB()
		host.external("default", second, more)
		t.expectReason("db", opv1.ReasonSynced, `stays with`, `"payments"`)
		w.start()
		t.refreshDB("routine")
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.DeletionPolicy = opv1.DeletionPolicyRetain })
		t.expectReason("db", opv1.ReasonSynced, `stays with`)
		Expect(t.data("db")).To(Equal(data{"password": one}))

		second.Set("Prod", "db", "password", one)
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status", And(HaveField("SecretsCluster", "default"), HaveField("Revision", HavePrefix("1@")))))
		Expect(web.rollouts()).To(BeZero())
		second.Set("Prod", "db", "password", three)
		t.expectPassword(three)
	}, Entry("in the namespace", false), Entry("that is shared", true))

	It("for a recreated item, by the record on its retained Secret", func() {
		t.external("payments", t.Account, "")
		w.start()
		t.item("db", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "db"))
		t.external("default", accountWith(two), "")
		t.syncDB()
		t.rotate(three)
		t.expectReason("db", opv1.ReasonSynced, "stays with")
		t.runAdvice("db")
		t.expectPassword(two)
	})

	It("for a CreateOnce item and a push that come a moment before their namespace's SecretsCluster", func() {
		home := w.newHome()
		home.Set("Prod", "db", "password", two)
		home.writable(sharedWith(t.ns))
		w.timing.SourceWait = time.Minute
		w.start()
		t.item("db", "writePolicy: CreateOnce, itemPath: "+dbPath)
		t.push("new", "new", generateOne)
		t.expectReason("db", opv1.ReasonSourceNotReady, "waiting")
		t.expectPush("new", opv1.ReasonSourceNotFound, "only if it names it")
		t.writable("")
		t.expectPassword(one)
		t.expectPush("new", opv1.ReasonSynced)
		Expect([]int{home.writesSent(), t.writesSent()}).To(Equal([]int{0, 1}))
	})

	It("and a CreateOnce item uses the shared source once it has waited", func() {
		w.startShared()
		t.item("db", "writePolicy: CreateOnce, itemPath: "+dbPath)
		t.expectPassword(one)
	})

	DescribeTable("beside a looser or older match, until a refresh", func(title string, age time.Duration, lose func(*standin.Item)) {
		w.startShared()
		t.syncDB()
		other := standin.NewItem(title, "password", two)
		other.CreatedAt = time.Now().Add(-age)
		other = t.Add("Prod", other)
		t.Set("Prod", t.db.ID, "password", three)
		t.expectPassword(three)
		t.settle()
		w.stop()
		t.Edit("Prod", t.db.ID, lose)
		w.start()
		t.expectReason("db", opv1.ReasonItemNotFound, other.ID)
		Expect(t.data("db")).To(HaveKeyWithValue("password", three))
		t.runAdvice("db")
		t.expectPassword(two)
	},
		Entry("when its item is retitled", "DB", time.Duration(0), func(i *standin.Item) { i.Title = "former" }),
		Entry("when its item is archived", "db", time.Hour, func(i *standin.Item) { i.State = "ARCHIVED" }),
	)
})

var _ = Describe("A refresh", func() {
	BeforeEach(func() { w.startShared() })

	It("that has ended in a failure does not let the path move later", func() {
		t.item("db", "data: {password: op://Prod/db/password}")
		t.expectReason("db", opv1.ReasonSynced)
		t.Add("Prod", standin.NewItem("DB", "password", two))
		t.Set("Prod", t.db.ID, "password", "")
		t.expectReason("db", opv1.ReasonFieldNotFound)
		t.refreshDB("1")
		t.Edit("Prod", t.db.ID, func(i *standin.Item) { i.State = "ARCHIVED" })
		t.expectReason("db", opv1.ReasonItemNotFound)
		Expect(t.data("db")).To(Equal(data{"password": one}))
	})

	It("creates a deleted TLS Secret with values that are no key pair, once that was reported", func() {
		t.Add("Prod", standin.NewItem("tls", "tls.crt", "first", "tls.key", "k"))
		create(t.manifest(opv1.KindOnePasswordItem, "tls", "type: kubernetes.io/tls, spec: {itemPath: op://Prod/tls}"))
		t.expectReason("tls", opv1.ReasonSynced)
		w.stop()
		t.Set("Prod", "tls", "tls.crt", "second")
		remove(get[corev1.Secret](t, "tls"))
		w.start()
		t.expectReason("tls", opv1.ReasonInvalidSecret, "not created again")
		t.runAdvice("tls")
		Eventually(t.data).WithArguments("tls").Should(HaveKeyWithValue("tls.crt", "second"))
	})
})

var _ = Describe("An item that writes the token of its own SecretsCluster", func() {
	It("tries each new token first", func() {
		t.Add("Prod", standin.NewItem("Connect", "token", t.Token))
		t.external("main", t.Account, "")
		w.start()
		t.item("main-token", "adopt: true, itemPath: op://Prod/Connect")
		t.expectReason("main-token", opv1.ReasonSynced)
		next := standin.NewToken(time.Time{})
		for _, c := range []struct{ token, cause string }{{"not a token", "holds spaces"}, {w.connect.NewAccount().Token, "does not see the vault"}, {next, "401"}} {
			t.Set("Prod", "Connect", "token", c.token)
			t.expectReason("main-token", opv1.ReasonInvalidSecret, c.cause)
			Expect(t.data("main-token")).To(Equal(data{"token": t.Token}))
		}
		w.connect.Grant(next, t.Account)
		Eventually(t.data).WithArguments("main-token").Should(Equal(data{"token": next}))
		t.expectReason("main-token", opv1.ReasonSynced)
	})
})

var _ = Describe("The operator removes only what it put there:", func() {
	BeforeEach(func() { w.startShared() })

	DescribeTable("a retained Secret keeps its data from the next item", func(name string) {
		t.Add("Prod", standin.NewItem("other", "password", two))
		t.item("db", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "db"))
		t.item(name, "secretName: db, itemPath: op://Prod/other")
		t.expectReason(name, opv1.ReasonSecretConflict, "was retained", `other values under "password"`)
		Expect(t.data("db")).To(Equal(data{"username": "app", "password": one}))
		t.runAdvice(name)
		t.expectPassword(two)
		Expect(get[corev1.Secret](t, "db").OwnerReferences).To(BeEmpty())
	}, Entry("of another name", "next"), Entry("of the same name", "db"))

	It("a hand-over counts once", func() {
		t.Add("Prod", standin.NewItem("other", "password", two))
		create(testbed.NewSecret(t.ns, "db", "x", "y"))
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSecretConflict)
		t.runAdvice("db")
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "db"))
		t.item("db", "itemPath: op://Prod/other")
		t.expectReason("db", opv1.ReasonSecretConflict, "was retained")
		t.runAdvice("db")
		t.expectPassword(two)
	})

	DescribeTable("a retained Secret takes only later edits from the same 1Password item", func(spec string, meanwhile func(), reason string) {
		t.item("db", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		w.stop()
		remove(get[opv1.OnePasswordItem](t, "db"))
		meanwhile()
		w.start()
		t.item("db", spec)
		t.expectReason("db", reason)
		t.expectPassword(two)
	},
		Entry("an edit in 1Password", "itemPath: "+dbPath, func() { t.Set("Prod", "db", "password", two) }, opv1.ReasonSynced),
		Entry("an edit by hand", "itemPath: "+dbPath, func() { t.store("db", "password", two) }, opv1.ReasonSecretConflict),
		Entry("fewer keys", "data: {username: op://Prod/db/username}", func() {
			t.store("db", "password", two)
			t.Set("Prod", "db", "password", three)
		}, opv1.ReasonSecretConflict),
	)

	It("a Secret that was made by hand in place of the item's own counts as adopted", func() {
		t.syncDB()
		w.stop()
		remove(get[corev1.Secret](t, "db"))
		create(testbed.NewSecret(t.ns, "db", "username", "app", "password", one))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Adopt = true })
		w.start()
		t.expectReason("db", opv1.ReasonSynced)
		Expect(get[corev1.Secret](t, "db").OwnerReferences).To(BeEmpty())
	})

	It("a merged key stays the item's when it rotates while another writer changes another key", func() {
		t.theirs("db", "host", "theirs")
		t.item("db", "writePolicy: Merge, data: {password: op://Prod/db/password, user: op://Prod/db/username}")
		t.expectReason("db", opv1.ReasonSynced)
		w.stop()
		t.store("db", "user", "theirs")
		t.Set("Prod", "db", "password", two)
		w.start()
		t.expectPassword(two)
		editDB(func(i *opv1.OnePasswordItem) { delete(i.Spec.Data, "password") })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"host": "theirs", "user": "app"}))
	})

	It("a Secret that had no owner outlives the item, unless Delete is written out", func() {
		create(testbed.NewSecret(t.ns, "db", "username", "app", "password", one))
		t.item("db", "adopt: true, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		edit(t, "db", func(s *corev1.Secret) { s.Annotations = nil })
		t.rotate(two)
		Expect(get[corev1.Secret](t, "db").OwnerReferences).To(BeEmpty())

		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "new" })
		t.expectReason("db", opv1.ReasonSynced)
		Expect(t.data("db")).To(HaveKeyWithValue("password", two))
		Expect(get[corev1.Secret](t, "new").OwnerReferences).To(HaveLen(1), "the operator has created that one")
		editDB(func(i *opv1.OnePasswordItem) {
			i.Spec.SecretName, i.Spec.DeletionPolicy = "", opv1.DeletionPolicyDelete
		})
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "db"))
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
	})

	It("a merged key that another writer has set stays when the item drops it", onEnvtest, func() {
		const password = "op://Prod/db/password"
		t.theirs("db", "before", "theirs")
		t.item("db", "writePolicy: Merge, data: {before: "+password+", changed: "+password+", applied: "+password+", own: "+password+", last: "+password+"}")
		t.expectReason("db", opv1.ReasonSynced)
		t.store("db", "changed", "theirs")
		Eventually(t.data).WithArguments("db").Should(HaveKeyWithValue("changed", one))
		Expect(plane.Kubectl("{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {applied: "+base64.StdEncoding.EncodeToString([]byte(one))+"}}",
			"apply", "--server-side", "--field-manager=other", "-n", t.ns, "-f", "-")).Error().NotTo(HaveOccurred())
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Data = map[string]opv1.FieldSelector{"last": password} })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"before": one, "changed": one, "applied": one, "last": one}))
	})
})
