// Package watcher finds changes in 1Password at a cost that follows the changes and not the number of items. One Watcher
// polls one connection. It is given the references that its users want, fetches what is missing or has changed, and
// publishes snapshots. Reconcilers read those, so a slow server never holds a worker that another tenant needs.
package watcher

import (
	"cmp"
	"context"
	"hash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
)

// User is whoever reads through a Watcher: a OnePasswordItem or a OnePasswordPush.
type User = types.NamespacedName

// Priority says how urgently a user is woken. It lets a rotation overtake the status writes of an outage.
type Priority int

// The priorities, from lowest to highest.
const (
	PriorityFailure Priority = iota + 1
	PriorityFirstRead
	PriorityChange
)

// Config says what to watch and how often.
type Config struct {
	Connect  connect.Config
	Interval time.Duration
	Vaults   onepassword.AllowList
	// Spent is what a gateway is known to have used of its budget, and LinkLost that the server is known to have lost its
	// link to 1Password. Only a new Watcher takes them.
	Spent    wire.Hours
	LinkLost bool
	// Once is for a command, which believes the first list that it gets.
	Once bool
}

// Health is the state of a connection.
type Health struct {
	// Answered means that an authenticated read has succeeded at some time.
	Answered bool
	// Failure is what has kept reads from succeeding since, if anything.
	Failure *failure.Error
	// Vaults counts the allowed vaults, and Renames how often the names in the vault list have changed.
	Vaults, Renames int
	// LastPoll is the time of the last good poll.
	LastPoll time.Time
	// Upstream is the state of the server's link to 1Password. It fails no read.
	Upstream connect.Upstream
	// LinkLost is what users are to say of that. All are woken when it changes.
	LinkLost bool
	// Budget is that of a gateway.
	Budget wire.Budget
}

// Watcher polls one endpoint with one token. Nothing in it is shared with another.
type Watcher struct {
	id     uint64
	cfg    Config
	timing Timing
	client *connect.Client
	// wake and healthChanged are called with mu held, and must not block or call back.
	wake          func(User, Priority)
	healthChanged func()

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	pollNow chan struct{}

	// Lists have their own workers, so that a change is noticed while a long first sync is under way.
	listWorkers, readWorkers *workerPool
	memory, largeFiles       *ledger
	published                atomic.Pointer[snapshot.Snapshot]

	// mu guards the rest, and all that it leads to. It is never held during a request, or to read a snapshot.
	mu sync.Mutex
	// draft is the next snapshot, and edited means that it differs from the last.
	draft  *snapshot.Draft
	edited bool
	users  map[User]*user
	tasks  map[snapshot.Key]*task
	poll   *task
	lists  map[*task]*listReader
	// outdated holds the wants to evaluate before the next snapshot is published, and informed the users with news.
	outdated sets.Set[*want]
	informed sets.Set[*user]
	// unfinished holds the tasks that are due or busy, and sweeping means that sweep is running.
	unfinished sets.Set[*task]
	sweeping   bool
	// downloads holds the users that need large files, by namespace and in turn.
	downloads map[string][]*user

	emptyPolls int
	// missingVaults are still in the vault list, although the last polls lacked them.
	missingVaults map[string]missingVault
	// replicas, warmUpsLeft and reconnectUntil are set by PodsChanged.
	replicas, warmUpsLeft         int
	reconnectUntil, reconnectedAt time.Time
	// state has those fields of Health that nothing else holds. announced is what the listener last received.
	state, announced Health
}

var lastTick atomic.Uint64

// Now returns a moment that is later than every one before it.
func Now() snapshot.Moment {
	return snapshot.Moment{Tick: snapshot.Tick(lastTick.Add(1)), Time: time.Now()}
}

// ID tells the Watcher from all others, without keeping it in memory. It is never 0.
func (w *Watcher) ID() uint64 { return w.id }

