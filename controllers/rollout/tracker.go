package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/events"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// Tracker works out the part of an item's status that is about workloads. The item reconciler stores that.
type Tracker struct {
	Policy *workloads.RestartPolicy
	Rolled *workloads.Rolled
	Finder *workloads.Finder
	Events *events.Recorder
	// Recheck is how often what no event announces is looked at: an opt-out on the Namespace, or an Argo Rollout.
	Recheck time.Duration

	// shortenedAt is when each long list of pending rollouts was last worked out.
	shortenedAt kube.States[time.Time]
}

// Progress is what tracking has found beside the status.
type Progress struct {
	// Explanation says what the item's last change waits for.
	Explanation string
	// Again is when time alone changes something, if ever.
	Again time.Time
	// summary explains which workloads restart for a new revision.
	summary string
}

// A long list is shortened only once in a while, and not after each workload.
const longList, shortenEvery = 10, time.Second

// update is the work on one item's next status.
type update struct {
	*Tracker
	item *opv1.OnePasswordItem
	plan itemplan.Plan
	next *opv1.OnePasswordItemStatus
	// order is nil unless the item has one.
	order *change.Order
	Progress
}

// Track completes a plan's status. A new revision gets its workloads in the same write, so that neither is stored
// without the other.
func (t *Tracker) Track(ctx context.Context, item *opv1.OnePasswordItem, plan itemplan.Plan, order *change.Order,
) (Progress, error) {
	u := &update{Tracker: t, item: item, plan: plan, next: plan.Status, order: order}
	if err := u.list(ctx); err != nil {
		return Progress{}, err
	}
	if change.StateOf(u.next) != "" || u.next.Previous != nil {
		u.advance(ctx)
	}
	if len(u.next.PendingRollouts) > 0 || u.next.ArgoRolloutsUnlisted {
		u.Again = change.Earliest(u.Again, time.Now().Add(t.Recheck))
	}
	return u.Progress, nil
}

// advance does what the time and the settings ask for, and explains the state of the change.
func (u *update) advance(ctx context.Context) {
	next, now := u.next, time.Now()
	policy, suspended, known := u.Policy.Changes(ctx, u.item, next)
	if next.Staged != nil && known && !suspended && !policy.Staged {
		next.PendingRollouts = change.SortedRefs(next.PendingRollouts, change.WaitingRefs(next.Staged))
		next.Staged = nil
	}
	if pending := next.PendingChange; pending != nil && pending.DueAt.IsZero() && !suspended {
		if due := policy.Due(pending.Since.Time, now); !due.Equal(now) {
			u.Again = change.Earliest(u.Again, due)
		}
	}
	inUse := next.Staged != nil || next.Undone != "" || secretplan.Undos(next).IsOpen(u.item.Annotations[opv1.AnnotationUndo])
	if next.Previous != nil && !inUse {
		if until := next.Previous.ReplacedAt.Add(policy.KeepPrevious); now.Before(until) {
			u.Again = change.Earliest(u.Again, until)
		} else {
			next.Previous = nil
		}
	}
	u.Explanation = change.Explain(u.item, next, policy, suspended, now)
}

// Forget drops an item that is gone.
func (t *Tracker) Forget(item client.ObjectKey) {
	t.Rolled.Forget(item)
	t.shortenedAt.Forget(item)
}

// IgnoresReloader reports whether the operator would restart a workload for an item that Reloader would restart too.
func (t *Tracker) IgnoresReloader(ctx context.Context, item *opv1.OnePasswordItem, from source.Source) bool {
	status := &opv1.OnePasswordItemStatus{SecretsCluster: from.Cluster, Shared: from.Shared}
	users, _, _ := t.Finder.Recent(ctx, item.Namespace, item.SecretName())
	return slices.ContainsFunc(users, func(w workload.Workload) bool {
		if w.ReloaderAnnotations() == "" {
			return false
		}
		// A setting that cannot be read must not leave the workload to Reloader.
		decision, err := t.Policy.For(ctx, item, status)(w)
		return err != nil || (decision.Roll && decision.ByReloader)
	})
}

