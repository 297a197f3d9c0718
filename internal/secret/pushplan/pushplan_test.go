package pushplan_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secret/pushplan"
)

func newPush(g *WithT, spec string) *opv1.OnePasswordPush {
	push := &opv1.OnePasswordPush{}
	g.Expect(yaml.UnmarshalStrict([]byte("{metadata: {namespace: ns, name: p}, spec: {"+spec+"}}"), push)).To(Succeed())
	return push
}

// newItem reads fields as [SECTION/]LABEL=VALUE, and tags as #TAG.
func newItem(text string) *onepassword.Item {
	if text == "none" {
		return nil
	}
	item := &onepassword.Item{ID: "i", VaultID: "v", Title: "item", Version: 2, Tags: []string{"Kubernetes/NS/p"}}
	for i, entry := range strings.Fields(text) {
		if tag, isTag := strings.CutPrefix(entry, "#"); isTag {
			item.Tags = append(item.Tags, tag)
			continue
		}
		name, value, _ := strings.Cut(entry, "=")
		section, label := path.Split(name)
		item.Fields = append(item.Fields, onepassword.Field{ID: fmt.Sprint("f", i), Label: label, Value: value, Section: onepassword.Section{ID: section}})
	}
	return item
}

func TestDecide(t *testing.T) {
	const copies, generates = "secretName: s", "generate: {g: {}}"
	// The Secret has a=1, and an empty e.
	for _, c := range []struct {
		spec, item string
		// "changed", "refresh", "generated" if g has had a value, "synced" if the Secret comes from the item, and
		// "retained" if its OnePasswordItem is gone.
		state string
		// The edit as ID:LABEL=VALUE and #TAG, or a reason.
		want string
	}{
		{copies + ", tags: [' x ', X]", "none", "", ":a=1 #kubernetes/ns/p #x"},
		{copies, "a=1 b=2", "changed", ""},
		{copies, "a=0 b=2", "changed", "f0:a=1"},
		{copies, "a=0", "refresh", "f0:a=1"},
		{copies, "a=0", "", opv1.ReasonItemEdited},
		{copies, "b=2", "", opv1.ReasonItemEdited},
		{copies + ", tags: [x]", "a=1", "", opv1.ReasonItemEdited},
		{copies + ", encode: Base64", "a=1", "changed", "f0:a=MQ=="},
		{copies + ", updatePolicy: IfMissing", "a=0 e=kept", "refresh", ""},
		{copies + ", updatePolicy: IfMissing", "a=", "changed", "f0:a=1"},
		{copies, "a=1 e=kept", "changed", opv1.ReasonInvalidSecret},
		{copies, "a=0", "changed synced", ""},
		{copies, "b=0", "changed synced", opv1.ReasonItemConflict},
		{copies, "a=0", "changed synced retained", "f0:a=1"},

		{copies, "s/a=0 a=0", "changed", "f1:a=1"},
		{copies, "s/a=0", "changed", "f0:a=1"},
		{copies, "A=0", "changed", opv1.ReasonFieldAmbiguous},
		{generates, "G=theirs", "changed", opv1.ReasonFieldAmbiguous},
		{copies + ", generate: {A: {}}", "A=0", "changed", ":a=1"},
		{copies, "s/a=0 t/a=0", "changed", opv1.ReasonFieldAmbiguous},
		{copies + ", data: {a: f1}", "s/a=0 t/a=0", "changed", "f1:a=1"},
		{copies + ", data: {a: \"a\u00a0\"}", "a=0", "changed", "f0:a=1"},
		{copies + ", data: {a: f0}, " + generates, "g=old", "changed", opv1.ReasonFieldAmbiguous},

		{generates, "none", "generated", ":g=new #kubernetes/ns/p"},
		{generates, "g=", "changed", "f0:g=new"},
		{generates, "g=theirs", "changed refresh", ""},
		{generates, "g=", "changed generated", opv1.ReasonItemEdited},
		{generates, "", "refresh generated", ":g=new"},

		{copies, "a=0 #kubernetes/other/live", "changed", opv1.ReasonItemConflict},
		{copies, "a=0 #kubernetes/other/gone", "changed", "f0:a=1"},
		{generates, "a=0 #kubernetes/other/live", "changed", ":g=new"},
		{generates + ", tags: [\"\u200bkubernetes/other/x\"]", "none", "", opv1.ReasonItemConflict},
	} {
		g := NewWithT(t)
		secret := &corev1.Secret{Data: map[string][]byte{"a": []byte("1"), "e": nil}}
		if strings.Contains(c.state, "synced") {
			secret.Annotations = map[string]string{opv1.AnnotationOwner: "item", opv1.AnnotationReferencedVersions: "v/i=1"}
		}
		in := pushplan.Input{
			Item: newItem(c.item), Changed: strings.Contains(c.state, "changed"), Refresh: strings.Contains(c.state, "refresh"),
			Generate: func(string) string { return "new" },
			Syncs:    func(string) bool { return !strings.Contains(c.state, "retained") },
			Find: func(key types.NamespacedName) *opv1.OnePasswordPush {
				return map[string]*opv1.OnePasswordPush{"live": {Status: opv1.OnePasswordPushStatus{VaultID: "v", ItemID: "i", Fields: []string{"a"}}}}[key.Name]
			},
		}
		if strings.Contains(c.state, "generated") {
			in.Generated = []string{"g"}
		}
		g.Expect(describe(newPush(g, c.spec), secret, in)).To(Equal(c.want), "%+v", c)
	}
}

