package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// theirs creates someone else's Secret "db", which allows some items to merge.
func (n *tenant) theirs(allowMerge string, keysAndValues ...string) {
	GinkgoHelper()
	secret := testbed.NewSecret(n.ns, "db", keysAndValues...)
	secret.Labels = map[string]string{"app.kubernetes.io/managed-by": "Helm"}
	if allowMerge != "" {
		annotate(secret, opv1.AnnotationAllowMerge, allowMerge)
	}
	create(secret)
}

func setPolicy(policy opv1.WritePolicy) {
	GinkgoHelper()
	editDB(func(i *opv1.OnePasswordItem) { i.Spec.WritePolicy = policy })
}

const mergePassword = "writePolicy: Merge, data: {password: op://Prod/db/password}"

var _ = Describe("writePolicy: Merge", func() {
	BeforeEach(func() { w.startShared() })

	It("writes, repairs and removes only its own keys, once the Secret allows it", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		t.theirs("", "host", "db.example", "password", "initial")
		t.item("db", "writePolicy: Merge, itemPath: "+dbPath+", template: {labels: {ours: x}}")
		t.expectReason("db", opv1.ReasonSecretConflict, "does not allow", "spec.secretName")
		Expect(t.data("db")).To(HaveKeyWithValue("password", "initial"))
		t.runAdvice("db")
		t.expectReason("db", opv1.ReasonSynced)
		Expect(t.data("db")).To(Equal(data{"host": "db.example", "username": "app", "password": one}))
		Eventually(web.rollouts).Should(BeEquivalentTo(1), "a live Secret has changed")
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("OwnerReferences", BeEmpty()),
			HaveField("Labels", Equal(data{"app.kubernetes.io/managed-by": "Helm", "ours": "x"}))))

		By("not fighting a writer of other keys")
		Expect(writesDuring(func() {
			t.rivalForSecret("db")
			Eventually(t.data).WithArguments("db").Should(HaveKey(rivalKey))
			t.polls(3)
		})).NotTo(ContainElement("update secrets db"))
		t.store("db", "password", "edited")
		t.expectPassword(one)
		w.start()
		t.Edit("Prod", "db", func(i *standin.Item) { i.Fields = i.Fields[1:] })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"host": "db.example", rivalKey: "x", "password": one}))
		Eventually(web.rollouts).Should(BeEquivalentTo(2))

		By("stopping when the permission is withdrawn")
		edit(t, "db", func(s *corev1.Secret) { delete(s.Annotations, opv1.AnnotationAllowMerge) })
		t.expectReason("db", opv1.ReasonSecretConflict)
		remove(get[opv1.OnePasswordItem](t, "db"))
		Consistently(t.data).WithArguments("db").Should(HaveLen(3))
		Expect(web.rollouts()).To(BeEquivalentTo(2))
	})

	It("puts its keys back, with no rollout, after another tool replaced the Secret", func() {
		t.theirs("db", "host", "a")
		t.item("db", mergePassword)
		t.expectReason("db", opv1.ReasonSynced)
		revision := get[opv1.OnePasswordItem](t, "db").Status.Revision
		edit(t, "db", func(s *corev1.Secret) {
			s.Annotations, s.Data = data{opv1.AnnotationAllowMerge: "db"}, map[string][]byte{"host": []byte("b")}
		})
		Eventually(t.data).WithArguments("db").Should(Equal(data{"host": "b", "password": one}))
		Consistently(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.Revision", revision))
	})

	It("lets several items share a Secret, but not a key", func() {
		web := t.app("Deployment", "web", optIn, usesDB)
		t.Add("Prod", standin.NewItem("mail", "password", three))
		t.item("db", mergePassword)
		t.expectReason("db", opv1.ReasonSynced)
		t.item("mail", "secretName: db, writePolicy: Merge, itemPath: op://Prod/mail")
		t.expectReason("mail", opv1.ReasonSecretConflict, "does not allow")
		t.runAdvice("mail")
		t.expectReason("mail", opv1.ReasonSecretConflict, `the keys "password" from OnePasswordItem "db"`)
		edit(t, "mail", func(i *opv1.OnePasswordItem) { i.Spec.Data = map[string]opv1.FieldSelector{"mail": "password"} })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": one, "mail": three}))
		Eventually(web.rollouts).Should(BeEquivalentTo(1))
		t.rotate(two)
		Eventually(web.rollouts).Should(BeEquivalentTo(2))

		By("putting both parts back after a deletion, and writing nothing after a restart")
		remove(get[corev1.Secret](t, "db"))
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": two, "mail": three}))
		for _, name := range []string{"db", "mail"} {
			t.expectReason(name, opv1.ReasonSynced)
			Eventually(now[opv1.OnePasswordItem](t, name)).Should(HaveField("Status.PendingRollouts", BeEmpty()))
		}
		Expect(withoutEvents(writesDuring(func() { w.start(); t.awaitChecked(); t.polls(3) }))).To(BeEmpty())
		Expect(web.rollouts()).To(BeEquivalentTo(2))

		By("passing a key on once its item is gone")
		t.item("late", "secretName: db, writePolicy: Merge, data: {mail: op://Prod/db/username}")
		edit(t, "db", func(s *corev1.Secret) { annotate(s, opv1.AnnotationAllowMerge, "db, mail\nlate") })
		t.expectReason("late", opv1.ReasonSecretConflict, `"mail"`)
		remove(get[opv1.OnePasswordItem](t, "mail"))
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": two, "mail": "app"}))
	})

	It("keeps the Secret's type, and leaves it to others to add the keys that it needs", func() {
		secret := testbed.NewSecret(t.ns, "db", "tls.crt", "c", "tls.key", "k")
		secret.Type, secret.Annotations = corev1.SecretTypeTLS, data{opv1.AnnotationAllowMerge: "db,typed"}
		create(secret, t.manifest(opv1.KindOnePasswordItem, "typed", "type: Opaque, spec: {secretName: db, "+mergePassword+"}"))
		t.expectReason("typed", opv1.ReasonSecretConflict, "kubernetes.io/tls")
		t.item("db", mergePassword)
		t.expectPassword(one)
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", secret.UID), HaveField("Type", corev1.SecretTypeTLS)))

		By("not putting it back with another type")
		t.expectReason("db", opv1.ReasonSynced)
		// Until the operator has seen it go, the other item would create the Secret.
		conflicts := func() float64 { return w.metric("items")["false,"+opv1.ReasonSecretConflict] }
		Eventually(conflicts).Should(BeEquivalentTo(1))
		remove(get[opv1.OnePasswordItem](t, "typed"))
		Eventually(conflicts).Should(BeZero())
		remove(secret)
		t.expectReason("db", opv1.ReasonInvalidSecret, "waits for its other writer", "tls.crt")
		Expect(t.data("db")).To(BeNil())
	})

	It("does not take a deleted Secret from the item that syncs it", func() {
		t.syncDB()
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[corev1.Secret](t, "db"))
		for name, spec := range map[string]string{"merging": mergePassword, "once": "writePolicy: CreateOnce, itemPath: " + dbPath} {
			t.item(name, "secretName: db, "+spec)
			t.expectReason(name, opv1.ReasonSecretConflict, `belongs to OnePasswordItem "db"`)
		}
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = false })
		Eventually(t.data).WithArguments("db").Should(HaveLen(2))
		t.expectReason("once", opv1.ReasonSynced)
	})
})

