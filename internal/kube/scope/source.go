package scope

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// watch is a controller's interest in one kind.
type watch struct {
	ctx        context.Context
	kind       client.Object
	handler    handler.EventHandler
	predicates []predicate.Predicate
	queue      workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Source gives a controller the events of one of the Kinds. A namespace that opens brings its objects as
// created, and one that closes takes them away as deleted.
func (c *Caches) Source(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		w := watch{ctx: ctx, kind: kind, handler: h, predicates: predicates, queue: queue}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.watches = append(c.watches, w)
		for _, informers := range c.open {
			// Only a cache that is closing refuses, and its successor gets the watch.
			_ = w.start(informers)
		}
		return nil
	})
}

func (w watch) start(informers cache.Cache) error {
	informer, err := informers.GetInformer(w.ctx, w.kind)
	if err != nil {
		return err
	}
	return (&source.Informer{Informer: informer, Handler: w.handler, Predicates: w.predicates}).Start(w.ctx, w.queue)
}

// attach opens a namespace, and returns the function that closes it.
func (c *Caches) attach(ctx context.Context, namespace string, informers cache.Cache) (func(), error) {
	detach := func() {
		c.mu.Lock()
		delete(c.open, namespace)
		watches := slices.Clone(c.watches)
		c.mu.Unlock()
		for _, w := range watches {
			c.sendDeletions(context.WithoutCancel(ctx), w, informers)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[string]cache.Cache{}
	}
	c.open[namespace] = informers
	return detach, startAll(informers, c.watches)
}

// startAll adds one handler to each informer, for all the watches of its kind. Each handler of its own would take two
// goroutines and a buffer, in every namespace.
func startAll(informers cache.Cache, watches []watch) error {
	byKind := map[reflect.Type]*fanOut{}
	for _, w := range watches {
		informer, err := informers.GetInformer(w.ctx, w.kind)
		if err != nil {
			return err
		}
		kind := reflect.TypeOf(w.kind)
		byKind[kind] = cmp.Or(byKind[kind], &fanOut{Informer: informer})
		if err := (&source.Informer{Informer: byKind[kind], Handler: w.handler, Predicates: w.predicates}).Start(w.ctx, w.queue); err != nil {
			return err
		}
	}
	for _, f := range byKind {
		if _, err := f.AddEventHandler(f); err != nil {
			return err
		}
	}
	return nil
}

// fanOut collects the handlers that are meant for an informer, and is one handler that calls them all.
type fanOut struct {
	cache.Informer
	handlers []toolscache.ResourceEventHandler
}

func (f *fanOut) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	f.handlers = append(f.handlers, h)
	return nil, nil
}

func (f *fanOut) OnAdd(object any, isInInitialList bool) {
	for _, h := range f.handlers {
		h.OnAdd(object, isInInitialList)
	}
}

func (f *fanOut) OnUpdate(before, after any) {
	for _, h := range f.handlers {
		h.OnUpdate(before, after)
	}
}

func (f *fanOut) OnDelete(object any) {
	for _, h := range f.handlers {
		h.OnDelete(object)
	}
}

// sendDeletions lets a controller drop what it holds for a namespace, its connections above all.
func (c *Caches) sendDeletions(ctx context.Context, w watch, informers cache.Cache) {
	// Metadata is only watched to learn of other objects, and nothing is held for it.
	if _, metadataOnly := w.kind.(*metav1.PartialObjectMetadata); metadataOnly || w.ctx.Err() != nil {
		return
	}
	gvk, err := apiutil.GVKForObject(w.kind, c.Options.Scheme)
	if err != nil {
		return
	}
	list, err := c.Options.Scheme.New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil || informers.List(ctx, list.(client.ObjectList)) != nil {
		return
	}
	_ = meta.EachListItem(list, func(object runtime.Object) error {
		w.handler.Delete(ctx, event.DeleteEvent{Object: object.(client.Object), DeleteStateUnknown: true}, w.queue)
		return nil
	})
}
