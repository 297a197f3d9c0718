package controllers_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// push creates a OnePasswordPush, given its item's title in the vault Backups and the rest of its spec.
func (n *tenant) push(name, title, spec string) {
	GinkgoHelper()
	create(n.manifest(opv1.KindOnePasswordPush, name, fmt.Sprintf("spec: {itemPath: op://Backups/%s, %s}", title, spec)))
}

// writable gives the tenant the vault Backups, and a SecretsCluster "main" that may write to it.
func (n *tenant) writable(more string) {
	GinkgoHelper()
	n.AddVault(standin.Vault{Name: "Backups"})
	n.external("main", n.Account, "writableVaults: [backups], "+more)
}

func (n *tenant) expectPush(name, reason string, inMessage ...string) {
	GinkgoHelper()
	var push *opv1.OnePasswordPush
	Eventually(func(g Gomega) {
		push = get[opv1.OnePasswordPush](n, name)
		g.Expect(push.Status.Ready()).To(beCondition(push.Generation, reason, inMessage))
	}).Should(Succeed())
	expectHealthForReason(push, reason)
}

// stored returns the fields of the only item of a title in Backups, as 1Password has them.
func (n *tenant) stored(title string) data {
	GinkgoHelper()
	items := n.Titled("Backups", title)
	Expect(len(items)).To(BeNumerically("<=", 1), "a duplicate of %s", title)
	fields := data{}
	for _, item := range items {
		for _, field := range item.Fields {
			Expect(fields).NotTo(HaveKey(field.Label), "a duplicate field")
			fields[field.Label] = field.Value
		}
	}
	return fields
}

func (n *tenant) refreshPush(name, value string) {
	GinkgoHelper()
	edit(n, name, func(p *opv1.OnePasswordPush) { annotate(p, opv1.AnnotationRefresh, value) })
}

// writesSent counts the requests to write, refused ones included.
func (n *tenant) writesSent() int {
	return n.Requests()[standin.CreateItem] + n.Requests()[standin.UpdateItem]
}

// The suite checks that the value of a field with this label shows nowhere.
const generateOne = "generate: {generated: {}}"

