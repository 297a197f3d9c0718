package change

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

// This file plans for all the readers of each edit at once.

// Reader is a OnePasswordItem with all that its part in a trial depends on.
type Reader struct {
	Item   *opv1.OnePasswordItem
	Policy Policy
	// Source tells the sources of a scope apart.
	Source string
	// TriesFirst means that its namespace is in firstIn.
	TriesFirst bool
	// Paused means that it or its SecretsCluster is suspended, or that its settings are not known.
	Paused bool
	// Unsettled means that its status may be about to change, and Queued that it only waits for its turn.
	Unsettled, Queued bool
	// Users are the workloads that use its Secret. See NeedsUsers.
	Users []User
	// ArgoUnlisted means that Argo Rollouts are missing from them.
	ArgoUnlisted bool
}

// NeedsUsers reports whether the plan depends on the reader's workloads.
func (r Reader) NeedsUsers() bool {
	status := &r.Item.Status
	recovers := status.Undone != "" && status.Previous != nil && status.Previous.UndoneFor != ""
	return status.Staged != nil || recovers || AwaitsTrial(status) || (r.Policy.Staged && status.PendingChange != nil)
}

// transient are the failures with which a pending change can still be written, now or soon.
var transient = []string{
	opv1.ReasonConnectUnavailable, opv1.ReasonWriteFailed, opv1.ReasonRateLimited, opv1.ReasonSourceNotReady,
}

// fails reports whether the reader reports a failure, and not the state of its change.
func (r Reader) fails() bool { return r.Item.Status.Ready().Reason != StateOf(&r.Item.Status).Reason() }

// pending returns the reader's pending change, if that can take part in a trial.
func (r Reader) pending() *opv1.PendingChange {
	status := &r.Item.Status
	if r.Paused || !r.Policy.Staged || (r.fails() && !slices.Contains(transient, status.Ready().Reason)) {
		return nil
	}
	return status.PendingChange
}

// isDue reports whether its pending change only waits for a trial.
func (r Reader) isDue() bool {
	pending := r.pending()
	return pending != nil && !pending.DueAt.IsZero()
}

// ReplaceFirst takes in a newer copy of the reader's first workload, which is empty if that is gone.
func (r *Reader) ReplaceFirst(w workload.Workload) {
	status, user := &r.Item.Status, User{Workload: w}
	if at := slices.IndexFunc(r.Users, func(u User) bool { return u.Ref() == status.Staged.First.WorkloadRef }); at >= 0 {
		user.Rolls, user.Restarted = r.Users[at].Rolls, r.Users[at].Restarted
		r.Users = slices.Delete(r.Users, at, at+1)
	}
	if w.Ref() == status.Staged.First.WorkloadRef && w.GetDeletionTimestamp() == nil && w.DependsOn(status.SecretName) {
		r.Users = append(r.Users, user)
	}
}

// User is a workload that uses a reader's Secret.
type User struct {
	workload.Workload
	// Rolls means that the operator may restart it, and Restarted that it has done so for the Secret's revision.
	Rolls, Restarted bool
}

// IsActive reports whether an item has anything to plan or to share.
func IsActive(status *opv1.OnePasswordItemStatus) bool {
	return StateOf(status) != "" || status.Ready().Reason == opv1.ReasonUndone || AwaitsTrial(status)
}

// Scope is the readers that may depend on each other: those of a namespace, or all of a SecretsCluster with firstIn.
type Scope struct {
	Readers []Reader
	// WatchedSince is when the operator began to watch. No earlier time counts for a soak.
	WatchedSince, Now time.Time
}

// Order is what a reader is to do, for as long as its status is the one that was planned with.
type Order struct {
	// Write lets its pending change or its first data be written. With Proven, its workloads then restart at once.
	Write, Proven bool
	// Restore undoes its last change.
	Restore bool
	// Staged is its next staged change, or nil. Proves and Restart are added to its status.
	Staged  *opv1.StagedChange
	Proves  []opv1.ChangedField
	Restart []opv1.WorkloadRef
	// WaitsFor describes the trial that its pending change waits for, or is written for.
	WaitsFor string
	// NotRecovered means that the workload for which a change was undone fails with the previous data too.
	NotRecovered bool
}

// Judges reports whether the order has a verdict on the first workload of a staged change.
func (o Order) Judges(before *opv1.StagedChange) bool {
	return o.Restore || o.Staged == nil || o.Staged.First != before.First || o.Staged.Failed != before.Failed
}

// ApplyTo changes a status as the order says.
func (o Order) ApplyTo(status *opv1.OnePasswordItemStatus) {
	status.Staged = o.Staged.DeepCopy()
	status.Proven = unionOfFields(status.Proven, o.Proves)
	status.PendingRollouts = SortedRefs(status.PendingRollouts, o.Restart)
	if status.PendingChange != nil && !o.Write {
		status.PendingChange.WaitsFor = o.WaitsFor
	}
	if status.Previous != nil {
		status.Previous.NotRecovered = o.NotRecovered
	}
}

// Plan is the next step for a scope.
type Plan struct {
	// Orders has those that change something, by the index of their readers.
	Orders map[int]Order
	// Again is when the plan changes by time alone, if ever.
	Again time.Time
}

// Decide returns the plan. Its time grows with the number of readers and their workloads.
func Decide(scope Scope) Plan {
	p := &planner{Scope: scope, verdicts: tableOf(scope.Readers, Reader.undos)}
	first, others := newDomain(p, nil), map[string]*domain{}
	var all []*member
	for i := range scope.Readers {
		m := newMember(&scope.Readers[i])
		all = append(all, m)
		if m.TriesFirst {
			first.add(m)
			continue
		}
		if others[m.Item.Namespace] == nil {
			others[m.Item.Namespace] = newDomain(p, first)
		}
		others[m.Item.Namespace].add(m)
	}
	first.plan()
	for _, d := range others {
		d.plan()
	}

	createForFirsts(all)
	plan := Plan{Orders: map[int]Order{}}
	for i, m := range all {
		p.watchRecovery(m)
		if m.hasNews() {
			plan.Orders[i] = m.order
		}
	}
	plan.Again = p.again
	return plan
}

