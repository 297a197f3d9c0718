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
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// +kubebuilder:rbac:groups=apps,resources=replicasets;controllerrevisions,verbs=list

// lookups reads the cluster for a decision, which counts only if err is nil afterwards. It is a pushplan.Consumers.
type lookups struct {
	*run
	ctx context.Context
	err error
}

// podAge is what the history of a workload's templates has shown, while the workload had some resourceVersion.
type podAge struct {
	resourceVersion string
	since           time.Time
}

func (l *lookups) note(what string, err error) {
	if err != nil {
		l.err = cmp.Or(l.err, kube.Fault(what, err))
	}
}

// findReader returns a OnePasswordItem of the namespace, or nil.
func (l *lookups) findReader(name string) *opv1.OnePasswordItem {
	item, _ := kube.Find[opv1.OnePasswordItem](l.ctx, l.Cached, l.push.Namespace, name)
	return item
}

func (l *lookups) syncer(name string) *opv1.OnePasswordItem {
	if item := l.findReader(name); item != nil && item.SecretName() == l.push.Spec.SecretName {
		return item
	}
	return nil
}

func (l *lookups) findPush(key client.ObjectKey) *opv1.OnePasswordPush {
	other, _ := kube.Find[opv1.OnePasswordPush](l.ctx, l.Pushes, key.Namespace, key.Name)
	return other
}

func (l *lookups) inUse() bool { return pushplan.AnyHolds(l.secrets(), l.item) }

// secrets returns the metadata of the namespace's Secrets. The cache has no annotations, and only a new push asks.
func (l *lookups) secrets() (secrets []corev1.Secret) {
	listed := cache.MetadataList(cache.SecretMetadata().GroupVersionKind())
	l.note("requests for the namespace's Secrets", l.Live.List(l.ctx, listed, client.InNamespace(l.push.Namespace)))
	for _, secret := range listed.Items {
		secrets = append(secrets, corev1.Secret{ObjectMeta: secret.ObjectMeta})
	}
	return secrets
}

func (l *lookups) Readers() (readers []*opv1.OnePasswordItem) {
	home := l.push.Namespace
	var items opv1.OnePasswordItemList
	l.err = cmp.Or(l.err, l.Cached.List(l.ctx, &items, client.InNamespace(home), client.UnsafeDisableDeepCopy))
	copiedTo := map[string]opv1.NamespaceSelection{}
	for i, item := range items.Items {
		readers = append(readers, &items.Items[i])
		if item.Spec.CopyTo != nil && home == l.Connections.Settings.Namespace {
			copiedTo[item.Name] = *item.Spec.CopyTo
		}
	}
	if len(copiedTo) > 0 {
		l.Cached.Each(l.ctx, &opv1.OnePasswordItemList{}, func(item client.Object) {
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

func (l *lookups) Workloads(reader *opv1.OnePasswordItem) ([]workload.Workload, bool) {
	all, err := l.Consumers.Of(l.ctx, reader.Namespace, reader.SecretName(), true, false)
	if errors.Is(err, workloads.ErrArgoUnlisted) {
		return all, false
	}
	l.err = cmp.Or(l.err, err)
	slices.SortFunc(all, func(a, b workload.Workload) int { return cmp.Compare(a.Key(), b.Key()) })
	return all, true
}

func (l *lookups) PodsSince(w workload.Workload) time.Time {
	if known := l.podAges[w.GetUID()]; known.resourceVersion == w.GetResourceVersion() {
		return known.since
	}
	since, err := l.readHistory(w)
	l.note("requests to list ReplicaSets and ControllerRevisions", err)
	if err != nil {
		return since
	}
	if l.podAges == nil {
		l.podAges = map[types.UID]podAge{}
	}
	l.podAges[w.GetUID()] = podAge{w.GetResourceVersion(), since}
	return since
}

func (l *lookups) readHistory(w workload.Workload) (time.Time, error) {
	// The cache does not keep a workload's selector.
	whole, err := l.Consumers.Get(l.ctx, w.Kind, client.ObjectKeyFromObject(w), true)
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
		err = l.Live.List(l.ctx, &sets, options)
		return whole.PodsSinceReplicaSets(sets.Items), err
	}
	var revisions appsv1.ControllerRevisionList
	err = l.Live.List(l.ctx, &revisions, options)
	return whole.PodsSinceRevisions(revisions.Items), err
}

func (l *lookups) Data(reader *opv1.OnePasswordItem) map[string][]byte {
	secret := &corev1.Secret{}
	err := l.Live.Get(l.ctx, client.ObjectKey{Namespace: reader.Namespace, Name: reader.SecretName()}, secret)
	l.note("requests for a Secret", client.IgnoreNotFound(err))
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
