package watcher

import (
	"iter"
	"sync"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// The memory that is counted for a user, with its object in the cache, and for each of its paths. A path includes room
// for an ordinary item. Otherwise the users that arrive all at once after a start would leave none for their items.
const userSize, subscriptionSize, includedSize = 4 << 10, 1<<10 + includedSize, 2 << 10

// memory counts what all Watchers hold.
type memory struct {
	// quota is the most for one namespace, and limit the most for all. Either may be 0, for no limit.
	quota, limit int

	mu sync.Mutex
	// held is by namespace. What several use counts for one of them.
	held  map[string]int
	total int
	// largeFiles is the size of those that are kept, by namespace, and allLargeFiles the sum.
	largeFiles    map[string]int
	allLargeFiles int
}

func newMemory() *memory { return &memory{held: map[string]int{}, largeFiles: map[string]int{}} }

// charge is memory that is counted for a namespace.
type charge struct {
	namespace string
	bytes     int
}

// share is how many times the room that is left for all namespaces one of them may hold. So as that room runs out, the
// largest is refused first.
const share = 8

// fits reports whether a namespace has room for a charge in place of another. What is established may go a quarter past
// the quota, and has the last sixteenth of the limit to itself, so that only new items are refused, and a rotation is not.
func (m *memory) fits(next, last charge, established bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	growth := next.bytes
	if last.namespace == next.namespace {
		growth -= last.bytes
	}
	held, total := m.held[next.namespace]+growth, m.total+growth
	switch {
	case growth <= 0:
		return true
	case established:
		return (m.quota == 0 || held <= m.quota+m.quota/4) && (m.limit == 0 || total <= m.limit)
	}
	return (m.quota == 0 || held <= m.quota) && (m.limit == 0 || held <= share*(m.limit-m.limit/16-total))
}

func (m *memory) add(namespace string, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total += bytes
	if m.held[namespace] += bytes; m.held[namespace] == 0 {
		delete(m.held, namespace)
	}
}

// exceeded explains why a charge does not fit.
func (m *memory) exceeded(refused charge) *failure.Error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.quota == 0 || m.held[refused.namespace]+refused.bytes <= m.quota {
		return failure.New(opv1.ReasonQuotaExceeded, "the operator's memory is full, and the namespaces that take the most are refused first; "+
			"delete some items of this one, or ask the operator's administrator to raise its memory limit")
	}
	return failure.New(opv1.ReasonQuotaExceeded, "the items of this namespace take the %d MiB of the operator's memory that one namespace may; "+
		"delete some, or ask the operator's administrator to raise --namespace-memory-quota", m.quota>>20)
}

// setCharge replaces a charge, whether or not it fits.
func (w *Watcher) setCharge(c *charge, next charge) {
	if w.ctx.Err() != nil {
		return
	}
	for _, change := range []charge{{c.namespace, -c.bytes}, next} {
		w.memory.add(change.namespace, change.bytes)
		w.charged[change.namespace] += change.bytes
	}
	*c = next
}

func userCharge(key User, paths int) charge {
	if paths == 0 {
		return charge{}
	}
	return charge{key.Namespace, userSize + paths*subscriptionSize}
}

func (s *Session) synced() bool { return len(s.Written) > 0 }

// payForPath counts one more path for a user, and reports whether there is room for it.
func (s *Session) payForPath(u *user) bool {
	next := userCharge(s.key, len(u.subs)+1)
	if !s.w.memory.fits(next, u.charge, s.synced()) {
		s.overQuota = true
		return false
	}
	if next.bytes > u.charge.bytes {
		s.w.setCharge(&u.charge, next)
	}
	return true
}

// payers yields the namespaces that use a resource, each with whether the resource is established there.
func payers(r resource) iter.Seq2[string, bool] {
	f, isFile := r.(*file)
	// No item can be read without its list.
	_, isList := r.(*vault)
	return func(yield func(string, bool) bool) {
		for s := range r.subscribers() {
			for _, namespace := range s.namespaces {
				if (!isFile || f.usedIn(namespace)) && !yield(namespace, isList || s.synced || r.state().reads > 0) {
					return
				}
			}
		}
	}
}

// payer returns a charge that fits one of the namespaces that use a resource.
func (w *Watcher) payer(r resource, bytes int) (charge, bool) {
	for namespace, established := range payers(r) {
		if next := (charge{namespace, bytes}); w.memory.fits(next, r.state().charge, established) {
			return next, true
		}
	}
	return charge{}, false
}

// reassign takes a resource's charge off a namespace that no longer uses it.
func (w *Watcher) reassign(r resource) {
	c, next := &r.state().charge, charge{}
	for namespace := range payers(r) {
		if namespace == c.namespace {
			return
		}
		next = charge{namespace, c.bytes}
	}
	w.setCharge(c, next)
}

// refusal is a read that the quota had no room for.
type refusal struct {
	bytes int
	began sequence
}

func (w *Watcher) refuse(r resource, refused refusal) {
	t, wanted := r.state(), charge{bytes: refused.bytes}
	for wanted.namespace = range payers(r) {
		break
	}
	t.clearFailure()
	t.failure, t.refused, t.retryAt = w.memory.exceeded(wanted), refused, time.Now().Add(w.timing.MaxRetry)
}

// worthRetrying reports whether a refused read may now fit, because there is more room or the reply may be another.
func (w *Watcher) worthRetrying(r resource) bool {
	t := r.state()
	_, fits := w.payer(r, t.refused.bytes)
	return fits || (t.required > t.refused.began && !time.Now().Before(t.retryAt))
}

// releaseMemory gives back all that a Watcher was counted for, as it stops.
func (w *Watcher) releaseMemory() {
	for namespace, bytes := range w.charged {
		w.memory.add(namespace, -bytes)
	}
	for namespace, bytes := range w.largeFiles {
		w.memory.keepLarge(charge{namespace, -bytes})
	}
	w.charged, w.largeFiles = nil, nil
}
