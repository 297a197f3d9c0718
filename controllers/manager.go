// Package controllers wires the reconcilers into a manager. Each reconciler is a package below this one.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/controllers/cluster"
	"github.com/secretscluster/operator/controllers/copies"
	"github.com/secretscluster/operator/controllers/generated"
	"github.com/secretscluster/operator/controllers/item"
	"github.com/secretscluster/operator/controllers/push"
	"github.com/secretscluster/operator/controllers/rollout"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/lease"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/watcher"
	"github.com/secretscluster/operator/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// renewDeadline is controller-runtime's default, 5 s short of the lease's duration.
const renewDeadline = 10 * time.Second

// Options configure the operator.
type Options struct {
	Settings settings.Settings
	Manager  manager.Options
	Timing   watcher.Timing
	// ScopeRetry is how often a namespace without rights is tried again.
	ScopeRetry time.Duration
	Registry   prometheus.Registerer
	// DialConnect replaces the default dialer for connections to Connect.
	DialConnect func(ctx context.Context, network, address string) (net.Conn, error)
	// DropMemo lets a test have an item reconciled without its memo.
	DropMemo func() bool
}

// NewManager returns a manager with every reconciler. All that reads or writes waits for leadership.
func NewManager(config *rest.Config, options Options) (manager.Manager, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = kube.FieldManager
	// A warning from an admission policy can quote the Secret that it is about.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	options.Manager.Scheme = kube.NewScheme()
	lock, err := useLease(config, &options.Manager)
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, options.Manager)
	if err != nil {
		return nil, err
	}

	httpClient := mgr.GetHTTPClient()
	if lock != nil {
		httpClient = lock.Guard(httpClient)
	}
	live, liveErr := client.New(config, client.Options{
		HTTPClient: httpClient, Scheme: mgr.GetScheme(), Mapper: workload.MapperWithRollouts(mgr.GetRESTMapper()), FieldOwner: kube.FieldManager,
	})
	recorder, recorderErr := events.NewRecorder(config, httpClient, mgr.GetScheme(), kube.FieldManager)
	if err := errors.Join(liveErr, recorderErr); err != nil {
		return nil, err
	}
	ready, leads := healthz.Ping, func() bool { return true }
	if lock != nil {
		lock.LockConfig.EventRecorder, ready, leads = recorder, lock.Ready, lock.Held
	}
	return mgr, errors.Join(mgr.Add(recorder), addReconcilers(mgr, options, live, recorder, leads),
		mgr.AddHealthzCheck("healthz", healthz.Ping), mgr.AddReadyzCheck("readyz", ready))
}

// useLease has leader election use a lock that can guard writes. It returns nil without leader election.
func useLease(config *rest.Config, options *manager.Options) (*lease.Lock, error) {
	if !options.LeaderElection {
		return nil, nil
	}
	options.RenewDeadline = cmp.Or(options.RenewDeadline, new(renewDeadline))
	lock, err := lease.NewLock(config, options.LeaderElectionNamespace, options.LeaderElectionID, *options.RenewDeadline)
	options.LeaderElectionResourceLockInterface = lock
	return lock, err
}

