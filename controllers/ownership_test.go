package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

var _ = Describe("Ownership", func() {
	BeforeEach(func() { w.startShared() })

	DescribeTable("leaves alone a Secret", func(prepare func(*corev1.Secret)) {
		theirs := testbed.NewSecret(t.ns, "db", "theirs", "x")
		prepare(theirs)
		create(theirs)
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSecretConflict)
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "elsewhere" })
		t.expectReason("db", opv1.ReasonSynced)
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "" })
		t.expectReason("db", opv1.ReasonSecretConflict)
		Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(theirs.ResourceVersion))

		remove(theirs)
		t.expectPassword(one)
	},
		Entry("made by hand", func(*corev1.Secret) {}),
		Entry("of another 1Password item", func(s *corev1.Secret) { annotate(s, opv1.AnnotationItemPath, "vaults/Prod/items/other") }),
		Entry("of this 1Password item that something else owns", func(s *corev1.Secret) {
			owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.ns, Name: "owner"}}
			create(owner)
			annotate(s, opv1.AnnotationItemPath, dbPath)
			s.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: owner.UID}}
		}),
	)

	It("takes over a Secret without an owner that holds the same 1Password item", func() {
		orphan := testbed.NewSecret(t.ns, "db", "stale", "x")
		annotate(orphan, opv1.AnnotationItemPath, "vaults/"+t.db.Vault.ID+"/items/"+t.db.ID)
		create(orphan)
		t.syncDB()
		Expect(t.data("db")).To(Equal(data{"username": "app", "password": one}))
		Expect(get[corev1.Secret](t, "db").UID).To(Equal(orphan.UID))
	})

	It("keeps a retained Secret for its item while that exists, and then lets another with the same data have it", func() {
		t.item("db", "deletionPolicy: Retain, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		secret := get[corev1.Secret](t, "db")
		Expect(secret.OwnerReferences).To(BeEmpty())
		t.item("rival", "secretName: db, from: [{itemPath: op://Prod/db}]")
		t.expectReason("rival", opv1.ReasonSecretConflict, `OnePasswordItem "db"`)

		remove(get[opv1.OnePasswordItem](t, "db"))
		t.expectReason("rival", opv1.ReasonSynced)
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", secret.UID), HaveField("Data", secret.Data), HaveField("OwnerReferences", BeEmpty())))
	})

	It("makes Retain hold in an outage", func() {
		t.syncDB()
		w.connect.Revoke(t.Token)
		t.expectReason("db", opv1.ReasonUnauthorized)
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.DeletionPolicy = opv1.DeletionPolicyRetain })
		Eventually(now[corev1.Secret](t, "db")).Should(HaveField("OwnerReferences", BeEmpty()))
		remove(get[opv1.OnePasswordItem](t, "db"))
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
	})

	It("respects a deletion that orphans the Secret", onEnvtest, func() {
		t.syncDB()
		Expect(k8s.Delete(ctx, get[opv1.OnePasswordItem](t, "db"), client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		Eventually(gone[opv1.OnePasswordItem](t, "db")).Should(BeTrue())
		Consistently(t.data).WithArguments("db").Should(HaveKeyWithValue("password", one))
	})

	It("leaves nothing behind on a rename under Delete, and the old Secret under Retain", func() {
		t.syncDB()
		duplicate := testbed.NewSecret(t.ns, "copy-by-hand")
		original := get[corev1.Secret](t, "db")
		duplicate.Annotations, duplicate.OwnerReferences = original.Annotations, original.OwnerReferences
		create(duplicate)
		for _, name := range []string{"a", "b", "c"} {
			editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = name })
		}
		Eventually(func() (string, error) { return plane.Kubectl("", "get", "secrets", "-n", t.ns, "-o", "name") }).
			Should(Equal("secret/c\nsecret/copy-by-hand\n"))

		editDB(func(i *opv1.OnePasswordItem) {
			i.Spec.SecretName, i.Spec.DeletionPolicy = "d", opv1.DeletionPolicyRetain
		})
		Eventually(now[opv1.OnePasswordItem](t, "db")).Should(HaveField("Status.SecretName", "d"))
		Expect(get[corev1.Secret](t, "c").OwnerReferences).To(BeEmpty())
	})

	It("keeps the old Secret where the new one cannot be written", func() {
		t.syncDB()
		t.Add("Prod", standin.NewItem("empty"))
		editDB(func(i *opv1.OnePasswordItem) {
			i.Spec.SecretName, i.Spec.Data = "new", map[string]opv1.FieldSelector{"p": "op://Prod/empty/password"}
		})
		t.expectReason("db", opv1.ReasonFieldNotFound)
		t.expectPassword(one)
	})
})
