package push

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// +kubebuilder:rbac:groups=apps,resources=replicasets;controllerrevisions,verbs=list

// consumers is a pushplan.Consumers. A decision counts only if err is nil afterwards.
type consumers struct {
	*run
	ctx context.Context
	err error
}

// podAge is what the history of a workload's templates has shown, while the workload had some resourceVersion.
type podAge struct {
	resourceVersion string
	since           time.Time
}

func (c *consumers) note(what string, err error) {
	if err != nil {
		c.err = cmp.Or(c.err, kube.Fault(what, err))
	}
}

func (c *consumers) Readers() (readers []*opv1.OnePasswordItem) {
	home := c.push.Namespace
	var items opv1.OnePasswordItemList
	c.err = cmp.Or(c.err, c.Cached.List(c.ctx, &items, client.InNamespace(home), client.UnsafeDisableDeepCopy))
	copiedTo := map[string]opv1.NamespaceSelection{}
	for i, item := range items.Items {
		readers = append(readers, &items.Items[i])
		if item.Spec.CopyTo != nil && home == c.Connections.Settings.Namespace {
			copiedTo[item.Name] = *item.Spec.CopyTo
		}
	}
	if len(copiedTo) > 0 {
		c.Cached.Each(c.ctx, &opv1.OnePasswordItemList{}, func(item client.Object) {
			// Any tenant can write the annotation of a copy, so the original must agree.
			if secretplan.IsCopy(item, home) && source.Selects(copiedTo[item.GetName()], item.GetNamespace()) {
				readers = append(readers, item.(*opv1.OnePasswordItem).DeepCopy())
			}
		})
	}
	slices.SortFunc(readers, func(a, b *opv1.OnePasswordItem) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return readers
}

func (c *consumers) Workloads(reader *opv1.OnePasswordItem) ([]workload.Workload, bool) {
	all, err := c.Consumers.Of(c.ctx, reader.Namespace, reader.SecretName(), true, false)
	if errors.Is(err, workloads.ErrArgoUnlisted) {
		return all, false
	}
	c.err = cmp.Or(c.err, err)
	slices.SortFunc(all, func(a, b workload.Workload) int { return cmp.Compare(workload.Key(a.Ref()), workload.Key(b.Ref())) })
	return all, true
}

func (c *consumers) PodsSince(w workload.Workload) time.Time {
	if known := c.podAges[w.GetUID()]; known.resourceVersion == w.GetResourceVersion() {
		return known.since
	}
	since, err := c.readHistory(w)
	c.note("requests to list ReplicaSets and ControllerRevisions", err)
	if err != nil {
		return since
	}
	if c.podAges == nil {
		c.podAges = map[types.UID]podAge{}
	}
	c.podAges[w.GetUID()] = podAge{w.GetResourceVersion(), since}
	return since
}

func (c *consumers) readHistory(w workload.Workload) (time.Time, error) {
	// The cache does not keep a workload's selector.
	whole, err := c.Consumers.Get(c.ctx, w.Kind, client.ObjectKeyFromObject(w), true)
	if err != nil {
		return time.Time{}, client.IgnoreNotFound(err)
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(whole.Selector(), &metav1.LabelSelector{}))
	if err != nil {
		return time.Time{}, err
	}
	options := &client.ListOptions{Namespace: w.GetNamespace(), LabelSelector: selector}
	if w.HasReplicaSets() {
		var sets appsv1.ReplicaSetList
		err = c.Live.List(c.ctx, &sets, options)
		return whole.PodsSinceReplicaSets(sets.Items), err
	}
	var revisions appsv1.ControllerRevisionList
	err = c.Live.List(c.ctx, &revisions, options)
	return whole.PodsSinceRevisions(revisions.Items), err
}

func (c *consumers) Data(reader *opv1.OnePasswordItem) map[string][]byte {
	secret := &corev1.Secret{}
	err := c.Live.Get(c.ctx, client.ObjectKey{Namespace: reader.Namespace, Name: reader.SecretName()}, secret)
	c.note("requests for a Secret", client.IgnoreNotFound(err))
	return secret.Data
}

// rotatingFor returns the pushes whose rotation an item could hold.
func (r *Reconciler) rotatingFor(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	item := object.(*opv1.OnePasswordItem)
	namespaces := []string{item.Namespace}
	if home := r.Connections.Settings.Namespace; secretplan.IsCopy(item, home) {
		namespaces = append(namespaces, home)
	}
	for _, version := range item.Status.Items {
		for _, namespace := range namespaces {
			requests = append(requests, r.Pushes.Pushes(ctx, namespace, client.MatchingFields{cache.ByRotatingItem: version.ItemID})...)
		}
	}
	return requests
}
