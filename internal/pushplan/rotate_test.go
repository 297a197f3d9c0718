package pushplan_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/workload"
)

// rotating is a push with its item. Its field g has just been generated.
type rotating struct {
	g                *WithT
	push             *opv1.OnePasswordPush
	item             *onepassword.Item
	now              time.Time
	token            string
	patient, refresh bool
	firstValue       string
	readers          []opv1.OnePasswordItem
	// consumers overrides readers.
	consumers pushplan.Consumers
	deferred  time.Duration
}

const daily = "g: {rotateEvery: 24h, previousField: old}"

func newRotating(g *WithT, recipes string) *rotating {
	r := &rotating{g: g, push: newPush(g, "generate: {"+recipes+"}"), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), token: "token"}
	r.push.Status.LastPushTime = &metav1.Time{Time: r.now}
	r.settle()
	r.readers, r.firstValue = []opv1.OnePasswordItem{{}}, r.value("g")
	r.sync()
	return r
}

func (r *rotating) sync() {
	r.readers[0].Status.Items = []opv1.ItemVersion{{VaultID: "v", ItemID: "i", Version: r.item.Version}}
}

func (r *rotating) tryToDecide() (pushplan.Decision, error) {
	wanted, err := pushplan.Want(r.push, nil, nil)
	r.g.Expect(err).NotTo(HaveOccurred())
	consumers := r.consumers
	if consumers == nil {
		consumers = secretsOnly{r.readers, r.firstValue}
	}
	return pushplan.Decide(pushplan.Input{
		Wanted: wanted, Item: r.item, Status: &r.push.Status, Digest: digestWith(r.token), Now: r.now, TakesOver: r.patient,
		Generate: func(label string) string { return pushplan.Generate(r.push.Spec.Generate[label]) }, InUse: func() bool { return false },
		MAC:       func() hash.Hash { return hmac.New(sha256.New, []byte(r.token)) },
		Consumers: consumers, Spread: time.Minute, Deferred: r.deferred, Refresh: r.refresh,
		Find: func(types.NamespacedName) *opv1.OnePasswordPush { return nil },
	})
}

func (r *rotating) decide() pushplan.Decision {
	d, err := r.tryToDecide()
	r.g.Expect(err).NotTo(HaveOccurred())
	return d
}

// secretsOnly is readers whose Secrets have one value, and no workload.
type secretsOnly struct {
	readers []opv1.OnePasswordItem
	value   string
}

func (s secretsOnly) Readers() (all []*opv1.OnePasswordItem) {
	for i := range s.readers {
		all = append(all, &s.readers[i])
	}
	return all
}

func (s secretsOnly) Data(*opv1.OnePasswordItem) map[string][]byte {
	return map[string][]byte{"k": []byte(s.value)}
}

func (secretsOnly) Workloads(*opv1.OnePasswordItem) ([]workload.Workload, bool) { return nil, true }
func (secretsOnly) PodsSince(workload.Workload) time.Time                       { return time.Time{} }

func (r *rotating) apply(edit onepassword.Edit) {
	next := onepassword.Item{ID: "i", VaultID: "v"}
	if r.item != nil {
		next = *r.item
	}
	next.Version, next.Fields, next.Tags = next.Version+1, slices.Clone(next.Fields), slices.Concat(next.Tags, edit.Tags)
	for _, field := range edit.Fields {
		next.Fields = slices.DeleteFunc(next.Fields, func(f onepassword.Field) bool { return f.Label == field.Label })
		next.Fields = append(next.Fields, onepassword.Field{ID: field.Label, Label: field.Label, Value: field.Value})
	}
	r.item = &next
}

func (r *rotating) set(label, value string) {
	r.apply(onepassword.Edit{Fields: []onepassword.Field{{Label: label, Value: value}}})
}

func (r *rotating) value(label string) string {
	field, _ := pushplan.FieldOf(r.item, label)
	return field.Value
}

