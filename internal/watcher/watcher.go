// Package watcher finds changes in 1Password at a cost that follows the changes and not the number of
// items. One Watcher polls one connection and holds the items in use. Reconcilers read from it without
// touching the network, so a slow server never holds a worker that another tenant needs.
//
// docs/contributing/architecture.md explains the states of a read and of a subscription.
package watcher

import (
	"context"
	"hash"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"sync/atomic"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/gateway/wire"
	"github.com/secretscluster/operator/internal/onepassword"
)

// User is whoever reads through a Watcher: a OnePasswordItem or a OnePasswordPush.
type User = types.NamespacedName

// Priority says how urgently a user is woken. It lets a rotation overtake the status writes of an outage.
type Priority int

// The priorities, from lowest to highest.
const (
	PriorityFailure Priority = iota
	PriorityFirstRead
	PriorityChange
)

// Config says what to watch and how often.
type Config struct {
	Connect  connect.Config
	Interval time.Duration
	Vaults   onepassword.AllowList
	// Spent is what a gateway is known to have used of its budget. Only a new Watcher takes it.
	Spent wire.Hours
}

// Health is the state of a connection.
type Health struct {
	// Answered means that an authenticated read has succeeded at some time.
	Answered bool
	// Failure is what has kept reads from succeeding since, if anything.
	Failure *failure.Error
	// Vaults counts the allowed vaults.
	Vaults int
	// LastPoll is the time of the last good poll.
	LastPoll time.Time
	// Upstream is the state of the server's link to 1Password. It fails no read.
	Upstream connect.Upstream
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
	// retries holds the subscriptions that have a read to try again.
	retries workqueue.TypedDelayingInterface[*subscription]
	memory  *memory

	// mu guards the rest, and all that it leads to. It is never held during a request.
	mu       sync.Mutex
	sequence sequence

	poll         task
	emptyPolls   int
	lastPollTime time.Time
	vaultList    *onepassword.Vaults
	// missingVaults are still in vaultList, although the last polls lacked them.
	missingVaults map[string]absence
	upstream      connect.Upstream
	// reportedLost is what users are told of upstream.
	reportedLost bool
	// replicas, warmUpsLeft and reconnectUntil are set by PodsChanged.
	replicas, warmUpsLeft         int
	reconnectUntil, reconnectedAt time.Time
	// announced is the health that the listener last received.
	announced Health

	vaults map[string]*vault
	subs   map[target]*subscription
	// homeless holds the subscriptions that have no vault.
	homeless sets.Set[*subscription]
	users    map[User]*user
	// charged and largeFiles are this Watcher's part of memory, by namespace.
	charged, largeFiles map[string]int
	downloads           map[string]*downloads
	// awaitingIdle holds the users to wake once none of their reads is under way.
	awaitingIdle sets.Set[User]
}

var lastID atomic.Uint64

// ID tells the Watcher from all others, without keeping it in memory. It is never 0.
func (w *Watcher) ID() uint64 { return w.id }

func start(cfg Config, timing Timing, hooks connect.Hooks, memory *memory, wake func(User, Priority), healthChanged func()) (*Watcher, error) {
	client, err := connect.New(cfg.Connect, hooks)
	if err != nil {
		return nil, err
	}
	client.CountFrom(cfg.Spent)
	timing = timing.at(cfg.Interval)
	w := &Watcher{
		id: lastID.Add(1), cfg: cfg, timing: timing, client: client, wake: wake, healthChanged: healthChanged,
		pollNow:       make(chan struct{}, 1),
		listWorkers:   newWorkerPool(),
		readWorkers:   newWorkerPool(),
		retries:       workqueue.NewTypedDelayingQueue[*subscription](),
		memory:        memory,
		charged:       map[string]int{},
		largeFiles:    map[string]int{},
		downloads:     map[string]*downloads{},
		homeless:      sets.New[*subscription](),
		vaultList:     onepassword.NewVaults(nil, nil),
		missingVaults: map[string]absence{},
		vaults:        map[string]*vault{},
		subs:          map[target]*subscription{},
		users:         map[User]*user{},
		awaitingIdle:  sets.New[User](),
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.running.Go(w.pollLoop)
	w.running.Go(w.retryLoop)
	w.running.Go(func() { w.runWorkers(w.listWorkers) })
	w.running.Go(func() { w.runWorkers(w.readWorkers) })
	return w, nil
}

// stop returns once no request or connection of the Watcher is left.
func (w *Watcher) stop() {
	w.locked(func() {
		w.cancel()
		w.releaseMemory()
	})
	w.retries.ShutDown()
	w.listWorkers.queue.ShutDown()
	w.readWorkers.queue.ShutDown()
	w.running.Wait()
	w.client.Close()
}

// locked runs a function with the lock held.
func (w *Watcher) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// Health returns the state of the connection.
func (w *Watcher) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health()
}

func (w *Watcher) health() Health {
	health := Health{Answered: w.poll.reads > 0, Failure: w.poll.failure, Vaults: w.vaultList.Allowed(), LastPoll: w.lastPollTime, Upstream: w.upstream, Budget: w.client.Budget()}
	if health.Failure == nil {
		health.Failure = w.everyVaultFails()
	}
	return health
}

func (w *Watcher) announceHealth() {
	before, after := w.announced, w.health()
	w.announced = after
	if before.Answered != after.Answered || before.Vaults != after.Vaults || before.Upstream != after.Upstream || before.Budget != after.Budget ||
		!ptr.Equal(before.Failure, after.Failure) {
		w.healthChanged()
	}
}

// everyVaultFails returns a failure if the vault list is all that Connect still serves.
func (w *Watcher) everyVaultFails() *failure.Error {
	var first *vault
	for _, v := range w.vaults {
		if !v.confirmed() || !isOutage(v.failure) {
			return nil
		}
		if first == nil || v.ID < first.ID {
			first = v
		}
	}
	if first == nil {
		return nil
	}
	return first.failure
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
