package controllers_test

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

func annotate(object metav1.Object, key, value string) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	object.SetAnnotations(annotations)
}

func editDB(change func(*opv1.OnePasswordItem)) {
	GinkgoHelper()
	edit(t, "db", change)
}

var _ = Describe("A OnePasswordItem", func() {
	It("gives the data that the official operator v1.12 gives", func() {
		var cases []struct {
			Name, ItemPath string
			Vaults         []standin.Vault
			Data           map[string][]byte
		}
		text, err := os.ReadFile("testdata/compatibility.json")
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Unmarshal(text, &cases)).To(Succeed())
		Expect(cases).To(HaveLen(16))
		w.start()
		for _, c := range cases {
			By(c.Name)
			account := w.connect.NewAccount()
			for _, vault := range c.Vaults {
				account.AddVault(vault)
			}
			t.external(c.Name, account, "refreshInterval: 1h")
			t.item(c.Name, fmt.Sprintf("itemPath: %q, secretsClusterRef: {name: %s}", c.ItemPath, c.Name))
			t.expectReason(c.Name, opv1.ReasonSynced)
			want := data{}
			for key, value := range c.Data {
				want[key] = string(value)
			}
			Expect(t.data(c.Name)).To(Equal(want))
		}
		Expect(w.connect.Strays()).To(BeZero(), "titles are matched locally")
	})

	Context("on the shared Connect", func() {
		BeforeEach(func() { w.startShared() })

		It("becomes a Secret that follows 1Password, and none of its labels or annotations (op#178)", onEnvtest, func() {
			item := testbed.NewItem(t.ns, "db", "op://Prod/db")
			item.Labels, item.Annotations = data{"applyset.kubernetes.io/part-of": "set", "team": "a"}, data{"note": "x"}
			create(item)
			t.expectReason("db", opv1.ReasonSynced)
			secret := get[corev1.Secret](t, "db")
			Expect(t.data("db")).To(Equal(data{"username": "app", "password": one}))
			Expect(secret.Labels).To(BeEmpty())
			Expect(secret.Annotations).To(And(HaveLen(7), HaveKeyWithValue(opv1.AnnotationOwner, "db"), HaveKeyWithValue(opv1.AnnotationSource, "shared"),
				HaveKeyWithValue(opv1.AnnotationItemVersion, "1"),
				HaveKeyWithValue(opv1.AnnotationItemPath, "vaults/"+t.db.Vault.ID+"/items/"+t.db.ID)))
			Expect(metav1.IsControlledBy(secret, item)).To(BeTrue())
			t.expectEvent("Normal Created OnePasswordItem/db")

			t.Edit("Prod", "db", func(i *standin.Item) { i.Fields = i.Fields[1:]; i.Set("password", two) })
			Eventually(t.data).WithArguments("db").Should(Equal(data{"password": two}))
			t.expectEvent("Normal Updated OnePasswordItem/db")
			Eventually(now[opv1.OnePasswordItem](t, "db")).Should(And(HaveField("Finalizers", BeEmpty()), HaveField("Status", And(
				HaveField("SecretName", "db"), HaveField("LastChangeTime", Not(BeNil())),
				HaveField("Revision", get[corev1.Secret](t, "db").Annotations[opv1.AnnotationRevision]),
				HaveField("Items", ConsistOf(opv1.ItemVersion{VaultID: t.db.Vault.ID, ItemID: t.db.ID, Version: 2}))))))
			Expect(plane.Kubectl("", "get", "opi", "-n", t.ns)).To(MatchRegexp(`READY +REASON +SECRET.*\ndb +True +Synced +db`))

			remove(item)
			Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
		})

		It("puts back an edited or deleted Secret from memory, and keeps others' metadata (op#177)", func() {
			t.syncDB()
			whole, fetches := t.data("db"), t.Requests()[standin.GetItem]
			for _, tamper := range []func(*corev1.Secret){
				func(s *corev1.Secret) { s.Data["password"] = []byte("x") },
				func(s *corev1.Secret) { s.Data["added"] = []byte("x") },
				func(s *corev1.Secret) { s.Annotations, s.OwnerReferences, s.Data = nil, nil, nil },
				func(s *corev1.Secret) { s.Annotations[opv1.AnnotationItemVersion], s.Data = "999", nil },
				func(s *corev1.Secret) { s.Annotations[opv1.AnnotationOwner], s.Data = "not/a name", nil },
				func(s *corev1.Secret) {
					s.Annotations[opv1.AnnotationRevision], s.Annotations[opv1.AnnotationItemVersion], s.Data = "2@2026-01-01T00:00:00.000Z", "99", nil
				},
				func(s *corev1.Secret) { delete(s.Data, "username"); s.Labels = data{"theirs": "x"} },
			} {
				edit(t, "db", tamper)
				Eventually(t.data).WithArguments("db").Should(Equal(whole))
			}
			Expect(get[corev1.Secret](t, "db")).To(And(HaveField("Labels", data{"theirs": "x"}), HaveField("OwnerReferences", HaveLen(1)),
				HaveField("Annotations", HaveKeyWithValue(opv1.AnnotationItemVersion, "1"))))
			remove(get[corev1.Secret](t, "db"))
			Eventually(t.data).WithArguments("db").Should(Equal(whole))
			t.expectEvent("Normal Restored")
			Expect(t.Requests()[standin.GetItem]).To(Equal(fetches))
		})

		It("takes everything after /items/ for the title (op#57)", func() {
			t.Add("dev", standin.NewItem("app1/token", "k", one))
			t.item("token", "itemPath: vaults/dev/items/app1/token")
			Eventually(t.data).WithArguments("token").Should(Equal(data{"k": one}))
		})

		It("follows another item at the same version number (op#54)", func() {
			t.syncDB()
			t.Delete("Prod", "db")
			t.Add("Prod", standin.NewItem("db", "password", two))
			t.expectPassword(two)
			t.Add("Prod", standin.NewItem("other", "password", three))
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.ItemPath = "vaults/Prod/items/other" })
			t.expectPassword(three)
		})

		It("keeps the Secret when the item or its vault is deleted, and recovers alone (op#52)", func() {
			t.syncDB()
			version := get[corev1.Secret](t, "db").ResourceVersion
			t.Delete("Prod", "db")
			t.expectReason("db", opv1.ReasonItemNotFound, `"db"`)
			t.expectEvent("Warning ItemNotFound")
			t.RemoveVault("Prod")
			t.expectReason("db", opv1.ReasonVaultNotFound)
			Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(version))
			t.Add("Prod", standin.NewItem("db", "password", two))
			t.expectReason("db", opv1.ReasonSynced)
			t.expectPassword(two)
		})

		It("warns when a second item takes the title, and stays with the oldest", func() {
			t.syncDB()
			t.Add("Prod", standin.NewItem("db", "password", two))
			t.expectEvent(`Warning .* 2 items are titled "db"`)
			t.expectReason("db", opv1.ReasonSynced, t.db.ID)
			t.expectPassword(one)
		})

		It("writes no Secret until its file has arrived (sdk#47)", func() {
			t.Edit("Prod", "db", func(i *standin.Item) { i.Files = []standin.File{{Name: "key.pem", Content: []byte(two)}} })
			t.Break(standin.Fault{How: standin.Status, Status: 500, Only: []standin.Operation{standin.GetFile}})
			t.item("db", "itemPath: "+dbPath)
			t.expectReason("db", opv1.ReasonConnectUnavailable, "key.pem")
			Expect(t.data("db")).To(BeNil())
			t.Heal()
			Eventually(t.data).WithArguments("db").Should(And(HaveLen(3), HaveKeyWithValue("key.pem", two)))
		})

		It("freezes an existing Secret while its item has the ignore tag", func() {
			t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{opv1.TagIgnoreSecret} })
			t.syncDB()
			t.expectPassword(one)
			t.Set("Prod", "db", "password", two)
			t.expectReason("db", opv1.ReasonSynced, "frozen")
			w.start()
			t.awaitChecked()
			Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
			t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = nil })
			t.expectPassword(two)
		})

		It("reads in full on a new value of the refresh annotation, once", func() {
			t.syncDB()
			t.SetQuirks(standin.Quirks{FrozenContentVersion: true, FrozenVersion: true})
			t.Set("Prod", "db", "password", two)
			t.polls(5)
			Expect(t.data("db")).To(HaveKeyWithValue("password", one))
			editDB(func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationRefresh, "now") })
			t.expectPassword(two)
			Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.LastRefresh", "now"))
			t.polls(5)
			Expect(t.Requests()[standin.GetItem]).To(Equal(2))
		})

		It("neither syncs nor repairs while suspended", func() {
			t.syncDB()
			t.item("witness", "itemPath: "+dbPath)
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
			t.expectReason("witness", opv1.ReasonSynced)
			t.expectReason("db", opv1.ReasonSynced, "suspended")
			t.store("db", "password", "by hand")
			t.Set("Prod", "db", "password", two)
			Eventually(t.data).WithArguments("witness").Should(HaveKeyWithValue("password", two))
			Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", "by hand"))
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = false })
			t.expectPassword(two)
		})

		It("reports its generation while suspended, also when it is new", func() {
			t.syncDB()
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.Suspend = true })
			t.item("new", "suspend: true, itemPath: "+dbPath)
			Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.ObservedGeneration", int64(2)))
			Eventually(now[opv1.OnePasswordItem](t, "new")).Should(HaveField("Status", opv1.OnePasswordItemStatus{ObservedGeneration: 1}))
			Expect(t.data("new")).To(BeNil())
		})

		It("keeps the Secret when the item loses its fields, unless empty values are allowed", func() {
			t.syncDB()
			before := t.data("db")
			t.Edit("Prod", "db", func(i *standin.Item) { i.Fields = nil })
			t.expectReason("db", opv1.ReasonFieldNotFound, "allowEmptyValues")
			w.start()
			t.awaitChecked()
			Consistently(t.data).WithArguments("db").Should(Equal(before))
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.AllowEmptyValues = new(true) })
			t.expectReason("db", opv1.ReasonSynced)
			Expect(t.data("db")).To(BeEmpty())
		})

		DescribeTable("reports a version that goes back for good, and accepts it on a later refresh", func(goBack func(older standin.Item)) {
			web := t.app("Deployment", "web", optIn, usesDB)
			t.Edit("Prod", "db", func(i *standin.Item) { i.Version = 5; i.Set("password", two) })
			t.syncDB()
			goBack(t.db)
			t.expectReason("db", opv1.ReasonConnectUnavailable, "version 1", "version 5", opv1.AnnotationRefresh)
			Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", two))
			t.refreshDB("accept")
			t.expectPassword(one)
			t.expectReason("db", opv1.ReasonSynced)
			t.expectRollouts(map[app]int64{web: 1})
			t.rotate(three)
		},
			Entry("in Connect", func(older standin.Item) { t.Edit("Prod", "db", func(i *standin.Item) { *i = older }) }),
			Entry("with a refresh before it was reported", func(older standin.Item) {
				t.Edit("Prod", "db", func(i *standin.Item) { *i = older })
				editDB(func(i *opv1.OnePasswordItem) { annotate(i, opv1.AnnotationRefresh, "too early") })
			}),
			Entry("with a token of an account that has equal IDs", func(older standin.Item) {
				t.Account = w.connect.NewAccount()
				t.AddVault(standin.Vault{ID: older.Vault.ID, Name: "Prod", Items: []standin.Item{older}})
				w.startShared()
			}),
		)

		It("costs one request a tick, and no write or log line, while nothing changes (op#164)", func() {
			for i := range 20 {
				t.item(fmt.Sprint("copy-", i), "itemPath: "+dbPath)
			}
			Eventually(w.metric).WithArguments("items").Should(Equal(map[string]float64{"true,Synced": 20}))
			Eventually(t.events).Should(HaveLen(20))
			Eventually(func() int { return t.Requests()[standin.ListItems] }).Should(Equal(2), "the second list of a vault that is new")
			before, logged := t.Requests(), w.log.String()
			Expect(before[standin.GetItem]).To(Equal(1), "one read serves all its users")
			Expect(writesDuring(func() { t.polls(12) })).To(BeEmpty())
			Expect(t.Requests().Total() - before.Total()).To(BeNumerically("~", t.Requests()[standin.ListVaults]-before[standin.ListVaults], 1))
			Expect(w.log.String()).To(Equal(logged))
		})

		It("does not go back to an item that was replaced, even after a restart", func() {
			t.FreezeReplica()
			t.syncDB()
			t.Delete("Prod", "db")
			t.Add("Prod", standin.NewItem("db", "password", two))
			t.expectPassword(two)
			t.settle()
			w.stop()
			// The poll, the list and a read of the item.
			t.Break(standin.Fault{How: standin.Lag, Times: 3})
			Expect(writesDuring(func() { w.start(); t.settle() })).To(BeEmpty())
		})

		It("never goes back to an older version, even after a restart", func() {
			t.FreezeReplica()
			t.syncDB()
			t.rotate(two)
			t.settle()
			t.Break(standin.Fault{How: standin.Lag})
			w.start()
			t.expectReason("db", opv1.ReasonConnectUnavailable, "version 1")
			Expect(t.data("db")).To(HaveKeyWithValue("password", two))
			remove(get[corev1.Secret](t, "db"))
			Consistently(t.data).WithArguments("db").Should(BeNil())
			t.Heal()
			t.expectPassword(two)
		})
	})

	It("finds what is new in 1Password at once, however long the interval", func() {
		w.settings.Interval = time.Hour
		w.startShared()
		t.syncDB()
		t.Add("Prod", standin.NewItem("new", "k", one))
		t.Add("New", standin.NewItem("new", "k", two))
		t.item("in-old-vault", "itemPath: vaults/Prod/items/new")
		t.expectReason("in-old-vault", opv1.ReasonSynced)
		t.item("in-new-vault", "itemPath: vaults/New/items/new")
		t.expectReason("in-new-vault", opv1.ReasonSynced)
	})
})
