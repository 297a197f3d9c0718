package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/failure"
)

// This file caches the namespaces that the operator watches, each on its own.
//
// A single controller-runtime cache waits for all its namespaces, so one in which the operator has no rights yet
// would hold up the rest. Here a namespace opens once every kind in it has been listed, and closes when
// the rights are gone. No reconciler ever sees half of a namespace, such as its items without its
// SecretsCluster.

// DefaultScopeRetry is how often a namespace that is closed is tried again.
const DefaultScopeRetry = 5 * time.Second

// Index is a field index on one kind.
type Index struct {
	Kind   client.Object
	Field  string
	Values client.IndexerFunc
}

// Caches is a client.Reader over the open namespaces, and a manager.Runnable that opens them.
type Caches struct {
	Client client.WithWatch
	// Trim returns what to keep of an object.
	Trim func(client.Object) client.Object
	// Namespaces lists those to watch. Empty, one cache watches all.
	Namespaces []string
	// Home is the operator's own namespace, which is cached even if it is not among Namespaces. The others open
	// only once it has opened or been refused, so that none is seen without the SecretsClusters shared with it.
	Home    string
	Kinds   []client.Object
	Indexes []Index
	Retry   time.Duration
	// Advice is logged once for a namespace that does not open.
	Advice string
	Log    logr.Logger

	mu      sync.RWMutex
	open    map[string]informers
	watches []controllerWatch
	// rechecks has a channel for each namespace, once Start has been called.
	rechecks map[string]chan struct{}
	// homeKnown is closed by markHomeKnown, once the others need not wait for Home.
	homeKnown     chan struct{}
	markHomeKnown func()
	// opening holds a value for each namespace that is making its first lists.
	opening chan struct{}
}

// Start implements manager.Runnable.
func (c *Caches) Start(ctx context.Context) error {
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	c.homeKnown, c.opening = make(chan struct{}), make(chan struct{}, maxOpening)
	c.markHomeKnown = sync.OnceFunc(func() { close(c.homeKnown) })
	if c.Home == "" {
		c.markHomeKnown()
	} else if !c.Watches(c.Home) {
		namespaces = append(slices.Clone(namespaces), c.Home)
	}
	c.mu.Lock()
	c.rechecks = map[string]chan struct{}{}
	for _, namespace := range namespaces {
		c.rechecks[namespace] = make(chan struct{}, 1)
	}
	c.mu.Unlock()
	var running sync.WaitGroup
	for _, namespace := range namespaces {
		running.Go(func() { c.keepOpen(ctx, namespace) })
	}
	running.Wait()
	return nil
}

func (c *Caches) keepOpen(ctx context.Context, namespace string) {
	logger := c.Log.WithValues("namespace", cmp.Or(namespace, "*"))
	logged, isHome := false, namespace == c.keyOf(c.Home)
	for {
		err := c.serve(ctx, namespace, func() {
			logger.Info("Watching")
			logged = false
			if isHome {
				c.markHomeKnown()
			}
		})
		if ctx.Err() != nil {
			return
		}
		if isHome && apierrors.IsForbidden(err) {
			c.markHomeKnown()
		}
		if !logged && !c.Watches(namespace) {
			logger.Info("Cannot watch the operator's own namespace, so no SecretsCluster is shared. To share one, "+
				"bind the operator's role there", "cause", err.Error())
		} else if !logged {
			logger.Info(c.Advice, "cause", err.Error())
		}
		logged = true
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.Retry):
		}
	}
}

// Only a few namespaces open at a time. The API server puts all of the operator's requests into the same queues, so
// thousands of lists at once would hold up the renewal of the lease. A namespace that is slow gives way after longestTurn.
const maxOpening, longestTurn = 4, 3 * time.Second

// awaitTurn returns the function that ends a namespace's turn to open.
func (c *Caches) awaitTurn(ctx context.Context) (end func()) {
	select {
	case c.opening <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	end = sync.OnceFunc(func() { <-c.opening })
	time.AfterFunc(longestTurn, end)
	return end
}

// serve runs one namespace's cache, and returns why it ended.
func (c *Caches) serve(ctx context.Context, namespace string, opened func()) error {
	endTurn := c.awaitTurn(ctx)
	defer endTurn()
	if err := c.probe(ctx, namespace); err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	all, onError := informers{}, c.onWatchError(namespace, cancel)
	for _, kind := range c.Kinds {
		i, err := c.newInformer(kind, namespace)
		if err != nil {
			return err
		}
		i.changed, all[typeOf(kind)] = func(before, after client.Object) { c.send(i, before, after) }, i
		running.Go(func() { i.run(ctx, onError) })
	}
	for _, i := range all {
		select {
		case <-i.listed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	endTurn()
	if c.awaitHome(ctx, namespace) {
		c.attach(namespace, all)
		defer c.detach(namespace, all)
		opened()
		cancel(c.awaitRevocation(ctx, namespace))
	}
	return context.Cause(ctx)
}

func (c *Caches) awaitHome(ctx context.Context, namespace string) bool {
	if namespace == c.keyOf(c.Home) {
		return true
	}
	select {
	case <-c.homeKnown:
		return true
	case <-ctx.Done():
		return false
	}
}

// Watches reports whether a namespace is among those to watch. Home may be cached without that.
func (c *Caches) Watches(namespace string) bool {
	return len(c.Namespaces) == 0 || slices.Contains(c.Namespaces, namespace)
}

// Open returns the caches that are open.
func (c *Caches) Open() (open []client.Reader) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, all := range c.open {
		open = append(open, all)
	}
	return open
}

func (c *Caches) cacheFor(namespace string) informers {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.open[c.keyOf(namespace)]
}

// keyOf returns the name of the cache that holds a namespace.
func (c *Caches) keyOf(namespace string) string {
	if len(c.Namespaces) == 0 {
		return metav1.NamespaceAll
	}
	return namespace
}

// Watched says of each namespace whether it is open. One cache for all is "*". It is empty before Start.
func (c *Caches) Watched() map[string]bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	watched := make(map[string]bool, len(c.rechecks))
	for namespace := range c.rechecks {
		if c.Watches(namespace) {
			watched[cmp.Or(namespace, "*")] = c.open[namespace] != nil
		}
	}
	return watched
}

// ErrClosed is the error of a read in a namespace that is not open. It is not NotFound or an empty list, from which a
// reconciler might conclude that something was deleted.
var ErrClosed = fmt.Errorf("the namespace is not being watched: %w", failure.ErrOutdated)

// IgnoreAbsent is for a reconciler's read of its own object. There is nothing to do for one that is gone, or whose namespace
// is closed, since all objects are reconciled when it opens.
func IgnoreAbsent(err error) error {
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Get implements client.Reader.
func (c *Caches) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	all := c.cacheFor(key.Namespace)
	if all == nil {
		return ErrClosed
	}
	return all.Get(ctx, key, object, opts...)
}

// List implements client.Reader, within one namespace.
func (c *Caches) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	namespace := (&client.ListOptions{}).ApplyOptions(opts).Namespace
	all := c.cacheFor(namespace)
	if all == nil || namespace == "" {
		return fmt.Errorf("listing in %q: %w", namespace, ErrClosed)
	}
	return all.List(ctx, list, opts...)
}
