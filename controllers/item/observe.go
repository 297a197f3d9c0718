package item

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// observe returns all that is known without a request.
func (r *run) observe(ctx context.Context) *itemplan.Observed {
	if r.DropMemo != nil && r.DropMemo() {
		r.memo = itemplan.Memo{}
	}
	r.refresh.take(r.item)
	seen := &itemplan.Observed{
		Item: r.item, Now: time.Now(), Memo: r.memo, Cached: r.cachedSecrets(ctx),
		Refresh: r.refresh.taken, ReadAfter: r.refresh.after,
		Settings: itemplan.Settings{
			AllowEmptyValues: r.Settings.AllowEmptyValues, Propagate: r.Settings.Propagate, SourceWait: r.SourceWait,
		},
	}
	r.sources, seen.SourcesErr = r.Connections.In(ctx, r.item.Namespace)
	seen.Available, seen.Clusters = r.sources.Available, r.sources.Objects
	r.observeOthers(ctx, seen)
	if r.item.WritePolicy() != opv1.WritePolicySync {
		seen.Others = r.otherWriters(ctx)
	}
	if r.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		seen.Pushed = r.pushedVersions(ctx)
	}
	if r.replacement != nil {
		seen.Deleted = r.replacement.deleted
	}
	return seen
}

// observeOthers adds what the item's workloads and the other readers of its 1Password items mean for it.
func (r *run) observeOthers(ctx context.Context, seen *itemplan.Observed) {
	r.order = r.Trials.OrderFor(ctx, r.item)
	seen.Order, seen.Verdicts = r.order, map[source.Source]change.Verdicts{}
	if r.sources.SharedExists {
		seen.Verdicts[source.SharedConnect] = r.Trials.VerdictsFor(ctx, r.item, nil)
	}
	for from, cluster := range r.sources.Objects {
		seen.Verdicts[from] = r.Trials.VerdictsFor(ctx, r.item, cluster)
	}
	recorded := secretplan.LastRecord(r.item, nil).Source
	cluster := r.sources.Objects[recorded]
	seen.Suspended = cluster != nil && cluster.Spec.Suspend
	if choice, err := source.Select(r.item, seen.Available, recorded); err == nil {
		recorded = choice.Source
	}
	if change.PolicyOf(r.item, r.sources.Objects[recorded]).Staged {
		seen.IgnoresReloader = r.Rollouts.IgnoresReloader(ctx, r.item, recorded)
	}
}

// cachedSecrets returns those that may be the item's. The cache fails only in a namespace that is no longer watched.
func (r *run) cachedSecrets(ctx context.Context) map[string]*metav1.PartialObjectMetadata {
	found := map[string]*metav1.PartialObjectMetadata{}
	for _, name := range slices.Compact([]string{r.item.SecretName(), r.item.Name, itemplan.ReplacedName(r.item)}) {
		secret := cache.SecretMetadata()
		if r.Cached.Get(ctx, client.ObjectKey{Namespace: r.item.Namespace, Name: name}, secret) == nil {
			found[name] = secret
		}
	}
	var others metav1.PartialObjectMetadataList
	ofItem := client.MatchingFields{cache.ByItem: itemplan.SavedPrefix(r.item.Name)}
	_ = r.Cached.List(ctx, &others, client.InNamespace(r.item.Namespace), ofItem)
	others.Items = append(others.Items, r.missedSecrets(ctx)...)
	for i, secret := range others.Items {
		found[secret.Name] = &others.Items[i]
	}
	return found
}

// missedSecrets asks the API server for those that the item owns, if its status may have missed a change of secretName. If
// that fails, the cache shows them later.
func (r *run) missedSecrets(ctx context.Context) []metav1.PartialObjectMetadata {
	status := r.item.Status
	if status.SecretName == "" || status.SecretName == r.item.SecretName() || r.item.Generation <= status.ObservedGeneration+1 {
		return nil
	}
	all := cache.MetadataList(cache.SecretMetadata().GroupVersionKind())
	_ = r.Live.List(ctx, all, client.InNamespace(r.item.Namespace))
	return slices.DeleteFunc(all.Items, func(s metav1.PartialObjectMetadata) bool { return !secretplan.HasOwner(&s, r.item.UID) })
}

func (r *run) otherWriters(ctx context.Context) []opv1.OnePasswordItem {
	var items opv1.OnePasswordItemList
	ofSecret := client.MatchingFields{cache.BySecret: r.item.SecretName()}
	_ = r.Cached.List(ctx, &items, client.InNamespace(r.item.Namespace), ofSecret)
	return slices.DeleteFunc(items.Items, func(other opv1.OnePasswordItem) bool { return other.Name == r.item.Name })
}

