package itemplan

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file plans the write of the item's own Secret.

// soon is an Again that does not wait.
const soon = time.Millisecond

// write makes the Secret what a source offers, unless it is so already or the change has to wait.
func (p *planner) write(o *offer) Plan {
	if o.inPlace {
		status := p.status.DeepCopy()
		known := secretplan.LastRecord(p.item, nil)
		known.Source, known.Paths = o.Record.Source, o.Record.Paths
		known.CopyTo(status)
		return p.releaseFormer(Plan{InStep: true, Status: status})
	}
	in, err := p.claim(o.Desired, o.key)
	if err != nil {
		return failed(err)
	}
	if p.chooseAgain == nil && (in.Last.Source != o.chosenBy.Source || in.Last.Revision != o.chosenBy.Revision) {
		p.chooseAgain = &in.Last
		return failed(failure.ErrOutdated)
	}
	in.AcceptOlder = o.reading.Terms.AcceptOlder
	if err := cmp.Or(p.withhold(o, &in), p.awaitTrial(o, in)); err != nil {
		// An item that has never synced has no source in its status, so the end of an undo under firstIn does not wake it.
		return Plan{Failure: err, Again: outagePause}
	}
	decision, err := secretplan.Decide(in)
	if err != nil {
		return p.refused(in, err)
	}
	plan, held := p.holdBack(o, in, decision)
	if !held {
		plan = p.writeNow(o, in, decision)
	}
	if plan.Failure == nil {
		p.saveWithheld(&plan, o, in)
		p.saveCurrent(&plan, o.policy)
		p.noteLifted(plan.Status, o.lifted)
		if change.UndoesPending(p.item) {
			secretplan.Undos(plan.Status).Note(p.item.Annotations[opv1.AnnotationUndo])
		}
	}
	return plan
}

func (p *planner) writeNow(o *offer, in secretplan.Input, decision secretplan.Decision) Plan {
	if err := p.checkToken(o, in.Current, decision.Secret); err != nil {
		return failed(err)
	}
	expiry := render.ExpiryOfItems(o.Inputs.Items)
	if o.Frozen {
		expiry = p.knownExpiry()
	} else if o.Record.Undone != "" {
		expiry = p.undoneExpiry()
	}
	plan := p.carryOut(in, decision, expiry)
	if plan.Failure != nil {
		return plan
	}
	plan.Status.PendingChange = nil
	if decision.Changed && in.Written != nil {
		plan.Change.Fields = change.FieldsOf(in.Written, o.Content.Data, p.editedBefore(o, in.Last))
	}
	p.savePrevious(&plan, o, in, decision)
	if p.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		// The next plan no longer follows 1Password.
		plan.Again = soon
	}
	return plan
}

// refused is the plan for data that must not be written. It notes the keys that have values, in case the Secret is deleted.
func (p *planner) refused(in secretplan.Input, err error) Plan {
	if !p.item.Spec.IncludeEmptyKeys || in.Current == nil || len(p.status.FilledKeys) > 0 {
		return failed(err)
	}
	status := p.status.DeepCopy()
	status.FilledKeys = secretplan.FilledKeys(secretplan.OwnData(p.item, in.Current))
	return Plan{Status: status, Failure: err}
}

// claim returns the input for a decision on the Secret, and fails unless that is the item's to write.
func (p *planner) claim(desired secretplan.Desired, key secretplan.Key) (secretplan.Input, error) {
	current, err := p.current()
	in := secretplan.Input{
		Item: p.item, Desired: desired, Current: current, Last: secretplan.LastRecord(p.item, current),
		Others: p.Others, Pushed: p.Pushed, Key: key, Now: p.Now,
	}
	switch {
	case err != nil:
	case current == nil:
		in.Deleted, err = p.deleted()
		err = cmp.Or(err, secretplan.CheckCreate(p.item, p.Others))
	default:
		in.Adopts, err = p.checkClaim(in.Claim())
	}
	// The data of the last write matters only where it may differ.
	if err == nil && (desired.Record.Digest != in.Last.Digest || desired.Kept) {
		in.Written, err = p.lastData(in.Last, current, key)
	}
	return in, err
}