var _ = Describe("writePolicy: CreateOnce", func() {
	It("restores a Secret, leaves it to its renewer, and needs no Connect while it exists", func() {
		w.startShared()
		t.item("db", "writePolicy: CreateOnce, template: {labels: {ours: x}}, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced, "CreateOnce")
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("Labels", HaveKey("ours"))))
		Expect(writesDuring(func() {
			edit(t, "db", func(s *corev1.Secret) { s.Labels, s.Data["password"] = nil, []byte("renewed") })
			t.Set("Prod", "db", "password", two)
			t.polls(3)
			w.settings.Shared = nil
			w.start()
			t.awaitChecked()
			Consistently(now[opv1.OnePasswordItem](t, "db")).Should(haveCondition(opv1.ConditionReady, metav1.ConditionTrue))
		})).NotTo(ContainElement(HaveSuffix("secrets db")))

		w.startShared()
		remove(get[corev1.Secret](t, "db"))
		t.expectPassword(two)
		remove(get[opv1.OnePasswordItem](t, "db"))
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", two))
	})

	It("does not touch a Secret that was there before, and creates an immutable one on request", func() {
		t.theirs("", "password", "theirs")
		version := get[corev1.Secret](t, "db").ResourceVersion
		w.start()
		t.external("main", t.Account, "")
		t.item("db", "writePolicy: CreateOnce, immutable: true, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(version))
		remove(get[corev1.Secret](t, "db"))
		t.expectPassword(one)
		Expect(get[corev1.Secret](t, "db").Immutable).To(HaveValue(BeTrue()))
	})
})

