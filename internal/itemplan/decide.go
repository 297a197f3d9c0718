// Package itemplan makes the whole decision for a OnePasswordItem, with no I/O: what to read from 1Password, what to write
// to its Secrets, and what its status says.
package itemplan

import (
	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// planner makes one decision.
type planner struct {
	*Observed
	// item is Item as this release would have stored it.
	item *opv1.OnePasswordItem
	// status is the stored one, with the annotation values that ask for nothing.
	status *opv1.OnePasswordItemStatus
	memo   Memo
	need   *Need
	// chooseAgain is the Secret's own record, where that is not the one by which the source and the paths were chosen.
	chooseAgain *secretplan.Record
}

// Decide returns the plan for an item. It changes nothing that it is given.
func Decide(seen *Observed) Plan {
	noted := withIdleRequests(seen.Item)
	p := &planner{Observed: seen, memo: seen.Memo, item: upgradeItem(noted), status: &noted.Status}

	plan := p.nextStep()
	p.addFallback(&plan)
	p.addCleanup(&plan)
	if p.need != nil {
		memo := seen.Memo
		memo.generation, memo.spec, memo.built = p.memo.generation, p.memo.spec, p.memo.built
		return Plan{Need: p.need, Memo: memo}
	}
	plan.Memo, plan.unwritten, plan.refresh = p.memo, p.status, seen.Refresh
	if plan.Status == nil {
		plan.Status = p.status.DeepCopy()
	}
	noteUndo(p.item, plan.Status)
	return plan
}

// nextStep returns the first step that applies. All but the last need no connection to 1Password.
func (p *planner) nextStep() Plan {
	if p.item.Spec.Suspend {
		return Plan{}
	}
	for _, step := range []func() (Plan, bool){p.putBackUnderFormerName, p.catchUp, p.undo} {
		if plan, applies := step(); applies {
			plan.KeepsUses, plan.Unfinished = true, plan.Failure == nil
			return plan
		}
	}
	return p.keepUndone(p.sync())
}

func failed(err error) Plan { return Plan{Failure: err} }

// statusWith returns the item's status with the record of its Secret.
func (p *planner) statusWith(record secretplan.Record) *opv1.OnePasswordItemStatus {
	status := p.status.DeepCopy()
	record.CopyTo(status)
	status.SecretName = p.item.SecretName()
	return status
}

// withIdleRequests returns an item whose status notes those values of its annotations that ask for nothing: the ones that
// it was created with, as from Git or a backup, and the ones that are put back.
func withIdleRequests(item *opv1.OnePasswordItem) *opv1.OnePasswordItem {
	refresh, undo := item.Annotations[opv1.AnnotationRefresh], item.Annotations[opv1.AnnotationUndo]
	if refresh == "" && undo == "" {
		return item
	}
	item = item.DeepCopy()
	status := &item.Status
	if status.ObservedGeneration <= 0 && len(status.Conditions) == 0 && status.LastRefresh == "" {
		secretplan.Refreshes(status).Note(refresh)
	}
	if status.Revision == "" {
		secretplan.Undos(status).Note(undo)
	}
	secretplan.Refreshes(status).NoteReturn(refresh)
	secretplan.Undos(status).NoteReturn(undo)
	return item
}

// noteUndo completes a status in which an undo begins or ends.
func noteUndo(item *opv1.OnePasswordItem, next *opv1.OnePasswordItemStatus) {
	switch wasUndone := item.Status.Undone != ""; {
	case !wasUndone && next.Undone != "":
		// A refresh from before the undo must not bring the data back.
		secretplan.Refreshes(next).Note(item.Annotations[opv1.AnnotationRefresh])
		secretplan.Undos(next).Note(item.Annotations[opv1.AnnotationUndo])
	case wasUndone && next.Undone == "" && next.Restored && next.Revision == item.Status.Revision && next.PendingChange == nil:
		// A pending change still needs to know which workload has failed.
		next.Previous = nil
	}
}
