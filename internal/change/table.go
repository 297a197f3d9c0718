package change

import (
	"slices"
	"sort"
	"time"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// This file collects the verdicts in the statuses of a scope, and looks up those that count for a reader.

// VerdictTable has the verdicts for each namespace and source. Those of firstIn count for all, and have no namespace.
type VerdictTable map[[2]string]Verdicts

// VerdictsOf returns those in the readers' statuses. An edit is on trial from when it is due where it is tried first. Once
// a trial of it is recorded, that says which fields are still unproven.
func VerdictsOf(readers []Reader) VerdictTable {
	table := tableOf(readers, Reader.recorded)
	hasFirstIn := slices.ContainsFunc(readers, func(r Reader) bool { return r.TriesFirst })
	waiting := tableOf(readers, func(r Reader) Verdicts {
		if hasFirstIn && !r.TriesFirst {
			return Verdicts{}
		}
		return Verdicts{OnTrial: r.dueEdits()}
	})
	for key, due := range waiting {
		recorded := table[key]
		due.OnTrial = slices.DeleteFunc(due.OnTrial, recorded.isTrying)
		table[key] = recorded.join(due)
	}
	return table
}

func (v Verdicts) isTrying(edit opv1.UndoneEdit) bool {
	tried := editsOfItem(v.OnTrial, edit.ItemID)
	return slices.ContainsFunc(tried, func(e opv1.UndoneEdit) bool { return Overlap(e, edit) })
}

func tableOf(readers []Reader, verdictsOf func(Reader) Verdicts) VerdictTable {
	table := VerdictTable{}
	for _, r := range readers {
		own := verdictsOf(r)
		if len(own.Undone)+len(own.Lifted)+len(own.OnTrial) == 0 {
			continue
		}
		all := table[r.tableKey()]
		all.Undone = append(all.Undone, own.Undone...)
		all.Lifted = append(all.Lifted, own.Lifted...)
		all.OnTrial = append(all.OnTrial, own.OnTrial...)
		table[r.tableKey()] = all
	}
	for key, all := range table {
		table[key] = all.distinct()
	}
	return table
}

// undos returns the reader's verdicts without its trials. A suspended reader could not end its undo, so that does not count.
func (r Reader) undos() Verdicts {
	own := Verdicts{Lifted: r.Item.Status.LiftedEdits}
	if !r.Paused {
		own.Undone = r.Item.Status.UndoneEdits
	}
	return own
}

// recorded returns its undos, and the edits that it has written for a trial.
func (r Reader) recorded() Verdicts {
	own, status := r.undos(), &r.Item.Status
	if !r.Paused && IsUnproven(status) {
		from := ptr.Deref(status.Previous, opv1.PreviousData{}).From
		own.OnTrial = EditsOf(status.Staged.Fields, from, status.Items, time.Time{})
	}
	return own
}

// dueEdits returns those that only wait for a trial. A reader that fails has none, since it may never write them.
func (r Reader) dueEdits() []opv1.UndoneEdit {
	if !r.isDue() || r.fails() {
		return nil
	}
	pending := r.pending()
	return EditsOf(pending.Fields, r.Item.Status.Items, pending.Items, time.Time{})
}

func (r Reader) tableKey() [2]string {
	if r.TriesFirst {
		return [2]string{"", r.Source}
	}
	return [2]string{r.Item.Namespace, r.Source}
}

// For returns those that count for a reader. Their lists must not be changed.
func (t VerdictTable) For(namespace, source string, policy Policy) Verdicts {
	if len(t) == 0 {
		return Verdicts{}
	}
	return t[[2]string{namespace, source}].join(t[[2]string{"", source}]).Under(policy)
}

// UndosFor returns the undos that count for a reader, as far as they are about the items that its status names. That is
// enough to judge the status, and keeps a plan quick when many items are undone at once.
func (t VerdictTable) UndosFor(r Reader) Verdicts {
	if len(t) == 0 {
		return Verdicts{}
	}
	ids := itemsNamedIn(&r.Item.Status)
	own := t[[2]string{r.Item.Namespace, r.Source}].undosOf(ids)
	ofFirstIn := t[[2]string{"", r.Source}].undosOf(ids)
	return own.join(ofFirstIn).Under(r.Policy)
}

func itemsNamedIn(status *opv1.OnePasswordItemStatus) []string {
	ids := itemIDs(status.Items)
	if status.PendingChange != nil {
		ids = append(ids, itemIDs(status.PendingChange.Items)...)
	}
	if status.Previous != nil {
		ids = append(ids, itemIDs(status.Previous.Edits)...)
	}
	for _, e := range status.UndoneEdits {
		ids = append(ids, e.ItemID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (v Verdicts) undosOf(itemIDs []string) (found Verdicts) {
	for _, id := range itemIDs {
		found.Undone = append(found.Undone, editsOfItem(v.Undone, id)...)
		found.Lifted = append(found.Lifted, editsOfItem(v.Lifted, id)...)
	}
	return found
}

// editsOfItem returns one item's part of a list from distinctEdits.
func editsOfItem(edits []opv1.UndoneEdit, itemID string) []opv1.UndoneEdit {
	start := sort.Search(len(edits), func(i int) bool { return edits[i].ItemID >= itemID })
	end := sort.Search(len(edits), func(i int) bool { return edits[i].ItemID > itemID })
	return edits[start:end]
}