func addReconcilers(mgr manager.Manager, options Options, live client.Client, recorder *events.Recorder, leads func() bool) error {
	openShift, err := onOpenShift(mgr)
	if err != nil {
		return err
	}
	watching, err := client.NewWithWatch(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	s, grace := &options.Settings, options.Timing.Grace
	// A request that hangs must be reported within the time in which any outage shows.
	timeout := options.Timing.Outage * 3 / 4
	counted := newCounters(options.Registry)
	caches := cache.New(watching, mgr.GetLogger(), s.WatchNamespaces, s.Namespace, options.ScopeRetry)
	// A missing CRD may stay so for long, so it is looked for less often.
	pushCaches := cache.NewForPushes(watching, mgr.GetLogger(), s.WatchNamespaces, s.Namespace, 4*options.ScopeRetry)
	woken := &wakeups{cached: caches, cachedPushes: pushCaches}
	hub := watcher.NewHub(options.Timing, connect.Hooks{Observe: counted.countRequest, Dial: options.DialConnect}, woken)
	hub.SetQuota(s.NamespaceQuota)
	hub.SetLimit(s.TotalQuota)
	policy := &workloads.RestartPolicy{Cached: caches, Live: live, Default: s.AutoRestart, Namespace: s.Namespace, Remember: options.Timing.FirstRetry}
	rolled := &workloads.Rolled{}
	finder := &workloads.Finder{Cached: caches, Live: live, Recheck: options.Timing.FirstRetry, Timeout: timeout / 3}

	sources := &kube.Connections{Settings: s, Cached: caches, Hub: hub}

	clusters := &cluster.Reconciler{
		Settings: s, Cached: caches, Live: live, Hub: hub, Events: recorder, Grace: grace, Timeout: timeout,
		Platform: infra.Platform{OpenShift: openShift, OperatorNamespace: s.Namespace, APIImage: s.APIImage, SyncImage: s.SyncImage, GatewayImage: s.GatewayImage},
	}
	copied := &copies.Reconciler{Settings: s, Cached: caches, Live: live, Events: recorder, WakeItem: woken.wakeItems}
	tracker := &rollout.Tracker{Policy: policy, Rolled: rolled, Finder: finder, Events: recorder, Recheck: grace}
	trials := &rollout.Trials{
		Cached: caches, Policy: policy, Rolled: rolled, Finder: finder, WakeItem: woken.wakeItems, Recheck: grace / 3,
	}
	items := &item.Reconciler{
		Settings: s, Cached: caches, Pushes: pushCaches, Live: live, Connections: sources, Events: recorder, Rollouts: tracker,
		Wake: woken.wakeItems, CountChange: counted.countChange, CountCopies: copied.Count, DropMemo: options.DropMemo,
		SourceWait: options.Timing.SourceWait, Grace: grace, Timeout: timeout, Trials: trials,
	}
	trials.Items = items
	pushes := &push.Reconciler{
		Pushes: pushCaches, Cached: caches, Live: live, Connections: sources, Events: recorder, Wake: woken.wakePush, Grace: grace, Consumers: finder,
		Writer: &push.Writer{Wait: options.Timing.WriteWait, Pause: options.Timing.FirstRetry, Leads: leads},
	}
	rollouts := &rollout.Reconciler{
		Cached: caches, Live: live, Events: recorder, Observe: counted.countRollout, Policy: policy, Consumers: finder,
		Items: items, Trials: trials, WakeItem: woken.wakeItems, Rolled: rolled, Pace: fair.PerMinute(s.MaxRolloutsPerMinute),
	}
	state := &gauges{
		items: items, pushes: pushes, copies: copied, rollouts: rollouts, hub: hub, caches: caches, pushCaches: pushCaches,
	}

	watched := func(r sourcedReconciler) sourcedReconciler { return watchedOnly{r, caches} }
	backoff := kube.NewBackoff
	return errors.Join(
		mgr.Add(caches), mgr.Add(pushCaches), mgr.Add(hub), options.Registry.Register(state),
		addController(mgr, "secretscluster", 4, backoff(), clusters, &woken.clusters),
		addController(mgr, "onepassworditem", 16, items.Backoff(), watched(items), &woken.items),
		addController(mgr, "onepasswordpush", 4, backoff(), watched(pushes), &woken.pushes),
		addController(mgr, "rollout", 8, backoff(), watched(rollouts)),
		addController(mgr, "trial", 4, backoff(), trials),
		addController(mgr, "generateditem", 2, backoff(), watched(&generated.Reconciler{Cached: caches, Live: live, Events: recorder})),
		addController(mgr, "copy", 4, backoff(), watched(copied)),
		addController(mgr, "deploymentfinalizer", 2, backoff(), watched(&generated.FinalizerRemover{Kind: &appsv1.Deployment{}, Cached: caches, Live: live})),
		addController(mgr, "itemfinalizer", 2, backoff(), watched(&generated.FinalizerRemover{Kind: &opv1.OnePasswordItem{}, Cached: caches, Live: live})),
	)
}

type sourcedReconciler interface {
	reconcile.Reconciler
	Sources() []source.Source
}

// watchedOnly keeps a reconciler out of the operator's own namespace, where that is cached only for its shared
// SecretsClusters.
type watchedOnly struct {
	sourcedReconciler
	caches cache.Cache
}

func (w watchedOnly) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !w.caches.Watches(request.Namespace) {
		return reconcile.Result{}, nil
	}
	return w.sourcedReconciler.Reconcile(ctx, request)
}

func addController(mgr manager.Manager, name string, workers int, backoff workqueue.TypedRateLimiter[reconcile.Request], r sourcedReconciler,
	triggers ...source.Source,
) error {
	b := builder.ControllerManagedBy(mgr).Named(name).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers, RateLimiter: backoff, ReconciliationTimeout: time.Minute,
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return fair.NewQueue(name, workers, limiter)
		},
	})
	for _, s := range append(r.Sources(), triggers...) {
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
