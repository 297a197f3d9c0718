package rollout

import (
	"context"
	"maps"
	"strings"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file reports a restart that something else has reverted. The operator never fights over that.

func (r *Reconciler) noteRemovedMarks(_ context.Context, e event.UpdateEvent,
	queue workqueue.TypedRateLimitingInterface[reconcile.Request],
) {
	before, _ := workload.Of(e.ObjectOld)
	after, _ := workload.Of(e.ObjectNew)
	if before.GetGeneration() == after.GetGeneration() || before.GetUID() != after.GetUID() {
		return
	}
	marks, kept := before.Marks(), after.Marks()
	maps.DeleteFunc(marks, func(secret, revision string) bool { return kept[secret] == revision || !after.DependsOn(secret) })
	// With any other change of the template, all pods are replaced anyway.
	if len(marks) > 0 && before.TemplateHash() == after.TemplateHash() {
		request := kube.Request(after.GetNamespace(), after.Key())
		r.reverted.Store(request, marks)
		queue.Add(request)
	}
}

func (r *Reconciler) reportRemovedMarks(ctx context.Context, request reconcile.Request) {
	lost, found := r.reverted.LoadAndDelete(request)
	if !found {
		return
	}
	kind, name, _ := strings.Cut(request.Name, "/")
	for secret, revision := range lost.(map[string]string) {
		for _, item := range r.itemsWith(ctx, request.Namespace, cache.BySecret, secret) {
			if item.Status.Revision != revision {
				continue
			}
			w, err := r.Consumers.Get(ctx, workload.KindNamed(kind), client.ObjectKey{Namespace: item.Namespace, Name: name}, true)
			if err != nil || w.RolledForSecretSince(secret, secretplan.ParseRevision(revision).Time) {
				continue
			}
			for _, about := range []client.Object{w.Object, item} {
				r.Events.Warning(ctx, about, "RolloutReverted", "%s has reverted the restart of %s for Secret %q, so its pods "+
					"may keep the old data; have it leave the annotation %s alone, or restart the workload through that tool",
					w.LastEditor(), request.Name, secret, opv1.AnnotationRollout)
			}
		}
	}
}