// createForFirsts lets a new item write a Secret that a first workload uses, since the trial could not end without that.
func createForFirsts(all []*member) {
	firsts := map[types.UID]bool{}
	for _, m := range all {
		if m.isWritten() {
			firsts[m.order.Staged.First.UID] = true
		}
	}
	for _, m := range all {
		if AwaitsTrial(m.status) {
			m.order.Write = slices.ContainsFunc(m.Users, func(u User) bool { return firsts[u.GetUID()] })
		}
	}
}

type planner struct {
	Scope
	verdicts VerdictTable
	again    time.Time
}

func (p *planner) lookAgain(at time.Time) { p.again = Earliest(p.again, at) }

// hasPassed reports whether a time has come, and otherwise has the plan made again then.
func (p *planner) hasPassed(deadline time.Time) bool {
	if p.Now.Before(deadline) {
		p.lookAgain(deadline)
		return false
	}
	return true
}

// member is a reader with the order that is being made for it.
type member struct {
	*Reader
	status *opv1.OnePasswordItemStatus
	order  Order
	// group leads to the one member that stands for all which are planned together.
	group *member
}

func newMember(r *Reader) *member {
	m := &member{Reader: r, status: &r.Item.Status}
	m.group, m.order.Staged = m, upgradeStaged(m.status)
	if pending := m.status.PendingChange; pending != nil {
		m.order.WaitsFor = pending.WaitsFor
	}
	return m
}

func (m *member) hasNews() bool {
	o, status := m.order, m.status
	acts := o.Write || o.Restore || len(o.Proves) > 0 || len(o.Restart) > 0
	waitsForOther := status.PendingChange != nil && status.PendingChange.WaitsFor != o.WaitsFor
	recovery := status.Previous != nil && status.Previous.NotRecovered != o.NotRecovered
	return acts || waitsForOther || recovery || !equality.Semantic.DeepEqual(o.Staged, upgradeStaged(status))
}

// isWritten reports whether its Secret has data that not all workloads may restart for yet.
func (m *member) isWritten() bool { return m.order.Staged != nil }

// holdsBack reports whether a workload waits for the trial of that data.
func (m *member) holdsBack(ref opv1.WorkloadRef) bool { return IsWaiting(m.order.Staged, ref) }

func (m *member) user(uid types.UID) *User {
	if at := slices.IndexFunc(m.Users, func(u User) bool { return u.GetUID() == uid }); at >= 0 {
		return &m.Users[at]
	}
	return nil
}

// restart has a workload that was waiting restart now.
func (m *member) restart(ref opv1.WorkloadRef) {
	staged := m.order.Staged
	staged.Waiting = slices.DeleteFunc(staged.Waiting, func(w opv1.StagedWorkload) bool { return w.WorkloadRef == ref })
	m.order.Restart = append(m.order.Restart, ref)
}

// blocker is what a change waits for.
type blocker struct {
	namespace string
	// workload is empty while none is chosen.
	workload string
	failed   bool
}

func (u User) blocker() blocker { return blocker{namespace: u.GetNamespace(), workload: u.Key()} }

// waitFor notes a blocker. A status names no more of another namespace than its name.
func (m *member) waitFor(b blocker) {
	text := b.workload
	if b.namespace != m.Item.Namespace {
		text = fmt.Sprintf("a workload in namespace %q", b.namespace)
	}
	if b.failed {
		text += ", which has failed,"
	}
	if m.isDue() {
		m.order.WaitsFor = text
	}
	if m.isWritten() && m.order.Staged.First.Name == "" {
		m.order.Staged.WaitsFor = text
	}
}

// watchRecovery looks at the workload whose failure has caused an undo.
func (p *planner) watchRecovery(m *member) {
	at := slices.IndexFunc(m.Users, m.wasUndoneFor)
	if at < 0 || m.status.Undone == "" || m.status.LastChangeTime == nil {
		return
	}
	w, deadline := m.Users[at], m.status.LastChangeTime.Add(m.Policy.Timeout)
	if w.Kind == workload.ArgoRollout {
		p.lookAgain(p.Now.Add(m.Policy.Timeout / 5))
	}
	if w.Pods().Old != 0 || w.Health() == workload.Unhealthy {
		m.order.NotRecovered = p.hasPassed(deadline)
	}
}

// upgradeStaged returns a copy of a status's staged change, as this release would have stored it.
func upgradeStaged(status *opv1.OnePasswordItemStatus) *opv1.StagedChange {
	staged := status.Staged.DeepCopy()
	if staged == nil || staged.First.Name == "" || staged.Revision != "" {
		return staged
	}
	keys := slices.DeleteFunc(staged.Keys, func(key string) bool { return key == "*" })
	staged.Fields, staged.Keys = UnknownFields(keys, nil), nil
	staged.Revision, staged.ProgressAt = status.Revision, staged.StartedAt
	return staged
}

// SortedRefs joins lists of workloads.
func SortedRefs(lists ...[]opv1.WorkloadRef) []opv1.WorkloadRef {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b opv1.WorkloadRef) int { return cmp.Compare(workload.Key(a), workload.Key(b)) })
	return slices.Compact(all)
}

// Earliest returns the earlier of two times, of which the zero value stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Stamp returns a time as a status stores it.
func Stamp(t time.Time) metav1.MicroTime { return metav1.NewMicroTime(t.Truncate(time.Microsecond)) }
