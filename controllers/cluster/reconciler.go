// Package cluster deploys a SecretsCluster's server, opens its connection and reports on both.
package cluster

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=secretsclusters,verbs=list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=secretsclusters/status,verbs=update

// Reconciler reconciles SecretsClusters.
type Reconciler struct {
	Settings *settings.Settings
	Platform infra.Platform
	Cached   cache.Cache
	Live     client.Client
	Hub      *watcher.Hub
	Events   *events.Recorder
	// Grace is how long a transient failure may last before it shows in a status.
	Grace time.Duration
	// Timeout bounds the requests for a server's objects, so that time is left to report that they hang.
	Timeout time.Duration

	states  kube.States[state]
	retries kube.Retries
}

// state is what is kept about a SecretsCluster between two runs.
type state struct {
	uid types.UID
	// secrets are those that the spec names, and the owned one, as last read.
	secrets map[string]*corev1.Secret
	// digestKey outlives an edit or deletion of the owned Secret, so that its repair rolls no pods.
	digestKey []byte
	// objects holds what is known of each of the server's objects, by kind.
	objects map[string]*objectState
	// tokenGrace and serverGrace track the two failures of findings.
	tokenGrace, serverGrace kube.Grace
	// deploymentVersion is the resourceVersion of the Deployment that the watcher last heard of.
	deploymentVersion string
	trust             trust
	superseded        kube.Superseded
	reminder          kube.Reminder
}

// run is one reconcile of a SecretsCluster.
type run struct {
	*Reconciler
	*state
	key     client.ObjectKey
	cluster *opv1.SecretsCluster
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	namesake := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if name, ok := infra.ClusterName(object.GetName()); ok {
			return []reconcile.Request{kube.Request(object.GetNamespace(), name)}
		}
		return nil
	})
	sources := []source.Source{
		r.Cached.Source(&opv1.SecretsCluster{}, &handler.EnqueueRequestForObject{}),
		r.Cached.SecretChanges(func() client.ObjectList { return &opv1.SecretsClusterList{} }),
	}
	// By name and not by owner, so that the deletion of an object that was in the way is noticed too.
	for _, kind := range infra.Kinds() {
		sources = append(sources, r.Cached.Source(kind, namesake))
	}
	return sources
}

func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	cluster := &opv1.SecretsCluster{}
	err := r.Cached.Get(ctx, key, cluster)
	// One that has just left the scope gets a last status, which says so.
	ignored := err == nil && !r.inScope(cluster) && meta.FindStatusCondition(cluster.Status.Conditions, opv1.ConditionShared) == nil
	if (err != nil && cache.IgnoreAbsent(err) == nil) || cluster.DeletionTimestamp != nil || ignored {
		r.Hub.Remove(key)
		r.states.Forget(key)
		return r.retries.Result(request, nil)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	run := &run{Reconciler: r, key: key, cluster: cluster, state: r.states.For(key)}
	if run.uid != cluster.UID {
		*run.state = state{uid: cluster.UID, secrets: map[string]*corev1.Secret{}, objects: map[string]*objectState{}}
	}
	run.guardService(ctx)
	if run.superseded.Is(cluster) {
		return reconcile.Result{RequeueAfter: kube.CacheDelay}, nil
	}

	found, err := run.converge(ctx)
	reportErr := run.report(ctx, found)
	result, err := r.retries.Result(request, cmp.Or(reportErr, err))
	if next := run.warnOfExpiry(ctx, found.config.Token); err == nil && result.IsZero() {
		result.RequeueAfter = next
		if stallsIn := time.Until(found.stallsAt); stallsIn > 0 {
			result.RequeueAfter = min(stallsIn, cmp.Or(next, stallsIn))
		}
	}
	return result, err
}

// inScope is false in the operator's own namespace, where that is not watched, for a SecretsCluster that is not
// shared. It may be another install's.
func (r *Reconciler) inScope(cluster *opv1.SecretsCluster) bool {
	return r.Cached.Watches(cluster.Namespace) || cluster.Spec.ShareWith != nil
}

// converge opens the connection and applies the server's objects. Its error is only for deciding on a retry:
// what to report is in the findings.
func (r *run) converge(ctx context.Context) (findings, error) {
	if r.cluster.Spec.Suspend || !r.inScope(r.cluster) {
		found := findings{server: failure.New(opv1.ReasonSuspended, "it is suspended; unset spec.suspend to resume")}
		if !r.inScope(r.cluster) {
			found.server.Message = "the operator does not watch this namespace, and handles nothing here without spec.shareWith; set that, or delete this object"
		}
		r.block(found)
		return found, nil
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()

	in := r.readInputs(ctx)
	found := findings{config: in.config}
	deployment, podsErr := r.observeServer(ctx, &found)
	reachable := deployment != nil || r.cluster.Spec.External != nil
	// The connection opens first, so that items sync even while a write below fails or hangs.
	usable := in.tokenErr == nil && in.endpointErr == nil && reachable && (podsErr == nil || r.connection().Watcher != nil)
	var openErr error
	if usable {
		if deployment != nil {
			found.config.CA = r.trust.update(in.server.Certificate, in.config.CA, deployment)
		}
		openErr = r.open(found.config, deployment)
	}
	applyErr := r.apply(ctx, in.server, cmp.Or(in.tokenErr, in.credentialsErr, in.endpointErr) == nil)

	serverErr := mostTelling(in.credentialsErr, in.endpointErr, applyErr, podsErr, openErr)
	if !reachable && serverErr == nil && in.tokenErr == nil {
		// The cache has yet to see what was just written.
		serverErr = failure.ErrOutdated
	}
	found.token = r.tokenGrace.Apply(in.tokenErr, began, r.Grace)
	found.server = r.serverGrace.Apply(serverErr, began, r.Grace)
	if !usable {
		r.block(found)
	}
	return found, firstToRetry(in.tokenErr, serverErr, applyErr)
}

func firstToRetry(errs ...error) error {
	for _, err := range errs {
		if f := kube.FailureOf(err); f != nil && f.Retry {
			return err
		}
	}
	return nil
}

// mostTelling returns the first error, except that one with nothing to report gives way to any other.
func mostTelling(errs ...error) error {
	for _, err := range errs {
		if f := kube.FailureOf(err); f != nil && f.Reason != "" {
			return err
		}
	}
	return cmp.Or(errs...)
}
