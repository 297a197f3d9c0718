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

// clusterOf returns the SecretsCluster in an item's status, or an empty one.
func (p *RestartPolicy) clusterOf(ctx context.Context, namespace string, status *opv1.OnePasswordItemStatus) (*opv1.SecretsCluster, error) {
	cluster, key := &opv1.SecretsCluster{}, client.ObjectKey{Namespace: namespace, Name: status.SecretsCluster}
	if status.Shared {
		key.Namespace = p.Namespace
	}
	if key.Name == "" {
		return cluster, nil
	}
	return cluster, client.IgnoreNotFound(p.Cached.Get(ctx, key, cluster))
}

// Suspended reports whether an item or its SecretsCluster is suspended.
func (p *RestartPolicy) Suspended(ctx context.Context, item *opv1.OnePasswordItem) bool {
	// The Decider reports the error.
	cluster, _ := p.clusterOf(ctx, item.Namespace, &item.Status)
	return item.Spec.Suspend || cluster.Spec.Suspend
}

// Situation returns that of an item with some status, less its first workload.
func (p *RestartPolicy) Situation(ctx context.Context, item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) change.Situation {
	cluster, _ := p.clusterOf(ctx, item.Namespace, status)
	return change.Situation{
		Policy: change.PolicyOf(item, cluster), Item: item, Status: status, Suspended: item.Spec.Suspend || cluster.Spec.Suspend, Now: time.Now(),
		// Without the settings of its SecretsCluster, a staged change would pass for one that goes to all at once.
		Unobserved: cluster.Name != status.SecretsCluster,
	}
}

// For returns the Decider for an item that syncs through the source in a status.
func (p *RestartPolicy) For(ctx context.Context, item *opv1.OnePasswordItem, status *opv1.OnePasswordItemStatus) Decider {
	cluster, clusterErr := p.clusterOf(ctx, item.Namespace, status)
	settings := workload.Settings{Item: item, Cluster: cluster.Spec.AutoRestart, Default: p.Default}
	return func(w workload.Workload) (workload.Decision, error) {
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
