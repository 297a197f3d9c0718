package itemplan

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file keeps the keys of an undone edit as they were, while all others follow 1Password.

// withheld is what the undone edits do to an offer.
type withheld struct {
	// offered is the data as 1Password gives it.
	offered secretplan.Data
	// begins means that the offer has an undone edit which the Secret has never had.
	begins bool
	// lifted are the edits whose undo the item ends for all readers.
	lifted []opv1.UndoneEdit
	// keeps means that the Secret has an undone edit, and cannot go back.
	keeps bool
}

// withhold takes the undone edits out of the desired data.
func (p *planner) withhold(o *offer, in *secretplan.Input) error {
	verdicts := p.Verdicts[o.Record.Source]
	undoesPending := change.UndoesPending(p.item)
	o.offered = o.Content.Data
	if o.Frozen || (in.Last.Undone == "" && len(verdicts.Undone) == 0 && !undoesPending) {
		return nil
	}
	held, err := p.stillUndone(o, in.Last, verdicts)
	if err != nil {
		return err
	}
	lifts := verdicts.With(change.Verdicts{Lifted: p.stamped(o.lifted)})
	ended := slices.DeleteFunc(slices.Clone(in.Last.UndoneEdits), func(e opv1.UndoneEdit) bool { return !lifts.Lifts(e) })
	in.Last.Versions = change.VersionsBefore(in.Last.Versions, ended)
	if undoesPending {
		pending := p.item.Status.PendingChange
		own := change.EditsOf(pending.Fields, p.item.Status.Items, pending.Items, p.Now)
		verdicts = verdicts.With(change.Verdicts{Undone: own})
	}
	earlier, err := p.earlierValues(in, len(held) > 0)
	if err != nil {
		return err
	}
	more := p.newlyUndone(o, in.Last, verdicts, held, earlier)
	switch {
	case o.reading.Terms.Refreshing:
		o.lifted = slices.Concat(o.lifted, more, p.keptEdits(o, in.Last))
		return nil
	case len(more) > 0 && earlier == nil:
		return failure.New(opv1.ReasonUndone, "the last edit in 1Password was undone for another item, and this one has "+
			"no earlier values to keep; correct the value there, or end the undo for all with: %s",
			failure.RefreshCommand("opi", p.item))
	case len(held)+len(more) == 0:
		o.keeps = len(p.keptEdits(o, in.Last)) > 0
		return nil
	}

	held, o.begins = append(held, more...), len(more) > 0
	keys := change.HeldKeys(held)
	o.Content.Data, o.Content.EmptyKeys, o.Content.Blanks = withValuesOf(earlier, keys, o.offered), nil, nil
	o.Record.Digest, o.Record.UndoneEdits, o.Record.Undone = o.key.Digest(o.Content.Data), held, in.Last.Undone
	if !p.hasUndoneDigest(o, in.Last) || o.begins {
		o.Record.Undone = o.key.Digest(only(keys, o.offered))
	}
	sameData := o.Record.Digest == in.Last.Digest || in.Last.Digest == secretplan.UnknownDigest
	if len(in.Last.UndoneEdits) == 0 && !o.begins && sameData {
		// The record of an earlier release is good as it is.
		o.Record.UndoneEdits = nil
	}
	in.Desired = o.Desired
	return nil
}

// keptEdits returns those that other readers have undone, and that stay in the Secret for lack of previous data.
func (p *planner) keptEdits(o *offer, last secretplan.Record) []opv1.UndoneEdit {
	if o.Record.Digest != last.Digest || last.Undone != "" {
		return nil
	}
	return p.Verdicts[o.Record.Source].KeptIn(p.status, change.FieldsOf(nil, o.offered, o.Inputs.Items))
}

func (p *planner) errKeepsUndoneEdit() error {
	return failure.New(opv1.ReasonUndone, "the Secret has an edit that was undone for other items, and no previous data "+
		"to go back to; correct the value in 1Password, or end the undo for all with: %s", failure.RefreshCommand("opi", p.item))
}

// stillUndone returns the edits that the item goes on withholding. Those that were undone together end together.
func (p *planner) stillUndone(o *offer, last secretplan.Record, verdicts change.Verdicts) ([]opv1.UndoneEdit, error) {
	all := undoneEdits(last)
	var ended []opv1.UndoneEdit
	for _, edit := range all {
		differs, err := p.differs(o, last, edit)
		if err != nil {
			return nil, err
		}
		bound := verdicts.Binds(edit) && sameSpec(last, o.Record)
		if (bound || !differs) && !o.reading.Terms.Refreshing && !verdicts.Lifts(edit) {
			continue
		}
		together := slices.DeleteFunc(slices.Clone(all), func(e opv1.UndoneEdit) bool {
			return !e.At.Equal(&edit.At) && !change.Overlap(e, edit)
		})
		ended = append(ended, together...)
		// A change of this item's spec says nothing about the value.
		if !verdicts.Lifts(edit) && (o.reading.Terms.Refreshing || sameSpec(last, o.Record)) {
			o.lifted = append(o.lifted, together...)
		}
	}
	return slices.DeleteFunc(all, func(edit opv1.UndoneEdit) bool {
		return slices.ContainsFunc(ended, func(e opv1.UndoneEdit) bool { return e.At.Equal(&edit.At) })
	}), nil
}