// settle makes the one write that may be due. It returns the labels written, and what a rotation waits for.
func (r *rotating) settle() string {
	first, err := r.tryToDecide()
	if f := failure.From(err); f != nil {
		r.push.Status.Conditions = []metav1.Condition{{Type: opv1.ConditionReady, Reason: f.Reason}}
		return f.Reason
	}
	r.push.Status.Fields = first.Fields
	if !first.Edit.IsEmpty() {
		r.apply(first.Edit)
	}
	r.refresh = false
	d := r.decide()
	r.g.Expect(d.Edit.IsEmpty()).To(BeTrue(), "one write is enough")
	r.push.Status.Rotations, r.push.Status.Generated, r.push.Status.Pushed = d.Rotations, d.Generated, d.Record
	if !d.Held && !d.Defers {
		pushplan.NoteRequest(r.push, &r.push.Status)
	}
	// At the first rotation, the previous field has its value already.
	parts := slices.DeleteFunc(slices.Clone(first.Labels), func(label string) bool { return label == "old" && len(first.Rotated) > 0 })
	if d.Defers {
		parts = append(parts, "defers")
	} else if d.Unwritten != nil {
		parts = append(parts, d.Unwritten.Reason)
	}
	return strings.ReplaceAll(strings.Join(parts, " "), opv1.FieldRotationPrefix, "@")
}

func (r *rotating) request(value string) {
	r.push.Annotations = map[string]string{opv1.AnnotationRotate: value}
}

func (r *rotating) moveTo(cluster types.UID) {
	r.push.UID, r.push.Status = cluster, opv1.OnePasswordPushStatus{}
}

