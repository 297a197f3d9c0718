package itemplan

import (
	"cmp"
	"errors"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

// This file restores a Secret's previous data, and keeps that in place. Neither needs Connect.

// catchUp lets the status learn of a write that it has missed. Nothing may be decided for a change that is not the last.
func (p *planner) catchUp() (Plan, bool) {
	status := &p.item.Status
	decides := status.Staged != nil || status.Undone != "" || change.UndoRequested(p.item, status)
	if !decides || p.isUnchanged() || status.SecretName != p.item.SecretName() {
		return Plan{}, false
	}
	last, current, err := p.exactRecord()
	if err != nil {
		return Plan{Failure: err, Unsure: true}, true
	}
	if last.Revision.String() == status.Revision {
		return Plan{}, false
	}
	plan := Plan{Status: p.statusWith(last)}
	plan.Change = p.missedChange(plan.Status, last, dataOf(p.item, current))
	return plan, true
}

// undo carries out or refuses an undo.
func (p *planner) undo() (Plan, bool) {
	status := &p.item.Status
	if p.Suspended || (!p.Restore && !change.UndoRequested(p.item, status)) {
		return Plan{}, false
	}
	var plan Plan
	if status.Undone == "" {
		plan = p.restorePrevious()
	}
	if f := failure.From(plan.Failure); f != nil && !f.Retry {
		// It would never work, and must not keep a corrected value from arriving.
		plan = Plan{Status: p.status.DeepCopy(), Notes: Notes{UndoRefused: f.Message}}
		plan.Status.Previous = nil
	}
	if plan.Failure == nil {
		plan.Status = cmp.Or(plan.Status, p.status.DeepCopy())
		secretplan.Undos(plan.Status).Note(p.item.Annotations[opv1.AnnotationUndo])
	}
	return plan, true
}

func (p *planner) restorePrevious() Plan {
	refuse := func(cause string) Plan { return failed(failure.New(opv1.ReasonUndone, "%s", cause)) }
	if p.item.Status.Previous == nil {
		return refuse("no previous data is kept for it")
	}
	if p.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		return refuse("writePolicy CreateOnce leaves the Secret as it is")
	}
	record, _, recordErr := p.exactRecord()
	previous, err := p.load(rolePrevious)
	switch err := cmp.Or(recordErr, err); {
	case err != nil:
		return failed(err)
	case previous != nil && previous.edited:
		return refuse("the Secret with its previous data was edited")
	case !previous.precedes(record):
		return refuse("the Secret with its previous data is gone")
	}
	record.Revision, record.Undone = record.Revision.Next(p.Now), cmp.Or(record.Digest, secretplan.UnknownDigest)
	plan := p.keep(record, previous.data, p.keyOfSource(record.Source), previous.Expiry)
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

// offersUndoneData reports whether a source gives the data that an undo has taken back. An edit that leaves the data as it
// was, such as a new tag, does not bring it back.
func (p *planner) offersUndoneData(o *offer, last secretplan.Record) bool {
	sameSpec := last.SpecHash == 0 || last.SpecHash == o.Record.SpecHash
	switch {
	case last.Undone == "":
		return false
	case last.Undone == o.Record.Digest, sameSpec && last.HasVersions(o.Record.Versions):
		return true
	}
	// That digest may be of another token.
	previous, err := p.load(rolePrevious)
	return err != nil || (previous.precedes(last) && previous.Successor == checksum(o.Content.Data))
}

// stayUndone keeps the restored data, and notes the versions that give what was undone.
func (p *planner) stayUndone(o *offer, in secretplan.Input) Plan {
	record := o.Record
	record.Revision, record.Keys, record.Undone = in.Last.Revision, in.Last.Keys, o.Record.Digest
	plan := p.repairUndone(record, in.Written, o.key)
	if plan.Failure == nil {
		plan.Status.PendingChange = nil
	}
	return plan
}

func (p *planner) repairUndone(record secretplan.Record, data secretplan.Data, key secretplan.Key) Plan {
	if data == nil {
		return failed(failure.New(opv1.ReasonUndone, "the last change was undone, but Secret %q was edited or deleted, "+
			"and so was its previous data; correct the value in 1Password, or write the one that was undone with: %s",
			p.item.SecretName(), failure.RefreshCommand("opi", p.item)))
	}
	expiry := p.knownExpiry()
	if record.Revision.String() != p.item.Status.Revision {
		previous, _ := p.load(rolePrevious)
		expiry = render.Expiry{}
		if previous != nil {
			expiry = previous.Expiry
		}
	}
	return p.keep(record, data, key, expiry)
}

// keepUndone repairs the data that an undo has restored, after a sync that did not get as far as the Secret.
func (p *planner) keepUndone(sync Plan) Plan {
	// A status without a revision may be that of an item which was restored from a backup.
	mayBeUndone := p.item.Status.Undone != "" || (p.item.Status.Revision == "" && p.Cached[p.item.SecretName()] != nil)
	applies := mayBeUndone && p.item.WritePolicy() != opv1.WritePolicyCreateOnce && !p.Suspended
	if sync.Status != nil || !applies || p.isUnchanged() {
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
	plan := p.repairUndone(last, data, key)
	if plan.Failure == nil || errors.Is(sync.Failure, failure.ErrPending) || p.item.Status.Revision == "" {
		plan.Failure = sync.Failure
	}
	plan.Uses, plan.Again = sync.Uses, sync.Again
	return plan
}
