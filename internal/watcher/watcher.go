// Package watcher finds changes in 1Password at a cost that follows the changes and not the number of
// items. One Watcher polls one connection and holds the items in use. Reconcilers read from it without
// touching the network, so a slow server never holds a worker that another tenant needs.
package watcher

import (
	"context"
	"hash"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// User is whoever reads through a Watcher: a OnePasswordItem.
type User = types.NamespacedName

// News is why a user is woken. It lets a rotation overtake the status writes of someone else's outage.
type News int

// The kinds of news, from least to most urgent.
const (
	Trouble News = iota
	FirstAnswer
	Change
)

// Config says what to watch and how often.
type Config struct {
	Connect  connect.Config
	Interval time.Duration
	Vaults   onepassword.AllowList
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
}

// moment orders events within a Watcher: "was this list begun after that subscription?"
type moment uint64

type set[T comparable] map[T]struct{}

// Watcher polls one endpoint with one token. Nothing in it is shared with another.
type Watcher struct {
	cfg    Config
	timing Timing
	client *connect.Client
	// wake and healthChanged are called with mu held, and must not block or call back.
	wake          func(User, News)
	healthChanged func()

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	kick    chan struct{}

	mu    sync.Mutex
	clock moment

	// announced is the health that the listener last heard of.
	announced Health

	poll       task
	polls      int
	emptyPolls int
	lastPoll   time.Time
	vaultList  []onepassword.Vault
	vanished   map[string]absence

	vaults map[string]*vault
	subs   map[onepassword.ItemRef]*subscription
	users  map[User]*user

	lists, reads lane
	retryBudget  *rate.Limiter
	// waiting holds the subscriptions to look at again on the next beat.
	waiting set[*subscription]
	beat    *time.Timer
}

func start(cfg Config, timing Timing, hooks connect.Hooks, wake func(User, News), healthChanged func()) (*Watcher, error) {
	client, err := connect.New(cfg.Connect, hooks)
	if err != nil {
		return nil, err
	}
	timing = timing.at(cfg.Interval)
	w := &Watcher{
		cfg: cfg, timing: timing, client: client, wake: wake, healthChanged: healthChanged,
		kick:        make(chan struct{}, 1),
		vanished:    map[string]absence{},
		vaults:      map[string]*vault{},
		subs:        map[onepassword.ItemRef]*subscription{},
		users:       map[User]*user{},
		waiting:     set[*subscription]{},
		retryBudget: rate.NewLimiter(rate.Every(2*timing.FirstRetry), connect.Concurrency),
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.running.Go(w.pollLoop)
	return w, nil
}

// stop returns once no goroutine or connection of the Watcher is left.
func (w *Watcher) stop() {
	w.mu.Lock()
	w.cancel()
	if w.beat != nil {
		w.beat.Stop()
	}
	w.mu.Unlock()
	w.running.Wait()
	w.client.Close()
}

func (w *Watcher) now() moment {
	w.clock++
	return w.clock
}

// Health returns the state of the connection.
func (w *Watcher) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health()
}

func (w *Watcher) health() Health {
	health := Health{Answered: w.poll.readAt != 0, Failure: w.poll.failure, LastPoll: w.lastPoll}
	if health.Failure == nil {
		health.Failure = w.everyVaultFails()
	}
	for _, v := range w.vaultList {
		if w.cfg.Vaults.Allows(v) {
			health.Vaults++
		}
	}
	return health
}

// everyVaultFails returns a failure if the vault list is all that Connect still serves.
func (w *Watcher) everyVaultFails() *failure.Error {
	var first *vault
	for _, v := range w.vaults {
		if !v.confirmed() || v.failure.Reason != opv1.ReasonConnectUnavailable {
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
	case w.kick <- struct{}{}:
	default:
	}
}

// MAC returns a digest that is keyed with the connection's token.
func (w *Watcher) MAC() hash.Hash { return w.cfg.Connect.Token.MAC() }
