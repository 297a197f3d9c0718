package controllers_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// installCRD installs another project's kind, with any content, until the spec ends.
func installCRD(group, version, kind string) {
	GinkgoHelper()
	manifest := testbed.ForeignCRD(group, version, kind, "Namespaced")
	Expect(plane.Kubectl(manifest, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	Eventually(plane.Kubectl).WithArguments("", "get", strings.ToLower(kind)+"s."+group, "-o=name").Should(BeEmpty())
	DeferCleanup(func() { Expect(plane.Kubectl(manifest, "delete", "-f", "-")).Error().NotTo(HaveOccurred()) })
}

// externalSecret creates an ExternalSecret "db" and the Secret that External Secrets would give it.
func (n *tenant) externalSecret(keysAndValues ...string) (*unstructured.Unstructured, *corev1.Secret) {
	GinkgoHelper()
	former := n.parse("{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: db}}")
	create(former)
	secret := testbed.NewSecret(n.ns, "db", keysAndValues...)
	secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(former, former.GroupVersionKind())}
	secret.Labels = data{"reconcile.external-secrets.io/managed": "true", "reconcile.external-secrets.io/created-by": "hash", "team": "a"}
	secret.Annotations = data{"reconcile.external-secrets.io/data-hash": "hash"}
	create(secret)
	return former, secret
}

var _ = Describe("Taking over a live Secret", onEnvtest, func() {
	var web app
	BeforeEach(func() {
		web = t.app("Deployment", "web", optIn, usesDB)
		w.startShared()
	})

	DescribeTable("with adopt changes no data, starts no fight, and outlasts the former owner", func(policy opv1.DeletionPolicy, owners int) {
		former, before := t.externalSecret("username", "app", "password", one)
		// External Secrets puts back its owner reference and its marks.
		marks, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {Labels: before.Labels, OwnerReferences: before.OwnerReferences}})
		Expect(err).NotTo(HaveOccurred())
		stop := t.rival(&corev1.SecretList{}, "db", string(marks), func(o client.Object) bool {
			return metav1.IsControlledBy(o, former) && len(o.GetLabels()) == len(before.Labels)
		})
		Expect(count(writesDuring(func() {
			t.item("db", fmt.Sprintf("adopt: true, deletionPolicy: %s, from: [{itemPath: %s}]", policy, dbPath))
			t.expectReason("db", opv1.ReasonSynced)
			t.polls(5)
		}), "update secrets db")).To(Equal(1))
		t.expectEvent("Normal Adopted")
		t.expectRollouts(map[app]int64{web: 0})

		stop()
		remove(former)
		// The garbage collector looks for new kinds every 30 s.
		Eventually(now[corev1.Secret](t, "db"), time.Minute).Should(And(HaveField("OwnerReferences", HaveLen(owners)), HaveField("Labels", Equal(data{"team": "a"}))))
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", before.UID), HaveField("Data", before.Data),
			HaveField("Annotations", Not(HaveKey(ContainSubstring("external-secrets"))))))
		t.rotate(two)
		t.expectRollouts(map[app]int64{web: 1})
	}, Entry("under Delete", opv1.DeletionPolicyDelete, 1), Entry("under Retain", opv1.DeletionPolicyRetain, 0))

	It("with Merge and CreateOnce outlasts the former owner, and merges only the values that are there", func() {
		former, before := t.externalSecret("username", "app", "password", one, "other", "theirs")
		t.item("wrong", "adopt: true, writePolicy: Merge, secretName: db, data: {other: op://Prod/db/username}")
		t.expectReason("wrong", opv1.ReasonSecretConflict, `values under "other"`)
		remove(get[opv1.OnePasswordItem](t, "wrong"))
		t.item("db", "adopt: true, writePolicy: CreateOnce, itemPath: "+dbPath)
		Eventually(now[corev1.Secret](t, "db")).Should(HaveField("OwnerReferences", ContainElement(HaveField("UID", before.UID))))
		setPolicy(opv1.WritePolicyMerge)
		t.expectReason("db", opv1.ReasonSynced)
		remove(former)
		Eventually(now[corev1.Secret](t, "db"), time.Minute).Should(And(HaveField("OwnerReferences", BeEmpty()), HaveField("UID", before.UID)))
		Expect(web.rollouts()).To(BeZero())
		t.rotate(two)
		Expect(t.data("db")).To(HaveKeyWithValue("other", "theirs"))

		By("leaving alone a Secret that External Secrets does not write")
		create(testbed.NewSecret(t.ns, "plain", "username", "app"))
		t.item("plain", "adopt: true, writePolicy: Merge, data: {username: op://Prod/db/username}")
		t.expectReason("plain", opv1.ReasonSecretConflict, "does not allow")
	})

	It("still outlasts the former owner after a change to Merge", func() {
		former, before := t.externalSecret("username", "app", "password", one)
		t.item("db", "adopt: true, itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSynced)
		setPolicy(opv1.WritePolicyMerge)
		t.expectReason("db", opv1.ReasonSynced)
		remove(former)
		Eventually(now[corev1.Secret](t, "db"), time.Minute).Should(And(HaveField("OwnerReferences", BeEmpty()), HaveField("UID", before.UID)))
	})

	It("names the keys that differ, and goes ahead once they do not", func() {
		_, before := t.externalSecret("password", two, "host", "h", "notesPlain", "")
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSecretConflict, "spec.adopt", "writePolicy: Merge", "spec.secretName", opv1.AnnotationOwner+"=db")
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.Adopt = true })
		t.expectReason("db", opv1.ReasonSecretConflict, `other values under "password"`, `lacks "username"`, `also has "host"`, "includeEmptyKeys")
		Expect(get[corev1.Secret](t, "db").ResourceVersion).To(Equal(before.ResourceVersion))
		edit(t, "db", func(s *corev1.Secret) { s.Data = map[string][]byte{"username": []byte("app"), "password": []byte(one)} })
		t.expectReason("db", opv1.ReasonSynced)

		By("leaving the Secret to its former owner when the item writes another")
		editDB(func(i *opv1.OnePasswordItem) { i.Spec.SecretName = "other" })
		t.expectReason("db", opv1.ReasonSynced)
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", before.UID), HaveField("OwnerReferences", before.OwnerReferences)))
	})

	It("with the owner annotation replaces other data, and rolls its workloads", func() {
		t.theirs("", "password", "theirs")
		t.item("db", "itemPath: "+dbPath)
		t.expectReason("db", opv1.ReasonSecretConflict)
		t.runAdvice("db")
		t.expectPassword(one)
		t.expectRollouts(map[app]int64{web: 1})
	})

	It("is never possible from another item", func() {
		t.syncDB()
		t.item("twin", "adopt: true, secretName: db, itemPath: "+dbPath)
		t.expectReason("twin", opv1.ReasonSecretConflict, `belongs to OnePasswordItem "db"`, "spec.secretName")
	})
})
