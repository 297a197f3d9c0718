package itemplan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// This file restores a Secret's previous data, and keeps that in place. Neither needs Connect.

// catchUp lets the status learn of a write that it has missed. Nothing may be decided for a change that is not the last.
func (p *planner) catchUp() (Plan, bool) {
	status := &p.item.Status
	decides := status.Staged != nil || status.Undone != "" || change.UndoRequested(p.item) || len(p.toRestore()) > 0
	if !decides || p.isUnchanged() || status.SecretName != p.item.SecretName() {
		return Plan{}, false
	}
	last, current, err := p.exactRecord()
	if err != nil {
		return failed(err), true
	}
	if last.Revision.String() == status.Revision {
		return Plan{}, false
	}
	plan := Plan{Status: p.statusWith(last)}
	plan.Change = p.missedChange(plan.Status, last, dataOf(p.item, current))
	if last.Undone == "" {
		p.noteLifted(plan.Status, status.UndoneEdits)
	}
	if plan.Change.Restores && status.Staged.IsHalted() && !change.UndoRequested(p.item) {
		noteFailure(plan.Status, status.Staged)
	}
	return plan, true
}

// toRestore returns the edits of the last change that another reader has undone.
func (p *planner) toRestore() []opv1.UndoneEdit {
	if len(p.Verdicts) == 0 {
		return nil
	}
	return p.Verdicts[secretplan.LastRecord(p.item, nil).Source].ToRestore(&p.item.Status)
}

// undo carries out or refuses an undo of the last change.
func (p *planner) undo() (Plan, bool) {
	status := &p.item.Status
	requested := change.UndoRequested(p.item) && !change.UndoesPending(p.item)
	if requested && strings.HasPrefix(p.item.Annotations[opv1.AnnotationUndo], change.UndoOfPending) {
		// Nothing is pending any more.
		plan := Plan{Status: p.status.DeepCopy()}
		secretplan.Undos(plan.Status).Note(p.item.Annotations[opv1.AnnotationUndo])
		return plan, true
	}
	failedTrial, edits := p.Order != nil && p.Order.Restore, p.toRestore()
	if p.Suspended || (!requested && !failedTrial && len(edits) == 0) {
		return Plan{}, false
	}
	if (requested || failedTrial) && change.CanUndo(status) {
		edits = change.LastEdits(status.Previous, p.Now)
		for i := range edits {
			edits[i].Automatic = !requested
		}
	}
	var plan Plan
	if len(edits) > 0 || status.Undone == "" {
		plan = p.restorePrevious(edits)
	}
	if f := failure.From(plan.Failure); f != nil && !f.Retry {
		// It would never work, and must not keep a corrected value from arriving.
		plan = Plan{Status: p.status.DeepCopy(), Notes: Notes{UndoRefused: f.Message}}
		plan.Status.Previous = nil
	}
	if plan.Failure != nil {
		return plan, true
	}
	plan.Status = cmp.Or(plan.Status, p.status.DeepCopy())
	secretplan.Undos(plan.Status).Note(p.item.Annotations[opv1.AnnotationUndo])
	if failedTrial && !requested {
		noteFailure(plan.Status, p.Order.Staged)
	}
	return plan, true
}

func noteFailure(status *opv1.OnePasswordItemStatus, trial *opv1.StagedChange) {
	if status.Previous != nil {
		status.Previous.UndoneFor, status.Previous.Cause = workload.Key(trial.First.WorkloadRef), trial.Cause
	}
}

// restorePrevious gives the keys of some edits their previous values.
func (p *planner) restorePrevious(edits []opv1.UndoneEdit) Plan {
	refuse := func(cause string) Plan { return failed(failure.New(opv1.ReasonUndone, "%s", cause)) }
	if len(edits) == 0 {
		return refuse("no previous data is kept for it")
	}
	if p.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		return refuse("writePolicy CreateOnce leaves the Secret as it is")
	}
	record, current, recordErr := p.exactRecord()
	previous, err := p.load(rolePrevious)
	switch err := cmp.Or(recordErr, err); {
	case err != nil:
		return failed(err)
	case previous != nil && previous.edited:
		return refuse("the Secret with its previous data was edited")
	case !previous.precedes(record):
		return refuse("the Secret with its previous data is gone")
	}
	key, data, expiry := p.keyOfSource(record.Source), previous.data, previous.Expiry
	if written := record.DataIn(p.item, current, key); written != nil {
		data = withValuesOf(previous.data, change.HeldKeys(edits), written)
	}
	record.UndoneEdits = slices.Concat(undoneEdits(record), edits)
	record.Revision, record.Undone = record.Revision.Next(p.Now), cmp.Or(record.Digest, secretplan.UnknownDigest)
	plan := p.keep(record, data, key, expiry)
	plan.Change.KeptIn, plan.Change.Restores = p.entryName(rolePrevious), true
	return plan
}

// keyOfSource returns the key of a source's token, if that is at hand.
func (p *planner) keyOfSource(recorded source.Source) secretplan.Key {
	if !p.Available.Has(recorded) {
		return secretplan.Key{}
	}
	return p.keyOf(p.connection(recorded, false))
}

// keepUndone repairs the data that an undo has restored, after a sync that did not get as far as the Secret.
func (p *planner) keepUndone(sync Plan) Plan {
	// A status without a revision may be that of an item which was restored from a backup.
	restored := p.item.Status.Revision == "" && p.Cached[p.item.SecretName()] != nil
	applies := (p.item.Status.Undone != "" || restored) && p.item.WritePolicy() != opv1.WritePolicyCreateOnce
	if sync.Status != nil || !applies || p.Suspended || p.isUnchanged() {
		return sync
	}
	last, current, err := p.exactRecord()
	if err != nil || last.Undone == "" {
		return sync
	}
	key := p.keyOfSource(last.Source)
	data, err := p.lastData(last, current, key)
	if err != nil {
		return sync
	}
	plan := failed(p.errUndoneDataLost())
	if data != nil {
		plan = p.keep(last, data, key, p.undoneExpiry())
	}
	if plan.Failure == nil || errors.Is(sync.Failure, failure.ErrPending) || restored {
		plan.Failure = sync.Failure
	}
	plan.Uses, plan.Again = sync.Uses, sync.Again
	return plan
}

func (p *planner) errUndoneDataLost() error {
	return failure.New(opv1.ReasonUndone, "the last change was undone, but Secret %q was edited or deleted, "+
		"and so was its previous data; correct the value in 1Password, or write the one that was undone with: %s",
		p.item.SecretName(), failure.RefreshCommand("opi", p.item))
}
