package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// officialSchema has the fields of the official operator's CRD.
const officialSchema = `openAPIV3Schema: {type: object, properties: {
  type: {type: string},
  spec: {type: object, properties: {itemPath: {type: string}}},
  status: {type: object, required: [conditions], properties: {conditions: {type: array, items: {type: object, required: [type, status],
    properties: {type: {type: string}, status: {type: string}, message: {type: string}, lastTransitionTime: {type: string}}}}}}}}`

// underOfficialCRD runs a function under that schema, and then installs ours over it.
func underOfficialCRD(store func()) {
	GinkgoHelper()
	setSchema := func(schema *apiextensionsv1.CustomResourceValidation) (old *apiextensionsv1.CustomResourceValidation) {
		edit(&tenant{}, "onepassworditems.onepassword.com", func(crd *apiextensionsv1.CustomResourceDefinition) {
			old, crd.Spec.Versions[0].Schema = crd.Spec.Versions[0].Schema, schema
		})
		return old
	}
	probe := dryRun(t.manifest(opv1.KindOnePasswordItem, "probe", "spec: {itemPath: wrong}"))
	official := &apiextensionsv1.CustomResourceValidation{}
	Expect(yaml.Unmarshal([]byte(officialSchema), official)).To(Succeed())
	ours := setSchema(official)
	defer func() {
		setSchema(ours)
		Eventually(probe).ShouldNot(Succeed())
	}()
	Eventually(probe).Should(Succeed())
	store()
}

// officialItem stores an item as the official operator leaves it: with its finalizer, and no reason.
func officialItem(name, rest string, labels data) *unstructured.Unstructured {
	GinkgoHelper()
	item := t.manifest(opv1.KindOnePasswordItem, name, rest)
	item.SetLabels(labels)
	item.SetFinalizers([]string{opv1.LegacyFinalizer})
	create(item)
	Expect(k8s.Status().Patch(ctx, item, client.RawPatch(types.MergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"Ready","status":"True","lastTransitionTime":"2025-01-01T00:00:00Z"}]}}`)),
		client.FieldOwner("manager"))).To(Succeed())
	return item
}

// officialSecret stores dbPath as the official operator does, for an owner that is not a controller.
func officialSecret(owner *unstructured.Unstructured) *corev1.Secret {
	GinkgoHelper()
	secret := testbed.NewSecret(t.ns, "db", "username", "app", "password", one)
	secret.Labels = owner.GetLabels()
	secret.Annotations = data{opv1.AnnotationItemPath: "vaults/" + t.db.Vault.ID + "/items/" + t.db.ID, opv1.AnnotationItemVersion: "1"}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}}
	Expect(k8s.Create(ctx, secret, client.FieldOwner("manager"))).To(Succeed())
	return secret
}

var _ = Describe("Taking over from the official operator", func() {
	const spec = "spec: {itemPath: " + dbPath + "}"
	BeforeEach(func() { w.settings.AutoRestart = true })

	It("keeps a Secret's UID, data and labels, less the tracking labels, and restarts nothing", onEnvtest, func() {
		var before *corev1.Secret
		underOfficialCRD(func() {
			before = officialSecret(officialItem("db", spec, data{"team": "a", "applyset.kubernetes.io/part-of": "set", "app.kubernetes.io/instance": "i"}))
		})
		web := t.app("Deployment", "web", "", usesDB)
		t.Break(standin.Fault{How: standin.Status, Status: 500, Times: 1})
		w.startShared()
		t.expectReason("db", opv1.ReasonSynced)
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", before.UID), HaveField("Data", before.Data), HaveField("Labels", data{"team": "a"}),
			HaveField("OwnerReferences", ConsistOf(HaveField("Controller", HaveValue(BeTrue()))))))
		item := get[opv1.OnePasswordItem](t, "db")
		Expect(item.Finalizers).To(BeEmpty())
		Expect(item.Status.Ready().LastTransitionTime.Year()).To(Equal(2025), "Ready never went false")
		t.expectRollouts(map[app]int64{web: 0})

		t.Edit("Prod", "db", func(i *standin.Item) { i.Fields = i.Fields[1:] })
		Eventually(t.data).WithArguments("db").Should(Equal(data{"password": one}))
		t.expectRollouts(map[app]int64{web: 1})
	})

	It("rolls for an edit in 1Password that came while neither operator ran", func() {
		officialSecret(officialItem("db", spec, nil))
		web := t.app("Deployment", "web", "", usesDB)
		t.Set("Prod", "db", "password", two)
		w.startShared()
		t.expectPassword(two)
		t.expectRollouts(map[app]int64{web: 1})
	})

	It("syncs on its CRD, and warns that this needs an upgrade", onEnvtest, func() {
		underOfficialCRD(func() {
			w.startShared()
			t.item("db", "itemPath: "+dbPath)
			t.expectEvent("Warning OutdatedCRD OnePasswordItem/db")
			t.rotate(two)
		})
	})

	It("takes over the Secret of an annotated Deployment", func() {
		web := t.newApp("Deployment", "web", asksFor(dbPath, "db"), usesDB)
		web.SetFinalizers([]string{opv1.LegacyFinalizer})
		create(web.Unstructured)
		before := officialSecret(web.Unstructured)
		w.startShared()
		t.expectReason("db", opv1.ReasonSynced)
		Expect(get[corev1.Secret](t, "db")).To(And(HaveField("UID", before.UID), HaveField("OwnerReferences", ConsistOf(HaveField("Kind", opv1.KindOnePasswordItem)))))
		t.expectRollouts(map[app]int64{web: 0})
		remove(web.Unstructured)
		Eventually(gone[corev1.Secret](t, "db")).Should(BeTrue())
	})

	It("removes its finalizer and no other, also from what is being deleted (op#55)", func() {
		doomed, kept := t.newApp("Deployment", "doomed", "", plain), t.newApp("Deployment", "kept", "", plain)
		doomed.SetFinalizers([]string{opv1.LegacyFinalizer})
		kept.SetFinalizers([]string{"example.com/theirs", opv1.LegacyFinalizer})
		create(doomed.Unstructured, kept.Unstructured)
		remove(doomed.Unstructured, officialItem("db", spec, nil))
		w.start()
		Eventually(gone[appsv1.Deployment](t, "doomed")).Should(BeTrue())
		Eventually(gone[opv1.OnePasswordItem](t, "db")).Should(BeTrue())
		Eventually(now[appsv1.Deployment](t, "kept")).Should(And(HaveField("Finalizers", ConsistOf("example.com/theirs")), HaveField("Generation", int64(1))))
	})

	It("strands no object that its CRD accepted and ours would refuse", onEnvtest, func() {
		stored := map[string][2]string{
			"no-spec":    {"", opv1.ReasonItemNotFound},
			"empty-spec": {"spec: {}", opv1.ReasonItemNotFound},
			"bad-path":   {"spec: {itemPath: Prod/db}", opv1.ReasonItemNotFound},
			"token":      {"type: kubernetes.io/service-account-token, " + spec, opv1.ReasonInvalidSecret},
			"bootstrap":  {"type: bootstrap.kubernetes.io/token, " + spec, opv1.ReasonInvalidSecret},
		}
		underOfficialCRD(func() {
			for name, c := range stored {
				officialItem(name, c[0], nil)
			}
		})
		w.startShared()
		for name, c := range stored {
			t.expectReason(name, c[1])
			Expect(t.data(name)).To(BeNil())
			remove(get[opv1.OnePasswordItem](t, name))
			Eventually(gone[opv1.OnePasswordItem](t, name)).Should(BeTrue())
		}
	})
})
