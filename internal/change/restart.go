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

// Change is a new revision of a Secret.
type Change struct {
	Secret string
	// Before is the item's status as it was.
	Before *opv1.OnePasswordItemStatus
	// Keys are those that it has changed. Without any, they are not known.
	Keys []string
	// Restores means that the Secret has its previous data again.
	Restores bool
	// Rolled reports whether a workload has been restarted for the revision in Before.
	Rolled func(workload.Workload) bool
}

// Affects reports whether the pods of a workload that uses the Secret may have other data than it has now.
func (c Change) Affects(w workload.Workload) bool {
	waiting, takes := waitingEntry(c.Before.Staged, w.Ref()), w.UseOf(c.Secret).Takes(c.Keys)
	behind := waiting != nil || ((w.Awaits(c.Before) || (c.Before.ArgoRolloutsUnlisted && w.DependsOnArgo())) && !c.Rolled(w))
	if !c.Restores || c.Before.Previous == nil {
		return behind || takes
	}
	// One that was scaled or edited while it waited has pods with the data that is taken back, and one that lacks pods may have.
	spared := behind && (w.Health() == workload.Healthy || w.Health() == workload.Idle) &&
		!w.RolledSince(c.Before.Previous.ReplacedAt.Time) && (waiting == nil || waiting.Generation == w.GetGeneration())
	return (takes && !spared) || slices.Contains(c.Before.Previous.Behind, w.Ref())
}

// Previous describes an item's previous data after the change, or returns nil. While an earlier change is unproven, that is
// still the data from before that one. keptIn names the Secret that it was saved in, if any.
func (c Change) Previous(item *opv1.OnePasswordItem, next *opv1.OnePasswordItemStatus, keptIn string) *opv1.PreviousData {
	previous := c.Before.Previous.DeepCopy()
	switch {
	case next.Undone != "":
		if previous != nil && c.Before.Staged != nil && !UndoRequested(item, c.Before) {
			previous.UndoneFor = workload.Key(c.Before.Staged.First.WorkloadRef)
		}
		return previous
	case keptIn == "", c.Restores:
		return nil
	case previous != nil && c.Before.Staged != nil:
		previous.Keys = union(previous.Keys, c.Keys)
	default:
		previous = &opv1.PreviousData{
			SecretName: keptIn, ReplacedAt: stamp(secretplan.ParseRevision(next.Revision).Time),
			Keys: c.Keys, Behind: c.Before.PendingRollouts,
		}
	}
	earlier := previous.Edits
	previous.Edits = slices.DeleteFunc(slices.Clone(next.Items), func(v opv1.ItemVersion) bool {
		return slices.Contains(c.Before.Items, v) && !slices.ContainsFunc(earlier, func(e opv1.ItemVersion) bool { return e.ItemID == v.ItemID })
	})
	return previous
}

// union joins two lists of keys, either of which may be unknown.
func union(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func waitingEntry(stage *opv1.StagedChange, ref opv1.WorkloadRef) *opv1.StagedWorkload {
	if stage != nil {
		if at := slices.IndexFunc(stage.Waiting, func(w opv1.StagedWorkload) bool { return w.WorkloadRef == ref }); at >= 0 {
			return &stage.Waiting[at]
		}
	}
	return nil
}

// IsWaiting reports whether a workload waits for the first one of a staged change, which may be nil.
func IsWaiting(stage *opv1.StagedChange, ref opv1.WorkloadRef) bool {
	return waitingEntry(stage, ref) != nil
}

// MustWait reports whether a staged change of one of its Secrets keeps a workload from restarting for any other, since
// its pods would get the unproven data too. The exception is a first workload that those changes wait for in turn.
func MustWait(ref opv1.WorkloadRef, stages []*opv1.StagedChange) bool {
	var dependsOnIt func(stage *opv1.StagedChange, seen map[*opv1.StagedChange]bool) bool
	dependsOnIt = func(stage *opv1.StagedChange, seen map[*opv1.StagedChange]bool) bool {
		if seen[stage] || !stage.StartedAt.IsZero() {
			return false
		}
		seen[stage] = true
		return stage.First.WorkloadRef == ref || slices.ContainsFunc(stages, func(other *opv1.StagedChange) bool {
			return IsWaiting(other, stage.First.WorkloadRef) && dependsOnIt(other, seen)
		})
	}
	return slices.ContainsFunc(stages, func(stage *opv1.StagedChange) bool {
		return IsWaiting(stage, ref) && !dependsOnIt(stage, map[*opv1.StagedChange]bool{})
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
	return edited && (hadSecret || w.Available() > 0)
}
