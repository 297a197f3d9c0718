package cache

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// probe lists one object of each kind. A namespace without rights then costs one request a try. It also has
// the API server load a custom kind that nobody has asked for yet, whose first watch it would put off by a
// whole second.
func (c *Caches) probe(ctx context.Context, namespace string) error {
	listOne := func(kind client.Object) error {
		gvk, err := c.Client.GroupVersionKindFor(kind)
		if err != nil {
			return err
		}
		return c.Client.List(ctx, MetadataList(gvk), client.InNamespace(namespace), client.Limit(1))
	}
	if err := listOne(c.Kinds[0]); err != nil {
		return err
	}
	var others errgroup.Group
	for _, kind := range c.Kinds[1:] {
		others.Go(func() error { return listOne(kind) })
	}
	return others.Wait()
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

// Recheck has the rights in a namespace probed again if a request there was forbidden. A watch outlives the
// rights that it began with by up to ten minutes, so it would not show their loss.
func (c *Caches) Recheck(namespace string, err error) {
	if !apierrors.IsForbidden(err) {
		return
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	select {
	case c.rechecks[c.keyOf(namespace)] <- struct{}{}:
	default:
	}
}

// awaitRevocation returns once two probes in a row, the first of them set off by Recheck, are forbidden.
func (c *Caches) awaitRevocation(ctx context.Context, namespace string) error {
	for suspected := false; ; {
		if !suspected {
			select {
			case <-ctx.Done():
				return nil
			case <-c.rechecks[namespace]:
			}
		}
		err := c.probe(ctx, namespace)
		if suspected && apierrors.IsForbidden(err) {
			return err
		}
		suspected = apierrors.IsForbidden(err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(c.Retry):
		}
	}
}
