// Package item keeps each OnePasswordItem's Secret in step with what its watcher holds. The decisions are made
// by the pure packages render, source and secretplan. This one reads their inputs, writes their results and reports.
package item

import (
	"cmp"
	"context"
	"sync/atomic"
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
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/settings"
	secretsource "github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
	"github.com/secretscluster/operator/internal/workload"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=get;list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems/status,verbs=update

// Reconciler reconciles OnePasswordItems, and is the only writer of their status. It never waits for Connect:
// the watcher wakes it.
type Reconciler struct {
	Settings *settings.Settings
	// Pushes caches only that kind, and Cached all else.
	Pushes, Cached cache.Cache
	Live           client.Client
	Connections    *kube.Connections
	Events         *events.Recorder
	Policy         *workloads.RestartPolicy
	Rolled         *workloads.Rolled
	Consumers      *workloads.Finder
	// Wake queues items.
	Wake func(...reconcile.Request)
	// CountCopies returns the state of an item's copies, and a note if something is wrong with them.
	CountCopies func(context.Context, *opv1.OnePasswordItem) (*opv1.CopiesStatus, string)
	// Observe counts what has become of a change, which is one of Results.
	Observe func(result string)
	// SourceWait is how long a new CreateOnce item waits before it uses a shared source that it does not name.
	SourceWait time.Duration
	// Grace is how long a transient failure may last before it shows in a status.
	Grace time.Duration
	// Timeout bounds the requests for a Secret, so that time is left to report that they hang.
	Timeout time.Duration

	states      kube.States[state]
	precedences kube.States[precedence]
	retries     kube.Retries
	templates   fair.Turns
	heldBytes   heldBytes
	// firstStep is when this process first looked at a change.
	firstStep atomic.Pointer[time.Time]
}

// state is what is kept about an item between two runs.
type state struct {
	uid        types.UID
	superseded kube.Superseded
	// lateWrite runs while the cache has yet to show the last status write.
	lateWrite *time.Timer
	// preferred is that of a source which is only compared with the recorded one.
	watcher, preferred *watcher.Watcher
	trial              *tokenTrial
	refresh            refreshes
	built              built
	grace              kube.Grace
	secret             secretState
	// rollouts is nil until the data has changed.
	rollouts *rolloutState
	// recorded is the time of the last revision that has got its Event, in Unix milliseconds.
	recorded int64
	// dropsPrevious means that a Secret with previous data may be left to delete.
	dropsPrevious  bool
	reason, change kube.Reason
	// expiry is that in the status. It and reminder are nil without one.
	expiry   atomic.Pointer[render.Expiry]
	reminder *kube.Reminder
	// countedBy is the ID of the watcher that the quota has counted the item in.
	countedBy atomic.Uint64
	// lastRun is nil during a reconcile.
	lastRun atomic.Pointer[lastRun]
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	sources := []source.Source{
		r.Cached.Source(&opv1.OnePasswordItem{}, &handler.EnqueueRequestForObject{}),
		// An item that is deleted or changed may leave its Secret, or its keys, to another.
		r.Cached.Source(&opv1.OnePasswordItem{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, item client.Object) []reconcile.Request {
			return r.Cached.Items(ctx, item.GetNamespace(), client.MatchingFields{cache.ByConflict: opv1.ReasonSecretConflict})
		}), predicate.GenerationChangedPredicate{}, predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}),
		r.Cached.SecretChanges(func() client.ObjectList { return &opv1.OnePasswordItemList{} }),
		// Which SecretsClusters exist, and whom they serve, decides each item's source. Other changes than that and those of
		// spec.changes arrive through the hub.
		r.Cached.Source(&opv1.SecretsCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []reconcile.Request {
			return r.Cached.ServedBy(ctx, cluster.(*opv1.SecretsCluster), &opv1.OnePasswordItemList{})
		}), predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld.(*opv1.SecretsCluster), e.ObjectNew.(*opv1.SecretsCluster)
			return !secretsource.SameAccess(before, after) || !equality.Semantic.DeepEqual(before.Spec.Changes, after.Spec.Changes)
		}}),
	}
	// A workload that has rolled, opted out or gone is no longer pending, and the health of a first one decides a staged change.
	for _, kind := range workload.RollingKinds {
		sources = append(sources, r.Cached.Source(kind.New().Object, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, w client.Object) []reconcile.Request {
			key := workload.Key(opv1.WorkloadRef{Kind: kind.Name, Name: w.GetName()})
			return append(r.Cached.Items(ctx, w.GetNamespace(), client.MatchingFields{cache.ByPendingRollout: key}),
				r.Cached.Items(ctx, w.GetNamespace(), client.MatchingFields{cache.ByStage: key})...)
		}), predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}))
	}
	return sources
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, item := request.NamespacedName, &opv1.OnePasswordItem{}
	err := r.Cached.Get(ctx, key, item)
	if known := r.states.Find(key); known != nil && (known.uid != item.UID || item.DeletionTimestamp != nil) {
		known.stop(key)
		r.states.Forget(key)
	}
	if err != nil || item.DeletionTimestamp != nil {
		r.Rolled.Forget(key)
		return r.retries.Result(request, cache.IgnoreAbsent(err))
	}

	s := r.states.For(key)
	s.uid = item.UID
	s.lastRun.Store(nil)
	if s.awaitsOwnWrite(item, func() { r.Wake(request) }) {
		return reconcile.Result{}, nil
	}

	began := time.Now()
	result := r.sync(ctx, item, s)
	result.failure = s.grace.Apply(result.err, began, r.Grace)
	if f := result.failure; f != nil && !f.Tentative && f.OlderVersion {
		// Now that it is reported, only the watcher or a refresh can change anything.
		result.err = nil
	}
	s.noteCounted(result.failure)
	again, reportErr := r.report(ctx, item, s, result)
	s.noteRun(result.failure, reportErr == nil, item.Status.Revision)

	next, err := r.retries.Result(request, cmp.Or(reportErr, result.err))
	if err != nil {
		return next, err
	}
	if next.IsZero() {
		next.RequeueAfter = result.requeueAfter
		if len(item.Status.PendingRollouts) > 0 || item.Status.ArgoRolloutsUnlisted {
			// No event announces an opt-out on the Namespace, or a change of an Argo Rollout.
			next.RequeueAfter = cmp.Or(next.RequeueAfter, s.rollouts.putOff(), r.Grace)
		}
	}
	if until := max(time.Until(again), time.Millisecond); !again.IsZero() {
		next.RequeueAfter = min(cmp.Or(next.RequeueAfter, until), until)
	}
	return next, nil
}

