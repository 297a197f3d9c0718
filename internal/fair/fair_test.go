package fair_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/secretscluster/operator/internal/fair"
)

func newQueue(t *testing.T, workers int) fair.Queue {
	q := fair.NewQueue("", workers, workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	t.Cleanup(q.ShutDown)
	return q
}

func add(q fair.Queue, priority int, namespace, name string) {
	q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}})
}

// drain does the work with one worker.
func drain(q fair.Queue) (order []string) {
	for q.Len() > 0 {
		request, _ := q.Get()
		order = append(order, request.String())
		q.Done(request)
	}
	return order
}

func TestNoWorkWaitsForMoreThanOneOfEachOtherNamespace(t *testing.T) {
	for seed := range uint64(50) {
		random, q := rand.New(rand.NewPCG(seed, 0)), newQueue(t, 4)
		busy, added := 1+random.IntN(5), 500
		for i := range added {
			add(q, random.IntN(3), fmt.Sprint("busy-", random.IntN(busy)), fmt.Sprint(i))
		}
		add(q, -100, "quiet", "db")
		order := drain(q)
		NewWithT(t).Expect(slices.Index(order, "quiet/db")).To(BeNumerically("<=", busy), "seed %d", seed)
		NewWithT(t).Expect(order).To(HaveLen(added + 1))
	}
}

func TestPrioritiesOrderOneNamespace(t *testing.T) {
	q := newQueue(t, 4)
	for _, name := range []string{"a", "b", "c"} {
		add(q, 0, "n", name)
	}
	add(q, 10, "n", "c")
	add(q, -10, "n", "a")
	NewWithT(t).Expect(drain(q)).To(Equal([]string{"n/c", "n/a", "n/b"}))
}

func TestAQuarterOfTheWorkersIsKeptForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), newQueue(t, 8)
		for i := range 20 {
			add(q, 0, "busy", fmt.Sprint(i))
		}
		taken := make(chan reconcile.Request, 8)
		for range 8 {
			go func() {
				if request, stopped := q.Get(); !stopped {
					taken <- request
				}
			}()
		}
		synctest.Wait()
		g.Expect(taken).To(HaveLen(6))
		g.Expect(q.Len()).To(Equal(14), "work that waits for its namespace is still queued")
		add(q, 0, "quiet", "db")
		synctest.Wait()
		g.Expect(taken).To(HaveLen(7))
		g.Expect(q.Len()).To(Equal(14))
	})
}

func TestADelayedAddKeepsItsPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, q := NewWithT(t), newQueue(t, 4)
		q.AddWithOpts(priorityqueue.AddOpts{Priority: new(10), After: time.Second}, reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "n", Name: "late"}})
		add(q, 5, "n", "other")
		add(q, 0, "n", "late")
		g.Expect(drain(q)).To(Equal([]string{"n/other", "n/late"}), "the priority applies only once the delay has ended")
		add(q, 5, "n", "other")
		time.Sleep(time.Second)
		synctest.Wait()
		g.Expect(drain(q)).To(Equal([]string{"n/late", "n/other"}))
	})
}

func TestPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace, taken := fair.PerMinute(10), map[string]int{}
		for range 600 {
			for _, namespace := range []string{"a", "a", "b"} {
				if pace.Take(namespace) {
					taken[namespace]++
				}
			}
			time.Sleep(100 * time.Millisecond)
		}
		NewWithT(t).Expect(taken).To(Equal(map[string]int{"a": 10, "b": 10}))
	})
}
