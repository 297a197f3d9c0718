package change

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/workload"
)

// This file judges a first workload. Restoring an old password is as dangerous as writing a wrong one, so where the
// evidence leaves a doubt, it halts.

// trial is a first workload with the readers whose data it tries. Each of them has a copy of the record.
type trial struct {
	*group
	readers []*member
	record  opv1.StagedChange
	policy  Policy
	// first is nil if the workload is gone.
	first *User
	// ended means that it has passed, or cannot show anything.
	ended bool
}

func (g *group) trials() (trials []*trial) {
	for _, m := range g.members {
		if !m.isWritten() || m.order.Staged.First.Name == "" {
			continue
		}
		staged := m.order.Staged
		at := slices.IndexFunc(trials, func(t *trial) bool { return t.record.First.WorkloadRef == staged.First.WorkloadRef })
		if at < 0 {
			at, trials = len(trials), append(trials, &trial{group: g, record: *staged, policy: m.Policy})
			trials[at].first = m.user(staged.First.UID)
		}
		trials[at].readers = append(trials[at].readers, m)
		// The most patient settings count.
		trials[at].policy.Soak = max(trials[at].policy.Soak, m.Policy.Soak)
		trials[at].policy.Timeout = max(trials[at].policy.Timeout, m.Policy.Timeout)
	}
	return trials
}

// setTrial gives the member's staged change the record of a trial.
func (m *member) setTrial(record opv1.StagedChange) {
	record.Waiting, record.Fields = m.order.Staged.Waiting, m.order.Staged.Fields
	m.order.Staged = &record
}

func (t *trial) anyReader(holds func(*member) bool) bool {
	return slices.ContainsFunc(t.readers, holds)
}

func (t *trial) holdsBack(ref opv1.WorkloadRef) bool {
	return t.anyReader(func(m *member) bool { return m.holdsBack(ref) })
}

func (t *trial) blocker() blocker {
	return blocker{t.readers[0].Item.Namespace, workload.Key(t.record.First.WorkloadRef), t.record.IsHalted()}
}

// judge notes what is seen of the first workload, and what follows from it.
func (t *trial) judge() {
	isArgo := t.record.First.Kind == workload.ArgoRollout.Name
	switch {
	case t.anyReader(func(m *member) bool { return m.Paused }):
		t.record.HealthySince = metav1.MicroTime{}
	case isArgo && t.anyReader(func(m *member) bool { return m.ArgoUnlisted }):
	case t.first != nil && t.holdsBack(t.record.First.WorkloadRef):
		// It has yet to restart for a second edit.
	default:
		t.observe()
	}
	for _, m := range t.readers {
		record := t.record
		record.Revision = m.order.Staged.Revision
		if t.ended {
			record = opv1.StagedChange{}
		}
		m.setTrial(record)
	}
}

func (t *trial) observe() {
	r, started := &t.record, !t.record.StartedAt.IsZero()
	restarting := t.anyReader(func(m *member) bool { return slices.Contains(m.status.PendingRollouts, r.First.WorkloadRef) })
	switch {
	case t.first == nil || t.first.Health() == workload.Idle:
		t.observeAbsence()
	case !started && (!t.first.ReplacesPods() || (!restarting && !t.first.Restarted && !t.isMarked())):
		t.ended = true
	case restarting && !started:
		if r.ChosenAt.IsZero() {
			r.ChosenAt = Stamp(t.Now)
		}
		r.Overdue = t.hasPassed(r.ChosenAt.Add(t.policy.Timeout))
	case !started:
		r.StartedAt, r.ProgressAt, r.Overdue = Stamp(t.Now), Stamp(t.Now), false
		t.watch()
	default:
		t.watch()
	}
}

// observeAbsence is for a workload that is gone or has no pods. Removing one that has failed does not make the data right.
func (t *trial) observeAbsence() {
	r := &t.record
	neverHealthy := t.first == nil && !r.StartedAt.IsZero() && r.HealthyGeneration == 0
	switch {
	case t.anyReader((*member).isDue), !r.Failed && !neverHealthy:
		t.ended = true
	case !r.Failed:
		t.halt("it was removed before it became healthy")
	}
}