var _ = Describe("A push", func() {
	BeforeEach(func() {
		t.writable("")
		create(testbed.NewSecret(t.ns, "tls", "tls.crt", one, "tls.key", two, "ca.crt", ""))
	})
	pushTLS := func(more string) {
		GinkgoHelper()
		w.start()
		t.push("tls", "tls", "secretName: tls, "+more)
		t.expectPush("tls", opv1.ReasonSynced)
	}

	It("creates a tagged item, follows the Secret, and is quiet otherwise, also after a restart", onEnvtest, func() {
		pushTLS("tags: [backup]")
		t.expectPush("tls", opv1.ReasonSynced, `"ca.crt" are empty`)
		Expect(t.stored("tls")).To(Equal(data{"tls.crt": one, "tls.key": two}))
		Expect(t.Titled("Backups", "tls")).To(ConsistOf(And(HaveField("Tags", ConsistOf("kubernetes/"+t.ns+"/tls", "backup")),
			HaveField("ID", get[opv1.OnePasswordPush](t, "tls").Status.ItemID), HaveField("Fields", HaveEach(HaveField("Type", "CONCEALED"))))))
		t.expectEvent(`Normal Created OnePasswordPush/tls: .*"tls.crt", "tls.key"`)
		t.store("tls", "tls.crt", three)
		Eventually(t.stored).WithArguments("tls").Should(HaveKeyWithValue("tls.crt", three))
		t.expectEvent(`Normal Updated OnePasswordPush/tls: Wrote the fields "tls.crt" `)
		t.expectPush("tls", opv1.ReasonSynced)
		Expect(w.metric("pushes")).To(Equal(map[string]float64{"true,Synced": 1}))
		Expect(plane.Kubectl("", "get", "oppush", "-n", t.ns)).To(MatchRegexp(`tls +True +Synced +tls +op://Backups/tls`))

		t.expectCluster(opv1.ReasonConnected)
		Expect(withoutEvents(writesDuring(func() {
			t.polls(3)
			w.start()
			Eventually(w.metric).WithArguments("pushes").Should(HaveKeyWithValue("true,Synced", 1.0))
			t.polls(5)
		}))).To(BeEmpty())
		edit(t, "tls", func(s *corev1.Secret) { s.Labels = data{"new": "x"} })
		t.refreshPush("tls", "1")
		Eventually(now[opv1.OnePasswordPush](t, "tls")).Should(HaveField("Status.LastRefresh", "1"))

		By("never deleting")
		remove(get[opv1.OnePasswordPush](t, "tls"))
		Eventually(w.metric).WithArguments("pushes").Should(Equal(map[string]float64{"true,Synced": 0}))
		Expect([]int{t.writesSent(), w.connect.Strays(), len(t.stored("tls"))}).To(Equal([]int{2, 0, 2}))
	})

	It("leaves an item that is not its own alone, and with adopt changes only what it names", func() {
		section := standin.Section{ID: "s", Label: "More"}
		before := t.Add("Backups", standin.Item{
			Title: "tls", Category: "A_NEW_CATEGORY", Tags: []string{"theirs"}, Sections: []standin.Section{section}, Unknown: []byte(`{"id":12345678901234567890}`),
			URLs: []standin.URL{{Href: "https://a.example", Primary: true}}, Files: []standin.File{{Name: "f", Content: []byte("file")}},
			Fields: []standin.Field{
				{ID: "password", Label: "Passwort", Type: "CONCEALED", Purpose: "PASSWORD", Value: "old", Unknown: []byte(`[1.50]`)},
				{ID: "notesPlain", Label: "notesPlain", Type: "STRING", Purpose: "NOTES"},
				{Label: "expires", Type: "DATE", Value: "1700000000", Section: section}, {Label: "odd", Type: "A_NEW_TYPE", Value: " <a>\r\n\u2028"},
			},
		})
		w.start()
		t.push("tls", "tls", "secretName: tls, data: {tls.key: password, tls.crt: certificate}")
		t.expectPush("tls", opv1.ReasonItemConflict, "spec.adopt")
		Expect(t.writesSent()).To(BeZero())
		edit(t, "tls", func(p *opv1.OnePasswordPush) { p.Spec.Adopt = true })
		t.expectPush("tls", opv1.ReasonSynced)
		t.store("tls", "tls.key", three)
		Eventually(t.stored).WithArguments("tls").Should(HaveKeyWithValue("Passwort", three))

		after := t.Titled("Backups", "tls")[0]
		Expect(after.Fields[4]).To(And(HaveField("Label", "certificate"), HaveField("Value", one)))
		want := before
		want.Fields, want.Tags = append(slices.Clone(before.Fields), after.Fields[4]), []string{"theirs", "kubernetes/" + t.ns + "/tls"}
		want.Fields[0].Value, want.Version, want.UpdatedAt = three, 3, after.UpdatedAt
		wantJSON, err := json.Marshal(want)
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Marshal(after)).To(Equal(wantJSON))
	})

	It("never writes to an SSH key or a Document, or where a label is ambiguous", func() {
		t.Add("Backups", standin.Item{Title: "key", Category: "SSH_KEY"})
		t.Add("Backups", standin.Item{Title: "field", Category: "LOGIN", Fields: []standin.Field{{Label: "k", Type: "SSHKEY", Value: one}}})
		t.Add("Backups", standin.Item{Title: "document", Category: "DOCUMENT"})
		t.Add("Backups", standin.Item{Title: "twice", Category: "LOGIN", Fields: []standin.Field{{Label: "tls.crt"}, {Label: "tls.crt"}}})
		w.start()
		for title, reason := range (data{"key": opv1.ReasonItemConflict, "field": opv1.ReasonItemConflict, "document": opv1.ReasonItemConflict, "twice": opv1.ReasonFieldAmbiguous}) {
			t.push(title, title, "secretName: tls, adopt: true")
			t.expectPush(title, reason)
		}
		Expect(t.writesSent()).To(BeZero())
	})

	It("reports an edit in 1Password, and overwrites it only for a new value or a refresh", func() {
		pushTLS("")
		t.Set("Backups", "tls", "tls.crt", "edited")
		t.expectPush("tls", opv1.ReasonItemEdited, `"tls.crt"`, opv1.AnnotationRefresh)
		By("taking neither a restart, nor new metadata, nor a new token for a change")
		w.start()
		edit(t, "tls", func(s *corev1.Secret) { s.Labels = data{"new": "x"} })
		Eventually(now[opv1.OnePasswordPush](t, "tls")).Should(HaveField("Status.Pushed.SecretVersion", get[corev1.Secret](t, "tls").ResourceVersion))
		token, digest := standin.NewToken(time.Time{}), get[opv1.OnePasswordPush](t, "tls").Status.Pushed.DataDigest
		w.connect.Grant(token, t.Account)
		t.store("main-token", "token", token)
		Eventually(now[opv1.OnePasswordPush](t, "tls")).ShouldNot(HaveField("Status.Pushed.DataDigest", digest))
		Expect(t.writesSent()).To(Equal(1))

		t.refreshPush("tls", "1")
		t.expectPush("tls", opv1.ReasonSynced)
		Expect(t.stored("tls")).To(HaveKeyWithValue("tls.crt", one))
		t.refreshPush("tls", "2")
		Eventually(now[opv1.OnePasswordPush](t, "tls")).Should(HaveField("Status.LastRefresh", "2"))
		t.Edit("Backups", "tls", func(i *standin.Item) { i.Title, i.Fields[0].Value = "renamed", "edited" })
		t.expectPush("tls", opv1.ReasonItemEdited)
		By("not taking a value that Git puts back for a refresh")
		t.refreshPush("tls", "1")
		Consistently(t.stored).WithArguments("renamed").Should(HaveKeyWithValue("tls.crt", "edited"))
		t.store("tls", "tls.crt", three)
		Eventually(t.stored).WithArguments("renamed").Should(Equal(data{"tls.crt": three, "tls.key": two}))
		Expect(t.stored("tls")).To(BeEmpty())
	})

	It("with IfMissing fills only the fields that have no value, and writes nothing while suspended", func() {
		t.Add("Backups", standin.NewItem("tls", "tls.crt", "theirs", "tls.key", ""))
		pushTLS("adopt: true, updatePolicy: IfMissing")
		Expect(t.stored("tls")).To(Equal(data{"tls.crt": "theirs", "tls.key": two}))
		edit(t, "tls", func(p *opv1.OnePasswordPush) { p.Spec.Suspend, p.Spec.UpdatePolicy = true, "" })
		Eventually(func() string { return health(get[opv1.OnePasswordPush](t, "tls")) }).Should(Equal("Current Suspended"))
		Expect(t.writesSent()).To(Equal(1))
		edit(t, "tls", func(p *opv1.OnePasswordPush) { p.Spec.Suspend = false })
		t.expectPush("tls", opv1.ReasonItemConflict, `"tls.crt"`)
		t.runPushAdvice("tls")
		Eventually(t.stored).WithArguments("tls").Should(HaveKeyWithValue("tls.crt", one))
	})

	It("blanks no field when its Secret is missing, lacks a key, is empty or is not text", func() {
		pushTLS("data: {tls.crt: crt, tls.key: key}")
		for _, c := range []struct {
			data            map[string][]byte
			reason, message string
		}{
			{map[string][]byte{"tls.crt": []byte(three)}, opv1.ReasonSecretNotFound, `no key "tls.key"`},
			{map[string][]byte{"tls.crt": []byte(three), "tls.key": {}}, opv1.ReasonInvalidSecret, "never blanks"},
			{map[string][]byte{"tls.crt": []byte(three), "tls.key": {0xff}}, opv1.ReasonInvalidSecret, "spec.encode: Base64"},
		} {
			edit(t, "tls", func(s *corev1.Secret) { s.Data = c.data })
			t.expectPush("tls", c.reason, c.message)
		}
		remove(get[corev1.Secret](t, "tls"))
		t.expectPush("tls", opv1.ReasonSecretNotFound, "does not exist")
		create(testbed.NewSecret(t.ns, "tls"))
		edit(t, "tls", func(p *opv1.OnePasswordPush) { p.Spec.Data = nil })
		t.expectPush("tls", opv1.ReasonInvalidSecret, "has no values")
		edit(t, "tls", func(s *corev1.Secret) { s.Data = map[string][]byte{"crt": []byte(three), "key": {}} })
		t.expectPush("tls", opv1.ReasonInvalidSecret, "never blanks")
		Expect(t.stored("tls")).To(Equal(data{"crt": one, "key": two}))
	})

	It("refuses the Secrets that give access to the cluster or to 1Password", func() {
		t.inputs()
		create(t.manifest(opv1.KindSecretsCluster, "managed", "spec: {}"))
		bootstrap := testbed.NewSecret(t.ns, "bootstrap", "k", one)
		bootstrap.Type = corev1.SecretTypeBootstrapToken
		create(bootstrap)
		w.start()
		for _, secret := range []string{"main-token", "op-credentials", "managed-connect", "bootstrap"} {
			t.push(secret, secret, "secretsClusterRef: {name: main}, secretName: "+secret)
			t.expectPush(secret, opv1.ReasonInvalidSecret, "so it is not pushed")
		}
		Expect(t.writesSent()).To(BeZero())
	})

	It("names a read-only token, tries again seldom, and goes ahead once it may", func() {
		t.SetWrites(standin.Writes{ReadOnly: true})
		w.start()
		t.push("tls", "tls", "secretName: tls")
		t.expectPush("tls", opv1.ReasonUnauthorized, "write access")
		t.expectEvent("Warning Unauthorized OnePasswordPush/tls")
		Consistently(now[opv1.OnePasswordPush](t, "tls")).Should(haveCondition(opv1.ConditionReady, metav1.ConditionFalse))
		Expect(t.writesSent()).To(BeNumerically("<", 10))
		t.SetWrites(standin.Writes{})
		t.expectPush("tls", opv1.ReasonSynced)
	})

	It("writes only to writable vaults, through a SecretsCluster that serves it, and never with the operator's token", func() {
		other := w.newTenant()
		home := w.newHome()
		home.writable(sharedWith(t.ns))
		w.share(home.Account)
		w.start()
		other.push("new", "new", generateOne)
		other.expectPush("new", opv1.ReasonSourceNotFound, "OP_CONNECT_TOKEN")
		for name, c := range map[string]struct{ path, reason string }{
			"readable": {"op://Prod/new", opv1.ReasonVaultNotAllowed}, "absent": {"op://Absent/new", opv1.ReasonVaultNotFound},
			"by-id": {"op://Backups/" + standin.NewID(), opv1.ReasonItemNotFound},
		} {
			create(t.manifest(opv1.KindOnePasswordPush, name, "spec: {secretsClusterRef: {name: main, shared: true}, itemPath: "+c.path+", "+generateOne+"}"))
			t.expectPush(name, c.reason)
		}
		t.push("recipe", "recipe", "generate: {p: {characters: [Digits], exclude: '0123456789'}}")
		t.expectPush("recipe", opv1.ReasonInvalidRecipe, "excludes all Digits")
		Expect(t.writesSent() + home.writesSent()).To(BeZero())

		home.shareWith("main", other.ns)
		other.expectPush("new", opv1.ReasonSourceNotFound, "only if it names it")
		other.runPushAdvice("new")
		other.expectPush("new", opv1.ReasonSynced)
		Expect(home.stored("new")).To(HaveKey("generated"))
		edit(other, "new", func(p *opv1.OnePasswordPush) { p.Spec.SecretsClusterRef = nil })
		edit(home, "main", func(c *opv1.SecretsCluster) { c.Spec.Suspend = true })
		other.expectPush("new", opv1.ReasonSourceNotReady)
		home.external("second", other.Account, sharedWith(other.ns))
		other.push("newer", "newer", generateOne)
		other.expectPush("newer", opv1.ReasonSourceAmbiguous)
		home.shareWith("main")
		other.expectPush("new", opv1.ReasonSourceNotFound, "no longer serves", `"name":"second","shared":true`)
	})

	It("shares an item with another push, but not a field", func() {
		t.SetWrites(standin.Writes{ShowsAfter: 500 * time.Millisecond})
		t.push("crt", "tls", "adopt: true, secretName: tls, data: {tls.crt: crt}")
		t.push("key", "tls", "adopt: true, secretName: tls, data: {tls.key: key}")
		t.push("new", "tls", "adopt: true, "+generateOne)
		w.start()
		for _, name := range []string{"crt", "key", "new"} {
			t.expectPush(name, opv1.ReasonSynced)
		}
		Expect(t.stored("tls")).To(And(HaveLen(3), HaveKeyWithValue("crt", one), HaveKeyWithValue("key", two)))
		t.push("rival", "tls", "adopt: true, secretName: tls, data: {tls.key: crt}")
		t.expectPush("rival", opv1.ReasonItemConflict, `"crt"`, t.ns+"/crt")
		Expect(t.writesSent()).To(Equal(3))
		remove(get[opv1.OnePasswordPush](t, "crt"))
		Eventually(t.stored).WithArguments("tls").Should(HaveKeyWithValue("crt", two))
	})

	DescribeTable("causes no loop with a Secret that is synced from its item", func(spec string, want data, reason string) {
		t.Add("Backups", standin.NewItem("loop", "password", one))
		w.start()
		t.item("loop", spec)
		t.expectReason("loop", opv1.ReasonSynced)
		t.push("loop", "loop", "adopt: true, secretName: loop")
		t.expectPush("loop", reason)
		for _, password := range []string{two, one, three} {
			t.Set("Backups", "loop", "password", password)
			t.polls(1)
		}
		Eventually(t.data).WithArguments("loop").Should(Equal(want))
		t.expectPush("loop", reason)
		Consistently(t.writesSent).Should(Equal(1), "only the tag is written")
	},
		Entry("as it is", "itemPath: op://Backups/loop", data{"password": three}, opv1.ReasonSynced),
		Entry("with a prefix", "from: [{itemPath: op://Backups/loop, prefix: X_}]", data{"X_password": three}, opv1.ReasonItemConflict),
		Entry("by a merge", "writePolicy: Merge, itemPath: op://Backups/loop", data{"password": three}, opv1.ReasonSynced),
	)

	It("backs up a Secret that was synced from its item, once that OnePasswordItem is gone", func() {
		t.Add("Backups", standin.NewItem("db", "password", one))
		w.start()
		t.item("db", "deletionPolicy: Retain, itemPath: op://Backups/db")
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "db"))
		Eventually(w.metric).WithArguments("items").Should(HaveEach(0.0))
		t.push("db", "db", "adopt: true, secretName: db")
		t.expectPush("db", opv1.ReasonSynced)
		t.store("db", "password", two)
		Eventually(t.stored).WithArguments("db").Should(Equal(data{"password": two}))
	})

	It("slows down where two crossed pushes feed each other", func() {
		t.Add("Backups", standin.NewItem("a", "password", one))
		t.Add("Backups", standin.NewItem("b", "password", one))
		w.start()
		for from, to := range (data{"a": "b", "b": "a"}) {
			t.item(from, "data: {password: op://Backups/"+from+"/password}")
			t.push(from, to, "adopt: true, secretName: "+from)
			t.expectPush(from, opv1.ReasonSynced)
		}
		// Whether the two keep swapping values depends on timing, so one Secret is made to keep changing.
		Eventually(func() string {
			t.Set("Backups", "a", "password", fmt.Sprint(marker, t.writesSent()))
			return get[opv1.OnePasswordPush](t, "a").Status.Ready().Message + get[opv1.OnePasswordPush](t, "b").Status.Ready().Message
		}).WithPolling(200 * time.Millisecond).Should(ContainSubstring("slowed down"))
	})

	It("is handled once its CRD is installed, and items sync until then", onEnvtest, func() {
		Expect(plane.Kubectl("", "delete", "crd", "onepasswordpushes.onepassword.com")).Error().NotTo(HaveOccurred())
		DeferCleanup(plane.Install)
		w.start()
		t.syncDB()
		Eventually(w.log.String).Should(ContainSubstring("onepasswordpushes.onepassword.com is installed"))
		Expect(w.metric("pushes_watched")).To(Equal(map[string]float64{"*": 0}))
		Expect(plane.Install()).To(Succeed())
		t.push("tls", "tls", "secretName: tls")
		t.expectPush("tls", opv1.ReasonSynced)
	})
})
