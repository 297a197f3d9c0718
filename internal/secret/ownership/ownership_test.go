package ownership_test

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/ownership"
)

func reference(apiVersion, kind, name string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name)}
}

var (
	byItem     = reference("onepassword.com/v1", opv1.KindOnePasswordItem, "db")
	byWorkload = reference("apps/v1", "Deployment", "web")
	byOther    = reference("v1", "ConfigMap", "other")
)

func newItem() *opv1.OnePasswordItem {
	return &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "db"}}
}

func newSecret(ownerName, path string, owners ...metav1.OwnerReference) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "secret", OwnerReferences: owners,
		Annotations: map[string]string{opv1.AnnotationOwner: ownerName, opv1.AnnotationItemPath: path}}}
}

func TestCheck(t *testing.T) {
	const samePath, otherPath = "vaults/prod/items/id", "vaults/Prod/items/other"
	generated := newItem()
	generated.Annotations, generated.OwnerReferences = map[string]string{opv1.AnnotationGeneratedFrom: samePath}, []metav1.OwnerReference{byWorkload}
	for name, c := range map[string]struct {
		claim ownership.Claim
		ours  bool
	}{
		"made by hand":                              {ownership.Claim{Secret: newSecret("", "")}, false},
		"named as ours":                             {ownership.Claim{Secret: newSecret("db", otherPath)}, true},
		"ours, stripped of its metadata":            {ownership.Claim{Secret: newSecret("not/a name", ""), Written: "secret"}, true},
		"made again by someone else":                {ownership.Claim{Secret: newSecret("", ""), Written: "earlier"}, false},
		"another item's":                            {ownership.Claim{Secret: newSecret("other", samePath), Written: "secret", OtherOwnerExists: true}, false},
		"left by an item that is gone":              {ownership.Claim{Secret: newSecret("other", otherPath)}, true},
		"left by one, with a foreign owner":         {ownership.Claim{Secret: newSecret("other", samePath, byOther)}, false},
		"the official operator's, for this item":    {ownership.Claim{Secret: newSecret("", otherPath, byItem)}, true},
		"without owner, of this 1Password item":     {ownership.Claim{Secret: newSecret("", samePath)}, true},
		"without owner, of another":                 {ownership.Claim{Secret: newSecret("", otherPath)}, false},
		"of this 1Password item, owned by another":  {ownership.Claim{Secret: newSecret("", samePath, byOther)}, false},
		"a workload's, claimed by a user's item":    {ownership.Claim{Secret: newSecret("", samePath, byWorkload)}, false},
		"a workload's, claimed by its own item":     {ownership.Claim{Item: generated, Secret: newSecret("", samePath, byWorkload)}, true},
		"retained, claimed by a workload":           {ownership.Claim{Item: generated, Secret: newSecret("db", otherPath)}, false},
		"retained, claimed by one of the same path": {ownership.Claim{Item: generated, Secret: newSecret("db", samePath)}, true},
	} {
		c.claim.Item, c.claim.Primary = cmp.Or(c.claim.Item, newItem()), &onepassword.Item{ID: "id", VaultName: "Prod"}
		if c.ours {
			NewWithT(t).Expect(c.claim.Check()).To(Succeed(), name)
		} else {
			NewWithT(t).Expect(c.claim.Check()).To(HaveField("Reason", opv1.ReasonSecretConflict), name)
		}
	}
}

func TestMarkKeepsForeignOwners(t *testing.T) {
	g, item, controller := NewWithT(t), newItem(), byOther
	controller.Controller = new(true)
	secret := newSecret("", "", controller, reference("onepassword.com/v1", opv1.KindOnePasswordItem, "former"))
	ownership.Mark(item, &secret.ObjectMeta)
	g.Expect(secret.OwnerReferences).To(HaveExactElements(controller, byItem), "there can be only one controller")
	item.Spec.DeletionPolicy = opv1.DeletionPolicyRetain
	ownership.Mark(item, &secret.ObjectMeta)
	g.Expect(secret.OwnerReferences).To(HaveExactElements(controller))
	g.Expect(secret.Annotations).To(HaveKeyWithValue(opv1.AnnotationOwner, "db"))
}

func TestReleaseOf(t *testing.T) {
	for i, c := range []struct {
		secret *corev1.Secret
		policy opv1.DeletionPolicy
		want   ownership.Release
	}{
		{nil, "", ownership.Leave}, {newSecret("db", ""), "", ownership.Leave}, {newSecret("other", "", byItem), "", ownership.Leave},
		{newSecret("db", "", byItem), "", ownership.Delete}, {newSecret("", "", byItem), "", ownership.Delete},
		{newSecret("db", "", byItem), opv1.DeletionPolicyRetain, ownership.Orphan},
	} {
		item := newItem()
		item.Spec.DeletionPolicy = c.policy
		NewWithT(t).Expect(ownership.ReleaseOf(item, c.secret)).To(Equal(c.want), "case %d", i)
	}
}
