package pushplan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/source"
)

// simulation is one push with its Secret and its item, and no cluster. Every value in it is unique.
type simulation struct {
	*testing.T
	random *rand.Rand
	story  []string

	push      *opv1.OnePasswordPush
	secret    *corev1.Secret
	available source.Available
	token     string
	refresh   bool
	// item is as reads show it. unshown is a write that they do not show yet.
	item, unshown *onepassword.Item

	// The rest is what the rule allows, kept apart from the push's own record. own holds the values that this push has
	// written or found equal, and isNew says of each such field whether its key has changed since.
	own, isNew map[string]bool
	// overwrites counts the values that were replaced, by the reason.
	overwrites map[string]int
}

var copiedKeys = []string{"a", "b"}

func (s *simulation) newValue() string { return fmt.Sprint("v", len(s.story), "-", s.random.Uint32()) }

func (s *simulation) anyKey() string { return copiedKeys[s.random.IntN(len(copiedKeys))] }

func (s *simulation) recreate() {
	s.push.Status, s.own, s.isNew, s.refresh = opv1.OnePasswordPushStatus{}, map[string]bool{}, map[string]bool{}, false
	s.show()
}

func (s *simulation) store(key, value string) {
	if _, hasRecord := s.isNew[key]; hasRecord && value != string(s.secret.Data[key]) {
		s.isNew[key] = true
	}
	s.secret.Data[key] = []byte(value)
}

func (s *simulation) show() {
	if s.unshown != nil {
		s.item, s.unshown = s.unshown, nil
	}
}

// edit applies a person's edit, which comes after any write that 1Password has.
func (s *simulation) edit(label, value string) {
	if s.show(); s.item != nil {
		s.item = edited(s.item, onepassword.Edit{Fields: []onepassword.Field{{Label: label, Value: value}}})
	}
}

func edited(item *onepassword.Item, edit onepassword.Edit) *onepassword.Item {
	next := &onepassword.Item{ID: "i", VaultID: "v", Version: 1}
	if item != nil {
		next.Version, next.Fields, next.Tags = item.Version+1, slices.Clone(item.Fields), item.Tags
	}
	for _, field := range edit.Fields {
		field.ID = "id-" + field.Label
		next.Fields = append(slices.DeleteFunc(next.Fields, func(f onepassword.Field) bool { return f.ID == field.ID }), field)
	}
	next.Tags = slices.Concat(next.Tags, edit.Tags)
	return next
}

var events = map[string]func(*simulation){
	"edit in 1Password": func(s *simulation) { s.edit([]string{"a", "b", "g"}[s.random.IntN(3)], s.newValue()) },
	"empty a field":     func(s *simulation) { s.edit(s.anyKey(), "") },
	"change a key":      func(s *simulation) { s.store(s.anyKey(), s.newValue()) },
	"restore the Secret": func(s *simulation) {
		for _, key := range copiedKeys {
			if field, _ := pushplan.FieldOf(s.item, key); field.Value != "" {
				s.store(key, field.Value)
			}
		}
	},
	"add a tag":         func(s *simulation) { s.push.Spec.Tags = []string{s.newValue()}; s.push.Generation++ },
	"toggle adopt":      func(s *simulation) { s.push.Spec.Adopt = !s.push.Spec.Adopt; s.push.Generation++ },
	"replace the token": func(s *simulation) { s.token = s.newValue() },
	"refresh":           func(s *simulation) { s.refresh = true },
	"recreate":          (*simulation).recreate,
	"show the write":    (*simulation).show,
	"change the SecretsClusters": func(s *simulation) {
		some := func() []string {
			return slices.DeleteFunc([]string{"main", "default"}, func(string) bool { return s.random.IntN(4) == 0 })
		}
		s.available.Clusters, s.available.SharedClusters = some(), some()
	},
}

