package change

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/workload"
)

// This file chooses the first workload for the readers of an edit, and lets the others follow.

// group is the readers that have one trial at a time.
type group struct {
	*domain
	members []*member
	// usersOf has the members whose Secrets each workload uses.
	usersOf map[types.UID][]*member
	// began and changed are the times of its oldest and newest change.
	began, changed time.Time
}

func (g *group) add(m *member) {
	g.members = append(g.members, m)
	for _, u := range m.Users {
		g.usersOf[u.GetUID()] = append(g.usersOf[u.GetUID()], m)
	}
	g.began = Earliest(g.began, m.changedAt())
	if m.changedAt().After(g.changed) {
		g.changed = m.changedAt()
	}
}

func (g *group) plan() {
	trials := g.trials()
	for _, t := range trials {
		t.judge()
	}
	outer, waitsOutside := g.openOutside()
	switch settled := g.isSettled(); {
	case len(trials) > 0:
		g.waitFor(trials[0].blocker())
		if settled {
			trials[0].goOn(!waitsOutside)
		}
	case waitsOutside:
		g.waitFor(outer)
	case settled:
		g.choose()
	case g.members[0].TriesFirst:
		g.keepOpen(blocker{namespace: g.members[0].Item.Namespace})
	}
}

func (g *group) waitFor(b blocker) {
	for _, m := range g.members {
		m.waitFor(b)
	}
	g.keepOpen(b)
}

// edits returns those of all members, in their order.
func (g *group) edits() (edits []edit) {
	for _, m := range g.members {
		edits = append(edits, m.edits()...)
	}
	return edits
}

func (g *group) keepOpen(b blocker) {
	for _, e := range g.edits() {
		g.open[e] = b
	}
}

// openOutside returns the trial in firstIn that the group has to wait for, if there is one.
func (g *group) openOutside() (blocker, bool) {
	if g.outer == nil {
		return blocker{}, false
	}
	for _, e := range g.edits() {
		if b, isOpen := g.outer.open[e]; isOpen {
			return b, true
		}
	}
	return blocker{}, false
}

// The wait for a reader to see an edit is bounded, since it may be stuck.
const maxUnsettled, maxQueued = 30 * time.Second, 10 * time.Minute

// isSettled reports whether all readers of the group's edits have taken them in.
func (g *group) isSettled() bool {
	waited := min(g.Now.Sub(g.changed), g.Now.Sub(g.WatchedSince))
	for _, e := range g.edits() {
		for d := g.domain; d != nil; d = d.outer {
			queued, unsettled := d.unsettled[e]
			if unsettled && (waited < maxUnsettled || (queued && waited < maxQueued)) {
				g.lookAgain(g.Now.Add(min(max(waited/10, 20*time.Millisecond), 2*time.Second)))
				return false
			}
		}
	}
	return true
}

// canTry reports whether restarting a workload would show something new about a member's change. pending may be nil.
func (d *domain) canTry(m *member, u User, pending *opv1.PendingChange) bool {
	// One that is unhealthy would fail for a cause of its own.
	if !u.Rolls || !u.ReplacesPods() || u.Health() == workload.Unhealthy {
		return false
	}
	use := u.UseOf(m.status.SecretName)
	if pending != nil && slices.ContainsFunc(pending.Fields, func(f opv1.ChangedField) bool {
		return takes(use, f) && !d.isProven(m.valueOf(f, pending.Items))
	}) {
		return true
	}
	return m.holdsBack(u.Ref()) && slices.ContainsFunc(m.order.Staged.Fields, func(f opv1.ChangedField) bool {
		return takes(use, f) && !d.isProven(m.writtenValue(f))
	})
}

func takes(use workload.Use, f opv1.ChangedField) bool {
	return f.Key == "" || use.Takes([]string{f.Key})
}

// candidate is a workload that could go first, with the reader whose change it would try.
type candidate struct {
	User
	reader *member
}

// candidates returns them all, or only one that has to go first: the one that Secrets were written for, or the one whose
// failure caused the last undo, since part of that edit may be back.
func (g *group) candidates() (all []candidate) {
	for _, m := range g.members {
		var due *opv1.PendingChange
		if m.isDue() {
			due = m.pending()
		}
		for _, u := range m.Users {
			comesBack := g.isRecovering(u) || (m.wasUndoneFor(u) && g.triesOtherChange(m, u))
			if !g.canTry(m, u, due) && !comesBack {
				continue
			}
			if m.wasUndoneFor(u) || (m.isWritten() && m.order.Staged.WaitsFor == u.Key()) {
				return []candidate{{u, m}}
			}
			all = append(all, candidate{u, m})
		}
	}
	return all
}

func (m *member) wasUndoneFor(u User) bool {
	return m.status.Previous != nil && m.status.Previous.UndoneFor == u.Key()
}

// isRecovering reports whether a workload is unhealthy just after its failure has caused an undo, of any of its Secrets.
func (d *domain) isRecovering(u User) bool {
	return u.Rolls && u.Health() == workload.Unhealthy && !d.hasPassed(d.recoversBy[u.blocker()])
}

// otherChange returns the member of another group whose unproven data a workload would start with, or nil. A workload that
// is halted on that data would never finish with it, and m's change may be its fix, so that does not count.
func (d *domain) otherChange(m *member, u User) *member {
	other := d.exposed[u.GetUID()]
	if other == nil || other.root() == m.root() || other.isHaltedOn(u) {
		return nil
	}
	return other
}

// triesOtherChange reports whether a workload is the first one for such data.
func (d *domain) triesOtherChange(m *member, u User) bool {
	other := d.otherChange(m, u)
	return other != nil && other.isTriedOn(u)
}

