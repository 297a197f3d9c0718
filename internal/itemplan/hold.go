package itemplan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file keeps and repairs a Secret's data while a delay, a window or a trial holds a change back.

// outagePause is how often a change that is due is looked at while Connect does not answer.
const outagePause = 15 * time.Second

// holdBack returns the plan for a change that is not to be written yet.
func (p *planner) holdBack(o *offer, in secretplan.Input, d secretplan.Decision) (Plan, bool) {
	if !d.Changed || in.Written == nil || !p.isEdit(o, in) || !o.policy.Holds() && !o.policy.Staged {
		return Plan{}, false
	}
	pending := p.pendingChange(o, in)
	inTime := o.policy.Due(pending.Since.Time, p.Now).Equal(p.Now)
	// Only a read that began after the delay shows that the items have stayed unchanged, and in an outage nothing does.
	reread := !p.ReadAfter.Time.Before(pending.Since.Add(o.policy.Delay))
	confirmed := o.policy.Delay == 0 || !pending.DueAt.IsZero() || (reread && o.reading.Stale == nil)
	switch due := pending.Refreshed || (inTime && confirmed); {
	case due && (p.isOrdered(pending) || !o.policy.Staged):
		return Plan{}, false
	case !due:
		pending.DueAt, pending.WaitsFor = metav1.MicroTime{}, ""
	case pending.DueAt.IsZero():
		pending.DueAt = change.Stamp(p.Now)
	}

	record := in.Last
	record.SpecHash, record.Undone, record.UndoneEdits = o.Record.SpecHash, o.Record.Undone, o.Record.UndoneEdits
	plan := p.keep(record, in.Written, o.key, p.knownExpiry())
	if plan.Failure != nil {
		return plan, true
	}
	plan.Status.PendingChange = pending
	if inTime && pending.DueAt.IsZero() {
		plan.Reread, plan.Again = !reread, outagePause
	}
	return plan, true
}

// awaitTrial fails a first sync whose data has an edit that is on trial, since no undo could take that back.
func (p *planner) awaitTrial(o *offer, in secretplan.Input) error {
	onTrial := p.Verdicts[o.Record.Source].OnTrial
	ordered := p.Order != nil && p.Order.Write
	if len(onTrial) == 0 || p.hasWrittenBefore(in) || ordered || o.reading.Terms.Refreshing {
		return nil
	}
	if len(p.newlyUndone(o, in.Last, change.Verdicts{Undone: onTrial}, nil, nil)) == 0 {
		return nil
	}
	return failure.New(opv1.ReasonTrialPending, "the last edit in 1Password is being tried on another item's workload, or "+
		"waits for that, and the Secret is written once it has passed; skip the wait with: %s",
		failure.RefreshCommand("opi", p.item))
}

// isOrdered reports whether the plan for the edit's readers lets this very change be written.
func (p *planner) isOrdered(pending *opv1.PendingChange) bool {
	planned := p.item.Status.PendingChange
	return p.Order != nil && p.Order.Write && planned != nil && planned.DataDigest == pending.DataDigest
}

// isEdit reports whether new data comes from an edit in 1Password. A first sync and a change of the spec are not
// edits, and neither is what only a refresh can bring: another item, or an older version.
func (p *planner) isEdit(o *offer, in secretplan.Input) bool {
	terms := o.reading.Terms
	isOther := slices.ContainsFunc(o.Inputs.Items, func(item *onepassword.Item) bool { return !in.Last.Holds(item) })
	if p.item.WritePolicy() == opv1.WritePolicyCreateOnce || terms.AcceptOlder || (terms.Refreshing && isOther) {
		return false
	}
	return p.hasWrittenBefore(in) && sameSpec(in.Last, o.Record)
}

// hasWrittenBefore also holds for an item that was restored without its status.
func (p *planner) hasWrittenBefore(in secretplan.Input) bool {
	if p.item.Status.Revision != "" {
		return true
	}
	return in.Current != nil && secretplan.HasRecordOf(p.item, in.Current) &&
		!secretplan.IsHandedOver(p.item, &in.Current.ObjectMeta)
}

// pendingChange returns an offer as a pending change. Its delay starts again only if its data changes.
func (p *planner) pendingChange(o *offer, in secretplan.Input) *opv1.PendingChange {
	pending := &opv1.PendingChange{Items: o.Record.Versions, DataDigest: o.Record.Digest, Since: change.Stamp(p.Now)}
	pending.Fields = change.FieldsOf(in.Written, o.Content.Data, p.editedBefore(o, in.Last))
	if before := p.item.Status.PendingChange; before != nil {
		pending.WaitsFor = before.WaitsFor
		newKey := !in.Last.HasKey(o.key) && slices.Equal(before.Items, pending.Items)
		if before.DataDigest == pending.DataDigest || newKey {
			pending.Since, pending.DueAt, pending.Refreshed = before.Since, before.DueAt, before.Refreshed
		}
	}
	pending.Refreshed = pending.Refreshed || o.reading.Terms.Refreshing
	return pending
}

// editedBefore returns the items that a change comes from. An undo by 3d079cc does not say which.
func (p *planner) editedBefore(o *offer, last secretplan.Record) []*onepassword.Item {
	if edited := editedSince(last, o.Inputs.Items); len(edited) > 0 {
		return edited
	}
	if last.Undone == "" && p.item.Status.PendingChange == nil {
		return nil
	}
	return o.Inputs.Items
}

// lastData returns the data of the last write, from the Secret or else from saved data. It is nil if that is lost.
func (p *planner) lastData(last secretplan.Record, current *corev1.Secret, key secretplan.Key) (secretplan.Data, error) {
	if last.Revision.Count == 0 || key.Matches(dataOf(p.item, current), last.Digest) {
		return last.DataIn(p.item, current, key), nil
	}
	kept, err := p.load(roleCurrent)
	if kept != nil && kept.Revision == last.Revision.String() {
		return kept.data, nil
	}
	if last.Undone != "" && err == nil {
		kept, err = p.load(rolePrevious)
		if kept.precedes(last) && (key.Matches(kept.data, last.Digest) || (!last.HasKey(key) && kept.isRestoredBy(last))) {
			return kept.data, nil
		}
	}
	return last.DataIn(p.item, current, key), err
}

func dataOf(item *opv1.OnePasswordItem, secret *corev1.Secret) secretplan.Data {
	if secret == nil {
		return nil
	}
	return secretplan.OwnData(item, secret)
}

// keep gives the Secret data that it has had, under a record.
func (p *planner) keep(record secretplan.Record, data secretplan.Data, key secretplan.Key, expiry render.Expiry) Plan {
	current, err := p.current()
	metadata, metadataErr := p.wantedMetadata()
	if err := cmp.Or(err, metadataErr); err != nil {
		return failed(err)
	}
	record.Digest, record.DigestKey = key.Digest(data), key.ID
	desired := secretplan.Desired{
		Inputs: &render.Inputs{}, Type: cmp.Or(corev1.SecretType(p.item.Type), corev1.SecretTypeOpaque), Metadata: metadata,
		Content: render.Result{Data: data}, Record: record, Kept: true,
	}
	if current != nil {
		desired.Type = current.Type
	}
	in, err := p.claim(desired, key)
	if err != nil {
		return failed(err)
	}
	decision, err := secretplan.Decide(in)
	if err != nil {
		return failed(err)
	}
	return p.carryOut(in, decision, expiry)
}
