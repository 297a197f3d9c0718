// Package item keeps each OnePasswordItem's Secret in step with what its watcher holds. The whole decision is made by
// itemplan.Decide. This package observes its inputs, applies its writes and reports the result.
package item

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/controllers/rollout"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=get;list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems/status,verbs=update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete

// Reconciler reconciles OnePasswordItems, and is the only writer of their status. It never waits for Connect:
// the watcher wakes it.
type Reconciler struct {
	Settings *settings.Settings
	// Pushes caches only that kind, and Cached all else.
	Pushes, Cached cache.Cache
	Live           client.Client
	Connections    *kube.Connections
	Events         *events.Recorder
	Rollouts       *rollout.Tracker
	Trials         *rollout.Trials
	// Wake queues items.
	Wake func(...reconcile.Request)
	// CountCopies returns the state of an item's copies, and a note if something is wrong with them.
	CountCopies func(context.Context, *opv1.OnePasswordItem) (*opv1.CopiesStatus, string)
	// CountChange counts what has become of a change, which is one of Results.
	CountChange func(result string)
	// DropMemo, unless it is nil, says before each reconcile whether to do without the item's memo.
	DropMemo func() bool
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
}

// run is one reconcile of an item.
type run struct {
	*Reconciler
	*state
	item  *opv1.OnePasswordItem
	key   client.ObjectKey
	began time.Time
	// order is nil unless the plan for all readers has one for the item.
	order *change.Order
	// sources are those of the item's namespace, and opened has the watchers of the ones that the plan has asked for.
	sources kube.Sources
	opened  map[source.Source]*watcher.Watcher
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	run, err := r.begin(ctx, request.NamespacedName)
	if run == nil {
		return r.retries.Result(request, err)
	}
	defer run.dropUnusedTimers()
	if wait := run.superseded.Wait(run.item); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	run.echoes.hold()
	defer run.echoes.release(func() { r.Wake(request) })

	seen := run.observe(ctx)
	plan := run.decide(ctx, seen)
	plan = run.apply(ctx, plan)
	return run.report(ctx, plan)
}

// begin returns nil for an item that is gone.
func (r *Reconciler) begin(ctx context.Context, key client.ObjectKey) (*run, error) {
	item := &opv1.OnePasswordItem{}
	err := r.Cached.Get(ctx, key, item)
	gone := err != nil || item.DeletionTimestamp != nil
	if known := r.states.Find(key); known != nil && (gone || known.uid != item.UID) {
		known.follow(key, nil)
		r.states.Forget(key)
		r.Rollouts.Forget(key)
	}
	if gone {
		return nil, cache.IgnoreAbsent(err)
	}
	s := r.states.For(key)
	s.uid, s.timers = item.UID, cmp.Or(s.timers, &timers{})
	s.lastRun.Store(nil)
	return &run{Reconciler: r, state: s, item: item, key: key, began: time.Now()}, nil
}

// Backoff returns the delays for the errors that Reconcile returns.
func (r *Reconciler) Backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return r.retries.Limiter()
}