var _ = Describe("A change of writePolicy", func() {
	const sync, merge, once = opv1.WritePolicySync, opv1.WritePolicyMerge, opv1.WritePolicyCreateOnce
	var web app
	BeforeEach(func() {
		web = t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
		t.syncDB()
	})

	It("keeps the Secret and its data, and rolls nothing, between any two policies", func() {
		before := get[corev1.Secret](t, "db")
		for _, policy := range []opv1.WritePolicy{merge, once, sync, once, merge, sync} {
			setPolicy(policy)
			t.expectReason("db", opv1.ReasonSynced)
			secret := get[corev1.Secret](t, "db")
			Expect(secret).To(And(HaveField("UID", before.UID), HaveField("Data", before.Data)), "under %s", policy)
			Expect(secret.OwnerReferences).To(HaveLen(map[opv1.WritePolicy]int{sync: 1}[policy]), "under %s", policy)
		}
		Expect(get[corev1.Secret](t, "db").Annotations).To(Equal(before.Annotations))
		t.expectRollouts(map[app]int64{web: 0})
	})

	It("catches up with 1Password after CreateOnce, where nobody has changed the Secret", func() {
		setPolicy(once)
		t.expectReason("db", opv1.ReasonSynced)
		t.Set("Prod", "db", "password", two)
		setPolicy(sync)
		t.expectPassword(two)
		t.expectRollouts(map[app]int64{web: 1})
	})

	DescribeTable("waits for the user's word where it would lose what others wrote", func(from, to opv1.WritePolicy, key string) {
		setPolicy(from)
		t.expectReason("db", opv1.ReasonSynced)
		t.store("db", key, "theirs")
		setPolicy(to)
		t.expectReason("db", opv1.ReasonSecretConflict, `did not write, under "`+key+`"`)
		Expect(t.data("db")).To(HaveKeyWithValue(key, "theirs"))
		t.runAdvice("db")
		Eventually(t.data).WithArguments("db").Should(Equal(data{"username": "app", "password": one}))
		if to == sync {
			t.expectRollouts(map[app]int64{web: 1})
		}
	},
		Entry("from Merge to Sync", merge, sync, "extra"),
		Entry("from CreateOnce to Sync", once, sync, "password"),
		Entry("from CreateOnce to Merge", once, merge, "password"),
	)

	It("takes the owner reference away in an outage too, and then keeps what others add", func() {
		t.Break(standin.Fault{How: standin.Drop})
		w.start()
		setPolicy(merge)
		Eventually(now[corev1.Secret](t, "db")).Should(HaveField("OwnerReferences", BeEmpty()))
		t.store("db", "extra", "theirs")
		t.Set("Prod", "db", "password", two)
		setPolicy(sync)
		t.Heal()
		t.expectReason("db", opv1.ReasonSecretConflict, `"extra"`)
		setPolicy(merge)
		Eventually(t.data).WithArguments("db").Should(Equal(data{"username": "app", "password": two, "extra": "theirs"}))
	})

	It("does not take a value for its own that was renewed under CreateOnce, after an earlier Merge", func() {
		for _, policy := range []opv1.WritePolicy{merge, once} {
			setPolicy(policy)
			t.expectReason("db", opv1.ReasonSynced)
		}
		t.store("db", "password", "renewed")
		for _, policy := range []opv1.WritePolicy{merge, sync} {
			setPolicy(policy)
			t.expectReason("db", opv1.ReasonSecretConflict, `did not write, under "password"`)
		}
	})
})
