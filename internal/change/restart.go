package change

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file says which workloads a new revision of one Secret restarts, and when they have to wait.

// Change is a new revision of a Secret.
type Change struct {
	Secret string
	// Before is the item's status as it was.
	Before *opv1.OnePasswordItemStatus
	// Keys are those that it has changed, and Fields where that comes from. Without any, they are not known.
	Keys   []string
	Fields []opv1.ChangedField
	// Restores means that the Secret has its previous data again.
	Restores bool
	// For describes the first workload that it is written for, if one is chosen.
	For string
	// Rolled reports whether a workload has been restarted for the revision in Before.
	Rolled func(workload.Workload) bool
}

// Affects reports whether the pods of a workload that uses the Secret may have other data than it has now.
func (c Change) Affects(w workload.Workload) bool {
	before := c.Before
	waiting, takes := waitingEntry(before.Staged, w.Ref()), w.UseOf(c.Secret).Takes(c.Keys)
	listed := w.Awaits(before) || (before.ArgoRolloutsUnlisted && w.DependsOnArgo())
	behind := waiting != nil || (listed && !c.Rolled(w))
	if !c.Restores || before.Previous == nil {
		return behind || takes
	}
	// One that was scaled or edited while it waited has pods with the data that is taken back, and one that lacks pods may have.
	intact := w.Pods().Missing() == 0 && w.Pods().Old == 0
	if waiting != nil {
		intact = waiting.Generation == w.GetGeneration() && w.Pods().Available >= min(max(waiting.Available, 1), w.Replicas())
	}
	spared := behind && intact && !w.RolledSince(before.Previous.ReplacedAt.Time)
	return (takes && !spared) || slices.Contains(before.Previous.Behind, w.Ref())
}

// Begin lists the workloads that may be restarted in the next status. If the change is staged, they wait for a trial.
func (c Change) Begin(next *opv1.OnePasswordItemStatus, staged bool, users []workload.Workload) {
	affected := slices.DeleteFunc(slices.Clone(users), func(w workload.Workload) bool { return !c.Affects(w) })
	next.Proven = slices.DeleteFunc(slices.Clone(next.Proven), func(f opv1.ChangedField) bool {
		return len(c.Keys) == 0 || c.Restores || f.Key == "*" || slices.Contains(c.Keys, f.Key)
	})
	next.Staged, next.PendingRollouts = nil, nil
	if staged && !c.Restores && c.Before.Staged != nil {
		next.Staged = upgradeStaged(c.Before)
		next.Staged.Fields, next.Staged.Waiting = unionOfFields(next.Staged.Fields, c.fields(next)), nil
	}
	c.Add(next, staged && !c.Restores, affected)
	if next.Staged != nil && next.Staged.First.Name == "" {
		next.Staged.WaitsFor = c.For
	}
}

// Add lists more workloads that need the present revision. Those that are unhealthy never wait, since it may be their fix.
func (c Change) Add(next *opv1.OnePasswordItemStatus, staged bool, workloads []workload.Workload) {
	var now []opv1.WorkloadRef
	for _, w := range workloads {
		isFirst := next.Staged != nil && next.Staged.First.WorkloadRef == w.Ref()
		newlyUnhealthy := IsWaiting(c.Before.Staged, w.Ref())
		switch {
		case !staged, w.Health() == workload.Unhealthy && !isFirst && !newlyUnhealthy:
			now = append(now, w.Ref())
		case next.Staged == nil:
			next.Staged = &opv1.StagedChange{Fields: c.fields(next), Waiting: []opv1.StagedWorkload{entryFor(w, nil)}}
		default:
			next.Staged.Waiting = append(next.Staged.Waiting, entryFor(w, c.Before.Staged))
		}
	}
	next.PendingRollouts = SortedRefs(next.PendingRollouts, now)
}

// fields returns Fields, or what stands for them.
func (c Change) fields(next *opv1.OnePasswordItemStatus) []opv1.ChangedField {
	if len(c.Fields) > 0 {
		return c.Fields
	}
	return UnknownFields(c.Keys, itemIDs(c.edits(next)))
}

func (c Change) edits(next *opv1.OnePasswordItemStatus) []opv1.ItemVersion {
	before := c.versionsBefore(next)
	return slices.DeleteFunc(slices.Clone(next.Items), func(v opv1.ItemVersion) bool { return slices.Contains(before, v) })
}

// versionsBefore counts an edit as new if its undo ends with the change.
func (c Change) versionsBefore(next *opv1.OnePasswordItemStatus) []opv1.ItemVersion {
	ended := slices.DeleteFunc(slices.Clone(c.Before.UndoneEdits), func(e opv1.UndoneEdit) bool {
		return slices.ContainsFunc(next.UndoneEdits, func(stays opv1.UndoneEdit) bool { return Overlap(e, stays) })
	})
	return VersionsBefore(c.Before.Items, ended)
}

// Decision says what the next status means for one of those workloads.
func (c Change) Decision(next *opv1.OnePasswordItemStatus, w workload.Workload) workload.Decision {
	waits, now := IsWaiting(next.Staged, w.Ref()), slices.Contains(next.PendingRollouts, w.Ref())
	switch {
	case waits && c.For == w.Key():
		return workload.Decision{Roll: true, Why: "first"}
	case waits && c.For != "":
		return workload.Decision{Roll: true, Why: "once " + c.For + " has stayed healthy"}
	case waits:
		return workload.Decision{Roll: true, Why: "one first, and the others once that has stayed healthy"}
	case !now && c.Restores:
		return workload.Decision{Why: "its pods have this data"}
	case !now:
		return workload.Decision{Why: "it uses no key that has changed"}
	case next.Staged == nil:
		return workload.Decision{Roll: true, Why: w.Caveat()}
	}
	return workload.Decision{Roll: true, Why: "at once, since it was unhealthy before"}
}

