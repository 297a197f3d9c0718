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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/pushplan"
)

func newPush(g *WithT, spec string) *opv1.OnePasswordPush {
	push := &opv1.OnePasswordPush{}
	g.Expect(yaml.UnmarshalStrict([]byte("{metadata: {namespace: ns, name: p}, spec: {"+spec+"}}"), push)).To(Succeed())
	return push
}

// newItem reads fields as [SECTION/]LABEL=VALUE, and tags as #TAG. The section "more" has no label. The item has the
// push's tag, unless it is "untagged".
func newItem(text string) *onepassword.Item {
	if text == "none" {
		return nil
	}
	item := &onepassword.Item{ID: "i", VaultID: "v", Title: "item", Version: 2, Tags: []string{"Kubernetes/NS/p"}}
	for i, entry := range strings.Fields(text) {
		name, value, isField := strings.Cut(entry, "=")
		section, label := path.Split(name)
		switch {
		case entry == "untagged":
			item.Tags = nil
		case !isField:
			item.Tags = append(item.Tags, entry[1:])
		default:
			item.Fields = append(item.Fields, onepassword.Field{
				ID: fmt.Sprint("f", i), Label: label, Value: value, Section: onepassword.NewSection(section, strings.TrimPrefix(section, "more/")),
			})
		}
	}
	return item
}

func digestWith(token string) func(map[string]string) string {
	return func(values map[string]string) string { return fmt.Sprint(token, values) }
}

// situation is a push whose Secret has a=1, and an empty e.
type situation struct {
	pushplan.Input
	secret *corev1.Secret
	syncer *opv1.OnePasswordItem
}

// pushed gives the push the record that a was in step with some value, in version 1 of the item.
func (s *situation) pushed(value string) {
	digest := s.Digest(map[string]string{"a": value})
	s.Status.Pushed = &opv1.PushedState{
		KeyDigest: s.Digest(nil), ItemVersion: 1, SecretUID: s.secret.UID, Values: map[string]opv1.PushedValue{"a": {Field: digest, Secret: digest}},
	}
}

// legacy gives it the record that release 0324b66 would have.
func (s *situation) legacy(value string) {
	s.Status.Fields, s.Status.Pushed = []string{"a"}, &opv1.PushedState{DataDigest: s.Digest(map[string]string{"a": value, "e": ""})}
}

var steps = map[string]func(*situation){
	"pushed0": func(s *situation) { s.pushed("0") }, "pushed1": func(s *situation) { s.pushed("1") },
	"legacy0": func(s *situation) { s.legacy("0") }, "legacy1": func(s *situation) { s.legacy("1") },
	"new-key":      func(s *situation) { s.Status.Pushed.Values = nil },
	"new-spec":     func(s *situation) { s.Status.Pushed.Generation = -1 },
	"new-token":    func(s *situation) { s.Digest = digestWith("new") },
	"same-version": func(s *situation) { s.Status.Pushed.ItemVersion = 2 },
	"arrived":      func(s *situation) { s.Arrived = &opv1.PendingWrite{Fields: []string{"a"}} },
	"refresh":      func(s *situation) { s.Refresh = true },
	"reported": func(s *situation) {
		s.Status.Conditions = []metav1.Condition{{Type: opv1.ConditionReady, Reason: opv1.ReasonItemConflict}}
	},
	"generated": func(s *situation) { s.Status.Generated = []string{"g"} },
	"synced": func(s *situation) {
		s.syncer, s.secret.Annotations = &opv1.OnePasswordItem{}, map[string]string{opv1.AnnotationOwner: "item", opv1.AnnotationReferencedVersions: "v/i=1"}
	},
	"suspended": func(s *situation) { s.syncer.Spec.Suspend = true },
	"retained":  func(s *situation) { s.syncer = nil },
	"restored": func(s *situation) {
		s.secret.UID, s.secret.Annotations = "new", map[string]string{opv1.AnnotationCreatedBy: "item", opv1.AnnotationReferencedVersions: "v/i=1"}
	},
}

