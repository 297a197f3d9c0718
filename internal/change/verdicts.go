package change

import (
	"cmp"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
)

// This file shares an undo, and its end, among the readers of an edit.

// Verdicts are the edits that other readers have undone, those whose undo one of them has ended, and those that one of
// them has written or is due to write, and that no workload has proven yet.
type Verdicts struct {
	Undone, Lifted, OnTrial []opv1.UndoneEdit
	// OfFirstIn are those of Undone that come from firstIn, for a reader elsewhere.
	OfFirstIn []opv1.UndoneEdit
}

// Binds reports whether a trial in firstIn has failed with an edit. Only its readers can tell whether that is corrected.
func (v Verdicts) Binds(edit opv1.UndoneEdit) bool {
	return slices.ContainsFunc(v.OfFirstIn, func(e opv1.UndoneEdit) bool { return e.Automatic && Overlap(e, edit) })
}

// With returns the verdicts with others added. Each edit is listed once, without any Secret's keys.
func (v Verdicts) With(others Verdicts) Verdicts { return v.join(others.distinct()) }

func (v Verdicts) distinct() Verdicts {
	return Verdicts{Undone: distinctEdits(v.Undone), Lifted: distinctEdits(v.Lifted), OnTrial: distinctEdits(v.OnTrial)}
}

// join adds others that are distinct already.
func (v Verdicts) join(others Verdicts) Verdicts {
	return Verdicts{
		Undone: joinEdits(v.Undone, others.Undone), Lifted: joinEdits(v.Lifted, others.Lifted),
		OnTrial: joinEdits(v.OnTrial, others.OnTrial),
	}
}

// WithOriginal adds those of an item with copyTo, for its copy in a namespace. Any tenant can pose as a copy.
func (v Verdicts) WithOriginal(original *opv1.OnePasswordItem, namespace string) Verdicts {
	if original.Spec.CopyTo == nil || !source.Selects(*original.Spec.CopyTo, namespace) {
		return v
	}
	return v.With(Verdicts{Undone: original.Status.UndoneEdits, Lifted: original.Status.LiftedEdits})
}

// Under leaves out the undos that have ended, and unless a policy is Staged, the trials and the automatic undos.
// It needs Lifted sorted by item, as With and a VerdictTable return it.
func (v Verdicts) Under(policy Policy) Verdicts {
	if !policy.Staged {
		v.OnTrial = nil
	}
	v.Undone = slices.DeleteFunc(slices.Clone(v.Undone), func(e opv1.UndoneEdit) bool {
		return (e.Automatic && !policy.Staged) || Verdicts{Lifted: editsOfItem(v.Lifted, e.ItemID)}.Lifts(e)
	})
	return v
}

// joinEdits does not copy a list to which nothing is added, since it runs in every reconcile of an item.
func joinEdits(a, b []opv1.UndoneEdit) []opv1.UndoneEdit {
	switch {
	case len(a) == 0:
		return b
	case len(b) == 0:
		return a
	}
	return distinctEdits(slices.Concat(a, b))
}

