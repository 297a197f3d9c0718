package plugin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/preview"
	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/settings"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// This file reads a cluster for the plugin, with the user's own rights.

// defaultOperatorNamespace is assumed where the operator cannot be found.
const defaultOperatorNamespace = "secretscluster-system"

// liveCluster is one command's view of a cluster.
type liveCluster struct {
	client.Client
	config *rest.Config
	// operatorNamespace is where to look for the operator, or "" for anywhere.
	operatorNamespace string

	operators func() []*liveOperator
	sources   memo[sourceKey, *preview.Source]
}

// connect returns a view that has made no request yet. Whatever it opens ends with the context.
func (p *plugin) connect(ctx context.Context, flags *genericclioptions.ConfigFlags) (*liveCluster, error) {
	// Without any kubeconfig, client-go would try localhost:8080.
	if raw, err := flags.ToRawKubeConfigLoader().RawConfig(); err == nil && len(raw.Clusters) == 0 && *flags.APIServer == "" {
		if _, inCluster := p.env("KUBERNETES_SERVICE_HOST"); !inCluster {
			return nil, errors.New("there is no kubeconfig; set KUBECONFIG or --kubeconfig")
		}
	}
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.UserAgent = "kubectl-onepassword"
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	// A warning from an admission policy can quote a Secret.
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	scheme := kube.NewScheme()
	utilruntime.Must(errors.Join(authorizationv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)))
	api, err := client.New(config, client.Options{Scheme: scheme, Mapper: workload.MapperWithRollouts(mapper)})
	c := &liveCluster{Client: api, config: config, operatorNamespace: p.operatorNamespace}
	c.sources = memo[sourceKey, *preview.Source]{}
	c.operators = sync.OnceValue(func() []*liveOperator { return c.findOperators(ctx) })
	return c, err
}

// liveOperator is an install of the operator.
type liveOperator struct {
	settings.Settings
	// Deployment is nil where it cannot be seen. The settings are then the defaults.
	Deployment *appsv1.Deployment
	// elects means that it runs with leader election.
	elects bool
	// sharedToken is where its OP_CONNECT_TOKEN comes from.
	sharedToken corev1.EnvVar
}

// Watches reports whether the install handles a namespace.
func (o *liveOperator) Watches(namespace string) bool {
	return len(o.WatchNamespaces) == 0 || slices.Contains(o.WatchNamespaces, namespace)
}

// OperatorFor returns the install that watches a namespace, or else the likeliest one.
func (c *liveCluster) OperatorFor(namespace string) *liveOperator {
	all := c.operators()
	if at := slices.IndexFunc(all, func(o *liveOperator) bool { return o.Watches(namespace) }); at >= 0 {
		return all[at]
	}
	return all[max(slices.IndexFunc(all, func(o *liveOperator) bool { return o.Namespace == namespace }), 0)]
}

func (c *liveCluster) findOperators(ctx context.Context) []*liveOperator {
	assumed := cmp.Or(c.operatorNamespace, defaultOperatorNamespace)
	var list appsv1.DeploymentList
	if c.List(ctx, &list, client.InNamespace(c.operatorNamespace), client.MatchingLabels(infra.OperatorPodLabels)) != nil {
		// A user may have rights in that one namespace, or in none.
		_ = c.List(ctx, &list, client.InNamespace(assumed), client.MatchingLabels(infra.OperatorPodLabels))
	}
	var all []*liveOperator
	for i := range list.Items {
		if o, err := operatorOf(&list.Items[i]); err == nil {
			all = append(all, o)
		}
	}
	if len(all) == 0 {
		return []*liveOperator{{Settings: settings.Settings{Namespace: assumed}}}
	}
	return all
}

// operatorOf reads the settings from a Deployment with the operator's own code.
func operatorOf(deployment *appsv1.Deployment) (*liveOperator, error) {
	pod := deployment.Spec.Template
	container := pod.Spec.Containers[max(slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "manager" }), 0)]
	o, env := &liveOperator{Deployment: deployment}, map[string]string{"POD_NAMESPACE": deployment.Namespace}
	hasServiceAccount := false
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case variable.Name == "OP_CONNECT_TOKEN":
			o.sharedToken = variable
		case variable.Name == "OP_SERVICE_ACCOUNT_TOKEN":
			hasServiceAccount = true
		case from == nil:
			env[variable.Name] = variable.Value
		case from.FieldRef != nil && variable.Name == "WATCH_NAMESPACE":
			env[variable.Name] = map[string]string{
				"metadata.namespace": deployment.Namespace, "metadata.annotations['olm.targetNamespaces']": pod.Annotations["olm.targetNamespaces"],
			}[from.FieldRef.FieldPath]
		}
	}
	process, err := settings.Load(container.Args, func(name string) (string, bool) { value, set := env[name]; return value, set }, io.Discard)
	if err != nil {
		return nil, err
	}
	o.elects = process.Manager.LeaderElection
	if o.Settings = process.Settings; o.sharedToken.Name != "" {
		o.Shared = &connect.Config{URL: env["OP_CONNECT_HOST"]}
	} else if hasServiceAccount {
		o.Shared = &connect.Config{Gateway: true}
	}
	return o, nil
}

// Sources returns what a namespace can read through. Without the right to list the shared SecretsClusters, it has
// SharingOff.
func (c *liveCluster) Sources(ctx context.Context, namespace string) (kube.Sources, error) {
	return kube.ListSources(ctx, c, &c.OperatorFor(namespace).Settings, namespace)
}

// SharedWith returns the SecretsClusters that serve one namespace from another, as far as those can be listed.
func (c *liveCluster) SharedWith(ctx context.Context, namespace string) (shared []opv1.SecretsCluster) {
	if namespace == "" {
		return nil
	}
	available, _ := c.Sources(ctx, namespace)
	for _, name := range available.SharedClusters {
		shared = append(shared, *available.Objects[source.Source{Cluster: name, Shared: true}])
	}
	return shared
}

// Secret returns an empty one with an error.
func (c *liveCluster) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
}

// Workloads returns all the workloads of a namespace, or with "" of all, except the managed servers.
func (c *liveCluster) Workloads(ctx context.Context, namespace string) ([]workload.Workload, error) {
	var found []workload.Workload
	for _, k := range workload.Kinds {
		objects, err := kind{list: k.NewList()}.all(ctx, c, client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if w, _ := workload.Of(object); !infra.IsManaged(w) {
				found = append(found, w)
			}
		}
	}
	var rollouts workload.RolloutList
	if err := c.List(ctx, &rollouts, client.InNamespace(namespace)); !apierrors.IsForbidden(err) && client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return workloads.WithRollouts(ctx, c, found, rollouts.Items, func(workload.Workload) bool { return true }), nil
}

// Pushes lists pushes. A cluster without their CRD has none.
func (c *liveCluster) Pushes(ctx context.Context, options ...client.ListOption) ([]opv1.OnePasswordPush, error) {
	var list opv1.OnePasswordPushList
	if err := c.List(ctx, &list, options...); !meta.IsNoMatchError(err) && client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return list.Items, nil
}