// forgetReported drops what was kept only until the status had it, or only for a state that has ended.
func (s *state) forgetReported(status *opv1.OnePasswordItemStatus) {
	if status.SecretName == s.secret.verified.name {
		s.secret.createdAt = 0
	}
	if known := s.secret.previous; known != nil && known.revision.String() == status.Revision {
		s.secret.previous = nil
	}
	if status.PendingChange == nil && status.Undone == "" {
		s.secret.held = nil
	}
}

// Backoff returns the delays for the errors that Reconcile returns.
func (r *Reconciler) Backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return r.retries.Limiter()
}

// awaitsOwnWrite reports whether the cache has yet to show the last status write, and then wakes the item if it never
// does. A requeue could not be taken back, and would cost every item another reconcile.
func (s *state) awaitsOwnWrite(item *opv1.OnePasswordItem, wake func()) bool {
	if s.lateWrite != nil {
		s.lateWrite.Stop()
	}
	if s.lateWrite = nil; s.superseded.Is(item) {
		s.lateWrite = time.AfterFunc(kube.CacheDelay, wake)
	}
	return s.lateWrite != nil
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

// stop makes the item a user of no watcher.
func (s *state) stop(key client.ObjectKey) {
	if s.preferred != nil {
		s.preferred.Forget(key)
	}
	s.preferred, s.trial = nil, nil
	s.use(key, nil)
}
