package workloads

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/workload"
)

// The cache may lag, as after an outage of the API server, and a workload that it lacks at a change would never roll. So
// it is compared with a list of the namespace's metadata.

// reuseFactor is how much longer a comparison is used than it took, so that a burst of changes spends little time on them.
const reuseFactor = 5

// comparison holds the workloads of one namespace that the cache did not show as they were.
type comparison struct {
	usableUntil time.Time
	unseen      []unseen
}

type unseen struct {
	workload.Workload
	// cachedVersion is the resourceVersion that the cache had, if any. Once it has another, it has caught up.
	cachedVersion string
}

// withUnseen corrects the users of a Secret that the cache has given.
func (f *Finder) withUnseen(ctx context.Context, found []workload.Workload, missed []unseen, secret string) []workload.Workload {
	for _, w := range missed {
		cached := w.Kind.New()
		_ = f.Cached.Get(ctx, client.ObjectKeyFromObject(w), cached.Object)
		current := w.Workload
		if cached.GetResourceVersion() != w.cachedVersion {
			current = cached
		}
		found = slices.DeleteFunc(found, func(other workload.Workload) bool { return other.Kind == w.Kind && other.GetName() == w.GetName() })
		if current.GetDeletionTimestamp() == nil && current.DependsOn(secret) {
			found = append(found, current)
		}
	}
	return found
}

func (f *Finder) compare(ctx context.Context, namespace string) ([]unseen, error) {
	defer f.turns.Take(namespace)()
	began, last := time.Now(), f.comparisons.For(client.ObjectKey{Namespace: namespace})
	if began.Before(last.usableUntil) {
		return last.unseen, nil
	}
	var missed []unseen
	for _, kind := range workload.RollingKinds {
		list := cache.MetadataList(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Name))
		if err := f.Live.List(ctx, list, client.InNamespace(namespace)); err != nil {
			f.Cached.Recheck(namespace, err)
			return nil, err
		}
		for _, listed := range list.Items {
			key, cached, live := client.ObjectKeyFromObject(&listed), kind.New(), kind.New()
			if f.Cached.Get(ctx, key, cached.Object) == nil && cached.GetResourceVersion() == listed.ResourceVersion {
				continue
			}
			err := f.Live.Get(ctx, key, live.Object)
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if err == nil && !infra.IsManaged(live) {
				trimmed, _ := workload.Of(live.Trimmed())
				missed = append(missed, unseen{trimmed, cached.GetResourceVersion()})
			}
		}
	}
	*last = comparison{time.Now().Add(min(reuseFactor*time.Since(began), f.Recheck)), missed}
	return missed, nil
}