func sameSpec(last, next secretplan.Record) bool {
	return last.SpecHash == 0 || last.SpecHash == next.SpecHash
}

// differs reports whether one of an undone edit's keys is offered with another value than the one that was undone.
func (p *planner) differs(o *offer, last secretplan.Record, edit opv1.UndoneEdit) (bool, error) {
	if (sameSpec(last, o.Record) && last.HasVersions(o.Record.Versions)) || p.hasUndoneDigest(o, last) {
		return false, nil
	}
	// That digest may be of another token, or of other keys too.
	previous, err := p.load(rolePrevious)
	if previous == nil || previous.Offered == nil {
		return true, err
	}
	keys := edit.Keys
	if len(keys) == 0 {
		keys = slices.Concat(slices.Collect(maps.Keys(o.offered)), slices.Collect(maps.Keys(previous.data)))
	}
	return slices.ContainsFunc(keys, func(key string) bool { return !previous.wasOffered(key, o.offered) }), nil
}

// hasUndoneDigest reports whether the record's digest shows that the offer has the values that were undone.
func (p *planner) hasUndoneDigest(o *offer, last secretplan.Record) bool {
	held := only(change.HeldKeys(undoneEdits(last)), o.offered)
	return o.key.Matches(o.offered, last.Undone) || o.key.Matches(held, last.Undone)
}

// earlierValues returns data in which the withheld keys are as they were. It is nil for an item that has none.
func (p *planner) earlierValues(in *secretplan.Input, holds bool) (_ secretplan.Data, err error) {
	in.Written, err = p.lastData(in.Last, in.Current, in.Key)
	if in.Written != nil || err != nil || !holds {
		return in.Written, err
	}
	previous, err := p.load(rolePrevious)
	if err == nil && !previous.precedes(in.Last) {
		err = p.errUndoneDataLost()
	}
	if err != nil {
		return nil, err
	}
	return previous.data, nil
}

// newlyUndone returns the edits that other readers have undone, and that the offer would write.
func (p *planner) newlyUndone(o *offer, last secretplan.Record, verdicts change.Verdicts, held []opv1.UndoneEdit,
	earlier secretplan.Data,
) []opv1.UndoneEdit {
	verdicts = verdicts.With(change.Verdicts{Lifted: p.stamped(o.lifted)})
	verdicts = verdicts.Under(o.policy)
	data := o.offered
	if len(held) > 0 {
		data = withValuesOf(earlier, change.HeldKeys(held), o.offered)
	}
	// Without earlier data, any template may have the field in a form that does not show.
	var unsure map[string]string
	if earlier == nil {
		unsure = ptr.Deref(p.item.Spec.Template, opv1.SecretTemplate{}).Data
	}
	fields := change.FieldsOf(earlier, data, editedSince(last, o.Inputs.Items))
	return verdicts.ToWithhold(&p.item.Status, last.Versions, o.Record.Versions, fields, unsure)
}

// stamped returns edits as lifted now.
func (p *planner) stamped(edits []opv1.UndoneEdit) (lifted []opv1.UndoneEdit) {
	for _, e := range edits {
		if e.ItemID != "" {
			lifted = append(lifted, opv1.UndoneEdit{ItemID: e.ItemID, From: e.From, To: e.To, At: change.Stamp(p.Now)})
		}
	}
	return lifted
}

// keptLifts bounds a status. Other readers take in a lift within moments.
const keptLifts = 5

func (p *planner) noteLifted(status *opv1.OnePasswordItemStatus, edits []opv1.UndoneEdit) {
	all := slices.Concat(status.LiftedEdits, p.stamped(edits))
	status.LiftedEdits = all[max(len(all)-keptLifts, 0):]
}

// editedSince returns the items whose version is not that of a record.
func editedSince(last secretplan.Record, items []*onepassword.Item) []*onepassword.Item {
	return slices.DeleteFunc(slices.Clone(items), func(item *onepassword.Item) bool {
		return item.Version > 0 && last.VersionOf(item) == item.Version
	})
}

// withValuesOf returns data in which some keys are as in earlier data. No keys stand for all.
func withValuesOf(earlier secretplan.Data, keys []string, data secretplan.Data) secretplan.Data {
	if len(keys) == 0 {
		return earlier
	}
	data = maps.Clone(data)
	for _, key := range keys {
		delete(data, key)
	}
	maps.Copy(data, only(keys, earlier))
	return data
}

// only returns the part of data under some keys. No keys stand for all.
func only(keys []string, data secretplan.Data) secretplan.Data {
	part := maps.Clone(data)
	maps.DeleteFunc(part, func(key string, _ []byte) bool { return len(keys) > 0 && !slices.Contains(keys, key) })
	return part
}