func TestRotation(t *testing.T) {
	const rotates, held = "g @g", "@g:holds " + opv1.ReasonRotationHeld
	var first *onepassword.Item
	events := map[string]func(*rotating){
		"23h":  func(r *rotating) { r.now = r.now.Add(23 * time.Hour) },
		"day":  func(r *rotating) { r.now = r.now.Add(24 * time.Hour) },
		"year": func(r *rotating) { r.now = r.now.AddDate(1, 0, 0) },
		"back": func(r *rotating) { r.now = r.now.AddDate(-1, 0, 0) },
		"run":  func(r *rotating) { r.settle() }, "sync": (*rotating).sync,
		"ask1": func(r *rotating) { r.request("1") }, "ask2": func(r *rotating) { r.request("2") },
		"typed": func(r *rotating) { r.set("g", "by hand") }, "blank": func(r *rotating) { r.set("g", "") },
		"blank-old": func(r *rotating) { r.set("old", "") }, "other-edit": func(r *rotating) { r.set("x", "y") },
		"spoiled":   func(r *rotating) { r.set(opv1.FieldRotationPrefix+"g", "never") },
		"restored":  func(r *rotating) { r.apply(onepassword.Edit{Fields: first.Fields}) },
		"new-token": func(r *rotating) { r.token = "new" }, "other-cluster": func(r *rotating) { r.moveTo("other") },
		"waited":      func(r *rotating) { r.patient = true },
		"scheduled":   func(r *rotating) { r.push.Spec = newPush(r.g, "generate: {"+daily+"}").Spec },
		"pending":     func(r *rotating) { r.readers[0].Status.PendingChange = &opv1.PendingChange{} },
		"halted":      func(r *rotating) { r.readers[0].Status.Staged = &opv1.StagedChange{Failed: true} },
		"undone":      func(r *rotating) { r.readers[0].Status.Undone = "digest" },
		"staged":      func(r *rotating) { r.readers[0].Status.Staged = &opv1.StagedChange{} },
		"minute":      func(r *rotating) { r.now = r.now.Add(time.Minute) },
		"deferred":    func(r *rotating) { r.deferred = time.Minute },
		"other-field": func(r *rotating) { r.firstValue = "of another field" },
		"typed-old":   func(r *rotating) { r.set("old", strings.Repeat("x", 32)) },
		"refresh":     func(r *rotating) { r.refresh = true },
		"adopt":       func(r *rotating) { r.push.Spec.Adopt = true },
		"no-readers":  func(r *rotating) { r.readers = nil },
		"blank-holds": func(r *rotating) { r.set(opv1.FieldRotationPrefix+"g:holds", "") },
		"once":        func(r *rotating) { r.readers[0].Spec.WritePolicy = opv1.WritePolicyCreateOnce },
		"unrelated":   func(r *rotating) { r.readers[0].Status.Items[0].ItemID = "other" },
	}
	for _, c := range []struct{ recipes, story, want string }{
		{daily, "23h", ""},
		{daily, "day", rotates},
		{daily, "23h other-edit new-token run 23h", rotates},
		{daily, "year run sync 23h", ""},
		{daily, "year run sync day", rotates},
		{daily, "blank-old", "old"},
		{daily, "blank day ask1", opv1.ReasonItemEdited},

		// A period starts where the stamp does not describe the value.
		{"g: {}", "year scheduled", "@g old"},
		{daily, "year typed", "@g"},
		{daily, "23h typed run sync 23h", ""},
		{daily, "year spoiled", "@g"},
		{daily, "day run sync restored", "@g"},
		{daily, "back", "@g"},

		{daily, "ask1", rotates},
		{daily, "typed sync ask1", rotates},
		{daily, "ask1 run sync ask2", rotates},
		{daily, "ask1 run sync ask2 run sync ask1", ""},
		{daily + ", key: {bytes: 32}", "ask1", rotates},
		{"g: {}, key: {bytes: 32}", "ask1", "g @g key @key"},
		{"g: {}", "ask1 run sync year", ""},

		{daily, "other-cluster 23h", ""},
		{daily, "other-cluster day", "defers"},
		{daily, "other-cluster day waited", rotates},
		{"g: {}", "other-cluster ask1", "defers"},
		{daily, "ask1 run sync day run sync other-cluster waited", ""},

		{daily, "day run day", held},
		{daily, "day run pending ask1", opv1.ReasonRotationHeld},
		{daily, "day run pending minute ask1", held},
		{daily, "day run sync halted day", held},
		{daily, "day run sync undone day", held},
		{daily, "day run sync staged day", held},
		{daily, "day run ask1 run sync", rotates},
		{daily, "other-edit pending day", rotates},
		{daily, "undone day", rotates},
		{daily, "day run once day", held},
		{daily, "day run once other-field day", rotates},

		// A cluster that is alone writes no hold before it is due. Others do, and each sees the holds of all.
		{daily, "day run 23h", ""},
		{daily, "day run other-cluster", ""},
		{daily, "day run other-cluster minute", "@g:holds"},
		{daily, "day run other-cluster minute run minute", ""},
		{daily, "day run other-cluster minute run 23h", "@g:holds"},
		{daily, "day run other-cluster minute run sync", "@g:holds"},
		{daily, "day run day run other-cluster no-readers waited", opv1.ReasonRotationHeld},
		{daily, "day run day run other-cluster no-readers waited 23h", opv1.ReasonRotationHeld},
		{daily, "day run day run other-cluster no-readers waited day", rotates},
		{daily, "day run day run other-cluster no-readers waited blank-holds", rotates},
		{daily, "day run day run sync", "@g:holds " + rotates},
		{daily, "day run day run sync run sync ask1", "defers"},
		{daily, "day run day run sync run sync ask1 minute", rotates},
		{daily, "other-cluster ask1 deferred", "@g:holds defers"},

		// The previous field is overwritten only if the push wrote it.
		{daily, "typed-old", opv1.ReasonItemConflict},
		{daily, "adopt typed-old day", opv1.ReasonItemConflict},
		{daily, "typed-old refresh", opv1.ReasonItemConflict},
		{daily, "typed-old run refresh", "@g"},
		{daily, "typed-old run refresh run sync day", rotates},
		{daily, "typed-old run blank-old", "old"},
		{"g: {previousField: old}", "typed-old ask1", opv1.ReasonItemConflict},
		{"g: {previousField: old}", "typed sync other-cluster waited ask1", rotates},
		{daily, "day run typed run sync other-cluster waited day", rotates},
		{daily, "undone unrelated day", rotates},
	} {
		r := newRotating(NewWithT(t), c.recipes)
		first = r.item
		for event := range strings.FieldsSeq(c.story) {
			events[event](r)
		}
		before := r.value("g")
		r.g.Expect(r.settle()).To(Equal(c.want), "%+v", c)
		if c.want == rotates {
			r.g.Expect([]string{r.value("old"), r.value("g")}).To(HaveExactElements(before, And(HaveLen(32), Not(Equal(before)))))
		}
	}
}

