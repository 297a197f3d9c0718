// Package push writes each OnePasswordPush to its 1Password item, as pushplan decides. It records each write before it is
// sent, follows it until it shows, and reports.
package push

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	secretsource "github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=onepasswordpushes,verbs=list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=onepasswordpushes/status,verbs=update

// Reconciler reconciles OnePasswordPushes. It never waits for Connect: the watcher or the writer wakes it.
type Reconciler struct {
	// Pushes caches only that kind, and Cached all else.
	Pushes, Cached cache.Cache
	Live           client.Client
	Connections    *kube.Connections
	Consumers      *workloads.Finder
	Writer         *Writer
	Events         *events.Recorder
	// Wake queues a push.
	Wake func(reconcile.Request)
	// Grace is how long a transient failure may last before it shows in a status.
	Grace time.Duration

	states  kube.States[state]
	retries kube.Retries
	// firstRun is when this process began to handle pushes.
	firstRun atomic.Pointer[time.Time]
}

// state is what is kept about a push between two runs.
type state struct {
	uid        types.UID
	superseded kube.Superseded
	watcher    *watcher.Watcher
	// refreshTaken is the last value of the refresh annotation, and refreshed the moment before which no read counts.
	refreshTaken string
	refreshed    snapshot.Moment
	// reread asks the watcher to read the item again, as a write has found its copy outdated.
	reread bool
	grace  kube.Grace
	secret *corev1.Secret

	// attempt is the last write, until the status has its result.
	attempt *writeJob
	// pendingSince is when the wait for status.pendingWrite began.
	pendingSince time.Time
	// values holds what was generated for one generation until it shows, so that a second try sends the same.
	values    map[string]string
	valuesFor int64
	failed    *failedWrites
	// deferredAt is since when a rotation has been left to another cluster, with Connect in reach.
	deferredAt time.Time
	// podAges saves requests while a rotation is held.
	podAges map[types.UID]podAge
	// writes slows down writes that follow each other without a pause, as two crossed pushes would make.
	writes kube.Repairs

	reason kube.Reason
}

// userPrefix keeps a push apart from an item of the same name among a watcher's users.
const userPrefix = opv1.KindOnePasswordPush + "/"

func userOf(push client.ObjectKey) watcher.User {
	return watcher.User{Namespace: push.Namespace, Name: userPrefix + push.Name}
}

// RequestFor returns the request for a watcher's user, if that is a push.
func RequestFor(user watcher.User) (reconcile.Request, bool) {
	name, isPush := strings.CutPrefix(user.Name, userPrefix)
	return kube.Request(user.Namespace, name), isPush
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	mapped := handler.EnqueueRequestsFromMapFunc
	return []source.Source{
		r.Pushes.Source(&opv1.OnePasswordPush{}, &handler.EnqueueRequestForObject{}),
		r.Cached.Source(cache.SecretMetadata(), mapped(r.pushesOf)),
		// A change of a Secret, such as an undo, may begin a hold that other clusters must learn of.
		r.Cached.Source(&opv1.OnePasswordItem{}, mapped(r.rotatingFor), kube.NotCreated, kube.UpdatedIf(changesSecret)),
		r.Cached.Source(&opv1.SecretsCluster{}, mapped(r.servedBy), kube.UpdatedIf(changesPushes)),
	}
}

func (r *Reconciler) pushesOf(ctx context.Context, secret client.Object) []reconcile.Request {
	return r.Pushes.Pushes(ctx, secret.GetNamespace(), client.MatchingFields{cache.BySecret: secret.GetName()})
}

func (r *Reconciler) servedBy(ctx context.Context, cluster client.Object) []reconcile.Request {
	return r.Pushes.ServedBy(ctx, cluster.(*opv1.SecretsCluster), &opv1.OnePasswordPushList{})
}

func changesSecret(before, after *opv1.OnePasswordItem) bool {
	return before.Status.Revision != after.Status.Revision
}

func changesPushes(before, after *opv1.SecretsCluster) bool {
	return before.Generation != after.Generation || before.UID != after.UID || !secretsource.SameAccess(before, after)
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	began := time.Now()
	r.firstRun.CompareAndSwap(nil, &began)
	key, push := request.NamespacedName, &opv1.OnePasswordPush{}
	err := r.Pushes.Get(ctx, key, push)
	if known := r.states.Find(key); known != nil && (known.uid != push.UID || push.DeletionTimestamp != nil) {
		known.use(key, nil)
		r.states.Forget(key)
	}
	if err != nil || push.DeletionTimestamp != nil {
		return r.retries.Result(request, cache.IgnoreAbsent(err))
	}
	s := r.states.For(key)
	s.uid = push.UID
	if s.superseded.Is(push) {
		return reconcile.Result{RequeueAfter: kube.CacheDelay}, nil
	}

	run := &run{Reconciler: r, state: s, push: push, key: key, status: push.Status.DeepCopy()}
	run.collected = run.collect()
	if run.status.ObservedGeneration <= 0 {
		// A value that the push was created with, as from Git in a rebuilt cluster, asks for nothing.
		run.noteRefreshed()
		pushplan.NoteRequest(push, run.status)
	}
	secretplan.PushRefreshes(run.status).NoteReturn(push.Annotations[opv1.AnnotationRefresh])
	if push.Spec.Suspend {
		s.use(key, nil)
	} else {
		err = run.advance(ctx)
	}
	reportErr := run.report(ctx, s.grace.Apply(err, began, r.Grace))
	if run.collected && reportErr == nil {
		s.attempt = nil
	}
	run.startOrDrop(reportErr == nil)

	result, err := r.retries.Result(request, cmp.Or(reportErr, err))
	if err == nil && result.IsZero() {
		result.RequeueAfter = run.requeueAfter
	}
	return result, err
}

// use makes the push a user of this watcher, and of no other. With nil, it ends all that the push does at Connect, but
// for a write that is on its way.
func (s *state) use(key client.ObjectKey, w *watcher.Watcher) {
	if s.watcher != w {
		if s.watcher != nil {
			s.watcher.Forget(userOf(key))
		}
		// A write that was made for one source must not be sent once the push has left it.
		s.cancelWrite()
		s.watcher, s.refreshTaken, s.refreshed, s.failed = w, "", snapshot.Moment{}, nil
	}
}

func (s *state) cancelWrite() {
	if s.attempt != nil {
		s.attempt.cancel()
	}
}
