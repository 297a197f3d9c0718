package itemplan_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/source"
)

// simulation is a world with seeded events. Every value in it is unique.
type simulation struct {
	*world
	random *rand.Rand
	story  []string
	// lagging holds what a replica that is behind serves.
	lagging map[source.Source][]*onepassword.Item
	// origins holds the 1Password item of each value.
	origins map[string]*onepassword.Item
	// check sees the Secret, which may be nil, before each plan makes it the next.
	check func(current, next *corev1.Secret)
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
func (s *simulation) save(in source.Source, item onepassword.Item) {
	item.Version, item.Fields = item.Version+1, nil
	for _, label := range []string{"a", "b", "c"}[:1+s.random.IntN(3)] {
		value := s.unique()
		item.Fields, s.origins[value] = append(item.Fields, onepassword.Field{Label: label, Value: value}), &item
	}
	others := slices.DeleteFunc(slices.Clone(s.accounts[in]), func(other *onepassword.Item) bool { return other.ID == item.ID })
	s.accounts[in] = append(others, &item)
}

func (s *simulation) add(in source.Source, title string, created time.Time) {
	s.save(in, onepassword.Item{ID: s.newID(), Title: title, VaultID: vaultOf(in), VaultName: "V", CreatedAt: created})
}

// commonEvents are those that the tests of both rules have.
var commonEvents = map[string]func(*simulation){
	"edit in 1Password": func(s *simulation) {
		for _, in := range sources {
			s.save(in, *pick(s, s.accounts[in]...))
		}
	},
	"freeze a replica": func(s *simulation) { s.lagging = maps.Clone(s.accounts) },
	"drop the memo":    func(s *simulation) { s.memo = itemplan.Memo{} },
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
			world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), story: []string{fmt.Sprint("seed ", seed)},
			origins: map[string]*onepassword.Item{},
		}
		s.available = source.Available{SharedExists: true, SharedAllowed: true, SharedClusters: []string{"payments"}}
		for _, in := range sources {
			s.add(in, "db", s.now)
			s.add(in, "other", s.now)
		}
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

func (s *simulation) reconcile() {
	s.story = append(s.story, "(reconcile)")
	present := s.accounts
	if s.lagging != nil && s.random.IntN(6) == 0 {
		s.accounts, s.story = s.lagging, append(s.story, "(from a replica that lags)")
	}
	plan, _ := s.decide()
	s.accounts = present
	if plan.Secret != nil {
		s.check(s.secrets["db"], plan.Secret)
	}
	s.apply(plan)
	if s.item.Status.SecretName != "" && s.random.IntN(8) == 0 {
		s.story, s.memo = append(s.story, "(killed before the status is written)"), itemplan.Memo{}
		return
	}
	s.report(plan)
}
