package cache

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	kwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pageSize bounds how many whole objects are in memory while a kind is listed.
const pageSize = 200

// informer is client-go's reflector and indexer for one kind in one namespace, with nothing between them. A shared
// informer would take eleven goroutines and twice the memory, for each kind in each namespace, and would hold all of
// a first list before trimming it. Values are `any` where client-go's store needs that.
type informer struct {
	toolscache.Indexer
	caches    *Caches
	kind      client.Object
	gvk       schema.GroupVersionKind
	namespace string
	// changed is called with an object as it was and as it is. One of them may be nil.
	changed func(before, after client.Object)

	// watchedUntil is when the last watch was to end. It is zero after a list.
	watchedUntil time.Time

	listed     chan struct{}
	markListed func()
}

func (c *Caches) newInformer(kind client.Object, namespace string) (*informer, error) {
	indexers := toolscache.Indexers{}
	// Secrets are many, and are listed only by a field.
	if !isMetadata(kind) {
		indexers[toolscache.NamespaceIndex] = toolscache.MetaNamespaceIndexFunc
	}
	for _, index := range c.Indexes {
		if typeOf(index.Kind) != typeOf(kind) {
			continue
		}
		indexers[index.Field] = func(object any) (keys []string, _ error) {
			for _, value := range index.Values(object.(client.Object)) {
				if value != object.(client.Object).GetName() {
					keys = append(keys, indexKey(object.(client.Object).GetNamespace(), value))
				}
			}
			return keys, nil
		}
	}
	gvk, err := c.Client.GroupVersionKindFor(kind)
	i := &informer{
		Indexer: toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, indexers),
		caches:  c, kind: kind, gvk: gvk, namespace: namespace, listed: make(chan struct{}),
	}
	i.markListed = sync.OnceFunc(func() { close(i.listed) })
	return i, err
}

func indexKey(namespace, value string) string { return namespace + "/" + value }

// byField returns the objects of a namespace that have a value in an index. Most items write the Secret of their own
// name, so to save memory, the indexer holds no value that is its object's name.
func (i *informer) byField(field, namespace, value string) ([]any, error) {
	held, err := i.ByIndex(field, indexKey(namespace, value))
	if named := i.held(indexKey(namespace, value)); named != nil && slices.ContainsFunc(i.caches.Indexes, func(index Index) bool {
		return index.Field == field && typeOf(index.Kind) == typeOf(named) && slices.Contains(index.Values(named), value)
	}) {
		held = append(held, named)
	}
	return held, err
}

// run lists and watches until the context ends, with client-go's delays after an error.
func (i *informer) run(ctx context.Context, onError toolscache.WatchErrorHandlerWithContext) {
	requests := paged{&toolscache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}}
	reflector := toolscache.NewReflectorWithOptions(requests, i.kind, i, toolscache.ReflectorOptions{Name: i.namespace})
	backoff := wait.Backoff{Duration: 800 * time.Millisecond, Cap: 10 * time.Second, Factor: 2, Jitter: 1, Steps: math.MaxInt32}
	delays := backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute)
	_ = delays.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			onError(ctx, reflector, err)
		}
		return false, nil
	})
}

// paged keeps the reflector from asking for the first list as a watch, which it would hold untrimmed.
type paged struct{ *toolscache.ListWatch }

func (paged) IsWatchListSemanticsUnSupported() bool { return true }

func isMetadata(kind client.Object) bool {
	_, is := kind.(*metav1.PartialObjectMetadata)
	return is
}

// MetadataList returns an empty list of the metadata of a kind.
func MetadataList(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind + "List"}}
}

func (i *informer) newList() (client.ObjectList, error) {
	if isMetadata(i.kind) {
		return MetadataList(i.gvk), nil
	}
	list, err := i.caches.Client.Scheme().New(i.gvk.GroupVersion().WithKind(i.gvk.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return list.(client.ObjectList), nil
}

// list reads the newest state page by page, and trims each page before it reads the next.
func (i *informer) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	all := &metainternal.List{}
	i.watchedUntil = time.Time{}
	for next := ""; ; {
		page, err := i.newList()
		if err == nil {
			err = i.caches.Client.List(ctx, page, client.InNamespace(i.namespace), client.Limit(pageSize), client.Continue(next))
		}
		if err == nil {
			err = meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
				all.Items = append(all.Items, i.caches.Trim(object.(client.Object)))
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
		all.ResourceVersion, next = page.GetResourceVersion(), page.GetContinue()
		if next == "" {
			return all, nil
		}
	}
}

// errListAgain makes the reflector start over, which it does without logging for this kind of error.
var errListAgain = apierrors.NewResourceExpired("the watch was interrupted")

// watch goes on from a resourceVersion, unless etcd may have been restored from a copy meanwhile. The API server would
// accept a version from the future, and send nothing until it has reached that again.
func (i *informer) watch(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
	list, err := i.newList()
	if err != nil {
		return nil, err
	}
	interrupted := time.Now().Before(i.watchedUntil)
	if interrupted && !i.hasReached(ctx, options.ResourceVersion) {
		return nil, errListAgain
	}
	resumes := !i.watchedUntil.IsZero()
	i.watchedUntil = time.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
	watch, err := i.caches.Client.Watch(ctx, list, &client.ListOptions{Namespace: i.namespace, Raw: &options})
	if err != nil && resumes {
		return nil, errListAgain
	}
	return watch, err
}

// hasReached reports whether the API server answers, and has a state that is not older than a resourceVersion.
func (i *informer) hasReached(ctx context.Context, resourceVersion string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return i.caches.Client.List(ctx, MetadataList(i.gvk), &client.ListOptions{Namespace: i.namespace, Limit: 1, Raw: &metav1.ListOptions{
		ResourceVersion: resourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}}) == nil
}

func (i *informer) held(key string) client.Object {
	object, _, _ := i.GetByKey(key)
	found, _ := object.(client.Object)
	return found
}

func keyOf(object client.Object) string { return toolscache.MetaObjectToName(object).String() }

func (i *informer) Add(object any) error { return i.Update(object) }

func (i *informer) Update(object any) error { return i.put(i.caches.Trim(object.(client.Object))) }

func (i *informer) put(object client.Object) error {
	before := i.held(keyOf(object))
	err := i.Indexer.Update(object)
	i.changed(before, object)
	return err
}

func (i *informer) Delete(object any) error {
	before := i.held(keyOf(object.(client.Object)))
	if before == nil {
		return nil
	}
	err := i.Indexer.Delete(before)
	i.changed(before, nil)
	return err
}

// Replace takes in a list, which is trimmed already.
func (i *informer) Replace(objects []any, _ string) error {
	gone := sets.New(i.ListKeys()...)
	for _, listed := range objects {
		object := listed.(client.Object)
		if before := i.held(keyOf(object)); before == nil || before.GetResourceVersion() != object.GetResourceVersion() {
			if err := i.put(object); err != nil {
				return err
			}
		}
		gone.Delete(keyOf(object))
	}
	for key := range gone {
		if err := i.Delete(i.held(key)); err != nil {
			return err
		}
	}
	i.markListed()
	return nil
}
