// Package workloads finds the workloads that use a Secret, and reads the settings that decide whether they restart.
package workloads

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/fair"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/workload"
)

// This file finds the workloads that use a Secret. Kubernetes' own kinds come from the cache. Argo Rollouts
// are read from the API server when they are needed, so that they cost nothing while no Secret changes, and need
// no right to watch for their CRD.

// Finder finds workloads.
type Finder struct {
	Cached cache.Cache
	Live   client.Reader
	// Recheck is how long the CRD of Argo Rollouts counts as absent, so that a burst of changes asks only once.
	Recheck time.Duration
	// Timeout bounds listing them, which the other workloads wait for.
	Timeout time.Duration

	turns       fair.Turns
	comparisons kube.States[comparison]
	// absentAt is when the CRD was last found absent, and recent holds each namespace's last *listing.
	absentAt atomic.Pointer[time.Time]
	recent   sync.Map
}

// ErrArgoUnlisted comes with all workloads but the Argo Rollouts.
var ErrArgoUnlisted = errors.New("cannot list Argo Rollouts")

// Of returns the workloads that use a Secret, with or without the Argo Rollouts. With current, it does not trust the cache.
func (f *Finder) Of(ctx context.Context, namespace, secret string, withArgo, current bool) (found []workload.Workload, err error) {
	var missed []unseen
	if current {
		// This comes first, since the cache may catch up meanwhile.
		if missed, err = f.compare(ctx, namespace); err != nil {
			return nil, err
		}
	}
	found, err = f.Cached.Users(ctx, namespace, secret)
	found = f.withUnseen(ctx, found, missed, secret)
	if err != nil || !withArgo {
		return found, err
	}
	rollouts, err := f.sharedRollouts(ctx, namespace, false)
	return WithRollouts(ctx, f.Cached, found, rollouts, dependsOn(secret)), err
}

func dependsOn(secret string) func(workload.Workload) bool {
	return func(w workload.Workload) bool { return w.DependsOn(secret) }
}

// argoPause is how long Recent goes without Argo Rollouts once listing them has not worked.
const argoPause = time.Minute

// Recent is like Of for what may be asked of thousands of Secrets at once. It trusts the cache, and goes without Argo
// Rollouts if it must, which unlisted then says.
func (f *Finder) Recent(ctx context.Context, namespace, secret string) (_ []workload.Workload, unlisted bool, _ error) {
	found, err := f.Cached.Users(ctx, namespace, secret)
	if f.absentWithin(argoPause) {
		return found, false, err
	}
	rollouts, argoErr := f.sharedRollouts(ctx, namespace, true)
	return WithRollouts(ctx, f.Cached, found, rollouts, dependsOn(secret)), argoErr != nil, err
}

// listing is the last result for a namespace.
type listing struct {
	rollouts []workload.Rollout
	err      error
}

// sharedRollouts lets a burst of changes share one list. With pause, a failure counts for longer.
func (f *Finder) sharedRollouts(ctx context.Context, namespace string, pause bool) ([]workload.Rollout, error) {
	defer f.turns.Take(namespace)()
	if known, ok := f.recent.Load(namespace); ok && (pause || known.(*listing).err == nil) {
		return known.(*listing).rollouts, known.(*listing).err
	}
	result, keep := &listing{}, f.Recheck
	result.rollouts, result.err = f.rollouts(ctx, namespace)
	if result.err != nil {
		keep = argoPause
	}
	f.recent.Store(namespace, result)
	time.AfterFunc(keep, func() { f.recent.CompareAndDelete(namespace, result) })
	return result.rollouts, result.err
}

func (f *Finder) absentWithin(period time.Duration) bool {
	at := f.absentAt.Load()
	return at != nil && time.Since(*at) < period
}

// WithRollouts adds some of the Argo Rollouts to other workloads, and links each with the Deployment of its workloadRef.
func WithRollouts(ctx context.Context, from client.Reader, found []workload.Workload, rollouts []workload.Rollout,
	wanted func(workload.Workload) bool,
) []workload.Workload {
	for i := range rollouts {
		w, _ := workload.Of(&rollouts[i])
		w = resolve(ctx, from, w)
		if w.GetDeletionTimestamp() != nil || !wanted(w) {
			continue
		}
		for j := range found {
			if w.TemplateOf != nil && found[j].GetUID() == w.TemplateOf.GetUID() {
				found[j].TemplateFor = w.GetName()
			}
		}
		found = append(found, w)
	}
	return found
}

func (f *Finder) rollouts(ctx context.Context, namespace string) ([]workload.Rollout, error) {
	if f.absentWithin(f.Recheck) {
		return nil, nil
	}
	var list workload.RolloutList
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	switch err := f.Live.List(ctx, &list, client.InNamespace(namespace)); {
	case apierrors.IsNotFound(err):
		f.absentAt.Store(new(time.Now()))
	case err != nil:
		log.FromContext(ctx).Info("Cannot list Argo Rollouts", "reason", apierrors.ReasonForError(err))
		return nil, ErrArgoUnlisted
	default:
		f.absentAt.Store(nil)
	}
	return list.Items, nil
}

// Get returns one workload, from the cache unless it must be current or is not cached.
func (f *Finder) Get(ctx context.Context, kind *workload.Kind, key client.ObjectKey, current bool) (workload.Workload, error) {
	var from client.Reader = f.Cached
	if current || kind == workload.ArgoRollout {
		from = f.Live
	}
	w := kind.New()
	err := from.Get(ctx, key, w.Object)
	if apierrors.IsNotFound(err) && !current && kind != workload.ArgoRollout {
		// The cache may not have seen it yet.
		err = f.Live.Get(ctx, key, w.Object)
	}
	return resolve(ctx, f.Cached, w), err
}

// resolve gives a Rollout the template that its workloadRef leads to. Without that Deployment it has no pods.
func resolve(ctx context.Context, from client.Reader, w workload.Workload) workload.Workload {
	deployment, name := &appsv1.Deployment{}, w.ReferencedDeployment()
	if name == "" || from.Get(ctx, client.ObjectKey{Namespace: w.GetNamespace(), Name: name}, deployment) != nil {
		return w
	}
	return w.WithTemplateOf(deployment)
}
