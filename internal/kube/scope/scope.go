// Package scope caches the namespaces that the operator watches, each on its own.
//
// controller-runtime's cache waits for all its namespaces, so one in which the operator has no rights yet
// would hold up the rest. Here a namespace opens once every kind in it has been listed, and closes when
// the rights are gone. No reconciler ever sees half of a namespace, such as its items without its
// SecretsCluster.
package scope

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/failure"
)

// DefaultRetry is how often a namespace that is closed is tried again.
const DefaultRetry = 5 * time.Second

// Index is a field index on one kind.
type Index struct {
	Kind   client.Object
	Field  string
	Values client.IndexerFunc
}

// Caches is a client.Reader over the open namespaces, and a manager.Runnable that opens them.
type Caches struct {
	Config  *rest.Config
	Options cache.Options
	// Live reads from the API server.
	Live client.Reader
	// Namespaces lists those to watch. Empty, one cache watches all.
	Namespaces []string
	Kinds      []client.Object
	Indexes    []Index
	Retry      time.Duration

	mu      sync.RWMutex
	open    map[string]cache.Cache
	watches []watch
}

// Start implements manager.Runnable.
func (c *Caches) Start(ctx context.Context) error {
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var running sync.WaitGroup
	for _, namespace := range namespaces {
		running.Go(func() { c.keepOpen(ctx, namespace) })
	}
	running.Wait()
	return nil
}

func (c *Caches) keepOpen(ctx context.Context, namespace string) {
	logger := log.FromContext(ctx).WithName("scope").WithValues("namespace", cmp.Or(namespace, "*"))
	told := false
	for {
		err := c.serve(ctx, namespace, func() {
			logger.Info("Watching")
			told = false
		})
		if ctx.Err() != nil {
			return
		}
		if !told {
			logger.Info("Cannot watch yet, and will keep trying. Check that the CRDs are installed, that the "+
				"namespace exists, and that the operator's role is bound in it", "cause", err.Error())
			told = true
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.Retry):
		}
	}
}

// serve runs one namespace's cache, and returns why it ended.
func (c *Caches) serve(ctx context.Context, namespace string, opened func()) error {
	if err := c.probe(ctx, namespace); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	options := c.Options
	options.ReaderFailOnMissingInformer = true
	options.DefaultWatchErrorHandler = c.onWatchError(namespace, cancel)
	if namespace != metav1.NamespaceAll {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	informers, err := cache.New(c.Config, options)
	if err != nil {
		return err
	}
	// Unlike the cache's own WaitForCacheSync, these tell at once and not at the next poll.
	var listed []toolscache.DoneChecker
	for _, kind := range c.Kinds {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		listed = append(listed, informer.HasSyncedChecker())
	}
	for _, index := range c.Indexes {
		if err := informers.IndexField(ctx, index.Kind, index.Field, index.Values); err != nil {
			return err
		}
	}

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { cancel(informers.Start(ctx)) })
	if toolscache.WaitFor(ctx, "", listed...) && informers.WaitForCacheSync(ctx) {
		closeAgain, err := c.attach(ctx, namespace, informers)
		defer closeAgain()
		if err != nil {
			cancel(err)
		} else {
			opened()
		}
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// probe lists one object of each kind. A namespace without rights then costs one request a try. It also has
// the API server load a custom kind that nobody has asked for yet, whose first watch it would put off by a
// whole second.
func (c *Caches) probe(ctx context.Context, namespace string) error {
	listOne := func(kind client.Object) error {
		gvk, err := apiutil.GVKForObject(kind, c.Options.Scheme)
		if err != nil {
			return err
		}
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		return c.Live.List(ctx, list, client.InNamespace(namespace), client.Limit(1))
	}
	if err := listOne(c.Kinds[0]); err != nil {
		return err
	}
	var rest errgroup.Group
	for _, kind := range c.Kinds[1:] {
		rest.Go(func() error { return listOne(kind) })
	}
	return rest.Wait()
}

// onWatchError ends a cache that has no rights. One that is open gets a few tries, since an API server
// forbids everything for a moment as it starts.
func (c *Caches) onWatchError(namespace string, end context.CancelCauseFunc) toolscache.WatchErrorHandlerWithContext {
	const tries = 4
	var mu sync.Mutex
	refusals := map[*toolscache.Reflector][]time.Time{}
	return func(ctx context.Context, reflector *toolscache.Reflector, err error) {
		if !apierrors.IsForbidden(err) {
			if ctx.Err() == nil {
				toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
			}
			return
		}
		mu.Lock()
		defer mu.Unlock()
		times := append(refusals[reflector], time.Now())
		times = times[max(0, len(times)-tries):]
		refusals[reflector] = times
		if c.cacheFor(namespace) == nil || (len(times) == tries && time.Since(times[0]) < 3*time.Minute) {
			end(err)
		}
	}
}

func (c *Caches) cacheFor(namespace string) cache.Cache {
	if len(c.Namespaces) == 0 {
		namespace = metav1.NamespaceAll
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.open[namespace]
}

// ErrClosed is the error of a List in a namespace that is not open. It is not an empty list, from which a
// reconciler might conclude something.
var ErrClosed = fmt.Errorf("the namespace is not being watched: %w", failure.ErrOutdated)

// Get implements client.Reader. In a namespace that is not open, nothing is found.
func (c *Caches) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	informers := c.cacheFor(key.Namespace)
	if informers == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return informers.Get(ctx, key, object, opts...)
}

// List implements client.Reader, within one namespace.
func (c *Caches) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	namespace := (&client.ListOptions{}).ApplyOptions(opts).Namespace
	informers := c.cacheFor(namespace)
	if informers == nil || namespace == "" {
		return fmt.Errorf("listing in %q: %w", namespace, ErrClosed)
	}
	return informers.List(ctx, list, opts...)
}
