package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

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
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/secret/metadata"
	"github.com/secretscluster/operator/internal/secret/render"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems,verbs=get;list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=onepassworditems/status,verbs=update

// itemReconciler keeps each OnePasswordItem's Secret in step with what its watcher holds. It never waits
// for Connect and has no timer: the watcher wakes it.
type itemReconciler struct {
	*operator
	policy *restartPolicy
	// blip is how long a fault may last before it shows in a status.
	blip    time.Duration
	memory  reconciler.States[itemMemory]
	retries reconciler.Retries
}

type itemMemory struct {
	uid types.UID
	// superseded is the resourceVersion that the last status write replaced.
	superseded string
	// refreshAsked is the last value of the refresh annotation that the watcher was told of.
	refreshAsked string
	secret       syncedSecret
	// replyLost means that a write to the Secret may have been carried out although it failed.
	replyLost bool
	// olderSince is since when Connect has served an older version than the Secret holds.
	olderSince  time.Time
	rollouts    chosenRollouts
	replacement *failedReplacement

	// mu guards the rest, which the rollouts and the metrics read.
	mu      sync.Mutex
	watcher *watcher.Watcher
	// decided means that the last run came to a result, and no other is under way.
	decided bool
	reason  string
}

// itemRun is one reconcile of a OnePasswordItem.
type itemRun struct {
	*itemReconciler
	item       *opv1.OnePasswordItem
	key        client.ObjectKey
	remembered *itemMemory
}

// outcome is what a sync has to report.
type outcome struct {
	// cluster is the SecretsCluster that was chosen, if one was.
	cluster *opv1.SecretsCluster
	// synced is set where the Secret is as it should be, which it can be in an outage too.
	synced   *syncedSecret
	frozenBy string
	warnings []string
	err      error
}

func (r *itemReconciler) sources() []source.Source {
	items := func(ctx context.Context, namespace string, opts ...client.ListOption) []reconcile.Request {
		return r.cached.Items(ctx, namespace, opts...)
	}
	return []source.Source{
		r.cached.Source(&opv1.OnePasswordItem{}, &handler.EnqueueRequestForObject{}),
		// An item that goes may leave its Secret to another.
		r.cached.Source(&opv1.OnePasswordItem{}, handler.Funcs{
			DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
				for _, request := range items(ctx, e.Object.GetNamespace(), client.MatchingFields{cached.ByConflict: opv1.ReasonSecretConflict}) {
					queue.Add(request)
				}
			},
		}),
		r.cached.SecretChanges(func() client.ObjectList { return &opv1.OnePasswordItemList{} }),
		// Which SecretsClusters exist decides each item's source. Their changes arrive through the hub.
		r.cached.Source(&opv1.SecretsCluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []reconcile.Request {
			return items(ctx, cluster.GetNamespace())
		}), predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}),
	}
}

func (r *itemReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	item := &opv1.OnePasswordItem{}
	err := r.cached.Get(ctx, request.NamespacedName, item)
	if known := r.memory.Find(request.NamespacedName); known != nil && (known.uid != item.UID || item.DeletionTimestamp != nil) {
		known.use(request.NamespacedName, nil)
		r.memory.Forget(request.NamespacedName)
	}
	if err != nil || item.DeletionTimestamp != nil {
		return r.retries.Result(request, client.IgnoreNotFound(err))
	}

	run := &itemRun{itemReconciler: r, item: item, key: request.NamespacedName, remembered: r.memory.For(request.NamespacedName)}
	run.remembered.uid = item.UID
	run.remembered.note(false, item.Status.Ready().Reason)
	if item.ResourceVersion == run.remembered.superseded {
		// The cache has yet to see the last status write, whose event brings the next run.
		return reconcile.Result{}, nil
	}
	err = run.reconcile(ctx)
	run.remembered.note(err == nil || failure.From(err) != nil, run.item.Status.Ready().Reason)
	return r.retries.Result(request, err)
}

