package cache

import (
	"context"
	"maps"
	"slices"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// controllerWatch is a controller's interest in one kind. Its handler only queues requests, so the order of events does not matter.
type controllerWatch struct {
	ctx       context.Context
	kind      client.Object
	handler   handler.EventHandler
	predicate predicate.Predicate
	queue     workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Source gives a controller the events of one of the Kinds. A namespace that opens brings its objects as
// created, and one that closes takes them away as deleted.
func (c *Caches) Source(kind client.Object, h handler.EventHandler, predicates ...predicate.Predicate) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		w := controllerWatch{ctx: ctx, kind: kind, handler: h, predicate: predicate.And(predicates...), queue: queue}
		c.mu.Lock()
		c.watches = append(slices.Clip(c.watches), w)
		open := slices.Collect(maps.Values(c.open))
		c.mu.Unlock()
		for _, all := range open {
			w.sendAll(all)
		}
		return nil
	})
}

func (w controllerWatch) sendAll(all informers) {
	for _, object := range all[typeOf(w.kind)].List() {
		w.created(event.CreateEvent{Object: object.(client.Object), IsInInitialList: true})
	}
}

func (w controllerWatch) created(e event.CreateEvent) {
	if w.predicate.Create(e) {
		w.handler.Create(w.ctx, e, w.queue)
	}
}

// send passes a change on to the controllers, unless its namespace is not open.
func (c *Caches) send(i *informer, before, after client.Object) {
	c.mu.RLock()
	watches, isOpen := c.watches, c.open[i.namespace][typeOf(i.kind)] == i
	c.mu.RUnlock()
	updated, deleted := event.UpdateEvent{ObjectOld: before, ObjectNew: after}, event.DeleteEvent{Object: before}
	for _, w := range watches {
		switch {
		case !isOpen || typeOf(w.kind) != typeOf(i.kind):
		case before == nil:
			w.created(event.CreateEvent{Object: after})
		case after == nil && w.predicate.Delete(deleted):
			w.handler.Delete(w.ctx, deleted, w.queue)
		case after != nil && w.predicate.Update(updated):
			w.handler.Update(w.ctx, updated, w.queue)
		}
	}
}

// attach opens a namespace.
func (c *Caches) attach(namespace string, all informers) {
	c.mu.Lock()
	if c.open == nil {
		c.open = map[string]informers{}
	}
	c.open[namespace] = all
	watches := c.watches
	c.mu.Unlock()
	for _, w := range watches {
		w.sendAll(all)
	}
}

// detach closes a namespace, and lets the controllers drop what they hold for it, their connections above all.
func (c *Caches) detach(namespace string, all informers) {
	c.mu.Lock()
	delete(c.open, namespace)
	watches := c.watches
	c.mu.Unlock()
	for _, w := range watches {
		// Metadata is only watched to learn of other objects, and nothing is held for it.
		if isMetadata(w.kind) || w.ctx.Err() != nil {
			continue
		}
		for _, object := range all[typeOf(w.kind)].List() {
			w.handler.Delete(w.ctx, event.DeleteEvent{Object: object.(client.Object), DeleteStateUnknown: true}, w.queue)
		}
	}
}