func describe(push *opv1.OnePasswordPush, secret *corev1.Secret, in pushplan.Input) string {
	var err error
	if in.Wanted, err = pushplan.Want(push, secret, nil); err != nil {
		return failure.From(err).Reason
	}
	d, err := pushplan.Decide(in)
	if f := cmp.Or(failure.From(in.CheckOwner(in.Item)), failure.From(err), d.Unwritten); f != nil {
		return f.Reason
	}
	var parts []string
	for _, field := range d.Edit.Fields {
		parts = append(parts, field.ID+":"+field.Label+"="+field.Value)
	}
	for _, tag := range d.Edit.Tags {
		parts = append(parts, "#"+tag)
	}
	return strings.Join(parts, " ")
}

func TestAGeneratedValueHoldsEachSetAndNothingElse(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	patterns := map[opv1.CharacterSet]string{opv1.CharacterSetLetters: "a-zA-Z", opv1.CharacterSetDigits: "0-9", opv1.CharacterSetSymbols: `!@.\-_*`}
	for range 500 {
		recipe, allowed := opv1.Recipe{Length: 4 + random.Int32N(8), Exclude: "0O1l*2345678"[:random.IntN(13)]}, ""
		for _, at := range random.Perm(3)[:1+random.IntN(3)] {
			recipe.Characters = append(recipe.Characters, slices.Sorted(maps.Keys(patterns))[at])
		}
		value := pushplan.Generate(recipe)
		for _, set := range recipe.Characters {
			allowed += patterns[set]
			g.Expect(value).To(MatchRegexp("[%s]", patterns[set]), "%+v", recipe)
		}
		g.Expect(value).To(MatchRegexp("^[%s]{%d}$", allowed, recipe.Length))
		g.Expect(strings.ContainsAny(value, recipe.Exclude)).To(BeFalse())
	}

	seen := map[rune]bool{}
	for range 200 {
		value := pushplan.Generate(opv1.Recipe{})
		g.Expect(value).To(And(HaveLen(32), MatchRegexp("[a-z]"), MatchRegexp("[A-Z]")))
		for _, r := range value {
			seen[r] = true
		}
	}
	g.Expect(seen).To(HaveLen(26 + 26 + 10 + 6))
}
