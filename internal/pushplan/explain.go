package pushplan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// unwritten holds the labels that are not written although they differ, by the reason.
type unwritten struct {
	// foreign fields hold a value that the push has no record of, and edited ones were changed by someone else.
	foreign, edited []string
	// The keys of these are synced from the item itself. For those that are behind, syncer has yet to do so.
	looping, behind []string
	syncer          *opv1.OnePasswordItem
	// empty holds keys, and not labels.
	empty []string
	// hold is why a rotation is held.
	hold *failure.Error
}

// RefreshCommand is the command that refreshes the push.
func (w Wanted) RefreshCommand() string { return failure.RefreshCommand("oppush", w.push) }

// explain returns the most important reason why the item is not what the push asks for, or nil.
func (p *planner) explain() *failure.Error {
	secret := p.push.Spec.SecretName
	switch {
	case len(p.foreign) > 0:
		return conflict("item %q holds other values under %s, which this push has no record of writing, so they are left as they are. %s "+
			"If the item is another cluster's, give this push another spec.itemPath. Or overwrite the item with: %s",
			p.Item.Title, failure.Names(p.foreign), p.wayToRestore(), p.RefreshCommand())
	case len(p.looping) > 0:
		return conflict("the Secret is synced from item %q itself, so its values for %s are not written there, "+
			"which could loop; push to another item, or leave those keys out with spec.data", p.Item.Title, failure.Names(p.looping))
	case len(p.edited) > 0:
		return failure.New(opv1.ReasonItemEdited, "item %q has changed in 1Password, and is left as it is; it differs in %s. "+
			"Undo the edit there, put its values in the Secret, or overwrite it with: %s", p.Item.Title, failure.Names(p.edited), p.RefreshCommand())
	case len(p.behind) == 0:
		return p.hold
	case p.syncer.Spec.Suspend:
		return failure.New(opv1.ReasonItemEdited, "item %q has newer values under %s than Secret %q, whose OnePasswordItem is suspended; "+
			`resume that with: kubectl -n %s patch opi %s --type=merge -p '{"spec":{"suspend":false}}'`,
			p.Item.Title, failure.Names(p.behind), secret, p.push.Namespace, p.syncer.Name)
	}
	// As a rule, the Secret is about to catch up.
	return failure.New(opv1.ReasonItemEdited, "item %q has newer values under %s than Secret %q, whose OnePasswordItem has not synced them; "+
		"see why with: kubectl -n %s describe opi %s", p.Item.Title, failure.Names(p.behind), secret, p.push.Namespace, p.syncer.Name).Transient()
}

// wayToRestore names the keys that deleting the Secret would lose.
func (p *planner) wayToRestore() string {
	lost := sets.KeySet(p.secret.Data)
	for label, key := range p.keys {
		if ValueOf(p.Item, label) != "" {
			lost.Delete(key)
		}
	}
	way := fmt.Sprintf("To restore the Secret from the item, as in a rebuilt cluster, apply a OnePasswordItem with writePolicy: CreateOnce for it, "+
		"and run `kubectl -n %s delete secret %s`.", p.push.Namespace, p.push.Spec.SecretName)
	if lost.Len() > 0 {
		return fmt.Sprintf("The item lacks the Secret's keys %s, so save those before you restore it. %s", failure.Names(sets.List(lost)), way)
	}
	return way
}

func (p *planner) notes() (notes []string) {
	if len(p.empty) > 0 {
		notes = append(notes, fmt.Sprintf("the keys %s are empty, and are left out", failure.Names(p.empty)))
	}
	if p.Defers {
		notes = append(notes, "a rotation is due, and waits a few minutes in case the push of another cluster carries it out or holds it")
	}
	return notes
}
