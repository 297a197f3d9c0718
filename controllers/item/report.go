package item

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/controllers/rollout"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/watcher"
)

// report is the one place where a plan becomes status, Events and a requeue.
func (r *run) report(ctx context.Context, plan itemplan.Plan) (reconcile.Result, error) {
	report := itemplan.Report{Item: r.item, Plan: plan, Failure: r.grace.Apply(plan.Failure, r.began, r.Grace), Now: time.Now()}
	progress, err := r.Rollouts.Track(ctx, r.item, plan, r.order)
	if err == nil {
		report.Explanation = progress.Explanation
		plan.Status.Copies, report.CopiesNote = r.CountCopies(ctx, r.item)
		report.SetConditions()
		r.noteMetrics(plan.Status)
		err = r.store(ctx, report, progress)
	}
	r.memo = plan.ToKeep(r.item, err == nil)
	r.noteCounted(report)
	r.noteRun(report, err == nil)
	if err == nil {
		err = r.cleanUp(ctx, plan)
	}
	return r.requeue(report, change.Earliest(progress.Again, r.warnOfExpiry(ctx)), err)
}

// store writes the status, and announces what is new in it. It leaves the stored status in the item.
func (r *run) store(ctx context.Context, report itemplan.Report, progress rollout.Progress) error {
	next := report.Plan.Status
	if equality.Semantic.DeepEqual(next, &r.item.Status) {
		return nil
	}
	// The client clears this copy before it decodes the reply into it.
	updated := new(*r.item)
	updated.Status = *next
	if err := r.Live.Status().Update(ctx, updated); err != nil {
		r.Cached.Recheck(r.item.Namespace, err)
		return err
	}
	r.superseded.Note(r.item, updated)
	if change.StateOf(next) == "" && len(next.PendingRollouts) == 0 {
		// Otherwise the events of its workloads find the item only once the cache has this status.
		r.echoes.expect(version{false, updated.ResourceVersion})
	}
	if next.ObservedGeneration != 0 && updated.Status.ObservedGeneration == 0 {
		r.Events.Warning(ctx, updated, "OutdatedCRD", "the CRD drops this operator's fields, so it is the official "+
			"operator's, and no workload rolls; upgrade it with `make install`, or let the Helm release take it over")
		return nil
	}
	r.announceChange(ctx, report.Plan)
	r.Rollouts.Announce(ctx, r.item, next, progress)
	for _, event := range report.Events() {
		r.record(ctx, event)
	}
	r.item = updated
	return nil
}

// announceChange makes the one record of a change. It names keys and versions, and never a value.
func (r *run) announceChange(ctx context.Context, plan itemplan.Plan) {
	item, next := r.item, plan.Status
	if change.StateOf(next) == change.Halted && change.StateOf(&item.Status) != change.Halted {
		r.CountChange(ResultHalted)
	}
	if !plan.IsChange(item) {
		return
	}
	keys, edits := ptr.Deref(next.ChangedKeys, opv1.KeyChanges{}), change.Edits(item.Status.Items, next.Items, plan.Change.Items)
	detailed := log.IntoContext(ctx, log.FromContext(ctx).WithValues("secret", next.SecretName, "revision", next.Revision,
		"added", keys.Added, "changed", keys.Changed, "removed", keys.Removed, "edits", edits))
	what := change.DescribeKeys(next.ChangedKeys)
	if next.Undone != "" && next.Restored {
		r.Events.Normal(detailed, item, "Reverted", "Restored the previous data of Secret %q: %s", next.SecretName, what)
		r.CountChange(ResultUndone)
		return
	}
	r.Events.Normal(detailed, item, "Updated", "Updated the data of Secret %q: %s%s",
		next.SecretName, what, change.DescribeEdits(edits))
	r.CountChange(ResultWritten)
	if plan.Change.NotKept != nil {
		r.record(ctx, itemplan.NotKeptEvent(item, plan.Change.NotKept))
		r.CountChange(ResultNotKept)
	}
}

func (r *run) cleanUp(ctx context.Context, plan itemplan.Plan) (err error) {
	for _, write := range plan.Cleanup(r.item) {
		// A Secret that has just changed brings another reconcile.
		if failed := r.write(ctx, write); !errors.Is(failed, failure.ErrOutdated) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

// warnOfExpiry returns when to warn next, if ever.
func (r *run) warnOfExpiry(ctx context.Context) time.Time {
	expiry := itemplan.ExpiryIn(&r.item.Status)
	if expiry.At.IsZero() {
		r.expiry.Store(nil)
		r.reminder = nil
		return time.Time{}
	}
	r.expiry.Store(new(expiry))
	r.reminder = cmp.Or(r.reminder, &kube.Reminder{})
	due, again := r.reminder.Due(expiry.At, expiry.From)
	reason, verb := "Expiring", "expires"
	if time.Until(expiry.At) <= 0 {
		reason, verb = "Expired", "expired"
	}
	if due {
		r.Events.Warning(ctx, r.item, reason, "%q of Secret %q %s at %s; renew it in 1Password",
			expiry.Key, r.item.SecretName(), verb, expiry.At.UTC().Format(time.RFC3339))
	}
	return again
}

// requeue returns when to reconcile again. due is when time alone changes something, and err is that of the report.
func (r *run) requeue(report itemplan.Report, due time.Time, err error) (reconcile.Result, error) {
	plan, f := report.Plan, report.Failure
	reading := f == failure.ErrPending
	r.refresh.underWay = r.refresh.underWay && reading
	if plan.Reread {
		r.refresh.after = watcher.Now()
	}
	// Once an older version is reported, only the watcher or a refresh can change anything.
	if f == nil || f.Tentative || !f.OlderVersion {
		err = cmp.Or(err, plan.Failure)
	}
	result, fault := r.retries.Result(reconcile.Request{NamespacedName: r.key}, err)
	again := plan.Again
	switch {
	case fault != nil:
		return result, fault
	case result.RequeueAfter > 0:
		again = result.RequeueAfter
	case plan.Unfinished, plan.Reread, r.refresh.hasNewer(r.item) && !reading:
		again = time.Millisecond
	case failure.Has(plan.Failure, opv1.ReasonQuotaExceeded):
		// No event announces that there is room again.
		again = r.Grace
	}
	if !due.IsZero() {
		until := max(time.Until(due), time.Millisecond)
		again = min(cmp.Or(again, until), until)
	}
	return reconcile.Result{RequeueAfter: again}, nil
}
