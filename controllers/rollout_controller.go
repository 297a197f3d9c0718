package controllers

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/kube/apierror"
	"github.com/secretscluster/operator/internal/kube/cached"
	"github.com/secretscluster/operator/internal/kube/reconciler"
	"github.com/secretscluster/operator/internal/kube/workload"
)

// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;daemonsets,verbs=get;list;watch;patch

const (
	// gatherFor lets the changes of one `kubectl apply` arrive, which no poll ties together.
	gatherFor = 500 * time.Millisecond
	// settleWithin bounds the wait for a workload's other Secrets, one of which may be stuck.
	settleWithin = 30 * time.Second
	settleCheck  = 100 * time.Millisecond
)

// rolloutReconciler works off the items' status.pendingRollouts, one workload at a time. A request's name
// is KIND/NAME. The pod template names the revisions that it rolled for, so a second try patches nothing.
type rolloutReconciler struct {
	*operator
	policy *restartPolicy
	// settled reports whether an item has no change under way.
	settled func(item client.ObjectKey) bool
	// waitingSince holds when each pending rollout was first seen.
	waitingSince reconciler.States[time.Time]
	retries      reconciler.Retries
}

func (r *rolloutReconciler) sources() []source.Source {
	return []source.Source{r.cached.Source(&opv1.OnePasswordItem{},
		handler.EnqueueRequestsFromMapFunc(func(_ context.Context, item client.Object) []reconcile.Request {
			var requests []reconcile.Request
			for _, name := range cached.PendingRollouts(item.(*opv1.OnePasswordItem)) {
				requests = append(requests, reconciler.Request(item.GetNamespace(), name))
			}
			return requests
		}))}
}

func (r *rolloutReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	involved := r.cached.Items(ctx, request.Namespace, client.MatchingFields{cached.ByPendingRollout: request.Name})
	kindName, name, _ := strings.Cut(request.Name, "/")
	kind := workload.KindNamed(kindName)
	if len(involved) == 0 || kind == nil || kind.Restart == workload.NoRestart {
		r.waitingSince.Forget(request.NamespacedName)
		return r.retries.Result(request, nil)
	}
	key := client.ObjectKey{Namespace: request.Namespace, Name: name}
	for _, other := range r.itemsUsedBy(ctx, kind, key) {
		if !slices.Contains(involved, other) {
			involved = append(involved, other)
		}
	}

	since := r.waitingSince.For(request.NamespacedName)
	if since.IsZero() {
		*since = time.Now()
	}
	unsettled := slices.ContainsFunc(involved, func(item reconcile.Request) bool { return !r.settled(item.NamespacedName) })
	if waited := time.Since(*since); waited < gatherFor || (unsettled && waited < settleWithin) {
		return reconcile.Result{RequeueAfter: settleCheck}, nil
	}

	err := r.roll(ctx, kind, key, involved)
	if err == nil {
		r.waitingSince.Forget(request.NamespacedName)
	}
	return r.retries.Result(request, err)
}

// itemsUsedBy returns the items whose Secrets a workload uses.
func (r *rolloutReconciler) itemsUsedBy(ctx context.Context, kind *workload.Kind, key client.ObjectKey) []reconcile.Request {
	object := kind.New()
	if r.cached.Get(ctx, key, object.Object) != nil {
		return nil
	}
	var items []reconcile.Request
	for _, secret := range object.Secrets() {
		items = append(items, r.cached.Items(ctx, key.Namespace, client.MatchingFields{cached.BySecret: secret})...)
	}
	return items
}

// roll patches the workload once for all that wait for it. It reads past the cache, where a status that is
// a moment old would mean a second rollout.
func (r *rolloutReconciler) roll(ctx context.Context, kind *workload.Kind, key client.ObjectKey, involved []reconcile.Request) error {
	isThis := func(ref opv1.WorkloadRef) bool { return ref.Kind == kind.Name && ref.Name == key.Name }
	var waiting []*opv1.OnePasswordItem
	for _, request := range involved {
		item := &opv1.OnePasswordItem{}
		if err := r.live.Get(ctx, request.NamespacedName, item); client.IgnoreNotFound(err) != nil {
			return err
		}
		if slices.ContainsFunc(item.Status.PendingRollouts, isThis) {
			waiting = append(waiting, item)
		}
	}

	object := kind.New()
	err := r.live.Get(ctx, key, object.Object)
	if err == nil {
		err = r.patch(ctx, object, waiting)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, item := range waiting {
		item.Status.PendingRollouts = slices.DeleteFunc(item.Status.PendingRollouts, isThis)
		if err := r.live.Status().Update(ctx, item); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (r *rolloutReconciler) patch(ctx context.Context, w workload.Workload, waiting []*opv1.OnePasswordItem) error {
	var marks, secrets []string
	for _, item := range waiting {
		wanted, err := r.stillWanted(ctx, w, item)
		if err != nil {
			return err
		}
		if !wanted {
			continue
		}
		mark := workload.Mark(item.Status.SecretName, item.Status.Revision)
		if marks = append(marks, mark); !w.HasRolledFor(mark) {
			secrets = append(secrets, item.Status.SecretName)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	slices.Sort(secrets)

	err := r.live.Patch(ctx, w.Object, rolloutPatch(w.GetUID(), workload.RolloutAnnotation(marks)))
	if apierror.IsOutdated(err) {
		return err
	}
	r.metrics.ObserveRollout(w.Kind.Name, err)
	if err == nil {
		r.events.Normal(ctx, w.Object, "RolledOut", "Rolling the pods, as the data of Secret %s changed", failure.Names(secrets))
		return nil
	}
	f := failure.New("RolloutFailed", "cannot roll %s %q for Secret %s, and will keep trying: %.500s",
		w.Kind.Name, w.GetName(), failure.Names(secrets), err.Error())
	r.events.Warning(ctx, w.Object, f.Reason, "%s", f.Message)
	for _, item := range waiting {
		r.events.Warning(ctx, item, f.Reason, "%s", f.Message)
	}
	return f.WithRetry()
}

// stillWanted lets a user end a rollout that keeps failing, by opting out or by dropping the Secret.
func (r *rolloutReconciler) stillWanted(ctx context.Context, w workload.Workload, item *opv1.OnePasswordItem) (bool, error) {
	if !slices.Contains(item.Status.PendingRollouts, w.Ref()) || w.GetDeletionTimestamp() != nil ||
		!slices.Contains(w.Secrets(), item.Status.SecretName) {
		return false, nil
	}
	cluster := &opv1.SecretsCluster{}
	err := r.cached.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: item.Status.SecretsCluster}, cluster)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	roll, _, err := r.policy.forItem(ctx, item, cluster)(w)
	return roll, err
}

// rolloutPatch sets the one annotation, provided the workload is still the one with this UID.
func rolloutPatch(uid types.UID, value string) client.Patch {
	// Neither a UID nor a string can fail to marshal.
	quotedUID, _ := json.Marshal(uid)
	annotations, _ := json.Marshal(map[string]string{opv1.AnnotationRollout: value})
	return client.RawPatch(types.MergePatchType,
		[]byte(`{"metadata":{"uid":`+string(quotedUID)+`},"spec":{"template":{"metadata":{"annotations":`+string(annotations)+`}}}}`))
}
