package itemplan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file keeps and repairs a Secret's data while a delay or a window holds a change back.

// outagePause is how often a change that is due is looked at while Connect does not answer.
const outagePause = 15 * time.Second

// holdBack returns the plan for a decision that is not to be carried out, or not yet.
func (p *planner) holdBack(o *offer, in secretplan.Input, d secretplan.Decision) (Plan, bool) {
	if o.Frozen || o.reading.Terms.Refreshing || p.item.WritePolicy() == opv1.WritePolicyCreateOnce {
		return Plan{}, false
	}
	if p.offersUndoneData(o, in.Last) {
		return p.stayUndone(o, in), true
	}
	if !d.Changed || !p.isEdit(o, in) || in.Written == nil {
		return Plan{}, false
	}
	pending := p.pendingChange(o, in.Last)
	due := o.policy.Due(pending.Since.Time, p.Now).Equal(p.Now)
	// Only a read that began after the delay shows that the items have stayed unchanged, and in an outage nothing does.
	reread := !p.ReadAfter.Time.Before(pending.Since.Add(o.policy.Delay))
	if due && (o.policy.Delay == 0 || (reread && o.reading.Stale == nil)) {
		return Plan{}, false
	}

	record := in.Last
	record.SpecHash = o.Record.SpecHash
	plan := p.keep(record, in.Written, o.key, p.knownExpiry())
	if plan.Failure != nil {
		return plan, true
	}
	plan.Status.PendingChange = pending
	p.saveCurrent(&plan, o.policy)
	if due {
		plan.Reread, plan.Again = !reread, outagePause
	}
	return plan, true
}

// isEdit reports whether new data comes from 1Password alone, as opposed to a first sync or a change of the spec.
func (p *planner) isEdit(o *offer, in secretplan.Input) bool {
	return p.hasWrittenBefore(in) && (in.Last.SpecHash == 0 || in.Last.SpecHash == o.Record.SpecHash)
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
func (p *planner) pendingChange(o *offer, last secretplan.Record) *opv1.PendingChange {
	pending := &opv1.PendingChange{
		Items: o.Record.Versions, DataDigest: o.Record.Digest, Since: metav1.NewMicroTime(p.Now.Truncate(time.Microsecond)),
	}
	before := p.item.Status.PendingChange
	if before == nil {
		return pending
	}
	if before.DataDigest == pending.DataDigest || (!last.HasKey(o.key) && slices.Equal(before.Items, pending.Items)) {
		pending.Since = before.Since
	}
	return pending
}

// lastData returns the data of the last write, from the Secret or else from saved data. It is nil if that is lost.
func (p *planner) lastData(last secretplan.Record, current *corev1.Secret, key secretplan.Key) (secretplan.Data, error) {
	if last.Revision.Count == 0 || key.Matches(dataOf(p.item, current), last.Digest) {
		return last.DataIn(p.item, current, key), nil
	}
	role := roleCurrent
	if last.Undone != "" {
		role = rolePrevious
	}
	kept, err := p.load(role)
	if kept != nil && (kept.precedes(last) || (role == roleCurrent && kept.Revision == last.Revision.String())) {
		return kept.data, nil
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
	metadata, metadataErr := secretplan.WantedMetadata(p.item, p.Settings.Propagate)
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
