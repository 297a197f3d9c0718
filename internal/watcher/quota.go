package watcher

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/snapshot"
)

// The memory that is counted for a user, with its object in the cache, and for each of its paths. A path includes room
// for an ordinary item. Otherwise the users that arrive all at once after a start would leave none for their items.
const userSize, pathSize, includedSize = 3328, 1024 + includedSize, 1536

// ledger sums up memory that all Watchers hold.
type ledger struct {
	// quota is the most for one namespace, and limit the most for all. Either may be 0, for no limit.
	quota, limit int

	mu sync.Mutex
	// held is by namespace. What several use counts for one of them.
	held  map[string]int
	total int
}

// charge is memory that is counted for a namespace.
type charge struct {
	namespace string
	bytes     int
}

// set replaces a charge, whether or not it fits.
func (m *ledger) set(c *charge, next charge) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range []charge{{c.namespace, -c.bytes}, next} {
		m.total += change.bytes
		if m.held[change.namespace] += change.bytes; m.held[change.namespace] == 0 {
			delete(m.held, change.namespace)
		}
	}
	*c = next
}

// with returns what a namespace and all of them would hold with some more.
func (m *ledger) with(more charge) (held, total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.held[more.namespace] + more.bytes, m.total + more.bytes
}

func (m *ledger) hasRoom(more charge) bool {
	held, total := m.with(more)
	return held <= m.quota && total <= m.limit
}

// share is how many times the room that is left for all namespaces one of them may hold. So as that room runs out, the
// largest is refused first.
const share = 8

// fits reports whether a namespace has room for a charge in place of another. What has synced may go a quarter past
// the quota, and has the last sixteenth of the limit to itself, so that only new items are refused, and a rotation is not.
func (m *ledger) fits(next, last charge, synced bool) bool {
	if last.namespace == next.namespace {
		next.bytes -= last.bytes
	}
	switch held, total := m.with(next); {
	case next.bytes <= 0:
		return true
	case synced:
		return (m.quota == 0 || held <= m.quota+m.quota/4) && (m.limit == 0 || total <= m.limit)
	default:
		return (m.quota == 0 || held <= m.quota) && (m.limit == 0 || held <= share*(m.limit-m.limit/16-total))
	}
}

// exceeded explains why a charge does not fit.
func (m *ledger) exceeded(refused charge) *failure.Error {
	if held, _ := m.with(refused); m.quota == 0 || held <= m.quota {
		return failure.New(opv1.ReasonQuotaExceeded, "the operator's memory is full, and the namespaces that take the most are refused first; "+
			"delete some items of this one, or ask the operator's administrator to raise its memory limit")
	}
	return failure.New(opv1.ReasonQuotaExceeded, "the items of this namespace take the %d MiB of the operator's memory that one namespace may; "+
		"delete some, or ask the operator's administrator to raise --namespace-memory-quota", m.quota>>20)
}

func (u *user) synced() bool { return len(u.terms.Written) > 0 }

func (u *user) chargeFor(asked []snapshot.Asked) (c charge) {
	for _, a := range asked {
		if a.File == nil {
			c = charge{u.key.Namespace, max(c.bytes, userSize) + pathSize}
		}
	}
	return c
}

// afford charges a user for its references, and returns those that it gets. Half of a Secret is of no use, so one that
// is refused gets no new ones. If it has never synced, it keeps only its selections, to spare their lists.
func (w *Watcher) afford(u *user, asked []snapshot.Asked) (_ []snapshot.Asked, err error) {
	if next := u.chargeFor(asked); !w.memory.fits(next, u.charge, u.synced()) {
		err = w.memory.exceeded(next)
		asked = slices.DeleteFunc(slices.Clone(asked), func(a snapshot.Asked) bool {
			return (a.Selection == nil && !u.synced()) || !slices.ContainsFunc(u.wants, func(x *want) bool { return x.Same(a.Ref) })
		})
	}
	w.memory.set(&u.charge, u.chargeFor(asked))
	return asked, err
}

func (t *task) namespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for x := range t.wants.all {
		namespaces.Insert(x.user.key.Namespace)
	}
	return namespaces
}

// payer returns a charge that fits one of the namespaces that use a task. No item can be read without its list, so that
// counts as synced.
func (w *Watcher) payer(t *task, bytes int) (charge, bool) {
	for x := range t.wants.all {
		if next := (charge{x.user.key.Namespace, bytes}); w.memory.fits(next, t.charge, x.user.synced() || t.reads > 0 || t.Kind == snapshot.KindList) {
			return next, true
		}
	}
	return charge{}, false
}

// reassign takes a task's charges off a namespace that no longer uses it.
func (w *Watcher) reassign(t *task) {
	move := func(m *ledger, c *charge) {
		var next charge
		for x := range t.wants.all {
			if next = (charge{x.user.key.Namespace, c.bytes}); next == *c || c.bytes == 0 {
				return
			}
		}
		m.set(c, next)
	}
	move(w.memory, &t.charge)
	if file, ok := t.reader.(*fileReader); ok && file.kept.bytes > 0 && !t.namespaces().Has(file.kept.namespace) {
		w.largeFiles.set(&file.kept, charge{})
		file.trim(w, t)
	}
}

func (w *Watcher) refuse(t *task, bytes int) {
	e := w.edit(t)
	e.Refused = t.namespaces()
	e.Failure = w.memory.exceeded(charge{sets.List(e.Refused)[0], bytes})
	t.outdated, t.required, t.delay = false, 0, &delay{refusedBytes: bytes, until: time.Now().Add(w.timing.MaxRetry)}
}

// worthRetrying reports whether a refused read may now fit, because there is more room or the reply may be another.
// If not, the refusal holds for the namespace too.
func (w *Watcher) worthRetrying(t *task, namespace string) bool {
	if _, fits := w.payer(t, t.delay.refusedBytes); fits || ((t.outdated || t.required > t.Read) && !time.Now().Before(t.delay.until)) {
		return true
	}
	if !t.Refused.Has(namespace) {
		w.edit(t).Refused = t.namespaces()
	}
	return false
}
