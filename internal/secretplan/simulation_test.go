package secretplan_test

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"

	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
)

// account is one vault. Its items are replaced, and never changed.
type account struct {
	render.Source
	items []*onepassword.Item
}

func (a account) Item(ref onepassword.ItemRef) (*onepassword.Item, error) {
	var summaries []onepassword.Summary
	for _, item := range a.items {
		summaries = append(summaries, onepassword.Summary{ID: item.ID, Title: item.Title, CreatedAt: item.CreatedAt})
	}
	found, _, exists := onepassword.NewIndex(summaries).Find(ref.Item)
	if !exists {
		return nil, onepassword.ItemNotFound(ref)
	}
	return a.items[slices.IndexFunc(a.items, func(item *onepassword.Item) bool { return item.ID == found.ID })], nil
}

// simulation is one Secret, the item that asks for it, and its sources, with no cluster. Every value in it is unique.
type simulation struct {
	*testing.T
	random *rand.Rand
	story  []string
	now    time.Time

	// item and secret are nil while they do not exist.
	item      *opv1.OnePasswordItem
	secret    *corev1.Secret
	available source.Available
	accounts  map[source.Source]*account
	// lagging holds what a replica that is behind serves.
	lagging map[source.Source]account
	token   string
	// origins holds the 1Password item of each value.
	origins map[string]*onepassword.Item

	// check sees each write before it is made.
	check func(secretplan.Input, secretplan.Decision)
}

var sources = []source.Source{
	{Cluster: "payments"}, {Cluster: "default"}, {Cluster: "payments", Shared: true}, {Cluster: "default", Shared: true}, source.SharedConnect,
}

func pick[T any](s *simulation, among ...T) T { return among[s.random.IntN(len(among))] }

func (s *simulation) unique() string { return fmt.Sprint("u", s.random.Uint64()) }

func (s *simulation) require(holds bool, format string, args ...any) {
	if s.Helper(); !holds {
		s.Fatalf("%s, after %q", fmt.Sprintf(format, args...), s.story)
	}
}

// save stores the next version of an item, with new values under some of the labels a, b and c.
func (s *simulation) save(a *account, item onepassword.Item) {
	item.Version, item.Fields = item.Version+1, nil
	for _, label := range []string{"a", "b", "c"}[:1+s.random.IntN(3)] {
		value := s.unique()
		item.Fields, s.origins[value] = append(item.Fields, onepassword.Field{Label: label, Value: value}), &item
	}
	a.items = append(slices.DeleteFunc(slices.Clone(a.items), func(other *onepassword.Item) bool { return other.ID == item.ID }), &item)
}

func (s *simulation) add(in source.Source, title string, created time.Time) {
	s.save(s.accounts[in], onepassword.Item{ID: s.unique(), Title: title, VaultID: fmt.Sprint("v", slices.Index(sources, in)), VaultName: "V", CreatedAt: created})
}

// create replaces the OnePasswordItem, and collects the Secret if the former one owns it.
func (s *simulation) create(name string, spec opv1.OnePasswordItemSpec) {
	if s.item != nil && s.secret != nil && secretplan.HasOwner(s.secret, s.item.UID) {
		s.secret = nil
	}
	spec.SecretName = "db"
	s.item = &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(s.unique()), Generation: 1}, Spec: spec}
}

// commonEvents are those that the tests of both rules have.
var commonEvents = map[string]func(*simulation){
	"edit in 1Password": func(s *simulation) {
		for _, in := range sources {
			if a := s.accounts[in]; len(a.items) > 0 {
				s.save(a, *pick(s, a.items...))
			}
		}
	},
	"freeze a replica": func(s *simulation) {
		for in, a := range s.accounts {
			s.lagging[in] = *a
		}
	},
	"change the SecretsClusters": func(s *simulation) {
		some := func() []string {
			return pick(s, nil, []string{"payments"}, []string{"payments"}, []string{"payments", "default"}, []string{"default"})
		}
		if s.random.IntN(2) == 0 {
			s.available.Clusters = some()
		} else {
			s.available.SharedClusters = some()
		}
	},
	"replace the tokens": func(s *simulation) { s.token = s.unique() },
	"change a label": func(s *simulation) {
		s.item.Spec.Template = &opv1.SecretTemplate{Labels: map[string]opv1.LabelValue{"l": opv1.LabelValue(s.unique())}}
		s.item.Generation++
	},
}

