// Package controllers holds the reconcilers: of SecretsClusters, of OnePasswordItems, of rollouts, of the
// items that workloads ask for, and of what the official operator left on Deployments.
package controllers

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/controllers/cluster"
	"github.com/secretscluster/operator/controllers/finalizer"
	"github.com/secretscluster/operator/controllers/generated"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/infra"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/metrics"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/watcher"
)

// component is the operator's name as a field manager and as the source of Events.
const component = "secretscluster"

// Options configure the operator.
type Options struct {
	Settings settings.Settings
	Manager  manager.Options
	Timing   watcher.Timing
	// ScopeRetry is how often a namespace without rights is tried again.
	ScopeRetry time.Duration
	Registry   prometheus.Registerer
}

// operator is what the reconcilers share.
type operator struct {
	settings settings.Settings
	// cached reads what the informers hold, which for most kinds is only part of an object (cache.go).
	cached cached.Reader
	// live talks to the API server.
	live    client.Client
	hub     *watcher.Hub
	events  *events.Recorder
	metrics *metrics.Metrics
}

// NewScheme returns a scheme of the kinds that the operator handles.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(
		opv1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme),
		batchv1.AddToScheme(scheme), networkingv1.AddToScheme(scheme), policyv1.AddToScheme(scheme)))
	return scheme
}

// NewManager returns a manager with every reconciler. All that reads or writes waits for leadership.
func NewManager(config *rest.Config, options Options) (manager.Manager, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = component
	// A warning from an admission policy can quote the Secret that it is about.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	options.Manager.Scheme = NewScheme()
	mgr, err := manager.New(config, options.Manager)
	if err != nil {
		return nil, err
	}
	live, err := client.New(config, client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), FieldOwner: component,
	})
	if err != nil {
		return nil, err
	}
	openShift, err := onOpenShift(mgr)
	if err != nil {
		return nil, err
	}
	recorder, err := events.New(mgr.GetConfig(), mgr.GetHTTPClient(), mgr.GetScheme(), component)
	if err != nil {
		return nil, err
	}

	op := &operator{
		settings: options.Settings, cached: cached.New(mgr, options.Settings.WatchNamespaces, options.ScopeRetry), live: live, events: recorder, metrics: metrics.New(),
	}
	woken := &wakeups{operator: op}
	op.hub = watcher.NewHub(options.Timing, connect.Hooks{Observe: op.metrics.ObserveRequest}, woken)
	policy := &restartPolicy{operator: op}
	items := &itemReconciler{operator: op, policy: policy, blip: options.Timing.Blip}
	clusters := &cluster.Reconciler{
		Settings: &op.settings, Cached: op.cached, Live: live, Hub: op.hub, Events: recorder, Platform: infra.Platform{
			OpenShift: openShift, OperatorNamespace: op.settings.Namespace, APIImage: op.settings.APIImage, SyncImage: op.settings.SyncImage,
		},
	}
	rollouts := &rolloutReconciler{operator: op, policy: policy, settled: items.settled}
	generator := &generated.Reconciler{Cached: op.cached, Live: live, Events: recorder}
	finalizers := &finalizer.Reconciler{Kind: &appsv1.Deployment{}, Cached: op.cached, Live: live}
	itemFinalizers := &finalizer.Reconciler{Kind: &opv1.OnePasswordItem{}, Cached: op.cached, Live: live}
	op.metrics.ItemsByReason, op.metrics.Connections = items.countByReason, op.hub.All

	return mgr, errors.Join(
		mgr.Add(op.cached), mgr.Add(op.hub), mgr.Add(recorder), options.Registry.Register(op.metrics),
		mgr.AddHealthzCheck("healthz", healthz.Ping), mgr.AddReadyzCheck("readyz", healthz.Ping),
		addController(mgr, "secretscluster", 4, clusters, append(clusters.Sources(), &woken.clusters)),
		addController(mgr, "onepassworditem", 16, items, append(items.sources(), &woken.items)),
		addController(mgr, "rollout", 4, rollouts, rollouts.sources()),
		addController(mgr, "generateditem", 2, generator, generator.Sources()),
		addController(mgr, "deploymentfinalizer", 2, finalizers, finalizers.Sources()),
		addController(mgr, "itemfinalizer", 2, itemFinalizers, itemFinalizers.Sources()),
	)
}

func addController(mgr manager.Manager, name string, workers int, r reconcile.Reconciler, sources []source.Source) error {
	b := builder.ControllerManagedBy(mgr).Named(name).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers, RateLimiter: reconciler.NewBackoff(), ReconciliationTimeout: time.Minute,
	})
	for _, s := range sources {
		b = b.WatchesRawSource(s)
	}
	return b.Complete(r)
}

// onOpenShift looks for the API group of SecurityContextConstraints, which are what refuses a fixed uid.
func onOpenShift(mgr manager.Manager) (bool, error) {
	groups, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return false, err
	}
	groups.UseLegacyDiscovery = true
	list, err := groups.ServerGroups()
	if err != nil {
		return false, fmt.Errorf("cannot reach the API server; check the kubeconfig: %w", err)
	}
	return slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == "security.openshift.io" }), nil
}
