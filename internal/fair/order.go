// Package fair shares workers between namespaces, so that a busy one does not hold up the others.
package fair

import (
	"container/list"
	"maps"
	"slices"
	"sync"
)

// Order is the storage of a client-go workqueue. It hands out work from the namespace that has the least under way,
// and of equals from the one that has waited longest. Within a namespace, a higher priority goes first.
type Order[T comparable] struct {
	namespaceOf func(T) string
	// most is how much of one namespace's work may be under way.
	most int

	mu         sync.Mutex
	namespaces map[string]*namespace
	// priorities holds those of the work that is queued or yet to be added, and taken those of the work under way.
	priorities, taken map[T]int
	queued            map[T]position
	turns             uint64
}

type namespace struct {
	// levels holds the work of each priority that has any.
	levels   map[int]*list.List
	running  int
	lastTurn uint64
}

type position struct {
	priority int
	element  *list.Element
}

// NewOrder returns an empty Order. Call its Done before that of its queue.
func NewOrder[T comparable](namespaceOf func(T) string, most int) *Order[T] {
	return &Order[T]{
		namespaceOf: namespaceOf, most: most,
		namespaces: map[string]*namespace{}, priorities: map[T]int{}, taken: map[T]int{}, queued: map[T]position{},
	}
}

// Raise gives work that is about to be added a priority, unless it has a higher one. The default is 0.
func (o *Order[T]) Raise(work T, priority int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known, has := o.priorities[work]; !has || known < priority {
		o.priorities[work] = priority
	}
}

// Push implements workqueue.Queue.
func (o *Order[T]) Push(work T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.push(work)
}

func (o *Order[T]) push(work T) {
	name, priority := o.namespaceOf(work), o.priorities[work]
	if o.namespaces[name] == nil {
		o.namespaces[name] = &namespace{levels: map[int]*list.List{}, lastTurn: o.turns}
	}
	n := o.namespaces[name]
	if n.levels[priority] == nil {
		n.levels[priority] = list.New()
	}
	o.queued[work] = position{priority, n.levels[priority].PushBack(work)}
}

func (o *Order[T]) remove(work T) {
	n, at := o.namespaces[o.namespaceOf(work)], o.queued[work]
	if n.levels[at.priority].Remove(at.element); n.levels[at.priority].Len() == 0 {
		delete(n.levels, at.priority)
	}
	delete(o.queued, work)
}

// Touch implements workqueue.Queue: it moves work up that was added again with a higher priority.
func (o *Order[T]) Touch(work T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if at, queued := o.queued[work]; queued && at.priority < o.priorities[work] {
		o.remove(work)
		o.push(work)
	}
}

// Queued returns how much work is queued, including that which must wait for its namespace.
func (o *Order[T]) Queued() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queued)
}

// Len implements workqueue.Queue, which takes it to mean whether a worker may go on. So it is 0 while all the work must
// wait for its namespace. The worker that ends that wait is the one to ask next, so no other needs waking.
func (o *Order[T]) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next() == nil {
		return 0
	}
	return len(o.queued)
}

func (o *Order[T]) next() (best *namespace) {
	for _, n := range o.namespaces {
		if len(n.levels) > 0 && n.running < o.most && (best == nil || n.running < best.running || (n.running == best.running && n.lastTurn < best.lastTurn)) {
			best = n
		}
	}
	return best
}

// Pop implements workqueue.Queue.
func (o *Order[T]) Pop() T {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := o.next()
	priority := slices.Max(slices.Collect(maps.Keys(n.levels)))
	work := n.levels[priority].Front().Value.(T)
	o.remove(work)
	if delete(o.priorities, work); len(o.priorities)+len(o.queued) == 0 {
		// A map keeps the memory of its largest size.
		o.priorities, o.queued = map[T]int{}, map[T]position{}
	}
	o.turns++
	o.taken[work], n.running, n.lastTurn = priority, n.running+1, o.turns
	return work
}

// Priority returns that of work which is under way.
func (o *Order[T]) Priority(work T) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.taken[work]
}

// Done notes that work has ended.
func (o *Order[T]) Done(work T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	name := o.namespaceOf(work)
	delete(o.taken, work)
	if n := o.namespaces[name]; n != nil {
		if n.running--; n.running == 0 && len(n.levels) == 0 {
			delete(o.namespaces, name)
		}
	}
}