func (h *Hub) start(key Key, cfg Config) (*Watcher, error) {
	client, err := connect.New(cfg.Connect, h.hooks)
	if err != nil {
		return nil, err
	}
	if !cfg.Once {
		client.CountFrom(cfg.Spent)
	}
	w := &Watcher{
		id: uint64(Now().Tick), cfg: cfg, timing: h.timing.at(cfg.Interval), client: client,
		wake: h.listener.Wake, healthChanged: func() { h.listener.HealthChanged(key) }, pollNow: make(chan struct{}, 1),
		listWorkers: newWorkerPool(), readWorkers: newWorkerPool(), memory: &h.memory, largeFiles: &h.largeFiles,
		draft: snapshot.NewDraft(), users: map[User]*user{}, lists: map[*task]*listReader{}, downloads: map[string][]*user{},
		poll:     &task{Entry: &snapshot.Entry{}},
		outdated: sets.New[*want](), informed: sets.New[*user](), unfinished: sets.New[*task](),
		missingVaults: map[string]missingVault{}, state: Health{LinkLost: cfg.LinkLost},
	}
	w.tasks = map[snapshot.Key]*task{{}: w.poll}
	w.published.Store(w.draft.Publish())
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.running.Go(w.pollLoop)
	w.running.Go(func() { w.runWorkers(w.listWorkers) })
	w.running.Go(func() { w.runWorkers(w.readWorkers) })
	return w, nil
}

// stop returns once no request or connection of the Watcher is left.
func (w *Watcher) stop() {
	w.change(func() {
		w.cancel()
		for _, u := range w.users {
			w.memory.set(&u.charge, charge{})
		}
		for _, t := range w.tasks {
			t.wants = wantSet{}
			w.reassign(t)
		}
		w.outdated = emptied(w.outdated)
	})
	w.listWorkers.queue.ShutDown()
	w.readWorkers.queue.ShutDown()
	w.running.Wait()
	w.client.Close()
}

// Snapshot returns all that the Watcher has read so far.
func (w *Watcher) Snapshot() *snapshot.Snapshot { return w.published.Load() }

// change runs a function with the lock held, unless the Watcher has stopped. It then evaluates the wants that this
// affects, publishes the draft, and tells those that have news.
func (w *Watcher) change(apply func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return
	}
	for apply(); w.outdated.Len() > 0; {
		outdated := w.outdated.UnsortedList()
		w.outdated = emptied(w.outdated)
		// In the order in which they were asked for, since that is how their reads are queued.
		slices.SortFunc(outdated, func(a, b *want) int { return cmp.Compare(a.since, b.since) })
		for _, x := range outdated {
			w.evaluate(x)
		}
	}
	if w.edited {
		w.published.Store(w.draft.Publish())
		w.edited = false
	}
	w.wakeInformed()
	w.announceHealth()
}

// edit returns a task's next entry, which may be changed until the lock is released.
func (w *Watcher) edit(t *task) *snapshot.Entry {
	t.Entry, w.edited = new(*t.Entry), true
	w.draft.Put(t.Entry)
	for x := range t.wants.all {
		w.outdated.Insert(x)
	}
	return t.Entry
}

// emptied empties a set. One that has grown is replaced, since it would keep its memory and stay slow to go through.
func emptied[T comparable](set sets.Set[T]) sets.Set[T] {
	if set.Len() > 8 {
		return sets.New[T]()
	}
	return set.Clear()
}

// Health returns the state of the connection.
func (w *Watcher) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health()
}

func (w *Watcher) health() Health {
	health := w.state
	health.Failure, health.Budget = cmp.Or(w.poll.Failure, w.everyVaultFails()), w.client.Budget()
	return health
}

func (w *Watcher) announceHealth() {
	before, after := w.announced, w.health()
	sameFailure := ptr.Equal(before.Failure, after.Failure)
	before.LastPoll, before.Failure, w.announced = after.LastPoll, after.Failure, after
	if before != after || !sameFailure {
		w.healthChanged()
	}
}

// everyVaultFails returns a failure if the vault list is all that Connect still serves.
func (w *Watcher) everyVaultFails() *failure.Error {
	var first *task
	for t := range w.lists {
		if !t.confirmed() || !snapshot.IsOutage(t.Failure) {
			return nil
		}
		if first == nil || t.Vault < first.Vault {
			first = t
		}
	}
	if first == nil {
		return nil
	}
	return first.Failure
}

// PollNow asks for a poll ahead of the next tick or retry.
func (w *Watcher) PollNow() {
	select {
	case w.pollNow <- struct{}{}:
	default:
	}
}

// MAC returns a digest that is keyed with the connection's token.
func (w *Watcher) MAC() hash.Hash { return w.cfg.Connect.Token.MAC() }

// Go runs a function with the connection's client, in the background. Its context ends when the Watcher stops,
// and has ended already if that is past.
func (w *Watcher) Go(use func(context.Context, *connect.Client)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		go use(w.ctx, w.client)
		return
	}
	w.running.Go(func() { use(w.ctx, w.client) })
}