// simulate runs seeded sequences of events. prepare sets the check of each.
func simulate(t *testing.T, more map[string]func(*simulation), prepare func(*simulation)) {
	events := maps.Clone(commonEvents)
	maps.Copy(events, more)
	names := slices.Sorted(maps.Keys(events))
	for seed := range uint64(300) {
		s := &simulation{
			T: t, random: rand.New(rand.NewPCG(seed, 0)), story: []string{fmt.Sprint("seed ", seed)}, now: time.Unix(1e9, 0),
			available: source.Available{SharedExists: true, SharedAllowed: true, SharedClusters: []string{"payments"}},
			accounts:  map[source.Source]*account{}, lagging: map[source.Source]account{}, origins: map[string]*onepassword.Item{},
		}
		for _, in := range sources {
			s.accounts[in] = &account{}
			s.add(in, "db", s.now)
			s.add(in, "other", s.now)
		}
		s.create("db", opv1.OnePasswordItemSpec{ItemPath: "op://V/db"})
		prepare(s)
		for range 60 {
			name := pick(s, names...)
			s.story, s.now = append(s.story, name), s.now.Add(time.Minute)
			// Several events in a row are those while the operator is down.
			if events[name](s); s.random.IntN(4) > 0 {
				s.reconcile()
			}
		}
	}
}

// reconcile follows the item reconciler. It keeps nothing but the Secret and the status, as after a restart.
func (s *simulation) reconcile() {
	s.story = append(s.story, "(reconcile)")
	known := s.secret
	if known != nil && !secretplan.HasRecordOf(s.item, known) {
		known = nil
	}
	last := secretplan.LastRecord(s.item, known)
	choice, err := source.Select(s.item, s.available, last.Source)
	if err == nil {
		err = s.syncThrough(choice, last)
	}
	if err == nil && choice.Preferred != (source.Source{}) {
		// It has other data, so this must change nothing.
		_ = s.syncThrough(choice.MoveToPreferred(), secretplan.LastRecord(s.item, s.secret))
	}
	if !errors.Is(err, failure.ErrOutdated) {
		s.item.Status.ObservedGeneration = s.item.Generation
	}
}

func (s *simulation) syncThrough(choice source.Choice, last secretplan.Record) error {
	from := *s.accounts[choice.Source]
	if old, frozen := s.lagging[choice.Source]; frozen && s.random.IntN(6) == 0 {
		from, s.story = old, append(s.story, "(from a replica that lags)")
	}
	plan, err := render.NewPlan(s.item, false)
	s.require(err == nil, "%v", err)
	in := secretplan.Input{Item: s.item, Current: s.secret, Last: secretplan.LastRecord(s.item, s.secret), Now: s.now, Desired: secretplan.Desired{Type: plan.Type}}
	in.Digest = func(data map[string][]byte) string {
		return secretplan.Digest(hmac.New(sha256.New, []byte(choice.String()+s.token)), s.item.UID, data)
	}
	paths := last.PathsThrough(from, choice.Source, s.item, s.item.Status.ObservedGeneration == s.item.Generation)
	if in.Desired.Inputs, err = plan.Read(paths); err != nil {
		return err
	}
	in.Desired.Content, err = in.Desired.Inputs.Build()
	in.Desired.Paths, in.Desired.Digest = paths.Resolved, in.Digest(in.Desired.Content.Data)
	if err == nil && s.secret != nil && s.item.WritePolicy() != opv1.WritePolicyCreateOnce {
		claim := secretplan.Claim{
			Item: s.item, Secret: s.secret, Primary: in.Desired.Inputs.Primary, Versions: in.Desired.Inputs.Versions(), Type: plan.Type,
			Data: in.Desired.Content.Data, Digest: in.Digest, Find: func(string) *opv1.OnePasswordItem { return nil },
		}
		err, in.Adopts = claim.Check(), claim.Adopts()
	}
	if err == nil {
		in.Desired.Source, err = choice.Recheck(s.item, s.available, in.Last.Source)
	}
	var d secretplan.Decision
	if err == nil {
		d, err = secretplan.Decide(in)
	}
	if err != nil {
		return err
	}
	return s.apply(in, d)
}

func (s *simulation) apply(in secretplan.Input, d secretplan.Decision) error {
	s.check(in, d)
	s.secret = d.Secret
	s.secret.UID = cmp.Or(s.secret.UID, types.UID(s.unique()))
	if s.item.Status.SecretName != "" && s.random.IntN(8) == 0 {
		s.story = append(s.story, "(killed before the status is written)")
		return failure.ErrOutdated
	}
	if d.Record.Revision.Count > 0 {
		d.Record.CopyTo(&s.item.Status)
		s.item.Status.SecretName, s.item.Status.LastRefresh = s.secret.Name, s.item.Annotations[opv1.AnnotationRefresh]
	}
	return nil
}