func TestDecide(t *testing.T) {
	const copies, adopts, generates = "secretName: s", "secretName: s, adopt: true", "generate: {g: {}}"
	const conflict, edited = opv1.ReasonItemConflict, opv1.ReasonItemEdited
	// want is the edit as ID:LABEL=VALUE and #TAG, or a reason, with "?" after it if that is tentative.
	for _, c := range []struct{ spec, item, story, want string }{
		{copies + ", tags: [' x ', X]", "none", "", ":a=1 #kubernetes/ns/p #x"},
		{copies, "a=1 b=2", "", ""},
		{copies, "a=1 e=kept", "", opv1.ReasonInvalidSecret},
		{copies + ", tags: [x]", "a=1", "pushed1", edited},
		{copies + ", tags: [x]", "a=1", "pushed1 new-spec", "#x"},
		{copies + ", updatePolicy: IfMissing", "a=0 e=kept", "pushed0 refresh", ""},
		{copies + ", updatePolicy: IfMissing", "a=", "", "f0:a=1"},

		// It replaces its own value, an empty one, and someone else's only for a new value or a refresh.
		{copies, "a=0 b=2", "pushed0", "f0:a=1"},
		{copies, "b=2", "pushed1", ":a=1"},
		{copies, "a=theirs", "pushed0", "f0:a=1"},
		{copies, "a=theirs", "pushed1", edited},
		{copies, "a=theirs", "pushed1 new-spec", edited},
		{copies, "a=theirs", "pushed1 refresh", "f0:a=1"},
		{copies, "a=theirs", "pushed1 new-key", conflict},
		{copies + ", encode: Base64", "a=1", "pushed1", "f0:a=MQ=="},
		{copies + ", encode: Base64", "a=theirs", "pushed1", edited},
		{copies, "a=0", "arrived", "f0:a=1"},
		{copies, "a=theirs", "pushed1 new-token", edited},
		{copies, "a=0", "pushed0 new-token same-version", "f0:a=1"},
		{copies, "a=1", "legacy1", ""},
		{copies, "a=0", "legacy0", "f0:a=1"},
		{copies, "a=theirs", "legacy1", edited},

		// Without a record it replaces nothing, except as it adopts the item.
		{copies, "a=0", "", conflict},
		{adopts, "a=0", "", conflict},
		{copies + ", " + generates, "a=0", "", conflict},
		{copies, "a=0", "refresh", conflict},
		{copies, "a=0", "reported", conflict},
		{copies, "a=0", "reported refresh", "f0:a=1"},
		{copies, "a=0 untagged", "", conflict},
		{adopts, "a=0 untagged", "", "f0:a=1 #kubernetes/ns/p"},
		{adopts, "a=theirs untagged", "pushed1 new-spec", edited},

		// What came from the item does not go back.
		{copies, "a=0", "pushed0 synced", edited + "?"},
		{copies, "a=0", "pushed0 synced suspended", edited},
		{copies, "b=0", "synced", conflict},
		{copies, "a=0", "pushed0 synced retained", "f0:a=1"},
		{copies, "a=0", "pushed0 restored", edited},

		{copies, "s/a=0 a=0", "pushed0", "f1:a=1"},
		{copies, "s/a=0 more/a=0", "pushed0", "f1:a=1"},
		{copies, "s/a=0", "pushed0", "f0:a=1"},
		{copies, "A=0", "", opv1.ReasonFieldAmbiguous},
		{generates, "G=theirs", "", opv1.ReasonFieldAmbiguous},
		{copies + ", generate: {A: {}}", "A=0", "", ":a=1"},
		{copies, "s/a=0 t/a=0", "", opv1.ReasonFieldAmbiguous},
		{copies + ", data: {a: f1}", "s/a=0 t/a=", "", "f1:a=1"},
		{copies + ", data: {a: f0}", "server=built-in more/f0=", "", "f1:f0=1"},
		{copies + ", data: {a: \"a\u00a0\"}", "a=", "", "f0:a=1"},
		{copies + ", data: {a: f0}, " + generates, "g=", "", opv1.ReasonFieldAmbiguous},

		{generates, "none", "generated", ":g=new #kubernetes/ns/p"},
		{generates, "g=", "pushed1", "f0:g=new"},
		{generates + ", adopt: true", "g= untagged", "", "f0:g=new #kubernetes/ns/p"},
		{generates, "g=theirs", "refresh", ""},
		{generates, "g=", "pushed1 generated", edited},
		{generates, "g=", "", edited},
		{generates, "", "pushed1 refresh generated", ":g=new"},

		{adopts, "a=0 untagged #kubernetes/other/live", "", conflict},
		{adopts, "a=0 untagged #kubernetes/other/gone", "", conflict},
		{adopts, "a=0 untagged #kubernetes/ns/gone #kubernetes/prod", "", "f0:a=1 #kubernetes/ns/p"},
		{adopts, "a=1 #kubernetes/other/gone", "", ""},
		{generates + ", adopt: true", "a=0 untagged #kubernetes/other/live", "", ":g=new #kubernetes/ns/p"},
		{generates + ", tags: [\"\u200bkubernetes/other/x\"]", "none", "", conflict},
	} {
		g := NewWithT(t)
		s := &situation{secret: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: "first"}, Data: map[string][]byte{"a": []byte("1"), "e": nil}}}
		s.Input = pushplan.Input{
			Item: newItem(c.item), Status: &opv1.OnePasswordPushStatus{}, Digest: digestWith("token"),
			Generate: func(string) string { return "new" },
			InUse:    func() bool { return false },
			Syncer:   func(string) *opv1.OnePasswordItem { return s.syncer },
			Find: func(key types.NamespacedName) *opv1.OnePasswordPush {
				return map[string]*opv1.OnePasswordPush{"live": {Status: opv1.OnePasswordPushStatus{VaultID: "v", ItemID: "i", Fields: []string{"a"}}}}[key.Name]
			},
		}
		for step := range strings.FieldsSeq(c.story) {
			steps[step](s)
		}
		g.Expect(describe(newPush(g, c.spec), s.secret, s.Input)).To(Equal(c.want), "%+v", c)
	}
}

func describe(push *opv1.OnePasswordPush, secret *corev1.Secret, in pushplan.Input) string {
	var err error
	if in.Wanted, err = pushplan.Want(push, secret, nil); err != nil {
		return failure.From(err).Reason
	}
	d, err := pushplan.Decide(in)
	if f := cmp.Or(failure.From(in.CheckOwner(in.Item)), failure.From(err), d.Unwritten); f != nil {
		return f.Reason + map[bool]string{true: "?"}[f.Tentative]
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
