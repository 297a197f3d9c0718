// Package item keeps each OnePasswordItem's Secret in step with what its watcher holds. The decisions are made
// by the pure packages under internal/secret. This one reads their inputs, writes their results and reports.
package item

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/kube/autorestart"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/connections"
	"github.com/secretscluster/operator/internal/kube/consumers"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/kube/workload"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/progress"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=get;list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems/status,verbs=update

// Reconciler reconciles OnePasswordItems, and is the only writer of their status. It never waits for Connect:
// the watcher wakes it.
type Reconciler struct {
	Settings    *settings.Settings
	Cached      cached.Reader
	Live        client.Client
	Connections *connections.Finder
	Events      *events.Recorder
	Policy      *autorestart.Policy
	Progress    *progress.Tracker
	Consumers   *consumers.Finder
	// Grace is how long a transient failure may last before it shows in a status.
	Grace time.Duration
	// Timeout bounds the requests for a Secret, so that time is left to report that they hang.
	Timeout time.Duration

	states    reconciler.States[state]
	retries   reconciler.Retries
	templates fair.Turns
}

// state is what is kept about an item between two runs.
type state struct {
	uid types.UID
	// superseded is the resourceVersion that the last status write replaced.
	superseded string
	watcher    *watcher.Watcher
	refresh    refreshes
	built      built
	grace      reconciler.Grace
	secret     secretState
	rollouts   chosenRollouts
	reason     reconciler.Reason
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	sources := []source.Source{
		r.Cached.Source(&opv1.OnePasswordItem{}, &handler.EnqueueRequestForObject{}),
		// An item that is deleted or changed may leave its Secret, or its keys, to another.
		r.Cached.Source(&opv1.OnePasswordItem{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, item client.Object) []reconcile.Request {
			return r.Cached.Items(ctx, item.GetNamespace(), client.MatchingFields{cached.ByConflict: opv1.ReasonSecretConflict})
		}), predicate.GenerationChangedPredicate{}, predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}),
		r.Cached.SecretChanges(func() client.ObjectList { return &opv1.OnePasswordItemList{} }),
		// Which SecretsClusters exist, and whom they serve, decides each item's source. Other changes arrive through the hub.
		r.Cached.Source(&opv1.SecretsCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []reconcile.Request {
			return r.Cached.ServedBy(ctx, cluster.(*opv1.SecretsCluster), &opv1.OnePasswordItemList{})
		}), predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			return !equality.Semantic.DeepEqual(e.ObjectOld.(*opv1.SecretsCluster).Spec.ShareWith, e.ObjectNew.(*opv1.SecretsCluster).Spec.ShareWith)
		}}),
	}
	// A workload that has rolled, opted out or gone is no longer pending.
	for _, kind := range workload.RollingKinds {
		sources = append(sources, r.Cached.Source(kind.New().Object, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, w client.Object) []reconcile.Request {
			key := workload.Key(opv1.WorkloadRef{Kind: kind.Name, Name: w.GetName()})
			return r.Cached.Items(ctx, w.GetNamespace(), client.MatchingFields{cached.ByPendingRollout: key})
		}), predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}))
	}
	return sources
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, item := request.NamespacedName, &opv1.OnePasswordItem{}
	err := r.Cached.Get(ctx, key, item)
	if known := r.states.Find(key); known != nil && (known.uid != item.UID || item.DeletionTimestamp != nil) {
		known.use(key, nil)
		r.states.Forget(key)
	}
	if err != nil || item.DeletionTimestamp != nil {
		r.Progress.Forget(key)
		return r.retries.Result(request, client.IgnoreNotFound(err))
	}

	s := r.states.For(key)
	s.uid = item.UID
	r.Progress.Begin(key)
	if item.ResourceVersion == s.superseded {
		// The cache has yet to see the last status write, whose event brings the next run.
		return reconcile.Result{}, nil
	}

	began := time.Now()
	result := r.sync(ctx, item, s)
	result.failure = s.grace.Apply(result.err, began, r.Grace)
	if f := result.failure; f != nil && !f.Tentative && onepassword.IsOlderVersion(f.Message) {
		// Now that it is reported, only the watcher or a refresh can change anything.
		result.err = nil
	}
	reportErr := r.report(ctx, item, s, result)
	if f := result.failure; reportErr == nil && (f == nil || (f != failure.ErrPending && !f.Tentative)) {
		r.Progress.Finish(key, s.reads(), item.Status.Revision)
	} else if f == failure.ErrPending {
		r.Progress.Pause(key, s.reads())
	}

	next, err := r.retries.Result(request, cmp.Or(reportErr, result.err))
	if err == nil && next.IsZero() {
		next.RequeueAfter = result.requeueAfter
		if len(item.Status.PendingRollouts) > 0 {
			// No event announces an opt-out on the Namespace, or a change of an Argo Rollout.
			next.RequeueAfter = cmp.Or(next.RequeueAfter, s.rollouts.putOff(), r.Grace)
		}
	}
	return next, err
}

// Backoff returns the delays for the errors that Reconcile returns.
func (r *Reconciler) Backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return r.retries.Limiter()
}

// use makes the item a user of this watcher, or of none, and of no other.
func (s *state) use(key client.ObjectKey, w *watcher.Watcher) {
	if s.watcher != w {
		if s.watcher != nil {
			s.watcher.Forget(key)
		}
		s.watcher, s.refresh, s.built = w, refreshes{}, built{}
	}
}

func (s *state) reads() progress.Reads {
	if s.watcher == nil {
		return nil
	}
	return s.watcher
}
