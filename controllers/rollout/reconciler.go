// Package rollout restarts the workloads that the items list in status.pendingRollouts. It only reads that
// status: the item reconciler removes an entry once the pod template shows the rollout.
package rollout

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/workload"
)

// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;daemonsets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=argoproj.io,resources=rollouts,verbs=get;list;patch

const (
	// batchWindow lets the changes of one `kubectl apply` arrive, which no poll ties together.
	batchWindow = 500 * time.Millisecond
	// maxWait bounds the wait for a workload's other Secrets, one of which may be stuck. Time that they spend in a queue
	// does not count, up to maxQueued.
	maxWait, maxQueued = 30 * time.Second, 10 * time.Minute
)

// Reconciler rolls one workload at a time. A request's name is the workload's Key. The pod template names the
// revisions that it rolled for, so a second try patches nothing.
type Reconciler struct {
	Cached    cache.Cache
	Live      client.Client
	Events    *events.Recorder
	Policy    *workloads.RestartPolicy
	Items     Items
	Trials    *Trials
	WakeItem  func(...reconcile.Request)
	Rolled    *workloads.Rolled
	Consumers *workloads.Finder
	Pace      *fair.Pace
	// Observe counts an attempt to roll a workload of a kind.
	Observe func(kind string, err error)

	waits kube.States[wait]
	// failing has an entry for each workload whose last patch has failed.
	failing kube.States[struct{}]
	// reverted has the marks that each workload has lost, until that is reported.
	reverted sync.Map
	retries  kube.Retries
}

// Items is the item reconciler.
type Items interface {
	HasSeen(item client.ObjectKey) (seen, queued bool)
	IsCurrent(item *opv1.OnePasswordItem) bool
}

// wait is when a pending rollout was first seen, and when one of its items was last seen in a queue.
type wait struct{ since, queuedAt time.Time }

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	mapped := handler.EnqueueRequestsFromMapFunc
	sources := []source.Source{
		r.Cached.Source(&opv1.OnePasswordItem{}, mapped(r.heldBy)),
		r.Cached.Source(&opv1.SecretsCluster{}, mapped(r.suspendedBy)),
	}
	for _, kind := range workload.RollingKinds {
		sources = append(sources, r.Cached.Source(kind.New().Object, handler.Funcs{UpdateFunc: r.noteRemovedMarks}))
	}
	return sources
}

// heldBy returns the workloads that an item lists, and those that its change may keep from restarting for other items.
func (r *Reconciler) heldBy(ctx context.Context, object client.Object) []reconcile.Request {
	item := object.(*opv1.OnePasswordItem)
	requests := pendingFor(item)
	if change.StateOf(&item.Status) != "" {
		users, _ := r.Cached.Users(ctx, item.Namespace, item.Status.SecretName)
		for _, w := range users {
			requests = append(requests, kube.Request(item.Namespace, w.Key()))
		}
	}
	return requests
}

// suspendedBy lets rollouts go on when a SecretsCluster is resumed or deleted.
func (r *Reconciler) suspendedBy(ctx context.Context, cluster client.Object) (requests []reconcile.Request) {
	if cluster.(*opv1.SecretsCluster).Spec.Suspend {
		r.Cached.Each(ctx, &opv1.OnePasswordItemList{}, func(item client.Object) {
			requests = append(requests, pendingFor(item.(*opv1.OnePasswordItem))...)
		})
	}
	return requests
}

func pendingFor(item *opv1.OnePasswordItem) (requests []reconcile.Request) {
	for _, key := range cache.PendingRollouts(item) {
		requests = append(requests, kube.Request(item.Namespace, key))
	}
	for _, ref := range change.WaitingRefs(item.Status.Staged) {
		requests = append(requests, kube.Request(item.Namespace, workload.Key(ref)))
	}
	return requests
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if delay := r.Pace.Wait(request.Namespace); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	r.reportRemovedMarks(ctx, request)
	w, items, err := r.pending(ctx, request)
	if len(items) == 0 {
		r.failing.Forget(request.NamespacedName)
		r.waits.Forget(request.NamespacedName)
		return r.retries.Result(request, cache.IgnoreAbsent(err))
	}
	if delay := r.awaitItems(ctx, request, items); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	if !r.Pace.Take(request.Namespace) {
		return reconcile.Result{RequeueAfter: max(r.Pace.Wait(request.Namespace), time.Millisecond)}, nil
	}

	err = r.roll(ctx, w, items)
	if err == nil {
		r.waits.Forget(request.NamespacedName)
		r.failing.Forget(request.NamespacedName)
	} else if failure.Has(err, reasonFailed) {
		r.failing.For(request.NamespacedName)
	}
	return r.retries.Result(request, err)
}

