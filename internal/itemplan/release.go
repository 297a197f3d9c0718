package itemplan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file lets go of Secrets, and puts back one that a change of type has deleted.

// heldNames returns the Secrets that the item may hold: the recorded one, and those that it owns, since the operator may
// have stopped before it could record one.
func (p *planner) heldNames() []string {
	names := []string{formerName(p.item)}
	for name, cached := range p.Cached {
		if name != names[0] && secretplan.HasOwner(cached, p.item.UID) && !p.isSavedName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *planner) isSavedName(name string) bool {
	prefix, _ := parseSavedName(name)
	return name != p.item.SecretName() && (prefix == SavedPrefix(p.item.Name) || name == ReplacedName(p.item))
}

// releaseFormer adds the release of the Secrets that the item had before secretName changed. Until that has worked, the
// status goes on describing the former Secret.
func (p *planner) releaseFormer(plan Plan) Plan {
	for _, name := range p.heldNames() {
		if name == p.item.SecretName() {
			continue
		}
		writes, err := p.release(name)
		if err != nil {
			return Plan{Writes: plan.Writes, Failure: err}
		}
		plan.Writes = append(plan.Writes, writes...)
	}
	return plan
}

// release returns the write that lets go of a Secret, if one is needed.
func (p *planner) release(name string) ([]Write, error) {
	found, err := p.secret(name, name == p.item.Status.SecretName)
	if found == nil || (name != formerName(p.item) && !secretplan.WasMarkedByOperator(found)) {
		// Someone may have made a copy of the item's Secret, with its owner reference.
		return nil, err
	}
	write := Write{Verb: Update, Secret: found.DeepCopy()}
	switch secretplan.ReleaseOf(p.item, found) {
	case secretplan.ReleaseLeave:
		return nil, nil
	case secretplan.ReleaseOrphan:
		secretplan.LetGo(p.item, &write.Secret.ObjectMeta)
	case secretplan.ReleaseReturn:
		secretplan.Disown(p.item, &write.Secret.ObjectMeta)
	case secretplan.ReleaseDelete:
		write.Verb = Delete
		write.Event = normal("Deleted", "Deleted Secret %q, since the item now writes %q", name, p.item.SecretName())
	}
	return []Write{write}, nil
}

// addFallback adds what needs no sync: a deleted Secret is put back, and Retain takes effect, so that an item can be
// deleted safely in an outage.
func (p *planner) addFallback(plan *Plan) {
	deleted, err := p.deleted()
	if err != nil {
		*plan = Plan{Failure: err, KeepsUses: true}
		return
	}
	if deleted != nil {
		plan.Fallback = append(plan.Fallback, Write{Verb: Create, Secret: deleted.DeepCopy()})
	}
	if plan.Status != nil && len(plan.Writes) == 0 && plan.Failure == nil && !plan.Unfinished {
		return
	}
	for _, name := range p.heldNames() {
		// Under the other write policies, the owner annotation has to go too, which the cache does not hold.
		cached := p.Cached[name]
		released := cached != nil && p.item.WritePolicy() == opv1.WritePolicySync && !secretplan.HasOwner(cached, p.item.UID)
		if released || !secretplan.Retains(p.item, &metav1.ObjectMeta{Name: name}) {
			continue
		}
		writes, err := p.release(name)
		plan.Fallback = append(plan.Fallback, writes...)
		if !plan.InStep {
			// Under Retain a user may be about to delete the item, so this failure matters most.
			plan.Failure = cmp.Or(err, plan.Failure)
		}
	}
}

// deleted returns the Secret that an interrupted change of type has deleted, if it is still missing.
func (p *planner) deleted() (*corev1.Secret, error) {
	old := p.Deleted
	if old == nil {
		if p.Cached[ReplacedName(p.item)] == nil {
			return nil, nil
		}
		entry, err := p.load(roleReplaced)
		if entry == nil || entry.Of == nil || entry.Of.Namespace != p.item.Namespace {
			return nil, err
		}
		old = entry.Of
		old.Data = maps.Clone(entry.data)
	}
	if existing, err := p.secret(old.Name, true); existing != nil || err != nil {
		return nil, err
	}
	return old, nil
}

// putBackUnderFormerName applies if the item has been given another secretName since, so that no sync would do it.
func (p *planner) putBackUnderFormerName() (Plan, bool) {
	deleted, _ := p.deleted()
	return Plan{}, deleted != nil && deleted.Name != p.item.SecretName()
}

// copyToReplace returns the entry that holds a Secret while it is replaced.
func (p *planner) copyToReplace(current *corev1.Secret) *corev1.Secret {
	old := AsNew(current)
	old.Data = nil
	entry := p.encode(roleReplaced, header{Of: old}, current.Data)
	// It may become the only copy, so it outlives the item where the Secret would.
	if secretplan.ReleaseOf(p.item, current) != secretplan.ReleaseDelete {
		entry.OwnerReferences = nil
	}
	return entry
}

// AsNew returns a copy of a Secret that can be created.
func AsNew(secret *corev1.Secret) *corev1.Secret {
	c := secret.DeepCopy()
	c.ObjectMeta = metav1.ObjectMeta{
		Name: c.Name, Namespace: c.Namespace, Labels: c.Labels, Annotations: c.Annotations, OwnerReferences: c.OwnerReferences,
	}
	return c
}