// isHaltedOn reports whether a workload has failed with the member's change, and keeps that.
func (m *member) isHaltedOn(u User) bool {
	return m.isTriedOn(u) && m.order.Staged.Failed && !m.order.Restore
}

func (m *member) isTriedOn(u User) bool {
	return m.isWritten() && m.order.Staged.First.WorkloadRef == u.Ref()
}

// choose begins the next trial. Without a workload that could show anything, all go on.
func (g *group) choose() {
	var best, busy *User
	for _, c := range g.candidates() {
		if g.isRecovering(c.User) || g.isBusy(c.reader, c.User) {
			busy = cmp.Or(busy, &c.User)
		} else if best == nil || g.compare(c.User, *best) < 0 {
			best = &c.User
		}
	}
	switch {
	case best != nil:
		g.waitFor(best.blocker())
		g.try(*best, nil)
	case busy != nil:
		g.waitFor(busy.blocker())
	default:
		g.release()
	}
}

// isBusy reports whether a workload has to finish with another change, so that a failure can have only one cause.
func (g *group) isBusy(m *member, u User) bool {
	if m.Paused || g.otherChange(m, u) != nil {
		return true
	}
	restarts := g.restarting[u.GetUID()]
	if restarts != nil && g.waitsForGroup(restarts, u) {
		return false
	}
	// The operator's last restart of it may never end, so the wait is bounded.
	rolling := u.Pods().Old > 0 && u.RolledSince(g.began.Add(-m.Policy.Timeout))
	return (rolling || restarts != nil) && !g.hasPassed(m.changedAt().Add(m.Policy.Timeout))
}

// waitsForGroup reports whether a workload's restart for some reader is itself held back by one of the group's Secrets.
func (g *group) waitsForGroup(restarts *member, u User) bool {
	return slices.ContainsFunc(g.usersOf[u.GetUID()], func(m *member) bool {
		return m.holdsBack(u.Ref()) || WouldMix(restarts.status, m.status)
	})
}

// compare puts the best first workload first. That keeps its old pods while a new one fails.
func (g *group) compare(a, b User) int {
	rank := func(u User) []int32 {
		unless := func(holds bool) int32 { return map[bool]int32{false: 1}[holds] }
		unwritten := slices.ContainsFunc(g.usersOf[u.GetUID()], (*member).isDue)
		return []int32{
			unless(u.Pods().Old == 0), unless(u.IsCanary()), unless(u.KeepsOldPods()), unless(!unwritten),
			unless(u.Health() == workload.Healthy), unless(u.Kind != workload.ArgoRollout), u.Replicas(),
		}
	}
	return cmp.Or(slices.Compare(rank(a), rank(b)),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.Key(), b.Key()))
}

// writeFor has the Secrets written that a workload uses, and reports whether there were any.
func (g *group) writeFor(u User) (writes bool) {
	for _, m := range g.usersOf[u.GetUID()] {
		if !m.isDue() {
			continue
		}
		m.order.Write, writes = true, true
		for _, other := range m.Users {
			g.exposed[other.GetUID()] = cmp.Or(g.exposed[other.GetUID()], m)
		}
	}
	return writes
}

// try has the Secrets of a first workload written, and once they are, restarts it. earlier is its trial of other data.
func (g *group) try(u User, earlier *opv1.StagedChange) {
	if g.writeFor(u) {
		return
	}
	var members []*member
	for _, m := range g.usersOf[u.GetUID()] {
		if m.holdsBack(u.Ref()) || m.isTriedOn(u) {
			members = append(members, m)
		}
	}
	start := opv1.StagedChange{
		First: entryFor(u.Workload, nil), ChosenAt: Stamp(g.Now), TemplateHash: templateHash(u, members),
		OthersMissing: g.othersMissing(u.GetUID()),
	}
	if earlier != nil {
		start.First.Available, start.OthersMissing = earlier.First.Available, earlier.OthersMissing
		start.TemplateHash = earlier.TemplateHash
		start.EarlierEditWorked = earlier.EarlierEditWorked || earlier.Replaced > 0 || earlier.HealthyGeneration > 0
	} else if u.Pods().Old > 0 || !u.Pods().Observed {
		start.TemplateHash = otherRollout
	}
	for _, m := range members {
		start.Revision = m.order.Staged.Revision
		if m.holdsBack(u.Ref()) {
			start.Revision = m.status.Revision
			m.restart(u.Ref())
		}
		m.setTrial(start)
	}
}

// othersMissing counts the pods that the workloads with the old data lack.
func (g *group) othersMissing(first types.UID) (missing int32) {
	counted := map[types.UID]bool{first: true}
	for _, m := range g.members {
		for _, u := range m.Users {
			if !counted[u.GetUID()] && (!m.isWritten() || !u.HasRolledFor(m.status)) {
				counted[u.GetUID()], missing = true, missing+u.Pods().Missing()
			}
		}
	}
	return missing
}

// rescue restarts the waiting workloads that have become unhealthy, since the change may be their fix.
func (g *group) rescue(first types.UID) {
	for _, m := range g.members {
		for _, u := range m.Users {
			if !u.Rolls || u.GetUID() == first || u.Health() != workload.Unhealthy || g.writeFor(u) {
				continue
			}
			if m.holdsBack(u.Ref()) {
				m.restart(u.Ref())
			}
		}
	}
}

// release lets every reader write and restart.
func (g *group) release() {
	for _, m := range g.members {
		switch {
		case m.Paused:
		case m.isDue():
			m.order.Write, m.order.Proven = true, true
		default:
			m.order.Restart = append(m.order.Restart, WaitingRefs(m.order.Staged)...)
			m.order.Staged = nil
		}
	}
}