// reconcile follows the push reconciler. It keeps nothing but the status, as after a restart.
func (s *simulation) reconcile() {
	status := &s.push.Status
	chosen, err := source.SelectForPush(s.push, s.available)
	if err != nil || s.unshown != nil {
		return
	}
	s.require(!chosen.Shared && (status.SecretsCluster == "" || chosen.Cluster == status.SecretsCluster), "it writes through %s", chosen)
	status.SecretsCluster = chosen.Cluster
	in := pushplan.Input{Item: s.item, Status: status, Refresh: s.refresh, Digest: digestWith(s.token), Generate: func(string) string { return s.newValue() }}
	in.InUse = func() bool { return true }
	in.Wanted, err = pushplan.Want(s.push, s.secret, nil)
	s.require(err == nil, "%v", err)
	if pending := status.PendingWrite; pending != nil && pending.Digest == in.Digest(valuesOf(s.item, pending.Fields)) {
		in.Arrived = pending
	}
	status.PendingWrite = nil

	var d pushplan.Decision
	if err = in.CheckOwner(s.item); err == nil {
		d, err = pushplan.Decide(in)
	}
	if err == nil {
		status.Pushed = d.Record
		for label, value := range valuesOf(s.item, copiedKeys) {
			s.noteIfInStep(label, value)
		}
	}
	if !d.Edit.IsEmpty() {
		s.write(in, d)
		return
	}
	reason := opv1.ReasonSynced
	if f := failure.From(err); f != nil {
		reason = f.Reason
	} else if d.Unwritten != nil {
		reason = d.Unwritten.Reason
	}
	s.require((reason == opv1.ReasonSynced) == maps.Equal(valuesOf(s.item, copiedKeys), in.Values) || reason == opv1.ReasonItemConflict, "it is %s", reason)
	status.Conditions, s.refresh = []metav1.Condition{{Type: opv1.ConditionReady, Reason: reason}}, false
}

func (s *simulation) noteIfInStep(label, value string) {
	if value == string(s.secret.Data[label]) {
		s.own[value], s.isNew[label] = true, false
	}
}

func valuesOf(item *onepassword.Item, labels []string) map[string]string {
	values := map[string]string{}
	for _, label := range labels {
		field, _ := pushplan.FieldOf(item, label)
		values[label] = field.Value
	}
	return values
}

func (s *simulation) write(in pushplan.Input, d pushplan.Decision) {
	for label, lost := range valuesOf(s.item, d.Labels) {
		isNew, hasRecord := s.isNew[label]
		switch {
		case lost == "":
		case label == "g":
			s.require(false, "a generated value is replaced")
		case s.own[lost]:
			s.overwrites["its own"]++
		case isNew:
			s.overwrites["a new value"]++
		case s.refresh && (hasRecord || s.push.Status.Ready().Reason == opv1.ReasonItemConflict):
			s.own[lost], s.isNew[label] = true, false
			s.overwrites["a refresh"]++
		default:
			s.require(s.push.Spec.Adopt && len(s.item.Tags) == 0, "%s=%s is lost", label, lost)
			s.overwrites["adoption"]++
		}
	}
	outcome := s.random.IntN(5)
	if outcome == 0 {
		s.story = append(s.story, "(refused)")
		return
	}
	s.unshown = edited(s.item, d.Edit)
	s.push.Status.PendingWrite = &opv1.PendingWrite{Fields: d.Labels, Digest: in.Digest(valuesOf(s.unshown, d.Labels))}
	for label, value := range valuesOf(s.unshown, d.Labels) {
		s.own[value] = true
		// Without the reply, it is not known that the key's value was written.
		s.isNew[label] = s.isNew[label] && outcome == 1
	}
	if outcome == 1 {
		s.story = append(s.story, "(killed before the reply)")
		return
	}
	s.push.Status.Pushed, s.refresh = d.Written, false
}

func (s *simulation) require(holds bool, format string, args ...any) {
	if s.Helper(); !holds {
		s.Fatalf("%s, after %q", fmt.Sprintf(format, args...), s.story)
	}
}

func TestAPushOverwritesOnlyWhatItWrote(t *testing.T) {
	names, overwrites := slices.Sorted(maps.Keys(events)), map[string]int{}
	for seed := range uint64(300) {
		s := &simulation{
			T: t, random: rand.New(rand.NewPCG(seed, 0)), story: []string{fmt.Sprint("seed ", seed)}, overwrites: overwrites,
			push:      newPush(NewWithT(t), "secretName: s, generate: {g: {}}"),
			secret:    &corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: types.UID("s")}, Data: map[string][]byte{"a": []byte("first a"), "b": []byte("first b")}},
			available: source.Available{Clusters: []string{"main"}},
		}
		if s.recreate(); seed%2 == 0 {
			s.item = edited(nil, onepassword.Edit{Fields: []onepassword.Field{{Label: "a", Value: "theirs"}}})
		}
		for range 80 {
			name := names[s.random.IntN(len(names))]
			s.story = append(s.story, name)
			// Several events in a row are those while the operator is down.
			if events[name](s); s.random.IntN(4) > 0 {
				s.story = append(s.story, "(reconcile)")
				s.reconcile()
			}
		}
	}
	NewWithT(t).Expect(overwrites).To(And(HaveLen(4), HaveEach(BeNumerically(">", 50))), "each reason to overwrite occurs")
}
