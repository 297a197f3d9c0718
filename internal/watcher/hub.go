package watcher

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
)

// Key names a connection: a SecretsCluster, or Shared.
type Key = types.NamespacedName

// Shared is the key of the operator-wide connection.
var Shared = Key{}

// Origin is the state of the SecretsCluster that a Connection was made from. An item waits for the
// connection to catch up, so that it never reads under an allow-list that has been tightened.
type Origin struct {
	UID        types.UID
	Generation int64
}

// OriginOf returns the Origin of a SecretsCluster as it is now.
func OriginOf(cluster metav1.Object) Origin {
	return Origin{UID: cluster.GetUID(), Generation: cluster.GetGeneration()}
}

// Connection is either a running Watcher, or the reason why there is none.
type Connection struct {
	Origin  Origin
	Watcher *Watcher
	Failure *failure.Error
	Config  Config
}

// Listener receives changes. Its methods must not block.
type Listener interface {
	// Wake says that something a user read has changed.
	Wake(user User, priority Priority)
	// HealthChanged says that a Watcher's Health has changed.
	HealthChanged(key Key)
	// ConnectionChanged says that a Connection was made, replaced or removed.
	ConnectionChanged(key Key, priority Priority)
}

// Hub holds the operator's connections. Only reconcilers open them, so only the leader has any.
type Hub struct {
	timing   Timing
	hooks    connect.Hooks
	listener Listener
	// memory is what the quota counts. largeFiles has limits of its own.
	memory, largeFiles ledger

	mu          sync.Mutex
	connections map[Key]Connection
	// open holds the IDs of their Watchers.
	open   sets.Set[uint64]
	closed bool
}

// NewHub returns a hub with no connections.
func NewHub(timing Timing, hooks connect.Hooks, listener Listener) *Hub {
	return &Hub{
		timing: timing, hooks: hooks, listener: listener, connections: map[Key]Connection{}, open: sets.New[uint64](),
		memory: ledger{held: map[string]int{}}, largeFiles: ledger{quota: maxLargeFilesEach, limit: maxLargeFiles, held: map[string]int{}},
	}
}

// SetQuota bounds the memory that the Watchers hold for one namespace, in bytes. Call it before Open.
func (h *Hub) SetQuota(bytes int) { h.memory.quota = bytes }

// SetLimit bounds the memory that the Watchers hold for all namespaces together, in bytes. Call it before Open.
func (h *Hub) SetLimit(bytes int) { h.memory.limit = bytes }

// Start implements manager.Runnable: it closes all connections when the context ends.
func (h *Hub) Start(ctx context.Context) error {
	<-ctx.Done()
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	for key := range h.All() {
		h.Remove(key)
	}
	return nil
}

// Open returns the connection's Watcher. One with another Config is replaced, with all that it holds.
func (h *Hub) Open(key Key, origin Origin, cfg Config) (*Watcher, error) {
	var w *Watcher
	var err error
	h.change(key, func(old Connection) Connection {
		switch {
		case h.closed:
			err = errors.New("the operator is shutting down")
		case old.Watcher != nil && old.Origin.UID == origin.UID && old.Config.equal(cfg):
			w = old.Watcher
		default:
			w, err = h.start(key, cfg)
		}
		if err != nil {
			return Connection{}
		}
		return Connection{Origin: origin, Watcher: w, Config: cfg}
	})
	return w, err
}

// Block stops the connection's Watcher, and leaves a failure for its items in its place.
func (h *Hub) Block(key Key, origin Origin, f *failure.Error) {
	h.change(key, func(Connection) Connection { return Connection{Origin: origin, Failure: f} })
}

// Remove stops the connection's Watcher and forgets the connection.
func (h *Hub) Remove(key Key) {
	h.change(key, func(Connection) Connection { return Connection{} })
}

func (h *Hub) change(key Key, next func(old Connection) Connection) {
	h.mu.Lock()
	old := h.connections[key]
	now := next(old)
	if h.connections[key] = now; now.Watcher == nil && now.Failure == nil {
		delete(h.connections, key)
	}
	if old.Watcher != nil {
		h.open.Delete(old.Watcher.id)
	}
	if now.Watcher != nil {
		h.open.Insert(now.Watcher.id)
	}
	h.mu.Unlock()

	if old.Watcher != nil && old.Watcher != now.Watcher {
		old.Watcher.stop()
	}
	if old.Watcher != now.Watcher || old.Origin != now.Origin || !ptr.Equal(old.Failure, now.Failure) {
		priority := PriorityFirstRead
		if now.Failure != nil {
			priority = PriorityFailure
		}
		h.listener.ConnectionChanged(key, priority)
	}
}

// Get returns a connection, or the zero value.
func (h *Hub) Get(key Key) Connection {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.connections[key]
}

// All returns the connections.
func (h *Hub) All() map[Key]Connection {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.connections)
}

// IsOpen reports whether the Watcher with an ID is running.
func (h *Hub) IsOpen(id uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.open.Has(id)
}

func (c Config) equal(other Config) bool {
	return c.Connect == other.Connect && c.Interval == other.Interval && slices.Equal(c.Vaults, other.Vaults)
}
