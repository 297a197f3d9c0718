package secretplan_test

import (
	"cmp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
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
	other := map[string][]byte{"k": []byte("v")}
	written := func(path string) *corev1.Secret {
		secret := newSecret("db", path)
		secret.Annotations[opv1.AnnotationItemVersion], secret.Annotations[opv1.AnnotationRevision] = "1", "1@2026-01-01T00:00:00.000Z"
		return secret
	}
	wrote := func(secret types.UID) *opv1.OnePasswordItem {
		item := newItem()
		item.Status.SecretUID = secret
		return item
	}
	generated := newItem()
	generated.Annotations, generated.OwnerReferences = map[string]string{opv1.AnnotationGeneratedFrom: samePath}, []metav1.OwnerReference{byWorkload}
	for name, c := range map[string]struct {
		claim secretplan.Claim
		ours  bool
	}{
		"made by hand":                                   {secretplan.Claim{Secret: newSecret("", "")}, false},
		"named as ours":                                  {secretplan.Claim{Secret: newSecret("db", otherPath)}, true},
		"ours, stripped of its metadata":                 {secretplan.Claim{Item: wrote("secret"), Secret: newSecret("not/a name", "")}, true},
		"made again by someone else":                     {secretplan.Claim{Item: wrote("earlier"), Secret: newSecret("", "")}, false},
		"another item's":                                 {secretplan.Claim{Item: wrote("secret"), Secret: newSecret("other", samePath), Find: func(string) *opv1.OnePasswordItem { return newItem() }}, false},
		"retained, with the same data":                   {secretplan.Claim{Secret: newSecret("other", otherPath)}, true},
		"retained, with other data":                      {secretplan.Claim{Secret: newSecret("other", samePath), Data: other}, false},
		"about to be collected, with other data":         {secretplan.Claim{Secret: newSecret("other", samePath, byItem), Data: other}, true},
		"retained by a namesake, of this 1Password item": {secretplan.Claim{Secret: written(samePath), Data: other}, true},
		"retained by a namesake, of another":             {secretplan.Claim{Secret: written(otherPath), Data: other}, false},
		"retained by a namesake, with the same data":     {secretplan.Claim{Secret: written(otherPath)}, true},
		"left by one, with a foreign owner":              {secretplan.Claim{Secret: newSecret("other", samePath, byOther)}, false},
		"the official operator's, for this item":         {secretplan.Claim{Secret: newSecret("", otherPath, byItem)}, true},
		"without owner, of this 1Password item":          {secretplan.Claim{Secret: newSecret("", samePath)}, true},
		"without owner, of another":                      {secretplan.Claim{Secret: newSecret("", otherPath)}, false},
		"of this 1Password item, owned by another":       {secretplan.Claim{Secret: newSecret("", samePath, byOther)}, false},
		"a workload's, claimed by a user's item":         {secretplan.Claim{Secret: newSecret("", samePath, byWorkload)}, false},
		"a workload's, claimed by its own item":          {secretplan.Claim{Item: generated, Secret: newSecret("", samePath, byWorkload)}, true},
		"retained, claimed by a workload":                {secretplan.Claim{Item: generated, Secret: newSecret("db", otherPath)}, false},
		"retained, claimed by one of the same path":      {secretplan.Claim{Item: generated, Secret: newSecret("db", samePath)}, true},
	} {
		c.claim.Item, c.claim.Primary = cmp.Or(c.claim.Item, newItem()), &onepassword.Item{ID: "id", VaultName: "Prod"}
		c.claim.Versions = []opv1.ItemVersion{{ItemID: "id"}}
		if c.claim.Find == nil {
			c.claim.Find = func(string) *opv1.OnePasswordItem { return nil }
		}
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
	secretplan.Mark(item, &secret.ObjectMeta)
	g.Expect(secret.OwnerReferences).To(HaveExactElements(controller, byItem), "there can be only one controller")
	item.Spec.DeletionPolicy = opv1.DeletionPolicyRetain
	secretplan.Mark(item, &secret.ObjectMeta)
	g.Expect(secret.OwnerReferences).To(HaveExactElements(controller))
	g.Expect(secret.Annotations).To(HaveKeyWithValue(opv1.AnnotationOwner, "db"))
}

func TestReleaseOf(t *testing.T) {
	for i, c := range []struct {
		secret *corev1.Secret
		policy opv1.DeletionPolicy
		want   secretplan.Release
	}{
		{nil, "", secretplan.ReleaseLeave}, {newSecret("db", ""), "", secretplan.ReleaseLeave}, {newSecret("other", "", byItem), "", secretplan.ReleaseLeave},
		{newSecret("db", "", byItem), "", secretplan.ReleaseDelete}, {newSecret("", "", byItem), "", secretplan.ReleaseDelete},
		{newSecret("db", "", byItem), opv1.DeletionPolicyRetain, secretplan.ReleaseOrphan},
	} {
		item := newItem()
		item.Spec.DeletionPolicy = c.policy
		NewWithT(t).Expect(secretplan.ReleaseOf(item, c.secret)).To(Equal(c.want), "case %d", i)
	}
}

func TestCheckAmongOtherWriters(t *testing.T) {
	const sync, merge = opv1.WritePolicySync, opv1.WritePolicyMerge
	// The item "db" wants a=1. The item "live" writes this Secret too, and "gone" does not exist.
	for _, c := range []struct {
		policy           opv1.WritePolicy
		adopt, untouched bool
		// The Secret's data as KEY=VALUE, and its annotations as NAME:VALUE.
		data, annotations string
		// A part of the conflict's message, or "".
		want string
	}{
		{sync, true, false, "a=1", "", ""},
		{sync, false, false, "a=1", "", "spec.adopt"},
		{sync, true, false, "a=2", "", `other values under "a"`},
		{sync, true, false, "b=1 c=", "", `lacks "a"; it also has "b"; it also has the empty "c"`},
		{sync, true, false, "a=1", "owner:live", `belongs to OnePasswordItem "live"`},
		{sync, true, false, "a=1", "created-by:live", `also written by OnePasswordItem "live"`},
		{sync, true, false, "a=1", "created-by:gone", ""},
		{sync, false, false, "a=2", "created-by:gone item-path:vaults/Prod/items/id", "is not this item's"},
		{sync, false, true, "a=0", "created-by:db", ""},
		{sync, false, false, "a=2", "created-by:db", `did not write, under "a"`},
		{sync, false, false, "a=2 b=2", "created-by:db owner:db", ""},
		{sync, false, false, "a=0", `created-by:db merged:{"db":{"keys":["a"]}}`, ""},
		{sync, false, false, "a=1 b=1", `created-by:db merged:{"db":{"keys":["a"]},"gone":{"keys":["b"]}}`, `under "b"`},
		{sync, false, false, "a=1", `allow-merge:db merged:{"db":{"keys":["a"]}}`, "is not this item's"},

		{sync, true, false, "a=2", "owner:gone", "is not adopted"},
		{sync, false, false, "a=2", `created-by:db merged:{"db":{"keys":["a"],"released":true}}`, `did not write, under "a"`},
		{sync, false, true, "a=0", `created-by:db merged:{"db":{"keys":["a"],"released":true}}`, ""},

		{merge, false, false, "a=2", `created-by:db merged:{"db":{"keys":["a"],"released":true}}`, `did not write, under "a"`},
		{merge, true, false, "a=1", "", "allow-merge=db"},
		{merge, false, false, "", "allow-merge:db-2,other", "allow-merge=db-2,other,db"},
		{merge, false, false, "a=2", `allow-merge:["other","db"]`, ""},
		{merge, false, false, "a=2", "allow-merge:db owner:live", "belongs to"},
		{merge, false, false, "a=2", "owner:db", ""},
		{merge, false, false, "b=2", "created-by:db merged:nonsense", ""},
		{merge, false, false, "a=2", "created-by:db", `did not write, under "a"`},
		{merge, false, false, "a=1", `allow-merge:db merged:{"live":{"keys":["a"]}}`, `from OnePasswordItem "live"`},
		{merge, false, false, "a=2", `allow-merge:db merged:{"gone":{"keys":["a"]}}`, ""},
	} {
		claim := claimOn(c.data, c.annotations)
		claim.Item.Spec.WritePolicy, claim.Item.Spec.Adopt = c.policy, c.adopt
		if c.untouched {
			digest, annotations := claim.Key.Digest(claim.Secret.Data), claim.Secret.Annotations
			annotations[opv1.AnnotationDataDigest] = digest
			annotations[opv1.AnnotationMerged] = strings.Replace(annotations[opv1.AnnotationMerged], `"keys"`, `"annotations":{"data-digest":"`+digest+`"},"keys"`, 1)
		}
		err := claim.Check()
		if c.want == "" {
			NewWithT(t).Expect(err).To(Succeed(), "%+v", c)
		} else {
			NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(c.want), ContainSubstring("spec.secretName"))), "%+v", c)
		}
	}
}

// claimOn returns that of the item "db", which wants a=1. The Secret has data as KEY=VALUE, and annotations as NAME:VALUE.
func claimOn(data, annotations string) secretplan.Claim {
	item, secret := newItem(), newSecret("", "")
	secret.Data = map[string][]byte{}
	for pair := range strings.FieldsSeq(data) {
		key, value, _ := strings.Cut(pair, "=")
		secret.Data[key] = []byte(value)
	}
	for pair := range strings.FieldsSeq(annotations) {
		name, value, _ := strings.Cut(pair, ":")
		secret.Annotations[opv1.AnnotationPrefix+name] = value
	}
	return secretplan.Claim{
		Item: item, Secret: secret, Primary: &onepassword.Item{ID: "id", VaultName: "Prod"}, Data: map[string][]byte{"a": []byte("1")},
		Key: keyFor("token", item),
		Find: func(name string) *opv1.OnePasswordItem {
			return map[string]*opv1.OnePasswordItem{"live": newItem()}[name]
		},
	}
}