// list sets the workloads that the next status lists.
func (u *update) list(ctx context.Context) error {
	next := u.next
	ordered := u.order != nil && next.Revision == u.item.Status.Revision
	if ordered {
		u.order.ApplyTo(next)
	}
	switch {
	case ordered && len(u.order.Restart) > 0:
		// The list is shortened once it is stored.
	case u.plan.IsChange(u.item):
		return u.begin(ctx)
	case next.Revision != u.item.Status.Revision:
		next.PendingRollouts, next.ArgoRolloutsUnlisted, next.Staged = nil, false, nil
	case len(next.PendingRollouts) == 0 && !next.ArgoRolloutsUnlisted, u.isTooSoon():
	default:
		// Where the settings of a shared SecretsCluster cannot be read, the list stays, and the status says why.
		if err := u.shorten(ctx, false); err != nil && !errors.Is(err, cache.ErrClosed) {
			return err
		}
	}
	return u.addStartedBefore(ctx)
}

func (u *update) isTooSoon() bool {
	key := client.ObjectKeyFromObject(u.item)
	if len(u.next.PendingRollouts) <= longList {
		u.shortenedAt.Forget(key)
		return false
	}
	last := u.shortenedAt.For(key)
	if time.Since(*last) < shortenEvery {
		u.Again = last.Add(shortenEvery)
		return true
	}
	*last = time.Now()
	return false
}

// users returns the workloads that use the Secret. Where Argo Rollouts cannot be listed, it leaves out those that depend
// on that, and has the status say so.
func (u *update) users(ctx context.Context, withArgo, current bool) ([]workload.Workload, error) {
	users, err := u.Finder.Of(ctx, u.item.Namespace, u.next.SecretName, withArgo, current)
	if errors.Is(err, workloads.ErrArgoUnlisted) {
		u.next.ArgoRolloutsUnlisted = true
		return slices.DeleteFunc(users, workload.Workload.DependsOnArgo), nil
	}
	return users, err
}

// optedIn returns the workloads that may be restarted. With a summary, it notes why the others may not.
func (u *update) optedIn(ctx context.Context, users []workload.Workload, summary *workload.Summary,
) (rolling []workload.Workload, _ error) {
	if len(users) == 0 {
		return nil, nil
	}
	decide := u.Policy.For(ctx, u.item, u.next)
	for _, w := range users {
		decision, err := decide(w)
		if err != nil {
			return nil, err
		}
		if summary != nil && decision.Warning != "" {
			u.Events.Warning(ctx, w.Object, "InvalidAutoRestart", "%s", decision.Warning)
		}
		if decision.Roll {
			rolling = append(rolling, w)
		} else if summary != nil {
			summary.Add(w, decision)
		}
	}
	return rolling, nil
}

// begin chooses the workloads for a new revision.
func (u *update) begin(ctx context.Context) error {
	next, before, made := u.next, &u.item.Status, u.plan.Change
	revision := secretplan.ParseRevision(next.Revision)
	c := change.Change{
		Secret: next.SecretName, Before: before, Restores: made.Restores,
		Rolled: func(w workload.Workload) bool { return u.Rolled.Has(u.item, w) },
	}
	// The keys are only those of the last revision.
	if revision.Count == secretplan.ParseRevision(before.Revision).Count+1 {
		c.Keys, c.Fields = next.ChangedKeys.All(), made.Fields
	}
	next.ArgoRolloutsUnlisted, next.Restored = false, c.Restores
	users, err := u.users(ctx, true, true)
	if err != nil {
		return err
	}
	users = slices.DeleteFunc(users, func(w workload.Workload) bool {
		// Right after the write, all that the cache holds is older than the change, whatever the clocks say.
		return !made.Written && !c.Restores && w.GetCreationTimestamp().After(revision.Time)
	})
	var summary workload.Summary
	users, err = u.optedIn(ctx, users, &summary)
	if err != nil {
		return err
	}
	order := ptr.Deref(u.order, change.Order{})
	// The order is lost if the operator has stopped between the write and the status.
	c.For = cmp.Or(order.WaitsFor, ptr.Deref(before.Previous, opv1.PreviousData{}).UndoneFor)
	c.Begin(next, u.isStaged(ctx) && !order.Proven, users)
	for _, w := range users {
		summary.Add(w, c.Decision(next, w))
	}
	next.Previous, u.summary = c.Previous(next, made.KeptIn), summary.String()
	return nil
}

