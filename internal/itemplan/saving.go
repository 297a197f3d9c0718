package itemplan

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file decides when data is saved, taken over and deleted.

var errForeignEntry = errors.New("the Secret is someone else's")

// savePrevious comes before a change, and never keeps it from being written.
func (p *planner) savePrevious(plan *Plan, o *offer, in secretplan.Input, d secretplan.Decision) {
	// An undo could not try an old token, and might lock the operator out.
	_, newToken := changedToken(o.cluster, in.Current, d.Secret)
	excluded := newToken || d.Action == secretplan.Replace || p.item.WritePolicy() == opv1.WritePolicyCreateOnce
	if !d.Changed || excluded || !p.hasWrittenBefore(in) {
		return
	}
	previous, err := p.nextPrevious(o, in.Last, d)
	if previous == nil {
		plan.Change.NotKept = err
		return
	}
	previous.Precedes = d.Record.Revision.Count
	plan.Change.Restores = secretplan.SameData(previous.data, secretplan.OwnData(p.item, d.Secret))
	plan.Change.KeptIn, plan.Change.NotKept = p.saveFirst(plan, previous, o.offered)
}

// saveFirst puts the write of previous data before the others, and returns its name.
func (p *planner) saveFirst(plan *Plan, previous *saved, offered secretplan.Data) (string, error) {
	previous.noteOffered(offered)
	write, err := p.save(rolePrevious, previous.header, previous.data)
	if err != nil {
		return "", err
	}
	plan.Writes = slices.Insert(plan.Writes, 0, write)
	if write.Old != nil {
		// If the change is refused, the last one can still be undone.
		displaced := write.Old.DeepCopy()
		displaced.ResourceVersion = ""
		plan.Fallback = append(plan.Fallback, Write{Verb: Update, Secret: displaced, Optional: true, IfRefused: true})
	}
	return write.Secret.Name, nil
}

// nextPrevious returns what to save, or nil. Data that no workload has proven never takes the place of the last.
func (p *planner) nextPrevious(o *offer, last secretplan.Record, d secretplan.Decision) (*saved, error) {
	status := &p.item.Status
	if unproven := change.IsUnproven(status); unproven || last.Revision.String() != status.Revision {
		existing, err := p.load(rolePrevious)
		if existing.precedes(last) {
			return existing, nil
		}
		if err != nil || unproven {
			return nil, err
		}
	}
	if d.Before == nil || (!o.policy.KeepsPrevious() && o.Record.Undone == "") {
		return nil, nil
	}
	return &saved{header: header{Revision: last.Revision.String(), Expiry: p.knownExpiry()}, data: d.Before}, nil
}

// saveWithheld saves the data that stays in place of an undone edit, where no change does so.
func (p *planner) saveWithheld(plan *Plan, o *offer, in secretplan.Input) {
	if !o.begins || plan.Change.Written {
		return
	}
	kept := &saved{data: in.Written}
	kept.Revision, kept.Precedes, kept.Expiry = in.Last.Revision.String(), in.Last.Revision.Count, p.knownExpiry()
	// Without it, the Secret itself still has the values.
	_, _ = p.saveFirst(plan, kept, o.offered)
	plan.Status.Previous = nil
}

// missedChange describes a revision that an earlier reconcile or an earlier item has written, if the status lacks it.
func (p *planner) missedChange(next *opv1.OnePasswordItemStatus, record secretplan.Record, data secretplan.Data) Change {
	if record.Revision.String() == p.item.Status.Revision || record.Revision.Count <= 1 {
		return Change{}
	}
	previous, err := p.load(rolePrevious)
	name := p.entryName(rolePrevious)
	switch {
	case err != nil:
		// An undo looks for itself.
		return Change{KeptIn: name, Restores: record.Undone != ""}
	case !previous.precedes(record):
		return Change{Restores: record.Undone != ""}
	case p.item.Status.Revision == "":
		replacedAt := metav1.NewMicroTime(record.Revision.Time)
		next.Previous = &opv1.PreviousData{SecretName: name, ReplacedAt: replacedAt, Keys: record.Keys.All()}
	}
	made := Change{KeptIn: name, Restores: secretplan.SameData(previous.data, data)}
	if record.Undone != "" && previous.isRestoredBy(record) {
		made.Restores = true
	}
	if pending := p.item.Status.PendingChange; pending != nil && pending.DataDigest == record.Digest {
		made.Fields = pending.Fields
	}
	if p.item.Status.Revision == "" {
		next.Restored = made.Restores
	}
	return made
}