func (r *itemRun) reconcile(ctx context.Context) error {
	if err := r.restoreReplaced(ctx); err != nil {
		return r.report(ctx, outcome{err: err})
	}
	if r.item.Spec.Suspend {
		r.remembered.use(r.key, nil)
		return r.retainIfAsked(ctx)
	}
	result := r.sync(ctx)
	if result.synced == nil {
		if err := r.retainIfAsked(ctx); err != nil && failure.From(err) == nil {
			return err
		}
	}
	return r.report(ctx, result)
}

// sync reads all that the item needs, and only then writes.
func (r *itemRun) sync(ctx context.Context) outcome {
	cluster, w, sourceErr := r.chooseSource(ctx)
	plan, planErr := render.NewPlan(r.item, r.settings.AllowEmptyValues)
	meta, metadataErr := metadata.Wanted(r.item, r.settings.Propagate)
	result := outcome{cluster: cluster, err: cmp.Or(planErr, metadataErr, sourceErr)}
	if result.err != nil {
		if !errors.Is(result.err, failure.ErrPending) {
			r.remembered.use(r.key, nil)
		}
		return result
	}

	r.remembered.use(r.key, w)
	session := w.Begin(r.key, r.takeRefreshRequest())
	defer session.End()
	inputs, err := plan.Read(session)
	if err != nil {
		result.err = err
		return result
	}

	wanted := wantedSecret{inputs: inputs, metadata: meta, secretType: plan.Type}
	if tagged := inputs.FrozenBy(); tagged != nil {
		if result.synced, result.err = r.keepFrozen(ctx, wanted); result.synced != nil {
			result.frozenBy = tagged.Title
		}
	}
	if result.synced == nil && result.err == nil {
		var built render.Result
		if built, result.err = inputs.Build(); result.err == nil {
			wanted.setData(built.Data, w.MAC(), r.item.UID)
			result.synced, result.err = r.write(ctx, wanted)
		}
		result.warnings = built.Warnings
	}
	result.warnings = append(session.Warnings, result.warnings...)
	if result.err == nil && session.Stale != nil {
		result.err = session.Stale
	}
	return result
}

// takeRefreshRequest reports whether the refresh annotation has a value that nobody has acted on.
func (r *itemRun) takeRefreshRequest() bool {
	value := r.item.Annotations[opv1.AnnotationRefresh]
	asked := value != "" && value != r.item.Status.LastRefresh && value != r.remembered.refreshAsked
	r.remembered.refreshAsked = value
	return asked
}

// use makes the item a user of this watcher, or of none, and of no other.
func (m *itemMemory) use(key client.ObjectKey, w *watcher.Watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watcher != w {
		if m.watcher != nil {
			m.watcher.Forget(key)
		}
		m.watcher, m.refreshAsked = w, ""
	}
}

func (m *itemMemory) note(decided bool, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.decided, m.reason = decided, reason
}

// settled reports whether an item's Secret and status are all that the last poll will make of them.
func (r *itemReconciler) settled(key client.ObjectKey) bool {
	m := r.memory.Find(key)
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.decided && (m.watcher == nil || m.watcher.Idle(key))
}

func (r *itemReconciler) countByReason() map[string]int {
	counts := map[string]int{opv1.ReasonSynced: 0}
	r.memory.Each(func(m *itemMemory) {
		m.mu.Lock()
		defer m.mu.Unlock()
		// Anyone who may write a status could otherwise make up label values.
		if slices.Contains(itemReasons, m.reason) {
			counts[m.reason]++
		} else {
			counts["Pending"]++
		}
	})
	return counts
}

var itemReasons = []string{
	opv1.ReasonSynced, opv1.ReasonSourceNotFound, opv1.ReasonSourceAmbiguous, opv1.ReasonSourceNotReady,
	opv1.ReasonConnectUnavailable, opv1.ReasonUnauthorized, opv1.ReasonVaultNotFound, opv1.ReasonVaultNotAllowed,
	opv1.ReasonItemNotFound, opv1.ReasonFieldNotFound, opv1.ReasonFieldAmbiguous, opv1.ReasonTemplateError,
	opv1.ReasonInvalidSecret, opv1.ReasonSecretConflict,
}
