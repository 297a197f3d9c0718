package workloads

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/workload"
)

// This file reads the settings that decide whether a workload rolls, for workload.Decide.

// RestartPolicy reads the settings from the cluster.
type RestartPolicy struct {
	Cached, Live client.Reader
	// Default is the operator's AUTO_RESTART.
	Default bool
	// Namespace is the operator's, which holds the shared SecretsClusters.
	Namespace string
	// Remember is how long a Namespace's annotation is used without reading it again.
	Remember time.Duration

	logMissingRight sync.Once
	// recent holds what was just read of each Namespace, so that many rollouts at once share one request.
	recent sync.Map
}

// Decider decides for the workloads that use one item's Secret.
type Decider func(workload.Workload) (workload.Decision, error)

// ClusterKey returns that of the SecretsCluster in an item's status.
func (p *RestartPolicy) ClusterKey(namespace string, status *opv1.OnePasswordItemStatus) client.ObjectKey {
	if status.Shared {
		namespace = p.Namespace
	}
	return client.ObjectKey{Namespace: namespace, Name: status.SecretsCluster}
}

// ClusterOf returns that SecretsCluster, or an empty one.
func (p *RestartPolicy) ClusterOf(ctx context.Context, namespace string, status *opv1.OnePasswordItemStatus,
) (*opv1.SecretsCluster, error) {
	cluster, key := &opv1.SecretsCluster{}, p.ClusterKey(namespace, status)
	if key.Name == "" {
		return cluster, nil
	}
	return cluster, client.IgnoreNotFound(p.Cached.Get(ctx, key, cluster))
}

// Suspended reports whether an item or its SecretsCluster is suspended.
func (p *RestartPolicy) Suspended(ctx context.Context, item *opv1.OnePasswordItem) bool {
	// The Decider reports the error.
	cluster, _ := p.ClusterOf(ctx, item.Namespace, &item.Status)
	return item.Spec.Suspend || cluster.Spec.Suspend
}

// Changes returns the settings for an item with some status, and whether it is suspended. known is false without its
// SecretsCluster, where a staged change would pass for one that goes to all at once.
func (p *RestartPolicy) Changes(ctx context.Context, item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus,
) (policy change.Policy, suspended, known bool) {
	cluster, _ := p.ClusterOf(ctx, item.Namespace, status)
	return change.PolicyOf(item, cluster), item.Spec.Suspend || cluster.Spec.Suspend, cluster.Name == status.SecretsCluster
}

// For returns the Decider for an item that syncs through the source in a status.
func (p *RestartPolicy) For(ctx context.Context, item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) Decider {
	cluster, clusterErr := p.ClusterOf(ctx, item.Namespace, status)
	settings := workload.Settings{Item: item, Cluster: cluster.Spec.AutoRestart, Default: p.Default}
	settings.Staged = change.PolicyOf(item, cluster).Staged
	return func(w workload.Workload) (workload.Decision, error) {
		if w.ReloaderAnnotations() != "" {
			settings.Matches = p.matchesReloader(ctx, item)
		}
		if decision := workload.Decide(w, settings); !decision.NeedsNamespace {
			return decision, clusterErr
		}
		value, err := p.namespaceSetting(ctx, item.Namespace)
		if err != nil {
			return workload.Decision{}, err
		}
		settings.Namespace = &value
		return workload.Decide(w, settings), clusterErr
	}
}

// matchesReloader reports whether an item's Secret has Reloader's annotation match.
func (p *RestartPolicy) matchesReloader(ctx context.Context, item *opv1.OnePasswordItem) bool {
	secret := cache.SecretMetadata()
	// A Secret that is missing has none.
	_ = p.Cached.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: item.SecretName()}, secret)
	return secret.Annotations[workload.AnnotationReloaderMatch] == "true"
}

// namespaceSetting needs a right that only the component namespace-auto-restart gives.
func (p *RestartPolicy) namespaceSetting(ctx context.Context, name string) (value string, err error) {
	if known, ok := p.recent.Load(name); ok {
		return known.(string), nil
	}
	defer func() {
		if err == nil && p.Remember > 0 {
			p.recent.Store(name, value)
			time.AfterFunc(p.Remember, func() { p.recent.Delete(name) })
		}
	}()
	namespace := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
	err = p.Live.Get(ctx, client.ObjectKey{Name: name}, namespace)
	if apierrors.IsForbidden(err) {
		p.logMissingRight.Do(func() {
			log.FromContext(ctx).Info("The auto-restart annotation of Namespaces is ignored, as the operator may not get " +
				"namespaces. To honour it, deploy with COMPONENTS=namespace-auto-restart, or set the chart's namespaceAutoRestart")
		})
		return "", nil
	}
	return namespace.Annotations[opv1.AnnotationAutoRestart], err
}
