package controllers

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/workload"
	"github.com/secretscluster/operator/internal/secret/metadata"
)

// restartPolicy decides whether a workload rolls for an item's Secret.
type restartPolicy struct {
	*operator
	toldOfNamespaces sync.Once
}

// forItem returns the decision for one item. The cluster is nil for the shared Connect.
func (p *restartPolicy) forItem(ctx context.Context, item *opv1.OnePasswordItem, cluster *opv1.SecretsCluster) func(workload.Workload) (bool, string, error) {
	is := func(value string) func() (string, error) { return func() (string, error) { return value, nil } }
	ofNamespace := sync.OnceValues(func() (string, error) { return p.namespaceSetting(ctx, item.Namespace) })
	ofCluster := ""
	if cluster != nil && cluster.Spec.AutoRestart != nil {
		ofCluster = strconv.FormatBool(*cluster.Spec.AutoRestart)
	}
	return func(w workload.Workload) (bool, string, error) {
		return workload.Decide(w.Kind,
			workload.Setting{Place: fmt.Sprintf("OnePasswordItem %q", item.Name), Read: is(item.Annotations[opv1.AnnotationAutoRestart]), DeploymentsOnly: true},
			workload.Setting{Place: fmt.Sprintf("%s %q", w.Kind.Name, w.GetName()), Read: is(w.AutoRestart())},
			workload.Setting{Place: fmt.Sprintf("Namespace %q", item.Namespace), Read: ofNamespace, DeploymentsOnly: true},
			workload.Setting{Read: is(ofCluster)},
			workload.Setting{Read: is(strconv.FormatBool(p.settings.AutoRestart)), DeploymentsOnly: true},
		)
	}
}

// namespaceSetting needs a right that only the component namespace-auto-restart gives.
func (p *restartPolicy) namespaceSetting(ctx context.Context, name string) (string, error) {
	namespace := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
	err := p.live.Get(ctx, client.ObjectKey{Name: name}, namespace)
	if apierrors.IsForbidden(err) {
		p.toldOfNamespaces.Do(func() {
			log.FromContext(ctx).Info("The auto-restart annotation of Namespaces is ignored, as the operator may not get " +
				"namespaces. To honour it, install the component config/components/namespace-auto-restart")
		})
		return "", nil
	}
	return namespace.Annotations[opv1.AnnotationAutoRestart], err
}

// chosenRollouts keeps a choice for as long as writing it to the status fails, so that a workload which is
// created meanwhile is not added.
type chosenRollouts struct {
	revision  metadata.Revision
	workloads []opv1.WorkloadRef
}

// chooseRollouts returns the workloads that must roll for a revision that the status does not have yet.
func (r *itemRun) chooseRollouts(ctx context.Context, synced *syncedSecret, cluster *opv1.SecretsCluster) ([]opv1.WorkloadRef, error) {
	revision := synced.revision
	if r.remembered.rollouts.revision == revision {
		return r.remembered.rollouts.workloads, nil
	}
	// A change from before the item, found on a retained or restored Secret, was another item's to roll for.
	predates := synced.inherited && r.item.Status.Revision == "" && revision.Time.Before(r.item.CreationTimestamp.Add(time.Second))
	if revision.Count <= 1 || predates {
		return nil, nil
	}
	users, err := r.cached.Workloads(ctx, workload.RollingKinds, r.item.Namespace, cached.BySecret, synced.name)
	if err != nil {
		return nil, err
	}
	decide, chosen := r.policy.forItem(ctx, r.item, cluster), chosenRollouts{revision: revision}
	for _, w := range users {
		// Right after the write, all that the cache holds is older than the change, whatever the clocks say.
		if synced.inherited && w.GetCreationTimestamp().After(revision.Time) {
			continue
		}
		roll, warning, err := decide(w)
		if err != nil {
			return nil, err
		}
		if warning != "" {
			r.events.Warning(ctx, w.Object, "InvalidAutoRestart", "%s", warning)
		}
		if roll {
			chosen.workloads = append(chosen.workloads, w.Ref())
		}
	}
	r.remembered.rollouts = chosen
	return chosen.workloads, nil
}