// saveCurrent keeps a copy of the data of an item whose changes are held back, so that an edit of the Secret cannot
// let one through.
func (p *planner) saveCurrent(plan *Plan, policy change.Policy) {
	if !p.needsCurrent(policy, plan.Status) || plan.Status.Undone != "" || p.isUntouchedSinceUpgrade(plan) {
		return
	}
	existing, err := p.load(roleCurrent)
	if err != nil || (existing != nil && existing.Revision == plan.Status.Revision) {
		return
	}
	write, err := p.save(roleCurrent, header{Revision: plan.Status.Revision}, secretplan.OwnData(p.item, plan.Secret))
	if err == nil {
		plan.Writes = append(plan.Writes, write)
	}
}

// needsCurrent holds for a change that waits for a trial only once that has begun, since most items never wait for one.
func (p *planner) needsCurrent(policy change.Policy, status *opv1.OnePasswordItemStatus) bool {
	waits := status.PendingChange != nil && status.PendingChange.WaitsFor != ""
	return (policy.Holds() || waits) && p.item.WritePolicy() != opv1.WritePolicyCreateOnce
}

// addCleanup takes over the entries that a restore has left without an owner, and deletes those that are of no use.
func (p *planner) addCleanup(plan *Plan) {
	if len(p.Cached) == 0 {
		return
	}
	remove := func(name string) {
		plan.cleanup = append(plan.cleanup, Write{Verb: Delete, Secret: &corev1.Secret{ObjectMeta: p.Cached[name].ObjectMeta}})
	}
	for _, r := range []role{rolePrevious, roleCurrent} {
		for _, name := range p.entryNames(r) {
			owned := secretplan.HasOwner(p.Cached[name], p.item.UID)
			if orphan := p.orphan(name); orphan != nil && plan.InStep {
				adopted := orphan.DeepCopy()
				adopted.OwnerReferences = []metav1.OwnerReference{secretplan.ControllerRef(p.item, opv1.KindOnePasswordItem)}
				plan.cleanup = append(plan.cleanup, Write{Verb: Update, Secret: adopted})
			} else if owned && (name != p.entryName(r) || p.mayDrop(plan, r)) {
				remove(name)
				plan.cleanup[len(plan.cleanup)-1].Previous = r == rolePrevious && name == p.entryName(r)
			}
		}
	}
	if name := ReplacedName(p.item); p.Cached[name] != nil {
		if deleted, err := p.deleted(); err == nil && (deleted == nil || plan.InStep) {
			remove(name)
		}
	}
}

func (p *planner) mayDrop(plan *Plan, r role) bool {
	switch {
	case r == rolePrevious:
		// Only a status that is in step with the Secret shows that no change is about to need the previous data.
		return plan.InStep || p.item.Status.Previous != nil
	case plan.InStep && len(plan.Uses) > 0:
		return !p.needsCurrent(change.PolicyOf(p.item, p.Clusters[plan.Uses[0].Source]), plan.Status)
	}
	return p.item.WritePolicy() == opv1.WritePolicyCreateOnce
}

// Cleanup returns the writes of saved data that follow once an item's status is stored.
func (p Plan) Cleanup(item *opv1.OnePasswordItem) []Write {
	needsPrevious := item.Status.Previous != nil || item.Status.Undone != ""
	return slices.DeleteFunc(slices.Clone(p.cleanup), func(w Write) bool { return needsPrevious && w.Previous })
}
