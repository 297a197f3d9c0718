package itemplan

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// This file chooses the source to sync through.

// sync brings the Secret in step with 1Password.
func (p *planner) sync() Plan {
	spec, specErr := p.parseSpec()
	metadata, metadataErr := p.wantedMetadata()
	if err := cmp.Or(specErr, metadataErr, p.SourcesErr); err != nil {
		return failed(err)
	}
	last, current, err := p.knownRecord(spec)
	switch {
	case err != nil:
		return failed(err)
	case current != nil && p.item.WritePolicy() == opv1.WritePolicyCreateOnce:
		return p.leaveAlone(current)
	}

	desired := secretplan.Desired{Type: spec.Type, Metadata: metadata}
	plan := p.syncFrom(last, desired)
	if p.chooseAgain != nil {
		// The item goes on following the first source, since it starts with that one each time.
		first := plan.Uses
		plan = p.syncFrom(*p.chooseAgain, desired)
		plan.Uses = append(plan.Uses, slices.DeleteFunc(first, plan.uses)...)
	}
	return plan
}

func (p *planner) wantedMetadata() (secretplan.Metadata, error) {
	metadata, err := secretplan.WantedMetadata(p.item, p.Settings.Propagate)
	if err == nil && p.IgnoresReloader {
		metadata.Annotations[workload.AnnotationReloaderIgnore] = "true"
	}
	return metadata, err
}

func (p Plan) uses(other Use) bool {
	return slices.ContainsFunc(p.Uses, func(use Use) bool { return use.Source == other.Source })
}

// knownRecord returns the record of the last write. It reads and returns the Secret only where the status is not enough.
func (p *planner) knownRecord(spec *render.Plan) (secretplan.Record, *corev1.Secret, error) {
	// A selection must know of every item in the Secret, even one that the status has missed.
	selects := len(spec.Selections()) > 0 && p.Memo.secretVersion == ""
	if p.item.Status.SecretName != "" && !selects && p.item.WritePolicy() != opv1.WritePolicyCreateOnce {
		return secretplan.LastRecord(p.item, nil), nil, nil
	}
	return p.exactRecord()
}

// exactRecord returns the record of the last write, with the Secret if it exists.
func (p *planner) exactRecord() (secretplan.Record, *corev1.Secret, error) {
	current, err := p.current()
	if current != nil && !secretplan.HasRecordOf(p.item, current) {
		// Its record counts only once it has turned out to be this item's to write.
		return secretplan.LastRecord(p.item, nil), current, err
	}
	return secretplan.LastRecord(p.item, current), current, err
}

// syncFrom syncs through the source that a record leads to.
func (p *planner) syncFrom(last secretplan.Record, desired secretplan.Desired) Plan {
	choice, err := source.Select(p.item, p.Available, last.Source)
	if err != nil {
		return p.withoutSource(last, err)
	}
	if left, err := choice.Wait(p.item, last.Source, p.Settings.SourceWait, p.Now); err != nil {
		return Plan{Failure: err, Again: left}
	}
	desired.Choice = choice
	plan := p.syncThrough(last, desired)
	if choice.Preferred == (source.Source{}) {
		return plan
	}
	plan.Notes.Warnings = append(plan.Notes.Warnings, choice.Note(p.item))
	return p.tryPreferred(plan, last, desired)
}

// tryPreferred moves an item to the source that a new one would get, once that gives the data which the Secret has.
// It comes after the sync through the recorded source, so that an outdated Secret is never what is compared.
func (p *planner) tryPreferred(recorded Plan, last secretplan.Record, desired secretplan.Desired) Plan {
	f, _ := errors.AsType[*failure.Error](recorded.Failure)
	undecided := f != nil && (f.Reason == "" || f.Tentative)
	if undecided || p.need != nil || len(recorded.Writes) > 0 {
		recorded.Uses = append(recorded.Uses, Use{Source: desired.Choice.Preferred})
		if !undecided {
			recorded.Again = soon
		}
		return recorded
	}
	memo := p.memo
	desired.Choice = desired.Choice.MoveToPreferred()
	moved := p.syncThrough(last, desired)
	if moved.Failure == nil && moved.Secret != nil {
		current, _ := p.current()
		if current != nil && secretplan.SameData(current.Data, moved.Secret.Data) {
			return moved
		}
	}
	// Following that source too wakes the item when the answer may have changed.
	p.memo, recorded.Uses = memo, append(recorded.Uses, moved.Uses...)
	return recorded
}

// withoutSource is the plan for an item that cannot be synced. If only the Secret knew its former source, as
// after a restore, the status learns it too, since the status is where a user clears it.
func (p *planner) withoutSource(last secretplan.Record, err error) Plan {
	if p.item.Status.SecretName != "" || last.Source.Cluster == "" {
		return failed(err)
	}
	// The digest was made for an earlier item.
	last.Digest = ""
	return Plan{Status: p.statusWith(last), Failure: err}
}

// leaveAlone is all that CreateOnce does with a Secret that exists. It needs no source.
func (p *planner) leaveAlone(current *corev1.Secret) Plan {
	decision := secretplan.LeaveAlone(p.item, current)
	plan := Plan{Status: p.status.DeepCopy()}
	if decision.Record.Revision.Count > 0 {
		// Otherwise the Secret is someone else's, so the status never names it.
		plan.Status = p.statusWith(decision.Record)
	}
	plan.Status.PendingChange = nil
	setExpiry(plan.Status, p.knownExpiry().Earlier(render.ExpiryOfData(current.Data)))
	if decision.Action == secretplan.Update {
		plan.Writes = []Write{{Verb: Update, Secret: decision.Secret}}
	}
	return p.releaseFormer(plan)
}