// isMarked reports whether the first workload still has the mark of a restart that came after all the readers' writes.
func (t *trial) isMarked() bool {
	var last time.Time
	for _, m := range t.readers {
		if written := secretplan.ParseRevision(m.order.Staged.Revision).Time; written.After(last) {
			last = written
		}
	}
	return t.anyReader(func(m *member) bool { return t.first.RolledForSecretSince(m.status.SecretName, last) })
}

// watch is for a workload that has been restarted.
func (t *trial) watch() {
	r, pods := &t.record, t.first.Pods()
	// A copy of the workload from before the restart proves nothing.
	current := t.first.GetGeneration() > r.First.Generation
	switch {
	case current && !t.isMarked():
		t.halt("its restart was reverted, so its pods may have the old data")
		r.TemplateHash = otherRollout
		return
	case current && pods.Observed && t.isHealthy(pods):
		t.soak()
		return
	case !t.first.ReplacesPods() && !r.Failed:
		t.ended = true
		return
	case !pods.Observed && !r.HealthySince.IsZero():
		// It was scaled or edited, and its controller has yet to say what follows.
		return
	case !r.HealthySince.IsZero():
		r.HealthySince, r.ProgressAt = metav1.MicroTime{}, Stamp(t.Now)
	case current && pods.Observed && pods.Replaced() > r.Replaced:
		r.Replaced, r.ProgressAt, r.Failed, r.Cause = pods.Replaced(), Stamp(t.Now), false, ""
	}
	timeout := t.policy.Timeout
	if t.first.Kind == workload.ArgoRollout {
		// Its status does not show how many pods have restarted, so each gets that long.
		timeout *= time.Duration(pods.Wanted)
	}
	if t.hasPassed(r.ProgressAt.Add(timeout)) {
		t.fail(pods, timeout)
	}
}

func (t *trial) isHealthy(pods workload.Pods) bool {
	before := t.record.First.Available
	return pods.Old == 0 && (pods.Missing() == 0 || (before > 0 && pods.Available >= before))
}

func (t *trial) soak() {
	r := &t.record
	r.Failed, r.Cause = false, ""
	if r.HealthySince.Time.Before(Stamp(t.WatchedSince).Time) {
		r.HealthySince, r.HealthyGeneration = Stamp(t.Now), t.first.GetGeneration()
	}
	t.ended = t.hasPassed(r.HealthySince.Add(t.policy.Soak))
	if !t.ended {
		return
	}
	// It proves only the fields that it gets.
	for _, m := range t.readers {
		use, staged := t.first.UseOf(m.status.SecretName), m.order.Staged
		var unproven []opv1.ChangedField
		for _, f := range withKeysNamed(staged.Fields, m) {
			if takes(use, f) && (f.Key != "" || len(use.Keys) == 0) {
				m.order.Proves = append(m.order.Proves, f)
			} else {
				unproven = append(unproven, f)
			}
		}
		staged.Fields = unproven
	}
}

// withKeysNamed spells out a change of any key as those that the workloads take, and one that only those take that take all.
func withKeysNamed(fields []opv1.ChangedField, m *member) (named []opv1.ChangedField) {
	for _, f := range fields {
		if f.Key != "" {
			named = append(named, f)
			continue
		}
		for _, key := range append(keysTaken(m), "*") {
			named = append(named, opv1.ChangedField{Key: key, ItemID: f.ItemID, Field: f.Field})
		}
	}
	return unionOfFields(named, nil)
}

func keysTaken(m *member) (keys []string) {
	for _, u := range m.Users {
		keys = append(keys, u.UseOf(m.status.SecretName).Keys...)
	}
	return keys
}

func (t *trial) halt(cause string) {
	t.record.Failed, t.record.Cause, t.record.HealthySince = true, cause, metav1.MicroTime{}
}

