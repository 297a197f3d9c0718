package watcher_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/testing/standin"
	"github.com/secretscluster/operator/internal/watcher"
)

// world has users that read only when they are woken or changed, so that a lost wake-up leaves one behind.
type world struct {
	*fixture
	seed uint64
	// titles holds what each user reads, and got the outcome of its last reading.
	titles, got map[string]string
}

func (w *world) reconcile(name string, how refresh) {
	title, exists := w.titles[name]
	if !exists {
		return
	}
	var value string
	err := w.with(watcher.User{Name: name}, how, func(r *snapshot.Reading) error {
		item, err := r.Item(onepassword.ItemRef{Vault: "Prod", Item: title})
		if err != nil {
			return err
		}
		if r.Terms.Behind(snapshot.Key{Vault: item.VaultID, ID: item.ID}, item.Version) {
			// Only an entry that nobody held can start behind a record. A reconciler does not write it.
			w.Expect(w.got[name]).To(Or(Equal("pending"), HavePrefix("ItemNotFound"), Equal(opv1.ReasonConnectUnavailable)), "seed %d: %s went back", w.seed, name)
			return onepassword.OlderVersion(item, r.Terms.Written[0].Version)
		}
		if value = item.Fields[0].Value; r.Stale != nil {
			value += " " + r.Stale.Reason
		}
		return nil
	})
	w.got[name] = outcome(value, err)
}

func (w *world) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); pass(time.Second) {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(w.takeWoken()))) {
			w.reconcile(name, noRefresh)
		}
	}
}

func (w *world) forget(name string) {
	w.watcher.Forget(watcher.User{Name: name})
	delete(w.titles, name)
	delete(w.records, watcher.User{Name: name})
}

func (w *world) step(random *rand.Rand, value string) {
	name, title, other := fmt.Sprint(random.IntN(6)), fmt.Sprint(random.IntN(4)), fmt.Sprint(random.IntN(4))
	switch action := random.IntN(12); {
	case action < 5 && !w.Has("Prod", title):
		w.Add("Prod", standin.NewItem(title, "k", value))
	case action < 3:
		w.Set("Prod", title, "k", value)
	case action == 3:
		w.Delete("Prod", title)
	case action == 4 && !w.Has("Prod", other):
		w.Edit("Prod", title, func(i *standin.Item) { i.Title = other })
	case action == 5:
		w.forget(name)
	case action < 8:
		w.titles[name] = cmp.Or(w.titles[name], title)
		w.reconcile(name, []refresh{noRefresh, refreshAll}[action%2])
	case action == 8:
		w.FreezeReplica()
	case action < 11:
		w.Break(standin.Fault{
			How:    []standin.Misbehaviour{standin.Lag, standin.Lag, standin.Status, standin.Hang, standin.Empty}[random.IntN(5)],
			Only:   [][]standin.Operation{nil, {standin.ListVaults}, {standin.ListItems}, {standin.GetItem}}[random.IntN(4)],
			Status: http.StatusInternalServerError, Every: 1 + random.IntN(2),
		})
	default:
		w.Heal()
	}
}

func TestReadingsConvergeAndNeverGoBack(t *testing.T) {
	for seed := range uint64(15) {
		run(t, tick, 4, func(f *fixture) {
			w := &world{fixture: f, seed: seed, titles: map[string]string{}, got: map[string]string{}}
			for i := range 4 {
				name := fmt.Sprint(i)
				w.titles[name], w.got[name] = name, "first"
			}
			w.FreezeReplica()
			random := rand.New(rand.NewPCG(seed, 0))
			for i := range 60 {
				w.step(random, fmt.Sprint("value ", i))
				w.pass(time.Duration(random.IntN(8)) * time.Second)
			}

			w.Heal()
			w.pass(2 * time.Minute)
			for name, title := range w.titles {
				want := opv1.ReasonItemNotFound
				if items := w.Titled("Prod", title); len(items) > 0 {
					want = items[0].Get("k")
				}
				w.Expect(w.got[name]).To(Equal(want), "seed %d: user %s", seed, name)
				w.Expect(w.hasSeen(watcher.User{Name: name})).To(BeTrue(), "seed %d: user %s", seed, name)
			}
			w.Expect(w.requestsIn(time.Minute)[standin.GetItem]).To(BeZero(), "seed %d", seed)
			for name := range w.titles {
				w.forget(name)
			}
			w.Expect(w.requestsIn(time.Minute)).To(Equal(standin.Requests{standin.ListVaults: 12}), "seed %d", seed)
		})
	}
}