func (u *update) isStaged(ctx context.Context) bool {
	policy, _, _ := u.Policy.Changes(ctx, u.item, u.next)
	return policy.Staged
}

// shorten drops the workloads that have rolled, opted out or gone, and adds the Argo Rollouts that could not be listed before.
func (u *update) shorten(ctx context.Context, current bool) error {
	next, before := u.next, &u.item.Status
	isArgo := func(ref opv1.WorkloadRef) bool { return ref.Kind == workload.ArgoRollout.Name }
	next.ArgoRolloutsUnlisted = false
	users, err := u.users(ctx, before.ArgoRolloutsUnlisted || slices.ContainsFunc(before.PendingRollouts, isArgo), current)
	rolled, changedAt := 0, secretplan.ParseRevision(next.Revision).Time
	users = slices.DeleteFunc(users, func(w workload.Workload) bool {
		if u.Rolled.Has(u.item, w) {
			if w.Awaits(next) {
				rolled++
			}
			return true
		}
		missed := before.ArgoRolloutsUnlisted && w.DependsOnArgo() && !w.GetCreationTimestamp().After(changedAt) &&
			w.UseOf(next.SecretName).Takes(next.ChangedKeys.All()) && !change.IsWaiting(next.Staged, w.Ref())
		return !w.Awaits(next) && !missed
	})
	if err == nil {
		users, err = u.optedIn(ctx, users, nil)
	}
	if err != nil {
		next.ArgoRolloutsUnlisted = before.ArgoRolloutsUnlisted
		return err
	}
	if !current && len(users)+rolled < len(before.PendingRollouts) {
		// A cache that lags is no reason to drop a workload that has not rolled.
		return u.shorten(ctx, true)
	}
	var late []workload.Workload
	listed := map[opv1.WorkloadRef]bool{}
	for _, w := range users {
		listed[w.Ref()] = w.Awaits(next)
		if !listed[w.Ref()] {
			late = append(late, w)
		}
	}
	next.PendingRollouts = slices.DeleteFunc(slices.Clone(next.PendingRollouts), func(ref opv1.WorkloadRef) bool {
		return !listed[ref]
	})
	u.addLate(ctx, late)
	return nil
}

// addLate adds workloads that need the present revision, and that were not chosen when it was written.
func (u *update) addLate(ctx context.Context, late []workload.Workload) {
	if len(late) > 0 {
		c := change.Change{Before: u.next, Keys: u.next.ChangedKeys.All()}
		c.Add(u.next, u.isStaged(ctx) && !u.next.Restored, late)
	}
}

// addStartedBefore restarts the workloads whose pods have started before the item had created the Secret.
func (u *update) addStartedBefore(ctx context.Context) error {
	if !u.plan.Change.Appears {
		return nil
	}
	users, _, err := u.Finder.Recent(ctx, u.item.Namespace, u.next.SecretName)
	if err != nil {
		return err
	}
	users = slices.DeleteFunc(users, func(w workload.Workload) bool {
		return !change.StartedBefore(w, u.plan.Secret, u.plan.Change.Items)
	})
	users, err = u.optedIn(ctx, users, nil)
	u.addLate(ctx, users)
	return err
}

// Announce says, once the status lists them, which workloads roll and why others do not.
func (t *Tracker) Announce(ctx context.Context, item *opv1.OnePasswordItem, next *opv1.OnePasswordItemStatus, p Progress) {
	before, secret := item.Status.Staged, next.SecretName
	switch {
	case p.summary != "":
		t.Events.Normal(ctx, item, "Rollouts", "The data of Secret %q changed. %s", secret, p.summary)
	case before == nil, next.Revision != item.Status.Revision:
	case next.Staged == nil:
		t.Events.Normal(ctx, item, "Rollouts", "The staged change of Secret %q has ended, and no workload waits any more", secret)
	case next.Staged.First.Name != "" && before.First != next.Staged.First:
		t.Events.Normal(ctx, item, "Rollouts", "%s tries the new data of Secret %q first",
			workload.Key(next.Staged.First.WorkloadRef), secret)
	}
}