func (t *trial) fail(pods workload.Pods, timeout time.Duration) {
	seen := fmt.Sprintf("%d of %d new pods became available in %s", pods.Replaced(), pods.Wanted, shortly(timeout))
	if doubt := t.doubt(pods); doubt != "" {
		t.halt(seen + ", but " + doubt)
		return
	}
	t.halt(seen)
	undoes := !t.anyReader(func(m *member) bool { return !m.Policy.Undoes || !CanUndo(m.status) })
	for _, m := range t.readers {
		m.order.Restore = undoes
	}
}

// doubt returns why the failure may not be the edit's, or "".
func (t *trial) doubt(pods workload.Pods) string {
	r := &t.record
	switch missing := t.othersMissing(r.First.UID); {
	case r.TemplateHash != 0 && r.TemplateHash != templateHash(*t.first, t.readers):
		return "its pod template has changed for another cause too"
	case t.first.CannotCreatePods():
		return "it has the condition ReplicaFailure"
	case pods.Replaced() > 0:
		return "those work with the new data"
	case !pods.Observed || (t.first.Kind == workload.ArgoRollout && pods.Available >= r.First.Available):
		return "its controller has not replaced any"
	case missing > r.OthersMissing:
		return fmt.Sprintf("the workloads with the old data now lack %d pods too, so that may be revoked", missing)
	case r.EarlierEditWorked:
		return "an undo would also take back the edit before, which has worked"
	case t.hasSeveralEdits():
		return "it has got several changes at once"
	}
	return ""
}

// hasSeveralEdits reports whether the first workload's Secrets have unproven data of different items or versions.
func (t *trial) hasSeveralEdits() bool {
	var edits []value
	for _, m := range t.usersOf[t.record.First.UID] {
		if !m.isWritten() {
			continue
		}
		versions := ptr.Deref(m.status.Previous, opv1.PreviousData{}).Edits
		for _, f := range m.order.Staged.Fields {
			edits = append(edits, value{edit: m.editOf(f.ItemID), version: versionIn(versions, f.ItemID)})
		}
	}
	return len(slices.Compact(edits)) > 1
}

// goOn does what is due beside the verdict. mayWrite is false while the group waits for another namespace.
func (t *trial) goOn(mayWrite bool) {
	restores := t.anyReader(func(m *member) bool { return m.order.Restore || m.Paused })
	if t.ended || t.first == nil || restores {
		return
	}
	soaking := !t.record.HealthySince.IsZero()
	var waits, isCorrected bool
	for _, m := range t.usersOf[t.first.GetUID()] {
		waits = waits || m.holdsBack(t.first.Ref())
		isCorrected = isCorrected || (m.isDue() && (t.record.Failed || t.isSameEdit(m)))
	}
	switch {
	case t.holdsBack(t.first.Ref()), !soaking && (waits || (isCorrected && mayWrite)):
		// A second edit is tried on the same workload, so that a second wrong value reaches no second one.
		t.try(*t.first, &t.record)
	case soaking && mayWrite:
		t.rescue(t.first.GetUID())
	}
}

// isSameEdit reports whether a member's pending change is only of 1Password items that are on trial.
func (t *trial) isSameEdit(m *member) bool {
	return !slices.ContainsFunc(m.pending().Fields, func(f opv1.ChangedField) bool {
		return !t.anyReader(func(tried *member) bool {
			return slices.ContainsFunc(tried.order.Staged.Fields, func(other opv1.ChangedField) bool {
				return tried.editOf(other.ItemID) == m.editOf(f.ItemID)
			})
		})
	})
}

// otherRollout is the TemplateHash of a workload that was in the middle of a rollout, or was rolled back.
const otherRollout = -1

// templateHash sums up all that could make a workload's new pods differ, apart from the Secrets of some readers.
func templateHash(u User, readers []*member) int32 {
	marks := u.Marks()
	for _, m := range readers {
		delete(marks, m.status.SecretName)
	}
	return int32(crc32.ChecksumIEEE(fmt.Append(nil, u.TemplateHash(), marks))>>1) | 1
}

// shortly writes 5m in place of 5m0s.
func shortly(d time.Duration) string {
	text := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}