// distinctEdits lists each edit in 1Password once, sorted by item, and without any Secret's keys.
func distinctEdits(edits []opv1.UndoneEdit) (all []opv1.UndoneEdit) {
	type identity struct {
		itemID    string
		from, to  int64
		automatic bool
	}
	positions := map[identity]int{}
	for _, e := range edits {
		e.Keys = nil
		id := identity{e.ItemID, e.From, e.To, e.Automatic}
		at, known := positions[id]
		switch {
		case e.ItemID == "" || e.To == 0:
		case !known:
			positions[id] = len(all)
			all = append(all, e)
		default:
			all[at].Fields = union(all[at].Fields, e.Fields)
			if all[at].At.Before(&e.At) {
				all[at].At = e.At
			}
		}
	}
	slices.SortStableFunc(all, func(a, b opv1.UndoneEdit) int {
		return cmp.Or(strings.Compare(a.ItemID, b.ItemID), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	return all
}

// Overlap reports whether two undone edits have a version of an item in common.
func Overlap(a, b opv1.UndoneEdit) bool {
	return a.ItemID == b.ItemID && a.From < b.To && b.From < a.To
}

// Lifts reports whether an undo has been ended since.
func (v Verdicts) Lifts(undone opv1.UndoneEdit) bool {
	return slices.ContainsFunc(v.Lifted, func(lifted opv1.UndoneEdit) bool {
		return Overlap(lifted, undone) && !lifted.At.Before(&undone.At)
	})
}

// open returns the undone edits whose undo a reader has not ended itself.
func (v Verdicts) open(status *opv1.OnePasswordItemStatus) []opv1.UndoneEdit {
	return slices.DeleteFunc(slices.Clone(v.Undone), Verdicts{Lifted: status.LiftedEdits}.Lifts)
}

// ToRestore returns the undone edits that a reader's last change has written, each with the reader's keys.
func (v Verdicts) ToRestore(status *opv1.OnePasswordItemStatus) (edits []opv1.UndoneEdit) {
	if !CanUndo(status) {
		return nil
	}
	previous := status.Previous
	for _, e := range v.open(status) {
		written := versionIn(previous.Edits, e.ItemID)
		if own, found := partOf(previous.Fields, e); found && e.From < written && written <= e.To {
			edits = append(edits, own)
		}
	}
	return edits
}

// ToWithhold returns the undone edits that a change would write, each with the keys that must stay as they are. The change
// leads from some versions to others. unsure are its keys that may have any field.
func (v Verdicts) ToWithhold(status *opv1.OnePasswordItemStatus, written, offered []opv1.ItemVersion,
	fields []opv1.ChangedField, unsure map[string]string,
) (edits []opv1.UndoneEdit) {
	for _, e := range v.open(status) {
		from, to := versionIn(written, e.ItemID), versionIn(offered, e.ItemID)
		if from >= e.To || to <= e.From {
			continue
		}
		// Where the change has other edits too, only the fields can tell them apart.
		exact := (from >= e.From && to <= e.To) || len(e.Fields) == 0
		affected := slices.DeleteFunc(slices.Clone(fields), func(f opv1.ChangedField) bool {
			return !exact && f.Field != "" && unsure[f.Key] == "" && !slices.Contains(e.Fields, f.Field)
		})
		if own, found := partOf(affected, e); found {
			edits = append(edits, own)
		}
	}
	return edits
}

// KeptBy reports whether a reader's Secret may have an edit that is undone elsewhere.
func (v Verdicts) KeptBy(status *opv1.OnePasswordItemStatus) bool { return len(v.keptBy(status)) > 0 }

func (v Verdicts) keptBy(status *opv1.OnePasswordItemStatus) []opv1.UndoneEdit {
	return slices.DeleteFunc(v.open(status), func(e opv1.UndoneEdit) bool {
		if slices.ContainsFunc(status.UndoneEdits, func(own opv1.UndoneEdit) bool { return Overlap(own, e) }) {
			return true
		}
		if status.Previous != nil && status.Previous.ReplacedAt.Before(&e.At) {
			return versionIn(status.Previous.Edits, e.ItemID) <= e.From
		}
		return versionIn(status.Items, e.ItemID) <= e.From
	})
}

// KeptIn returns the edits that are undone elsewhere, and that a Secret with some fields is known to have.
func (v Verdicts) KeptIn(status *opv1.OnePasswordItemStatus, fields []opv1.ChangedField) []opv1.UndoneEdit {
	return slices.DeleteFunc(v.keptBy(status), func(e opv1.UndoneEdit) bool {
		return !slices.ContainsFunc(fields, func(f opv1.ChangedField) bool {
			return f.ItemID == e.ItemID && slices.Contains(e.Fields, f.Field)
		})
	})
}

// AwaitsTrial reports whether an item waits for a trial with its first sync.
func AwaitsTrial(status *opv1.OnePasswordItemStatus) bool {
	return status.Ready().Reason == opv1.ReasonTrialPending
}

// Concern reports whether a reader has yet to act on the verdicts.
func (v Verdicts) Concern(status *opv1.OnePasswordItemStatus) bool {
	if len(v.Undone)+len(v.Lifted) == 0 {
		return false
	}
	if pending := status.PendingChange; pending != nil {
		if len(v.ToWithhold(status, status.Items, pending.Items, pending.Fields, nil)) > 0 {
			return true
		}
	}
	return len(v.ToRestore(status)) > 0 || slices.ContainsFunc(status.UndoneEdits, v.Lifts)
}

// partOf returns an edit with the keys and fields that it has among some. Either list is empty if it is not known.
func partOf(fields []opv1.ChangedField, e opv1.UndoneEdit) (_ opv1.UndoneEdit, found bool) {
	e.Keys, e.Fields = nil, nil
	for _, f := range fields {
		if f.ItemID == e.ItemID {
			e.Keys, e.Fields, found = append(e.Keys, f.Key), append(e.Fields, f.Field), true
		}
	}
	for _, list := range []*[]string{&e.Keys, &e.Fields} {
		*list = union(*list, *list)
		if slices.Contains(*list, "") {
			*list = nil
		}
	}
	return e, found
}

// EditsOf returns the edits of a change from some versions to others, for an undo of it at some time.
func EditsOf(fields []opv1.ChangedField, from, to []opv1.ItemVersion, now time.Time) (edits []opv1.UndoneEdit) {
	for _, f := range fields {
		if !slices.ContainsFunc(edits, func(e opv1.UndoneEdit) bool { return e.ItemID == f.ItemID }) {
			e := opv1.UndoneEdit{ItemID: f.ItemID, From: versionIn(from, f.ItemID), To: versionIn(to, f.ItemID), At: Stamp(now)}
			if e.From == 0 {
				e.From = max(e.To-1, 0)
			}
			e, _ = partOf(fields, e)
			edits = append(edits, e)
		}
	}
	return edits
}

// LastEdits returns those of an item's last change.
func LastEdits(previous *opv1.PreviousData, now time.Time) []opv1.UndoneEdit {
	fields := previous.Fields
	if len(fields) == 0 {
		fields = UnknownFields(previous.Keys, itemIDs(previous.Edits))
	}
	return EditsOf(fields, previous.From, previous.Edits, now)
}

// VersionsBefore takes some edits out of versions. A record goes on following an item while it withholds an edit of that.
func VersionsBefore(versions []opv1.ItemVersion, edits []opv1.UndoneEdit) []opv1.ItemVersion {
	versions = slices.Clone(versions)
	for _, e := range edits {
		for i, v := range versions {
			if v.ItemID == e.ItemID && e.From > 0 {
				versions[i].Version = min(v.Version, e.From)
			}
		}
	}
	return versions
}

func itemIDs(versions []opv1.ItemVersion) (ids []string) {
	for _, v := range versions {
		ids = append(ids, v.ItemID)
	}
	return ids
}

func isHeld(status *opv1.OnePasswordItemStatus, key string) bool {
	return slices.ContainsFunc(status.UndoneEdits, func(e opv1.UndoneEdit) bool {
		return len(e.Keys) == 0 || slices.Contains(e.Keys, key)
	})
}

// UndoRequested reports whether an item's undo annotation has a value that was not yet handled.
func UndoRequested(item *opv1.OnePasswordItem) bool {
	return secretplan.Undos(&item.Status).IsOpen(item.Annotations[opv1.AnnotationUndo])
}

// CanUndo reports whether there is previous data to go back to.
func CanUndo(status *opv1.OnePasswordItemStatus) bool {
	return status.Previous != nil && !status.Restored
}

// UndoOfPending starts a value of the undo annotation that means the pending change, and never the last one.
const UndoOfPending = "pending-"

// UndoesPending reports whether an undo is requested for the pending change. Any is, while other readers are trying that.
func UndoesPending(item *opv1.OnePasswordItem) bool {
	status := &item.Status
	if status.PendingChange == nil || !UndoRequested(item) {
		return false
	}
	onTrial := !status.PendingChange.DueAt.IsZero() && status.Staged == nil
	return onTrial || strings.HasPrefix(item.Annotations[opv1.AnnotationUndo], UndoOfPending)
}