func TestAStampOfThisReleaseStaysReadable(t *testing.T) {
	r := newRotating(NewWithT(t), daily)
	r.push.Status.Rotations = nil
	r.set("g", "value")
	r.push.Status.Fields = nil
	r.set(opv1.FieldRotationPrefix+"g", "2029-12-31T12:00:00Z version=1 nonce=N sum=3bf500528b91 writer=000000000000 request=none")
	r.g.Expect(r.settle()).To(BeEmpty())
	r.g.Expect(r.push.Status.Rotations[0].NextTime.Time).To(BeTemporally("==", r.now.Add(12*time.Hour)))
}

// Clusters decide on copies of the item that lag, forget what they have sent, and their writes arrive in any order.
func TestWritesThatRaceRotateOnce(t *testing.T) {
	for seed := range uint64(200) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		r, seen := newRotating(g, daily), map[string]bool{}
		r.readers, r.patient = nil, true
		for day := range 4 {
			before, versions := r.value("g"), []*onepassword.Item{r.item}
			r.now, seen[before] = r.now.Add(25*time.Hour), true
			for range 1 + random.IntN(4) {
				latest := r.item
				r.moveTo(types.UID(fmt.Sprint(random.IntN(3))))
				r.item = versions[random.IntN(len(versions))]
				edit := r.decide().Edit
				if r.item = latest; !edit.IsEmpty() {
					r.apply(edit)
				}
				versions, seen[r.value("g")] = append(versions, r.item), true
				g.Expect(r.value("old")).To(Equal(before), "seed %d", seed)
				g.Expect(seen).To(HaveLen(day+2), "seed %d", seed)
			}
		}
	}
}

func TestTheNextValueTakesBothTheTokenAndTheItem(t *testing.T) {
	r, values := newRotating(NewWithT(t), daily), map[string]bool{}
	r.now = r.now.AddDate(0, 0, 1)
	stamp := opv1.FieldRotationPrefix + "g"
	for _, change := range []func(){
		func() {}, func() { r.token = "other" }, func() { r.item.Version++ },
		func() {
			version := r.item.Version
			r.request("1")
			r.set(stamp, strings.Replace(r.value(stamp), "nonce=", "nonce=X", 1))
			r.item.Version = version
			r.sync()
		},
	} {
		change()
		values[r.decide().Edit.Fields[0].Value] = true
	}
	r.g.Expect(values).To(HaveLen(4))
}

func TestBytes(t *testing.T) {
	for encoding, want := range map[opv1.Encoding]string{
		"": "^[0-9a-f]{64}$", opv1.EncodingHex: "^[0-9a-f]{64}$", opv1.EncodingBase64: "^[A-Za-z0-9+/]{43}=$", opv1.EncodingBase64URL: `^[-\w]{43}=$`,
	} {
		seen := map[string]bool{}
		for range 20 {
			seen[pushplan.Generate(opv1.Recipe{Bytes: 32, Encoding: encoding})] = true
		}
		NewWithT(t).Expect(seen).To(And(HaveLen(20), Not(HaveKey(Not(MatchRegexp(want))))))
	}
}

func TestAPreviousFieldIsOneOfItsOwn(t *testing.T) {
	g := NewWithT(t)
	for _, spec := range []string{
		"generate: {g: {previousField: g}}", "generate: {g: {previousField: h}, h: {}}", "generate: {g: {previousField: x}, h: {previousField: x}}",
		"secretName: s, data: {a: x}, generate: {g: {previousField: x}}",
	} {
		g.Expect(failure.From(pushplan.CheckSpec(newPush(g, spec)))).To(HaveField("Reason", opv1.ReasonInvalidRecipe), spec)
	}
}

func TestAClusterThatLagsRepeatsNoRequest(t *testing.T) {
	r := newRotating(NewWithT(t), daily)
	for _, rotations := range []int{1, 0} {
		for _, request := range []string{"1", "2"} {
			r.push.Annotations = map[string]string{opv1.AnnotationRotate: request}
			r.push.Status.RotateRequests = nil
			r.g.Expect(r.decide().Rotated).To(HaveLen(rotations))
			r.settle()
			r.sync()
		}
	}
}
