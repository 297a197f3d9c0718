package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/workload"
)

// roll patches a workload once for all the items that wait for it. It bypasses the cache unless that is
// known to be current, since a status that is slightly old would mean a second rollout.
func (r *Reconciler) roll(ctx context.Context, seen workload.Workload, items []reconcile.Request) error {
	w, err := r.Consumers.Get(ctx, seen.Kind, client.ObjectKeyFromObject(seen), true)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var all, waiting []*opv1.OnePasswordItem
	var optedOut error
	for _, request := range items {
		item := &opv1.OnePasswordItem{}
		if r.Cached.Get(ctx, request.NamespacedName, item) != nil || !r.Items.IsCurrent(item) {
			item = &opv1.OnePasswordItem{}
			if err := r.Live.Get(ctx, request.NamespacedName, item); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		all = append(all, item)
		if !w.Awaits(&item.Status) {
			continue
		}
		switch decision, err := r.Policy.For(ctx, item, &item.Status)(w); {
		case err != nil:
			return err
		case decision.Roll:
			waiting = append(waiting, item)
		default:
			// The item is about to drop the entry, unless the workload opts in again before that.
			optedOut = failure.ErrOutdated
		}
	}
	if !r.isDue(ctx, w, waiting, all) {
		return optedOut
	}
	return cmp.Or(r.patch(ctx, w, waiting), optedOut)
}

// isDue reports whether a workload should roll now for one of some items. all are those of its Secrets. While an item is
// suspended it waits, but a rollout for another item serves for both.
func (r *Reconciler) isDue(ctx context.Context, w workload.Workload, items, all []*opv1.OnePasswordItem) bool {
	statuses := statusesOf(all)
	return slices.ContainsFunc(items, func(item *opv1.OnePasswordItem) bool {
		return w.Awaits(&item.Status) && !r.Rolled.Has(item, w) && !r.Policy.Suspended(ctx, item) &&
			!change.MustWait(w.Ref(), &item.Status, statuses)
	})
}

func statusesOf(items []*opv1.OnePasswordItem) (statuses []*opv1.OnePasswordItemStatus) {
	for _, item := range items {
		statuses = append(statuses, &item.Status)
	}
	return statuses
}

func announcement(w workload.Workload, secrets []string) string {
	text := "Rolling the pods, as the data of Secret " + failure.Names(secrets) + " changed"
	if caveat := w.Caveat(); caveat != "" {
		text += " (" + caveat + ")"
	}
	return text
}

func (r *Reconciler) patch(ctx context.Context, w workload.Workload, waiting []*opv1.OnePasswordItem) error {
	var secrets []string
	for _, item := range waiting {
		if !r.Rolled.Has(item, w) {
			secrets = append(secrets, item.Status.SecretName)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	secrets = slices.Compact(slices.Sorted(slices.Values(secrets)))

	// The lock keeps a patch that was delayed, as by a pause of the process, from undoing a later one.
	patch := kube.LockedMerge(w.DeepCopyObject().(client.Object))
	w.MarkRolled(statusesOf(waiting), time.Now())
	err := r.Live.Patch(ctx, w.Object, patch)
	if kube.IsOutdated(err) {
		return err
	}
	if err == nil && !w.HasRolledFor(&waiting[0].Status) {
		err = fmt.Errorf("an admission policy or webhook removes the annotation %s", opv1.AnnotationRollout)
	}
	r.Observe(w.Kind.Name, err)
	if err == nil {
		for _, item := range waiting {
			r.Rolled.Note(item, w)
			if w.Kind == workload.ArgoRollout {
				// No watch reports it.
				r.WakeItem(kube.Request(item.Namespace, item.Name))
			}
		}
		r.Events.Normal(ctx, w.Object, "RolledOut", "%s", announcement(w, secrets))
		return nil
	}
	f := failure.New(reasonFailed, "cannot roll %s %q for Secret %s, and will keep trying: %.500s",
		w.Kind.Name, w.GetName(), failure.Names(secrets), err.Error())
	r.Events.Warning(ctx, w.Object, f.Reason, "%s", f.Message)
	for _, item := range waiting {
		r.Events.Warning(ctx, item, f.Reason, "%s", f.Message)
	}
	return f.WithRetry()
}