// pushedVersions returns the versions that the pushes of the Secret have written or seen. A backup whose newest version
// does not show yet is not restored.
func (r *run) pushedVersions(ctx context.Context) (versions []opv1.ItemVersion) {
	var pushes opv1.OnePasswordPushList
	ofSecret := client.MatchingFields{cache.BySecret: r.item.SecretName()}
	// Without their CRD, there are none.
	_ = r.Pushes.List(ctx, &pushes, client.InNamespace(r.item.Namespace), ofSecret)
	for _, push := range pushes.Items {
		version := opv1.ItemVersion{VaultID: push.Status.VaultID, ItemID: push.Status.ItemID, Version: push.Status.ItemVersion}
		if pending := push.Status.PendingWrite; pending != nil && pending.Accepted {
			version.Version = max(version.Version, pending.ItemVersion+1)
		}
		versions = append(versions, version)
	}
	return versions
}

// decide returns the plan, and observes more for as long as that needs it.
func (r *run) decide(ctx context.Context, seen *itemplan.Observed) itemplan.Plan {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for {
		plan := r.decideInTurn(seen)
		if plan.Need != nil {
			seen.Memo = plan.Memo
			r.supply(ctx, seen, *plan.Need)
		} else if r.subscribe(seen, plan) {
			return plan
		}
	}
}

// decideInTurn lets each namespace parse or run the templates of one item at a time, so that it takes at most one core.
func (r *run) decideInTurn(seen *itemplan.Observed) itemplan.Plan {
	if template := r.item.Spec.Template; template != nil && len(template.Data) > 0 {
		defer r.templates.Take(r.item.Namespace)()
	}
	return itemplan.Decide(seen)
}

func (r *run) supply(ctx context.Context, seen *itemplan.Observed, need itemplan.Need) {
	switch {
	case need.Secret != "":
		secret, err := kube.Find[corev1.Secret](ctx, r.Live, r.item.Namespace, need.Secret)
		seen.PutSecret(need.Secret, secret, explain(need.Secret, err))
	case need.Item != "":
		item, err := kube.Find[opv1.OnePasswordItem](ctx, r.Live, r.item.Namespace, need.Item)
		seen.PutItem(need.Item, item, err)
	case need.Token != nil:
		seen.Trial = r.try(need.Source, *need.Token)
	default:
		seen.PutConnection(need.Source, r.connect(ctx, need))
	}
}

func (r *run) connect(ctx context.Context, need itemplan.Need) *itemplan.Connection {
	w, err := r.Connections.WatcherOf(need.Source, r.sources)
	if err != nil {
		return &itemplan.Connection{Err: err}
	}
	if r.opened == nil {
		r.opened = map[source.Source]*watcher.Watcher{}
	}
	r.opened[need.Source] = w
	connection := &itemplan.Connection{
		Snapshot: w.Snapshot(), Access: r.sources.Terms(need.Source).Access, MAC: w.MAC, LinkLost: w.Health().LinkLost,
	}
	if need.FirstSync {
		connection.Again, connection.Err = r.awaitSynced(ctx, need.Source, w)
	}
	return connection
}

// subscribe has the watchers fetch and follow what the plan has read. It reports false if a quota has refused that, so
// that the plan must be made again.
func (r *run) subscribe(seen *itemplan.Observed, plan itemplan.Plan) bool {
	var watchers []*watcher.Watcher
	keeps := plan.KeepsUses
	for _, use := range plan.Uses {
		w, connection := r.opened[use.Source], seen.Connections[use.Source]
		if w == nil {
			// The SecretsCluster is being looked at, and may well keep its watcher.
			keeps = keeps || connection == nil || errors.Is(connection.Err, failure.ErrPending)
			continue
		}
		watchers = append(watchers, w)
		if use.Reading == nil || connection.Refused != nil {
			continue
		}
		connection.Refused = w.Want(r.key, use.Reading)
		if connection.Refused != nil {
			r.watchers = append(r.watchers, watchers...)
			return false
		}
	}
	for _, w := range r.watchers {
		if keeps && !slices.Contains(watchers, w) {
			watchers = append(watchers, w)
		}
	}
	r.follow(r.key, watchers)
	return true
}

func explain(secret string, err error) error {
	return kube.SecretFailure(opv1.ReasonInvalidSecret, secret, err)
}