// IsUnproven reports whether a Secret has data that is on trial or waits for one.
func IsUnproven(status *opv1.OnePasswordItemStatus) bool {
	return status.Staged != nil && len(upgradeStaged(status).Fields) > 0
}

// Previous describes an item's previous data after the change, or returns nil. While an earlier change is unproven, that is
// still the data from before that one. keptIn names the Secret that it was saved in, if any.
func (c Change) Previous(next *opv1.OnePasswordItemStatus, keptIn string) *opv1.PreviousData {
	before, previous := c.Before, c.Before.Previous.DeepCopy()
	switch {
	case c.Restores && next.Undone != "":
		return next.Previous
	case keptIn == "", c.Restores:
		return nil
	case previous != nil && IsUnproven(before):
		previous.Keys = union(previous.Keys, c.Keys)
	default:
		previous = &opv1.PreviousData{
			SecretName: keptIn, ReplacedAt: Stamp(secretplan.ParseRevision(next.Revision).Time), Keys: c.Keys,
			Behind: SortedRefs(before.PendingRollouts, WaitingRefs(before.Staged)),
		}
	}
	previous.Fields = unionOfFields(previous.Fields, c.fields(next))
	for _, edit := range c.edits(next) {
		if at := slices.IndexFunc(previous.Edits, func(e opv1.ItemVersion) bool { return e.ItemID == edit.ItemID }); at >= 0 {
			previous.Edits[at] = edit
			continue
		}
		previous.Edits = append(previous.Edits, edit)
		edit.Version = versionIn(c.versionsBefore(next), edit.ItemID)
		previous.From = append(previous.From, edit)
	}
	return previous
}

// union joins two lists of names, either of which may be unknown.
func union(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// entryFor keeps the entry of a workload that has been waiting before.
func entryFor(w workload.Workload, before *opv1.StagedChange) opv1.StagedWorkload {
	if entry := waitingEntry(before, w.Ref()); entry != nil {
		return *entry
	}
	return opv1.StagedWorkload{WorkloadRef: w.Ref(), Generation: w.GetGeneration(), Available: w.Pods().Available}
}

func waitingEntry(stage *opv1.StagedChange, ref opv1.WorkloadRef) *opv1.StagedWorkload {
	if stage != nil {
		if at := slices.IndexFunc(stage.Waiting, func(w opv1.StagedWorkload) bool { return w.WorkloadRef == ref }); at >= 0 {
			return &stage.Waiting[at]
		}
	}
	return nil
}

// WaitingRefs returns the workloads that wait in a staged change, which may be nil.
func WaitingRefs(stage *opv1.StagedChange) (refs []opv1.WorkloadRef) {
	if stage != nil {
		for _, w := range stage.Waiting {
			refs = append(refs, w.WorkloadRef)
		}
	}
	return refs
}

// IsWaiting reports whether a workload waits for the trial of a staged change, which may be nil.
func IsWaiting(stage *opv1.StagedChange, ref opv1.WorkloadRef) bool {
	return waitingEntry(stage, ref) != nil
}

// MustWait reports whether a workload's other Secrets keep it from restarting for one. Its pods would get their unproven
// data, or a mix of two versions of one 1Password item. An undo never waits, since the pods have data that is known to be wrong.
func MustWait(ref opv1.WorkloadRef, restarts *opv1.OnePasswordItemStatus, others []*opv1.OnePasswordItemStatus) bool {
	if restarts.Undone != "" && restarts.Restored {
		return false
	}
	// Where two trials with other settings would each wait for the other's first workload, both go on.
	isFirst := restarts.Staged != nil && restarts.Staged.First.WorkloadRef == ref
	return slices.ContainsFunc(others, func(other *opv1.OnePasswordItemStatus) bool {
		bothAboutToStart := isFirst && other.Staged != nil && other.Staged.First.Name != "" && other.Staged.StartedAt.IsZero()
		return (IsWaiting(other.Staged, ref) && !bothAboutToStart) || WouldMix(restarts, other)
	})
}

// WouldMix reports whether one Secret's last change has written an edit that another waits for a trial with.
func WouldMix(written, other *opv1.OnePasswordItemStatus) bool {
	pending := other.PendingChange
	if pending == nil || pending.DueAt.IsZero() || written.Previous == nil || written.Restored {
		return false
	}
	return slices.ContainsFunc(pending.Fields, func(f opv1.ChangedField) bool {
		return versionIn(written.Previous.Edits, f.ItemID) > versionIn(other.Items, f.ItemID)
	})
}

// StartedBefore reports whether a workload's pods may lack the data of a Secret that has just been created. They could start
// without an optional one. Or they have the data of an earlier Secret, and one of its items was edited since.
func StartedBefore(w workload.Workload, secret *corev1.Secret, items []*onepassword.Item) bool {
	if w.GetCreationTimestamp().After(secret.CreationTimestamp.Time) {
		return false
	}
	// Kubernetes dates objects in whole seconds.
	isNewer := func(item *onepassword.Item) bool { return w.PodsSince().Before(item.UpdatedAt.Truncate(time.Second)) }
	edited, hadSecret := slices.ContainsFunc(items, isNewer), w.RolledForSecretSince(secret.Name, time.Time{})
	if w.UseOf(secret.Name).Optional {
		return edited || !hadSecret
	}
	return edited && (hadSecret || w.Pods().Available > 0)
}
