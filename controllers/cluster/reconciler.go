// Package cluster deploys a SecretsCluster's server, opens its connection and reports on both.
package cluster

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/infra"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/watcher"
)

// +kubebuilder:rbac:groups=onepassword.com,resources=secretsclusters,verbs=list;watch
// +kubebuilder:rbac:groups=onepassword.com,resources=secretsclusters/status,verbs=update

// Reconciler reconciles SecretsClusters.
type Reconciler struct {
	Settings *settings.Settings
	Platform infra.Platform
	Cached   cached.Reader
	Live     client.Client
	Hub      *watcher.Hub
	Events   *events.Recorder

	states  reconciler.States[state]
	retries reconciler.Retries
}

// state is what is kept about a SecretsCluster between two runs.
type state struct {
	uid types.UID
	// secrets are those that the spec names, and the owned one, as last read.
	secrets map[string]*corev1.Secret
	// digestKey outlives an edit or deletion of the owned Secret, so that its repair rolls no pods.
	digestKey []byte
	// failedWrites counts the API server's errors since a write last succeeded.
	failedWrites int
	// superseded is the resourceVersion that the last status write replaced.
	superseded string
	// warnedOf and warnedAt are the expiry that was last warned of, and when.
	warnedOf, warnedAt time.Time
}

// run is one reconcile of a SecretsCluster.
type run struct {
	*Reconciler
	cluster *opv1.SecretsCluster
	state   *state
}

// findings are what a run learns before it reports.
type findings struct {
	config connect.Config
	// token is what is wrong with the token, and server with the server or the way to it.
	token, server error
	// reachable means that the token may be sent to the endpoint, even if something else is wrong.
	reachable bool
	// starting means that the server has no pod to answer.
	starting bool
	// stuck says why the server's new pods do not come up, while old ones may still answer.
	stuck string
}

// Sources returns the events that start a reconcile.
func (r *Reconciler) Sources() []source.Source {
	namesake := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if name, ok := infra.ClusterName(object.GetName()); ok {
			return []reconcile.Request{reconciler.Request(object.GetNamespace(), name)}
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
	cluster := &opv1.SecretsCluster{}
	err := r.Cached.Get(ctx, request.NamespacedName, cluster)
	if apierrors.IsNotFound(err) || cluster.DeletionTimestamp != nil {
		r.Hub.Remove(request.NamespacedName)
		r.states.Forget(request.NamespacedName)
		return r.retries.Result(request, nil)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	run := &run{Reconciler: r, cluster: cluster, state: r.states.For(request.NamespacedName)}
	if run.state.uid != cluster.UID {
		*run.state = state{uid: cluster.UID}
	}
	if cluster.ResourceVersion == run.state.superseded {
		// The cache has yet to see the last status write, whose event brings the next run.
		return reconcile.Result{}, nil
	}

	found, err := run.examine(ctx)
	if err != nil {
		return r.retries.Result(request, err)
	}
	w, err := run.connect(found)
	if err == nil {
		err = run.report(ctx, found, w)
	}
	result, err := r.retries.Result(request, cmp.Or(err, found.server))
	if next := run.warnOfExpiry(ctx, found.config.Token); err == nil && result.IsZero() {
		result.RequeueAfter = next
	}
	return result, err
}

// examine reads the inputs and brings the server's objects into line. What a user must mend is among the
// findings, and only a passing fault is an error.
func (r *run) examine(ctx context.Context) (findings, error) {
	if r.cluster.Spec.Suspend {
		return findings{server: failure.New(opv1.ReasonSuspended, "it is suspended; unset spec.suspend to resume")}, nil
	}
	r.forgetUnnamedSecrets()
	found := findings{config: connect.Config{URL: infra.Endpoint(r.cluster)}}
	found.config.Token, found.token = r.token(ctx)
	if r.cluster.Spec.External != nil {
		found = r.examineExternal(ctx, found)
	} else {
		found = r.examineManaged(ctx, found)
	}
	for _, err := range []error{found.token, found.server} {
		if err != nil && failure.From(err) == nil {
			return findings{}, err
		}
	}
	return found, nil
}

func (r *run) examineExternal(ctx context.Context, found findings) findings {
	pruneErr := r.prune(ctx, infra.Server{Cluster: r.cluster}.Services())
	if found.server = r.checkHost(); found.server == nil {
		found.config.CA, found.server = r.externalCA(ctx)
	}
	found.reachable = found.server == nil
	found.server = cmp.Or(found.server, pruneErr)
	return found
}

func (r *run) examineManaged(ctx context.Context, found findings) findings {
	credentials, credentialsErr := r.credentials(ctx)
	certificate, certificateErr := r.certificate(ctx)
	found.config.InCluster, found.config.ClusterProxy = true, r.Settings.ClusterProxy
	found.config.CA, found.config.AlsoSystemCAs = certificate.ca, certificate.alsoSystemCAs
	found.config.Timeout = infra.SyncTimeout(r.cluster) + 5*time.Second

	inputsErr := cmp.Or(credentialsErr, certificateErr)
	applied, applyErr := r.apply(ctx, infra.Server{
		Cluster: r.cluster.DeepCopy(), Platform: r.Platform, Credentials: credentials, Certificate: certificate.pair,
	}, inputsErr == nil && found.token == nil)
	if found.server = cmp.Or(inputsErr, applyErr); applyErr != nil && failure.From(applyErr) == nil {
		found.server = applyErr
	}
	found.reachable = applied.service != nil && applied.deployment != nil && certificateErr == nil
	if found.reachable {
		found.stuck = stuckRollout(applied.deployment)
		unavailable := podsUnavailable(applied.deployment, found.stuck)
		found.starting, found.server = unavailable != nil, cmp.Or(found.server, unavailable)
	}
	return found
}

// connect opens the connection, or closes it and leaves its items the reason.
func (r *run) connect(found findings) (*watcher.Watcher, error) {
	key, origin := client.ObjectKeyFromObject(r.cluster), watcher.OriginOf(r.cluster)
	// A connection outlives its pods, so that Secrets are still repaired while they restart.
	if found.token != nil || !found.reachable || (found.starting && r.Hub.Get(key).Watcher == nil) {
		r.Hub.Block(key, origin, failure.From(cmp.Or(found.token, found.server)))
		return nil, nil
	}
	config := watcher.Config{Connect: found.config, Interval: r.Settings.Interval, Vaults: r.cluster.Spec.Vaults}
	if interval := r.cluster.Spec.RefreshInterval; interval != nil {
		config.Interval = interval.Duration
	}
	w, err := r.Hub.Open(key, origin, config)
	if err == nil && !found.starting && readyOf(r.cluster).Reason == opv1.ReasonPodsUnavailable {
		w.PollNow()
	}
	return w, err
}
