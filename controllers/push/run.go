package push

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/pushplan"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/snapshot"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// run is one reconcile of a push.
type run struct {
	*Reconciler
	*state
	push *opv1.OnePasswordPush
	key  client.ObjectKey
	// status is the next status.
	status *opv1.OnePasswordPushStatus

	ref     onepassword.ItemRef
	wanted  pushplan.Wanted
	source  source.Source
	cluster *opv1.SecretsCluster
	terms   snapshot.Terms
	vault   onepassword.Vault
	index   *onepassword.Index
	// item is nil where it does not exist, or does not show yet.
	item *onepassword.Item

	// collected means that status has the result of the state's attempt.
	collected bool
	// next is the write to start once the status records it.
	next *writeJob
	// arrived is the write that has shown in this run.
	arrived *opv1.PendingWrite
	// overdue means that the run reports an accepted write as not shown.
	overdue bool
	// notes go into the message of a push that is Synced.
	notes        []string
	requeueAfter time.Duration
}

// advance takes the next step towards an item that holds what the push wants.
func (r *run) advance(ctx context.Context) error {
	err := r.readInputs(ctx)
	outdated := r.attempt != nil && (r.attempt.madeFor.generation != r.push.Generation || r.attempt.ref != r.ref)
	if err != nil || outdated {
		r.cancelWrite()
	}
	if err == nil {
		err = r.observe(ctx)
	}
	if failure.Has(err, opv1.ReasonVaultNotAllowed) {
		r.cancelWrite()
	} else if failure.Has(err, opv1.ReasonQuotaExceeded) {
		r.requeueAfter = r.Grace
	}
	// A write has had its time to show only if Connect could be read all that time.
	blind := err != nil || r.watcher.Health().Failure != nil
	if pending := r.status.PendingWrite; pending != nil && !pending.Accepted && blind {
		r.pendingSince = time.Time{}
	}
	if blind || r.watcher.Health().LinkLost {
		r.deferredAt = time.Time{}
	}
	if err == nil {
		err = r.followWrite()
	}
	if err == nil {
		err = r.decide(ctx)
	}
	if failure.Has(err, opv1.ReasonItemConflict) && r.next == nil {
		// A refresh that has ended in a conflict must not count as the answer to it.
		r.noteRefreshed()
	}
	return err
}

// readInputs reads all that is in the cluster.
func (r *run) readInputs(ctx context.Context) (err error) {
	if r.ref, err = onepassword.ParseItem(r.push.Spec.ItemPath); err != nil {
		return failure.New(opv1.ReasonItemNotFound, "spec.itemPath: %v", err)
	}
	available, err := r.Connections.In(ctx, r.push.Namespace)
	if err != nil {
		return err
	}
	var inputs []string
	for s, cluster := range available.Objects {
		if !s.Shared {
			inputs = append(inputs, infra.TokenInput(cluster).Secret, infra.CredentialsInput(cluster).Secret)
		}
	}
	if err := r.readSecret(ctx); err != nil {
		return err
	}
	if r.wanted, err = pushplan.Want(r.push, r.secret, inputs); err == nil {
		r.source, err = source.SelectForPush(r.push, available.Available)
	}
	var w *watcher.Watcher
	if err == nil {
		r.cluster, r.terms = available.Objects[r.source], available.Terms(r.source)
		r.ref, err = source.DefaultVault(r.push.Spec.DefaultVault, r.cluster, r.push.Namespace).InPath(r.ref)
	}
	if err == nil {
		w, err = r.Connections.WatcherOf(r.source, available)
	}
	if !errors.Is(err, failure.ErrPending) {
		r.use(r.key, w)
	}
	return err
}

// readSecret reads the Secret again only when its metadata says so.
func (r *run) readSecret(ctx context.Context) error {
	key, seen := client.ObjectKey{Namespace: r.push.Namespace, Name: r.push.Spec.SecretName}, cache.SecretMetadata()
	err := r.Cached.Get(ctx, key, seen)
	if err == nil && (r.secret == nil || r.secret.Name != key.Name || r.secret.ResourceVersion != seen.ResourceVersion) {
		r.secret = &corev1.Secret{}
		err = r.Live.Get(ctx, key, r.secret)
	}
	if err != nil {
		r.secret = nil
	}
	return kube.SecretFailure(opv1.ReasonInvalidSecret, key.Name, client.IgnoreNotFound(err))
}

// refreshing reports whether the refresh annotation has a value that was not yet carried out.
func (r *run) refreshing() bool {
	return secretplan.PushRefreshes(r.status).IsOpen(r.push.Annotations[opv1.AnnotationRefresh])
}

func (r *run) noteRefreshed() {
	secretplan.PushRefreshes(r.status).Note(r.push.Annotations[opv1.AnnotationRefresh])
}

func (r *run) digest(values map[string]string) string {
	data := make(map[string][]byte, len(values))
	for label, value := range values {
		data[label] = []byte(value)
	}
	return secretplan.Digest(r.watcher.MAC(), r.push.UID, data)
}

// decide compares the item with what is wanted, and prepares the write for any difference.
func (r *run) decide(ctx context.Context) error {
	cluster := &lookups{run: r, ctx: ctx}
	decision, err := pushplan.Decide(pushplan.Input{
		Wanted: r.wanted, Item: r.item, Status: r.status, Arrived: r.arrived, Refresh: r.refreshing(),
		Digest: r.digest, Generate: r.generate, MAC: r.watcher.MAC,
		Syncer: cluster.syncer, InUse: cluster.inUse, Find: cluster.findPush, Consumers: cluster,
		Now: time.Now(), TakesOver: r.deferredFor() >= r.patience(), Deferred: r.deferredFor(), Spread: r.Writer.Wait,
	})
	r.status.Fields = slices.DeleteFunc(r.status.Fields, func(label string) bool { return !r.wanted.Names(label) })
	if err = cmp.Or(cluster.err, err); err != nil {
		// No event announces that another push has let go of a field.
		r.requeueAfter = r.Grace
		return err
	}
	r.noteGenerated(decision.Generated)
	if len(decision.Rotated) == 0 && !decision.Defers {
		r.deferredAt = time.Time{}
	}
	if len(decision.Rotated) > 0 {
		r.podAges = nil
	}
	if !decision.Edit.IsEmpty() {
		return r.prepareWrite(ctx, decision)
	}

	r.status.Fields, r.status.Pushed = decision.Fields, decision.Record
	r.writes.Intact()
	r.values, r.failed = nil, nil
	r.noteRefreshed()
	r.awaitRotation(decision)
	retitled, duplicate := r.wanted.CheckTitle(r.ref, r.index, r.item)
	r.notes = append(decision.Notes, retitled)
	if r.watcher.Health().LinkLost {
		r.notes = append(r.notes, failure.UpstreamLostText)
	}
	if f := cmp.Or(decision.Unwritten, duplicate); f != nil {
		return f
	}
	return nil
}

func (r *run) generate(label string) string {
	if r.values == nil || r.valuesFor != r.push.Generation {
		r.values, r.valuesFor = map[string]string{}, r.push.Generation
	}
	if r.values[label] == "" {
		r.values[label] = pushplan.Generate(r.push.Spec.Generate[label])
	}
	return r.values[label]
}

// noteGenerated notes those of some fields that are generated as having a value.
func (r *run) noteGenerated(labels []string) {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.status.Generated, labels))))
	r.status.Generated = slices.DeleteFunc(all, func(label string) bool {
		_, generated := r.push.Spec.Generate[label]
		return !generated
	})
}