// checkClaim checks a claim against the other items. One that cannot be read fails it, and does not count as absent.
func (p *planner) checkClaim(claim secretplan.Claim) (adopts bool, _ error) {
	var findErr error
	claim.Find = func(name string) *opv1.OnePasswordItem {
		other, err := p.liveItem(name)
		findErr = cmp.Or(findErr, err)
		return other
	}
	conflict := claim.Check()
	if err := cmp.Or(findErr, conflict); err != nil {
		return false, err
	}
	if secretplan.Retains(p.item, &claim.Secret.ObjectMeta) || secretplan.HasOwner(claim.Secret, p.item.UID) {
		return claim.Adopts(), nil
	}

	// `kubectl delete --cascade=orphan` removes the owner reference. Putting it back on a stale view of the
	// item would have the Secret collected after all.
	live, err := p.liveItem(p.item.Name)
	if err != nil {
		return false, err
	}
	if live == nil || live.UID != p.item.UID || live.Generation != p.item.Generation || live.DeletionTimestamp != nil {
		return false, failure.ErrOutdated
	}
	return claim.Adopts(), nil
}

// carryOut returns the plan for a decision. expiry is the one that only 1Password has for its data.
func (p *planner) carryOut(in secretplan.Input, d secretplan.Decision, expiry render.Expiry) Plan {
	plan := Plan{InStep: true, Secret: d.Secret, Status: p.statusWith(d.Record)}
	plan.Status.SecretType = ""
	if p.item.WritePolicy() == opv1.WritePolicyMerge {
		plan.Status.SecretType = string(d.Secret.Type)
	}
	data := secretplan.OwnData(p.item, d.Secret)
	setExpiry(plan.Status, expiry.Earlier(render.ExpiryOfData(data)))
	if d.Changed {
		plan.Change = Change{Written: true}
	} else {
		plan.Change = p.missedChange(plan.Status, d.Record, data)
	}
	plan.Change.Appears, plan.Change.hasOwnDigest = p.appears(d), in.Last.Digest == d.Record.Digest

	hash := p.hashOf(in.Desired)
	write := Write{Secret: d.Secret, Old: in.Current, Event: p.eventFor(in.Current, d)}
	write.Repair = !d.Changed && hash == p.Memo.desiredHash
	switch d.Action {
	case secretplan.Create:
		write.Verb = Create
	case secretplan.Update:
		write.Verb = Update
	case secretplan.Replace:
		if len(in.Current.Finalizers) > 0 {
			return failed(failure.New(opv1.ReasonInvalidSecret, "Secret %q has finalizers, so it cannot be replaced by one "+
				"of type %s; remove them, or keep the type", d.Secret.Name, d.Secret.Type))
		}
		write.Verb, write.Secret, write.Copy = Replace, AsNew(d.Secret), p.copyToReplace(in.Current)
		plan.Secret = write.Secret
	}
	if d.Action != secretplan.NoWrite {
		plan.Writes = []Write{write}
	}
	p.memo.desiredHash, p.memo.secretVersion = hash, ""
	return p.releaseFormer(plan)
}

// appears reports whether the item has created a Secret that its status does not name yet. After a crash, that is known
// by a first revision of the Secret's own age.
func (p *planner) appears(d secretplan.Decision) bool {
	status, created, revision := &p.item.Status, d.Secret.CreationTimestamp, d.Record.Revision
	if status.SecretName == d.Secret.Name {
		return false
	}
	ownAge := status.Revision != "" || (revision.Count == 1 && created.Sub(revision.Time).Abs() < secretplan.ClockSkew)
	recovered := d.Action == secretplan.NoWrite && ownAge && !created.Before(&p.item.CreationTimestamp)
	return d.Action == secretplan.Create || recovered
}

func (p *planner) eventFor(before *corev1.Secret, d secretplan.Decision) Event {
	name, policy := d.Secret.Name, p.item.WritePolicy()
	switch {
	case d.Action == secretplan.NoWrite:
		return Event{}
	case d.Action == secretplan.Replace:
		return normal("Replaced", "Replaced Secret %q, as its type changed from %s to %s", name, before.Type, d.Secret.Type)
	case before == nil && p.item.Status.SecretName != name:
		return routine("Created", "Created Secret %q", name)
	case before == nil:
		return normal("Restored", "Put back Secret %q, which was deleted", name)
	case policy == opv1.WritePolicyMerge && !secretplan.HasRecordOf(p.item, before):
		return routine("Merged", "Merged its keys into Secret %q", name)
	case policy == opv1.WritePolicySync && before.Annotations[opv1.AnnotationOwner] != p.item.Name:
		return routine("Adopted", "Took over Secret %q", name)
	case d.Changed && d.Record.Revision.Count == 1:
		return normal("Updated", "Updated the data of Secret %q", name)
	case d.Changed:
		// Any later revision gets the record of a change.
		return Event{}
	case !secretplan.SameData(before.Data, d.Secret.Data):
		return normal("Restored", "Put back the data of Secret %q, which was edited", name)
	}
	return routine("Updated", "Updated the metadata of Secret %q", name)
}
