package item

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/kube/cache"
	"github.com/secretscluster/operator/internal/kube/workloads"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// rolloutState is what is kept about an item's rollouts between two runs.
type rolloutState struct {
	// chosen is the status with the choice for a new revision. It is kept for as long as writing it fails, so that a workload
	// which is created meanwhile is not added.
	chosen *opv1.OnePasswordItemStatus
	// summary explains that choice.
	summary string
	// madeAt is when the list was last worked out, and skipped means that a run since then has not done so.
	madeAt  time.Time
	skipped bool
}

// A long list is shortened only once in a while, and not after each workload.
const longList, shortenEvery = 10, time.Second

func (c *rolloutState) tooSoon(pending []opv1.WorkloadRef) bool {
	return c != nil && len(pending) > longList && time.Since(c.madeAt) < shortenEvery
}

// putOff returns when to shorten the list, or 0 if that is not outstanding.
func (c *rolloutState) putOff() time.Duration {
	if c == nil || !c.skipped {
		return 0
	}
	return max(time.Until(c.madeAt.Add(shortenEvery)), time.Millisecond)
}

const argoUnlisted = "Argo Rollouts cannot be listed, so none is restarted for the last change yet, and the operator keeps trying; " +
	"check the API server, the operator's role and the CRD of Argo Rollouts"

// update works out the part of an item's next status that is about workloads.
type update struct {
	*Reconciler
	item   *opv1.OnePasswordItem
	state  *state
	next   *opv1.OnePasswordItemStatus
	result outcome
}

// rollouts sets the workloads that the next status lists. A new revision gets its list in the same write, so that neither is
// stored without the other.
func (u *update) rollouts(ctx context.Context) error {
	next, known := u.next, u.state.rollouts
	revision, isNew := secretplan.ParseRevision(next.Revision), next.Revision != u.item.Status.Revision
	switch {
	case isNew && known != nil && known.chosen != nil && known.chosen.Revision == next.Revision:
		c := known.chosen.DeepCopy()
		next.PendingRollouts, next.ArgoRolloutsUnlisted, next.Staged, next.Previous = c.PendingRollouts, c.ArgoRolloutsUnlisted, c.Staged, c.Previous
		next.Restored = c.Restored
		return nil
	case isNew && isChange(revision, u.item, u.result):
		return u.begin(ctx, revision)
	case isNew:
		next.PendingRollouts, next.ArgoRolloutsUnlisted, next.Staged, next.Previous = nil, false, nil, nil
	case len(next.PendingRollouts) == 0 && !next.ArgoRolloutsUnlisted:
	case known.tooSoon(next.PendingRollouts):
		known.skipped = true
	default:
		// Where the settings of a shared SecretsCluster cannot be read, the list stays, and the status says why.
		if err := u.shorten(ctx, false); err != nil && !errors.Is(err, cache.ErrClosed) {
			return err
		}
	}
	return u.addStartedWithout(ctx)
}

// isChange reports whether a new revision is a change that this item has made. One from before the item, as on a retained
// or restored Secret, was another's to roll for.
func isChange(revision secretplan.Revision, item *opv1.OnePasswordItem, result outcome) bool {
	return revision.Count > 1 && (result.changed || !predates(revision, item))
}

func predates(revision secretplan.Revision, item *opv1.OnePasswordItem) bool {
	return item.Status.Revision == "" && revision.Time.Before(item.CreationTimestamp.Add(time.Second))
}

// users returns the workloads that use the Secret. Where Argo Rollouts cannot be listed, it leaves out those that depend
// on that, and has the status say so.
func (u *update) users(ctx context.Context, withArgo, current bool) ([]workload.Workload, error) {
	users, err := u.Consumers.Of(ctx, u.item.Namespace, u.next.SecretName, withArgo, current)
	if errors.Is(err, workloads.ErrArgoUnlisted) {
		u.next.ArgoRolloutsUnlisted = true
		return slices.DeleteFunc(users, workload.Workload.DependsOnArgo), nil
	}
	return users, err
}

