package item

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/secretscluster/operator/internal/watcher"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file keeps and repairs a Secret's data while that differs from 1Password on purpose: a change is held back, or
// was undone.

// holdBack returns an outcome if the decision is not to be carried out yet. stale means that Connect does not answer.
func (j *job) holdBack(ctx context.Context, desired secretplan.Desired, d secretplan.Decision, policy change.Policy, stale bool) *outcome {
	item, status, last := j.item, &j.item.Status, secretplan.LastRecord(j.item, j.store.observed)
	if desired.Frozen || secretplan.IsRefreshing(item) || item.WritePolicy() == opv1.WritePolicyCreateOnce {
		return nil
	}
	offer := change.Offer{
		Versions: d.Record.Versions, Digest: desired.Digest, NewKey: j.store.newKey,
		SameSpec: status.SpecHash == 0 || status.SpecHash == j.specHash,
	}
	if offer.WasUndone(last) {
		record := d.Record
		record.Revision, record.Keys, record.Digest, record.Undone = last.Revision, last.Keys, last.Digest, offer.Digest
		return j.repair(ctx, record)
	}
	if !d.Changed || !offer.SameSpec || status.Revision == "" {
		return nil
	}
	now := time.Now()
	pending := offer.Pending(status.PendingChange, now)
	step := change.Next(change.Situation{Policy: policy, Item: item, Status: &opv1.OnePasswordItemStatus{PendingChange: pending}, Now: now})
	if step.Write && policy.Delay == 0 {
		return nil
	}
	// Only a read that began after the delay shows that the items have stayed unchanged, and in an outage nothing does.
	confirmed := !j.state.refresh.after.Time.Before(pending.Since.Add(policy.Delay))
	if step.Write && confirmed && !stale {
		return nil
	}
	result := j.repair(ctx, last)
	if result == nil {
		return nil
	}
	if result.pending = pending; step.Write && !confirmed {
		j.state.refresh.after, result.requeueAfter = watcher.Now(), time.Millisecond
	} else if step.Write {
		result.requeueAfter = cmp.Or(result.requeueAfter, j.Grace)
	}
	return result
}

// repair gives the Secret the data of its last write. Where that is lost, it returns nil, unless a change was undone.
func (j *job) repair(ctx context.Context, record secretplan.Record) *outcome {
	data, found, err := j.lastData(ctx, record)
	switch {
	case err != nil:
		return &outcome{err: err}
	case !found && record.Undone == "":
		return nil
	case !found:
		return &outcome{err: failure.New(opv1.ReasonUndone, "the last change was undone, but Secret %q was edited or deleted, and so was its previous data; "+
			"correct the value in 1Password, or write the one that was undone with: %s", j.item.SecretName(), failure.RefreshCommand("opi", j.item))}
	}
	if j.store.digest != nil {
		record.Digest = j.store.digest(data)
	}
	if held := j.state.secret.held; held == nil || held.revision != record.Revision {
		j.state.secret.held = j.heldBytes.hold(record.Revision, data)
	}
	return new(j.keep(ctx, record, data))
}

func (j *job) lastData(ctx context.Context, record secretplan.Record) (_ map[string][]byte, found bool, _ error) {
	in := j.store.input(j.store.observed)
	intact := in.HoldsLastWrite()
	if held := j.state.secret.held; held != nil && held.revision == record.Revision {
		return held.data, true, nil
	}
	if record.Undone != "" && (!intact || in.NewKey) {
		previous, err := j.store.readPrevious(ctx)
		if err != nil {
			return nil, false, err
		}
		if secretplan.Precedes(previous, record) {
			return previous.Data, true, nil
		}
	}
	if !intact {
		return nil, false, nil
	}
	return secretplan.OwnData(j.item, in.Current), true, nil
}

// keep writes data that the Secret has had, under a record.
func (j *job) keep(ctx context.Context, record secretplan.Record, data map[string][]byte) outcome {
	store := j.store
	current, err := store.current(ctx)
	metadata, metadataErr := secretplan.WantedMetadata(j.item, j.Settings.Propagate)
	if err := cmp.Or(err, metadataErr); err != nil {
		return outcome{err: err}
	}
	secretType := cmp.Or(corev1.SecretType(j.item.Type), corev1.SecretTypeOpaque)
	if current != nil {
		secretType = current.Type
	}
	desired := secretplan.Keep(record, data, secretType, metadata)
	decision, err := store.decide(ctx, desired, j.available.Available, false)
	if err != nil {
		return outcome{err: err}
	}
	return store.carryOut(ctx, decision, store.desiredHash(desired), nil)
}

// keepUndone repairs the data that an undo has restored, after a sync that did not get as far as the Secret.
func (j *job) keepUndone(ctx context.Context, failed outcome) outcome {
	if failed.record != nil || j.item.Status.Undone == "" || j.item.WritePolicy() == opv1.WritePolicyCreateOnce ||
		j.store.wrote || j.store.isAsVerified(ctx) || j.Policy.Suspended(ctx, j.item) {
		return failed
	}
	last, err := j.store.knownRecord(ctx, true)
	if err != nil || last.Undone == "" {
		return failed
	}
	repaired := j.repair(ctx, last)
	if repaired.err == nil || errors.Is(failed.err, failure.ErrPending) {
		repaired.err = failed.err
	}
	repaired.requeueAfter = cmp.Or(repaired.requeueAfter, failed.requeueAfter)
	return *repaired
}

// heldData is a copy of the data that a Secret is to keep.
type heldData struct {
	revision secretplan.Revision
	data     map[string][]byte
}

// heldBytes bounds the memory of all such copies.
type heldBytes struct{ atomic.Int64 }

const maxHeldEach, maxHeld, keyOverhead = 64 << 10, 16 << 20, 128

// hold returns a copy to keep, or nil if there is no room.
func (h *heldBytes) hold(revision secretplan.Revision, data map[string][]byte) *heldData {
	var size int64
	for key, value := range data {
		size += int64(keyOverhead + len(key) + len(value))
	}
	if size > maxHeldEach || h.Load()+size > maxHeld {
		return nil
	}
	held := &heldData{revision, data}
	h.Add(size)
	runtime.AddCleanup(held, func(size int64) { h.Add(-size) }, size)
	return held
}
