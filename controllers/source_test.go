package controllers_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
)

func accountWith(password string) *standin.Account {
	account := w.connect.NewAccount()
	account.Add("Prod", standin.NewItem("db", "password", password))
	return account
}

var _ = Describe("An item's source", func() {
	It("is the one it names, else the only one, else the one named default", func() {
		w.start()
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSourceNotFound, "create one")
		t.external("first", t.Account, "")
		t.expectPassword(one)
		t.external("second", accountWith(two), "")
		Eventually(w.metric).WithArguments("connection_up").Should(HaveLen(2))
		t.item("new", "itemPath: "+dbPath)
		t.expectReason("new", opv1.ReasonSourceAmbiguous, `"first", "second"`)
		t.rotate(marker)
		t.external("default", accountWith(three), "")
		Eventually(t.data).WithArguments("new").Should(Equal(data{"password": three}))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: "second"} })
		t.expectPassword(two)
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretsClusterRef.Name = "absent" })
		t.expectReason("db", opv1.ReasonSourceNotFound, `"absent"`)
	})

	It("is the shared Connect only in the namespaces it may serve, and never after a SecretsCluster", func() {
		outsider := w.newTenant()
		w.settings.SharedNamespaces = []string{t.ns + "*x", t.ns}
		w.share(accountWith(two))
		w.start()
		outsider.item("db", "itemPath: "+dbPath)
		outsider.expectReason("db", opv1.ReasonSourceNotFound, "--shared-connect-namespaces")
		t.syncDB()
		t.expectPassword(two)
		t.external("main", t.Account, "")
		t.expectPassword(one)
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.SecretsCluster", "main"))

		remove(get[opv1.SecretsCluster](t, "main"))
		t.expectReason("db", opv1.ReasonSourceNotFound, "never drops")
		w.start()
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
	})

	It("is not replaced, when it is deleted, by one that has other values under the same names", func() {
		w.start()
		t.external("default", t.Account, "")
		staging := accountWith(two)
		staging.Add("Prod", standin.NewItem("same", "password", three))
		t.Add("Prod", standin.NewItem("same", "password", three))
		t.external("staging", staging, "")
		t.syncDB()
		t.item("same", "itemPath: op://Prod/same")
		t.expectReason("same", opv1.ReasonSynced)

		remove(get[opv1.SecretsCluster](t, "default"))
		t.expectReason("db", opv1.ReasonSourceNotFound, `"default"`, `"staging"`, "spec.secretsClusterRef")
		Eventually(now[opv1.OnePasswordItem](t, "same")).Should(HaveField("Status.SecretsCluster", "staging"))
		w.start()
		t.awaitChecked()
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretsClusterRef = &opv1.SecretsClusterRef{Name: "staging"} })
		t.expectPassword(two)
	})

	Context("after a restore without status, with the items before their SecretsCluster", func() {
		BeforeEach(func() {
			w.share(accountWith(two))
			w.start()
			t.external("main", t.Account, "")
			t.expectCluster(opv1.ReasonConnected)
			t.syncDB()
			backup := get[corev1.Secret](t, "db")
			remove(get[opv1.OnePasswordItem](t, "db"), get[opv1.SecretsCluster](t, "main"), get[corev1.Secret](t, "main-token"))
			Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
			backup.ObjectMeta = metav1.ObjectMeta{Namespace: t.ns, Name: "db", Annotations: backup.Annotations}
			create(backup)
			t.item("db", "itemPath: "+dbPath)
			t.expectReason("db", opv1.ReasonSourceNotFound, `"main"`, "never drops")
			Expect(t.data("db")).To(HaveKeyWithValue("password", one))
		})

		It("is still the SecretsCluster that the Secret records", func() {
			web := t.app("Deployment", "web", optIn, usesDB)
			t.Edit("Prod", "db", func(i *standin.Item) { i.Tags = []string{"added since the backup"} })
			t.external("main", t.Account, "")
			t.expectReason("db", opv1.ReasonSynced)
			t.expectPassword(one)
			t.expectRollouts(map[app]int64{web: 0})
		})

		It("becomes the shared Connect with the command that the message gives", func() {
			t.runAdvice("db")
			t.expectPassword(two)
			t.expectReason("db", opv1.ReasonSynced)
		})
	})

	It("is that of a retained Secret, also for an item of another name", func() {
		w.share(accountWith(two))
		w.start()
		t.external("main", t.Account, "")
		t.expectCluster(opv1.ReasonConnected)
		t.item("db", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		remove(get[opv1.OnePasswordItem](t, "db"), get[opv1.SecretsCluster](t, "main"))
		Eventually(w.metric).WithArguments("connection_up").Should(BeEmpty())
		t.item("renamed", "secretName: db, itemPath: "+dbPath)
		t.expectReason("renamed", opv1.ReasonSecretConflict, "was retained")
		t.runAdvice("renamed")
		t.expectReason("renamed", opv1.ReasonSourceNotFound, "never drops")
		Expect(t.data("db")).To(HaveKeyWithValue("password", one))
	})

	It("is the shared Connect again after a SecretsCluster that never worked", func() {
		w.startShared()
		t.syncDB()
		create(t.manifest(opv1.KindSecretsCluster, "main", "spec: {}"))
		t.expectReason("db", opv1.ReasonSourceNotReady)
		remove(get[opv1.SecretsCluster](t, "main"))
		t.expectReason("db", opv1.ReasonSynced)
		t.rotate(two)
	})

	It("keeps apart two tenants whose vaults and items have equal names and IDs (eso#5920)", func() {
		tenants := []*tenant{t, w.newTenant()}
		w.start()
		vaultID, itemID := standin.NewID(), standin.NewID()
		for _, n := range tenants {
			item := standin.NewItem("same", "owner", marker+n.ns)
			item.ID = itemID
			n.AddVault(standin.Vault{ID: vaultID, Name: "Same", Items: []standin.Item{item}})
			n.external("main", n.Account, "")
			n.item("same", "itemPath: vaults/Same/items/same")
		}
		for round := range 3 {
			for _, n := range tenants {
				n.Set("Same", "same", "round", fmt.Sprint(round))
			}
			for _, n := range tenants {
				Eventually(n.data).WithArguments("same").Should(Equal(data{"owner": marker + n.ns, "round": fmt.Sprint(round)}))
			}
		}
	})
})