// optedIn returns the workloads that may be restarted. With a summary, it notes why the others may not.
func (u *update) optedIn(ctx context.Context, users []workload.Workload, summary *workload.Summary) (rolling []workload.Workload, _ error) {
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

// follow has the next status list the workloads of an order, after those that it has.
func (u *update) follow(order change.Order) {
	pending := slices.Concat(u.next.PendingRollouts, order.Now)
	slices.SortFunc(pending, func(a, b opv1.WorkloadRef) int { return strings.Compare(workload.Key(a), workload.Key(b)) })
	u.next.PendingRollouts, u.next.Staged = slices.Compact(pending), order.Staged
}

// begin chooses the workloads for a new revision.
func (u *update) begin(ctx context.Context, revision secretplan.Revision) error {
	next, c := u.next, u.change(revision)
	next.PendingRollouts, next.ArgoRolloutsUnlisted, next.Restored = nil, false, c.Restores
	users, err := u.users(ctx, true, true)
	if err != nil {
		return err
	}
	var summary workload.Summary
	users, err = u.optedIn(ctx, slices.DeleteFunc(users, func(w workload.Workload) bool {
		// Right after the write, all that the cache holds is older than the change, whatever the clocks say.
		return !u.result.changed && w.GetCreationTimestamp().After(revision.Time) && !c.Restores
	}), &summary)
	if err != nil {
		return err
	}
	order := c.Order(u.Policy.Situation(ctx, u.item, next).Policy, users)
	u.follow(order)
	for _, w := range users {
		summary.Add(w, c.Decision(order, w))
	}
	next.Previous = c.Previous(u.item, next, u.result.previous != nil && u.result.previous.kept)
	u.state.rollouts = &rolloutState{chosen: next.DeepCopy(), summary: summary.String(), madeAt: time.Now()}
	return nil
}

func (u *update) change(revision secretplan.Revision) change.Change {
	before := &u.item.Status
	c := change.Change{
		Secret: u.next.SecretName, Before: before, Restores: u.result.previous != nil && u.result.previous.restored,
		Rolled: func(w workload.Workload) bool { return u.Rolled.Has(u.item, w) },
	}
	// The keys are only those of the last revision.
	if revision.Count == secretplan.ParseRevision(before.Revision).Count+1 {
		c.Keys = u.next.ChangedKeys.All()
	}
	return c
}

// shorten drops the workloads that have rolled, opted out or gone, and adds the Argo Rollouts that could not be listed before.
func (u *update) shorten(ctx context.Context, current bool) error {
	next, before := u.next, &u.item.Status
	withArgo := before.ArgoRolloutsUnlisted || slices.ContainsFunc(before.PendingRollouts, func(ref opv1.WorkloadRef) bool { return ref.Kind == workload.ArgoRollout.Name })
	next.ArgoRolloutsUnlisted = false
	users, err := u.users(ctx, withArgo, current)
	rolled, changedAt := 0, secretplan.ParseRevision(next.Revision).Time
	users = slices.DeleteFunc(users, func(w workload.Workload) bool {
		if u.Rolled.Has(u.item, w) {
			if w.Awaits(next) {
				rolled++
			}
			return true
		}
		missed := before.ArgoRolloutsUnlisted && w.DependsOnArgo() && !w.GetCreationTimestamp().After(changedAt)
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
	late := slices.DeleteFunc(slices.Clone(users), func(w workload.Workload) bool { return w.Awaits(next) })
	next.PendingRollouts = change.AllAtOnce(slices.DeleteFunc(users, func(w workload.Workload) bool { return !w.Awaits(next) })).Now
	u.addLate(ctx, late)
	u.state.rollouts = &rolloutState{madeAt: time.Now()}
	return nil
}

// addLate adds workloads that need the present revision, and that were not chosen when it was written.
func (u *update) addLate(ctx context.Context, late []workload.Workload) {
	order := change.Order{Staged: u.next.Staged}
	if len(late) > 0 {
		order = u.Policy.Situation(ctx, u.item, u.next).Join(late)
	}
	u.follow(order)
}

// addStartedWithout restarts the workloads whose pods could start before the item had created the Secret.
func (u *update) addStartedWithout(ctx context.Context) error {
	createdAt, name := u.state.secret.createdAt, u.next.SecretName
	if createdAt == 0 || name == u.item.Status.SecretName {
		return nil
	}
	users, err := u.Consumers.Recent(ctx, u.item.Namespace, name)
	if err == nil {
		users, err = u.optedIn(ctx, slices.DeleteFunc(users, func(w workload.Workload) bool {
			return !w.UseOf(name).Optional || w.GetCreationTimestamp().Unix() > createdAt
		}), nil)
	}
	if len(users) > 0 {
		u.addLate(ctx, users)
	}
	return err
}

// advance takes the staged change and the previous data on to their next step, and returns that.
func (u *update) advance(ctx context.Context) (change.Situation, change.Step, error) {
	next := u.next
	if change.StateOf(next) == "" && next.Previous == nil {
		return change.Situation{Status: next}, change.Step{}, nil
	}
	for {
		situation, step := u.nextStep(ctx, u.item, next, u.result.unsure)
		if next.Staged = step.Staged; step.DropPrevious {
			next.Previous = nil
		}
		if step.Verdict == change.Open {
			return situation, step, nil
		}
		waiting, err := u.users(ctx, true, true)
		if err == nil {
			waiting, err = u.optedIn(ctx, slices.DeleteFunc(waiting, func(w workload.Workload) bool { return !change.IsWaiting(next.Staged, w.Ref()) }), nil)
		}
		if err != nil {
			return situation, step, err
		}
		u.follow(situation.Proceed(step.Verdict, waiting))
	}
}
