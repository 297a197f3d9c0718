package itemplan

import (
	"errors"
	"maps"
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
	previous, err := p.nextPrevious(o.policy, in.Last, d)
	if previous == nil {
		plan.Change.NotKept = err
		return
	}
	data := secretplan.OwnData(p.item, d.Secret)
	previous.Precedes, previous.Successor = d.Record.Revision.Count, checksum(data)
	plan.Change.Restores = secretplan.SameData(previous.data, data)
	write, err := p.save(rolePrevious, previous.header, previous.data)
	if err != nil {
		plan.Change.NotKept = err
		return
	}
	plan.Change.Kept = true
	plan.Writes = slices.Insert(plan.Writes, 0, write)
	if write.Old != nil {
		// If the change is refused, the last one can still be undone.
		displaced := write.Old.DeepCopy()
		displaced.ResourceVersion = ""
		plan.Fallback = append(plan.Fallback, Write{Verb: Update, Secret: displaced, Optional: true, IfRefused: true})
	}
}

// nextPrevious returns what to save, or nil. Data that no workload has proven never takes the place of the last.
func (p *planner) nextPrevious(policy change.Policy, last secretplan.Record, d secretplan.Decision) (*saved, error) {
	status := &p.item.Status
	if status.Staged != nil || last.Undone != "" || last.Revision.String() != status.Revision {
		existing, err := p.load(rolePrevious)
		if existing.precedes(last) {
			return existing, nil
		}
		if err != nil || status.Staged != nil {
			return nil, err
		}
	}
	if d.Before == nil || !policy.KeepsPrevious(func() bool { return p.restartsAny(d.Record.Keys.All()) }) {
		return nil, nil
	}
	return &saved{header: header{Revision: last.Revision.String(), Expiry: p.knownExpiry()}, data: d.Before}, nil
}

func (p *planner) restartsAny(keys []string) bool {
	if p.Restarts == nil {
		_ = p.ask(Need{Restarts: &keys})
		return false
	}
	return *p.Restarts
}

// missedChange describes a revision that an earlier reconcile or an earlier item has written, if the status lacks it.
func (p *planner) missedChange(next *opv1.OnePasswordItemStatus, record secretplan.Record, data secretplan.Data) Change {
	if record.Revision.String() == p.item.Status.Revision || record.Revision.Count <= 1 {
		return Change{}
	}
	previous, err := p.load(rolePrevious)
	if !previous.precedes(record) {
		// An undo looks for itself.
		return Change{Kept: err != nil, Restores: record.Undone != ""}
	}
	if p.item.Status.Revision == "" {
		replacedAt := metav1.NewMicroTime(record.Revision.Time)
		next.Previous = &opv1.PreviousData{SecretName: PreviousName(p.item), ReplacedAt: replacedAt, Keys: record.Keys.All()}
	}
	return Change{Kept: true, Restores: secretplan.SameData(previous.data, data)}
}

// saveCurrent keeps a copy of the data of an item whose changes are held back, so that an edit of the Secret cannot
// let one through. It waits for an occasion, so that an upgrade writes nothing.
func (p *planner) saveCurrent(plan *Plan, policy change.Policy) {
	before, next := &p.item.Status, plan.Status
	startsToHold := next.PendingChange != nil && before.PendingChange == nil
	occasion := startsToHold || next.Revision != before.Revision || before.ObservedGeneration != p.item.Generation
	if !occasion || !p.needsCurrent(policy) || next.Undone != "" {
		return
	}
	data := secretplan.OwnData(p.item, plan.Secret)
	existing, err := p.load(roleCurrent)
	if err != nil || (existing != nil && existing.Revision == next.Revision) {
		return
	}
	if write, err := p.save(roleCurrent, header{Revision: next.Revision}, data); err == nil {
		plan.Writes = append(plan.Writes, write)
	}
}

func (p *planner) needsCurrent(policy change.Policy) bool {
	return policy.Holds() && p.item.WritePolicy() != opv1.WritePolicyCreateOnce
}

// adoptSaved takes over what an earlier item of this name has saved, once a restore has left that without an owner.
func (p *planner) adoptSaved() (Plan, bool) {
	for _, name := range slices.Sorted(maps.Keys(p.Cached)) {
		if len(p.Cached[name].OwnerReferences) > 0 || name == p.item.SecretName() {
			continue
		}
		prefix, r := parseSavedName(name)
		if prefix != SavedPrefix(p.item.Name) {
			continue
		}
		orphan, err := p.secret(name, false)
		if err != nil {
			return failed(err), true
		}
		if orphan != nil && orphan.Type == opv1.SecretTypePreviousData && len(orphan.OwnerReferences) == 0 {
			return p.adopt(orphan, r), true
		}
	}
	return Plan{}, false
}

func (p *planner) adopt(orphan *corev1.Secret, r role) Plan {
	entry, name := decode(orphan), savedName(p.item, r)
	own, remove := p.encode(r, entry.header, entry.data), Write{Verb: Delete, Secret: orphan}
	existing, err := p.secret(name, true)
	switch {
	case err != nil:
		return failed(err)
	case entry.edited, existing != nil && orphan.Name != name:
		return Plan{Writes: []Write{remove}}
	case existing != nil:
		own.ResourceVersion = orphan.ResourceVersion
		return Plan{Writes: []Write{{Verb: Update, Secret: own}}}
	}
	// Without room for a second Secret, the item goes on without the data.
	return Plan{Writes: []Write{{Verb: Create, Secret: own, Optional: true}, remove}}
}

// addCleanup adds the deletions of the entries that the plan has no use for.
func (p *planner) addCleanup(plan *Plan) {
	if len(p.Cached) == 0 {
		return
	}
	remove := func(r role) {
		cached := p.Cached[savedName(p.item, r)]
		if cached != nil && (r == roleReplaced || secretplan.HasOwner(cached, p.item.UID)) {
			plan.cleanup = append(plan.cleanup, Write{Verb: Delete, Secret: &corev1.Secret{ObjectMeta: cached.ObjectMeta}})
		}
	}
	// Only a status that is in step with the Secret shows that no change is about to need the previous data.
	if plan.InStep || p.item.Status.Previous != nil {
		remove(rolePrevious)
	}
	if len(p.Cached) > 1 && plan.InStep && len(plan.Uses) > 0 {
		if !p.needsCurrent(change.PolicyOf(p.item, p.Clusters[plan.Uses[0].Source])) {
			remove(roleCurrent)
		}
	}
	if deleted, err := p.deleted(); err == nil && (deleted == nil || plan.InStep) {
		remove(roleReplaced)
	}
}

// Cleanup returns the deletions of saved data that follow once a status is stored.
func (p Plan) Cleanup(item *opv1.OnePasswordItem) []Write {
	needsPrevious := item.Status.Previous != nil || item.Status.Undone != ""
	return slices.DeleteFunc(slices.Clone(p.cleanup), func(w Write) bool {
		return needsPrevious && w.Secret.Name == PreviousName(item)
	})
}