const reasonFailed = "RolloutFailed"

// EachUnhealthy reports each workload that cannot be restarted.
func (r *Reconciler) EachUnhealthy(report kube.ReportUnhealthy) {
	r.failing.Each(func(key client.ObjectKey, _ *struct{}) {
		kind, name, _ := strings.Cut(key.Name, "/")
		report(kind, client.ObjectKey{Namespace: key.Namespace, Name: name}, reasonFailed)
	})
}

// awaitItems returns how long to wait until all of a workload's items have seen the same snapshot, so that it rolls once
// for Secrets that change together.
func (r *Reconciler) awaitItems(ctx context.Context, request reconcile.Request, items []reconcile.Request) time.Duration {
	w, now := r.waits.For(request.NamespacedName), time.Now()
	if w.since.IsZero() {
		*w = wait{now, now}
	}
	if waited := now.Sub(w.since); waited < batchWindow {
		return batchWindow - waited
	}
	allSeen := true
	for _, item := range items {
		seen, queued := r.Items.HasSeen(item.NamespacedName)
		cached, _ := kube.Find[opv1.OnePasswordItem](ctx, r.Cached, item.Namespace, item.Name)
		allSeen = allSeen && seen && (cached == nil || !r.Trials.IsAboutToChange(ctx, cached))
		if queued && now.Sub(w.since) < maxQueued {
			w.queuedAt = now
		}
	}
	if allSeen {
		return 0
	}
	// The longer it has waited, the less often it looks.
	return min(w.queuedAt.Add(maxWait).Sub(now), now.Sub(w.since)/10, 2*time.Second)
}

// itemsWith returns the items of a namespace that an index finds. They must not be changed.
func (r *Reconciler) itemsWith(ctx context.Context, namespace, index, value string) (items []*opv1.OnePasswordItem) {
	var list opv1.OnePasswordItemList
	// The list fails only in a namespace that is no longer watched.
	_ = r.Cached.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{index: value},
		client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		items = append(items, &list.Items[i])
	}
	return items
}

// pending returns the workload and, if it has yet to roll for any of them, the items whose Secrets it uses.
func (r *Reconciler) pending(ctx context.Context, request reconcile.Request) (workload.Workload, []reconcile.Request, error) {
	kindName, name, _ := strings.Cut(request.Name, "/")
	kind, all := workload.KindNamed(kindName), r.itemsWith(ctx, request.Namespace, cache.ByPendingRollout, request.Name)
	if kind == nil || len(all) == 0 {
		return workload.Workload{}, nil, nil
	}
	w, err := r.Consumers.Get(ctx, kind, client.ObjectKey{Namespace: request.Namespace, Name: name}, false)
	if err == nil && slices.ContainsFunc(all, func(item *opv1.OnePasswordItem) bool { return !w.Awaits(&item.Status) }) {
		// The item may know of an edit that the cache has not seen.
		w, err = r.Consumers.Get(ctx, kind, client.ObjectKeyFromObject(w), true)
	}
	if err != nil {
		return w, nil, err
	}
	for _, secret := range w.Secrets() {
		all = append(all, r.itemsWith(ctx, request.Namespace, cache.BySecret, secret)...)
	}
	if !r.isDue(ctx, w, all, all) {
		return w, nil, nil
	}
	items := sets.New[reconcile.Request]()
	for _, item := range all {
		items.Insert(kube.Request(item.Namespace, item.Name))
	}
	return w, items.UnsortedList(), nil
}
