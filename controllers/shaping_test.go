package controllers_test

import (
	"bytes"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("Shaping a Secret", func() {
	BeforeEach(func() { w.startShared() })

	It("follows every referenced item, and writes only when all are read", func() {
		t.item("app", `data: {A: '"op://Prod/db/password"'}, template: {data: {B: 'key={{ op://Payments/Stripe/secret key }}'}}`)
		t.expectReason("app", opv1.ReasonVaultNotFound, "Payments")
		Expect(t.data("app")).To(BeNil())
		t.Add("Payments", standin.NewItem("Stripe", "secret key", two))
		Eventually(t.data).WithArguments("app").Should(Equal(data{"A": one, "B": "key=" + two}))
		t.Set("Payments", "Stripe", "secret key", three)
		Eventually(t.data).WithArguments("app").Should(Equal(data{"A": one, "B": "key=" + three}))

		t.Delete("Payments", "Stripe")
		t.expectReason("app", opv1.ReasonItemNotFound)
		t.Set("Prod", "db", "password", two)
		Consistently(t.data).WithArguments("app").Should(Equal(data{"A": one, "B": "key=" + three}))
	})

	It("handles one label in two sections (op#83)", func() {
		t.Add("Prod", standin.Item{Title: "two", Sections: []standin.Section{{ID: "s1", Label: "a"}, {ID: "s2", Label: "b"}},
			Fields: []standin.Field{{Label: "password", Value: one, Section: standin.Section{ID: "s1"}}, {Label: "password", Value: two, Section: standin.Section{ID: "s2"}}}})
		t.item("whole", "itemPath: op://Prod/two")
		t.item("picked", "itemPath: op://Prod/two, data: {x: a/password}")
		t.item("vague", "itemPath: op://Prod/two, data: {x: password}")
		Eventually(t.data).WithArguments("whole").Should(Equal(data{"password": two}))
		t.expectEvent(`Warning .*/whole: several fields give the key "password"`)
		Eventually(t.data).WithArguments("picked").Should(Equal(data{"x": one}))
		t.expectReason("vague", opv1.ReasonFieldAmbiguous, `"a/password", "b/password"`)
		t.Edit("Prod", "two", func(i *standin.Item) { i.Fields = append(i.Fields, standin.Field{Label: "password", Value: three}) })
		Eventually(t.data).WithArguments("vague").Should(Equal(data{"x": three}))
	})

	It("keeps the Secret when its template breaks, and says where", func() {
		t.syncDB()
		for template, want := range map[string]string{
			"a\n {{ .Fields.pasword }}": `template.data[k]: line 2`, "{{ range 99999999999 }}{{ end }}": "steps", "{{ range .Fields.password }}{{ end }}": "range needs",
		} {
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Template = &opv1.SecretTemplate{Data: data{"k": template}} })
			t.expectReason("db", opv1.ReasonTemplateError, want)
		}
		Expect(t.data("db")).To(Equal(data{"username": "app", "password": one}))
	})

	It("keeps empty values where the operator or the item says so", func() {
		t.Set("Prod", "db", "notes", "")
		w.settings.AllowEmptyValues = true
		w.start()
		t.syncDB()
		Expect(t.data("db")).To(HaveKeyWithValue("notes", ""))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.AllowEmptyValues = new(false) })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"username": "app", "password": one}))
	})

	It("gives empty keys with includeEmptyKeys, but empties none", func() {
		t.Set("Prod", "db", "notes", "")
		w.settings.AllowEmptyValues = true
		w.start()
		t.item("db", "includeEmptyKeys: true, includeAllFields: true, data: {picked: notes}, itemPath: "+dbPath)
		Eventually(t.data).WithArguments("db").Should(Equal(data{"username": "app", "password": one, "notes": "", "picked": ""}))
		t.Set("Prod", "db", "password", "")
		t.expectReason("db", opv1.ReasonFieldNotFound, `"password" would lose`)
		Expect(t.data("db")).To(HaveKeyWithValue("password", one))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.AllowEmptyValues = new(true) })
		t.expectPassword("")
	})

	It("warns of a reference that a template leaves as text", func() {
		t.item("bare", `template: {data: {k: "op://Prod/db/password"}}`)
		t.item("quoted", `template: {data: {k: '{{ "op://Prod/db/password" }}'}}`)
		t.expectEvent("Warning .*/bare: .*stays as it is")
		t.expectEvent("Warning .*/quoted: .*stays as it is")
	})

	It("warns that annotations are not templates", func() {
		t.item("db", `itemPath: op://Prod/db, template: {annotations: {user: "{{ .Fields.username }}"}}`)
		t.expectEvent("Warning .*/db: .*annotations are not templates")
		Expect(get[corev1.Secret](t, "db").Annotations).To(HaveKeyWithValue("user", "{{ .Fields.username }}"))
	})

	It("refuses an oversized file without downloading it, and downloads only what it needs", func() {
		t.Edit("Prod", "db", func(i *standin.Item) {
			i.Files = []standin.File{{Name: "big.bin", Content: bytes.Repeat([]byte("x"), 1<<20+1)}, {Name: "small", Content: []byte(two)}}
		})
		t.item("big", "itemPath: op://Prod/db, data: {k: big.bin}")
		t.expectReason("big", opv1.ReasonInvalidSecret, "big.bin", "1 MiB")
		Expect(t.Requests()[standin.GetFile]).To(BeZero())
		t.item("small", `itemPath: op://Prod/db, template: {data: {k: "{{ .Files.small }}"}}`)
		Eventually(t.data).WithArguments("small").Should(Equal(data{"k": two}))
		Expect(t.Requests()[standin.GetFile]).To(Equal(1))
	})

	It("removes the metadata that it set and is no longer asked for, and keeps others' (op#144)", func() {
		t.item("db", `itemPath: op://Prod/db, template: {labels: {a: "1", b: "2"}, annotations: {c: "3", d: "4"}}`)
		t.expectReason("db", opv1.ReasonSynced)
		edit(t, "db", func(s *corev1.Secret) {
			s.Labels["theirs"], s.Annotations["theirs"], s.Labels["a"] = "x", "y", "changed"
		})
		w.stop()
		editDB(func(i *opv1.OnePasswordItem) {
			delete(i.Spec.Template.Labels, "b")
			delete(i.Spec.Template.Annotations, "d")
		})
		w.start()
		Eventually(now[corev1.Secret](t, "db")).Should(And(HaveField("Labels", data{"a": "1", "theirs": "x"}),
			HaveField("Annotations", And(HaveKey("c"), HaveKey("theirs"), Not(HaveKey("d"))))))
	})

	It("propagates by glob and by flag, and tracking keys only by name", func() {
		w.settings.Propagate.Annotations = []string{"*"}
		w.start()
		item := testbed.NewItem(t.ns, "db", dbPath)
		item.Labels = data{"team": "a", "example.com/tier": "1", "other": "x", "app.kubernetes.io/instance": "i", "app.kubernetes.io/managed-by": "Helm"}
		item.Annotations = data{"note": "x", "argocd.argoproj.io/tracking-id": "id", opv1.AnnotationOwner: "someone"}
		item.Spec.Propagate = &opv1.Propagation{Labels: []string{"team", "ex*", "app.*", "app.kubernetes.io/instance"}}
		create(item)
		Expect(get[corev1.Secret](t, "db")).To(And(
			HaveField("Labels", data{"team": "a", "example.com/tier": "1", "app.kubernetes.io/instance": "i"}),
			HaveField("Annotations", And(HaveKey("note"), Not(HaveKey("argocd.argoproj.io/tracking-id")), HaveKeyWithValue(opv1.AnnotationOwner, "db")))))
		editDB(func(i *opv1.OnePasswordItem) { i.Labels = data{"team": "b"} })
		Eventually(now[corev1.Secret](t, "db")).Should(HaveField("Labels", data{"team": "b"}))
	})

	Context("with another type", func() {
		const tls = string(corev1.SecretTypeTLS)
		var before *corev1.Secret
		BeforeEach(func() {
			t.Edit("Prod", "db", func(i *standin.Item) { i.Set("tls.crt", one); i.Set("tls.key", two) })
			t.syncDB()
			edit(t, "db", func(s *corev1.Secret) { s.Labels = data{"theirs": "x"} })
			before = get[corev1.Secret](t, "db")
		})

		It("replaces it, unless the type is the same or lacks a key (op#111)", func() {
			editDB(func(i *opv1.OnePasswordItem) { i.Type = "Opaque" })
			t.expectReason("db", opv1.ReasonSynced)
			editDB(func(i *opv1.OnePasswordItem) {
				i.Type, i.Spec.Data = tls, map[string]opv1.FieldSelector{"tls.crt": "tls.crt"}
			})
			t.expectReason("db", opv1.ReasonInvalidSecret, `needs "tls.key"`)
			Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(before.ResourceVersion))

			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Data = nil })
			t.expectReason("db", opv1.ReasonSynced)
			Expect(get[corev1.Secret](t, "db")).To(And(HaveField("Type", corev1.SecretTypeTLS), HaveField("Labels", before.Labels), HaveField("Data", before.Data)))
		})

		It("does not touch it where the dry run is refused", onEnvtest, func() {
			probe := testbed.NewSecret(t.ns, "probe", "tls.crt", "", "tls.key", "")
			probe.Type = corev1.SecretTypeTLS
			t.refuse("secrets", "object.type == 'kubernetes.io/tls'", "'no'", dryRun(probe))
			editDB(func(i *opv1.OnePasswordItem) { i.Type = tls })
			t.expectReason("db", opv1.ReasonInvalidSecret, "ValidatingAdmissionPolicy")
			Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(before.ResourceVersion))
		})

		It("restores it where only the real write is refused, and does not try again at once", onEnvtest, func() {
			probe := testbed.NewSecret(t.ns, "probe", "tls.crt", "", "tls.key", "")
			probe.Type = corev1.SecretTypeTLS
			t.refuse("secrets", "object.type == 'kubernetes.io/tls' && (!request.dryRun || object.metadata.name == 'probe')", "'no'", dryRun(probe))
			editDB(func(i *opv1.OnePasswordItem) { i.Type = tls })
			t.expectReason("db", opv1.ReasonInvalidSecret, "ValidatingAdmissionPolicy")
			restored := get[corev1.Secret](t, "db")
			Expect(restored).To(And(HaveField("Type", before.Type), HaveField("Labels", before.Labels), HaveField("Data", before.Data)))
			Consistently(now[corev1.Secret](t, "db")).Should(HaveField("UID", restored.UID))
		})

		It("restores it where the create hangs", func() {
			var tries atomic.Int32
			// The old and the new Secret take turns.
			w.intercept(only(func(r *http.Request) bool { return creates("db")(r) && tries.Add(1)%2 == 1 }, hang))
			editDB(func(i *opv1.OnePasswordItem) { i.Type = tls })
			t.expectReason("db", opv1.ReasonWriteFailed)
			Eventually(tries.Load).Should(BeEquivalentTo(4))
			restored := get[corev1.Secret](t, "db")
			Expect(restored).To(And(HaveField("Type", before.Type), HaveField("Labels", before.Labels), HaveField("Data", before.Data)))
			Consistently(now[corev1.Secret](t, "db")).Should(HaveField("UID", restored.UID))
		})

		It("has it back once the spec is corrected, even if the old one stays refused", onEnvtest, func() {
			probe := testbed.NewSecret(t.ns, "probe")
			t.refuse("secrets", "object.type != 'example.com/allowed' && (!request.dryRun || object.metadata.name == 'probe')", "'no'", dryRun(probe))
			editDB(func(i *opv1.OnePasswordItem) { i.Type = tls })
			t.expectReason("db", opv1.ReasonInvalidSecret, "ValidatingAdmissionPolicy")
			editDB(func(i *opv1.OnePasswordItem) { i.Type = "example.com/allowed" })
			t.expectReason("db", opv1.ReasonSynced)
			Expect(get[corev1.Secret](t, "db")).To(And(HaveField("Labels", before.Labels), HaveField("Data", before.Data)))
		})

		It("has it back once the API server can be reached again", func() {
			w.intercept(only(creates("db"), cutOff))
			editDB(func(i *opv1.OnePasswordItem) { i.Type = tls })
			Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
			w.intercept(nil)
			Eventually(now[corev1.Secret](t, "db")).Should(And(HaveField("Type", corev1.SecretTypeTLS), HaveField("Labels", before.Labels)))
		})
	})
})
