package watcher

import (
	"slices"
	"sync"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// The memory that is counted for a user, with its object in the cache, and for each of its paths.
const userSize, subscriptionSize = 4 << 10, 1 << 10

// memory counts what all Watchers hold.
type memory struct {
	// quota is the most for one namespace, or 0 for no limit.
	quota int

	mu sync.Mutex
	// held is by namespace. What several use counts for one of them.
	held map[string]int
	// largeFiles is the size of those that are kept.
	largeFiles int
}

// charge is memory that is counted for a namespace.
type charge struct {
	namespace string
	bytes     int
}

// fits reports whether a namespace has room for a charge in place of another. What is there already may grow a quarter
// past the quota, so that only new items are refused, and a rotation is not.
func (m *memory) fits(next, last charge) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	limit := m.quota
	if last.namespace == next.namespace && last.bytes > 0 {
		limit += limit/4 + last.bytes
	}
	return m.quota == 0 || next.bytes == 0 || m.held[next.namespace]+next.bytes <= limit || (last.namespace == next.namespace && next.bytes <= last.bytes)
}

func (m *memory) add(namespace string, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held[namespace] += bytes; m.held[namespace] == 0 {
		delete(m.held, namespace)
	}
}

func (m *memory) exceeded() *failure.Error {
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

// payer returns a charge that fits one of the namespaces that use a resource.
func (w *Watcher) payer(r resource, bytes int) (charge, bool) {
	last := r.state().charge
	for s := range r.subscribers() {
		for _, namespace := range s.namespaces {
			if next := (charge{namespace, bytes}); w.memory.fits(next, last) {
				return next, true
			}
		}
	}
	return charge{}, false
}

// reassign takes a resource's charge off a namespace that no longer uses it.
func (w *Watcher) reassign(r resource) {
	c, next := &r.state().charge, charge{}
	for s := range r.subscribers() {
		if slices.Contains(s.namespaces, c.namespace) {
			return
		} else if len(s.namespaces) > 0 {
			next = charge{s.namespaces[0], c.bytes}
		}
	}
	w.setCharge(c, next)
}

// releaseMemory gives back all that a Watcher was counted for, as it stops.
func (w *Watcher) releaseMemory() {
	for namespace, bytes := range w.charged {
		w.memory.add(namespace, -bytes)
	}
	w.memory.keepLarge(-w.largeFiles)
	w.charged, w.largeFiles = nil, 0
}
