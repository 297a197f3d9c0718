package change

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

// This file finds the readers that share a trial, and what is known of their edits.

// edit names a 1Password item through a source. A change of the spec has the reader's UID instead.
type edit struct{ source, item string }

func (m *member) editOf(itemID string) edit {
	return edit{m.Source, cmp.Or(itemID, string(m.Item.UID))}
}

// value names what a field has in one version of its item. Where the field is not known, the key stands for it.
type value struct {
	edit
	field, key string
	version    int64
}

func (m *member) valueOf(f opv1.ChangedField, versions []opv1.ItemVersion) value {
	v := value{edit: m.editOf(f.ItemID), field: f.Field, version: versionIn(versions, f.ItemID)}
	if f.Field == "" {
		v.key = f.Key
	}
	return v
}

// writtenValue returns the value that the Secret has for a field. A pending change that leaves it alone has it too.
func (m *member) writtenValue(f opv1.ChangedField) value {
	pending := m.status.PendingChange
	changes := func(other opv1.ChangedField) bool { return other.Key == f.Key || other.Key == "" || f.Key == "" }
	if pending != nil && len(pending.Fields) > 0 && !slices.ContainsFunc(pending.Fields, changes) {
		return m.valueOf(f, pending.Items)
	}
	return m.valueOf(f, m.status.Items)
}

// edits returns those that the reader has pending or unproven.
func (m *member) edits() (edits []edit) {
	var fields []opv1.ChangedField
	if m.isWritten() {
		fields = slices.Concat(m.order.Staged.Fields, m.status.Proven)
	}
	if m.isDue() {
		fields = append(fields, m.pending().Fields...)
	}
	for _, f := range fields {
		if e := m.editOf(f.ItemID); !slices.Contains(edits, e) {
			edits = append(edits, e)
		}
	}
	return edits
}

func (m *member) root() *member {
	for m.group != m {
		m.group, m = m.group.group, m.group
	}
	return m
}

// domain is the readers among which an edit gets one trial: those of a namespace, or of all namespaces in firstIn.
type domain struct {
	*planner
	// outer is the domain of firstIn, for any other.
	outer *domain
	// members have a change that is due or written, and later one that is not yet due.
	members, later []*member
	proven         map[value]bool
	// unsettled has the edits with a reader whose status may be about to change. It is true if that one is queued.
	unsettled map[edit]bool
	// open has the edits that have yet to pass here.
	open map[edit]blocker
	// exposed has the workloads that would start with unproven data, and the member that has it.
	exposed map[types.UID]*member
	// restarting has the workloads that the operator is about to restart, and a reader that it does so for.
	restarting map[types.UID]*member
	// recoversBy has the workloads whose failure has caused an undo, and how long a change waits for each.
	recoversBy map[blocker]time.Time
}

func newDomain(p *planner, outer *domain) *domain {
	return &domain{
		planner: p, outer: outer, proven: map[value]bool{}, unsettled: map[edit]bool{}, open: map[edit]blocker{},
		exposed: map[types.UID]*member{}, restarting: map[types.UID]*member{}, recoversBy: map[blocker]time.Time{},
	}
}

func (d *domain) add(m *member) {
	if m.isDue() || m.isWritten() {
		d.members = append(d.members, m)
	} else if m.pending() != nil {
		d.later = append(d.later, m)
	}
	for _, f := range m.status.Proven {
		if !isHeld(m.status, f.Key) {
			d.proven[m.writtenValue(f)] = true
		}
	}
	d.noteRecovery(m)
	if m.Paused {
		return
	}
	for _, ref := range m.status.PendingRollouts {
		d.restarting[ref.UID] = m
	}
	if m.Unsettled || d.isAboutToAct(m) {
		for _, version := range m.status.Items {
			e := m.editOf(version.ItemID)
			d.unsettled[e] = d.unsettled[e] || m.Queued
		}
	}
}

// maxRecovery bounds the wait for a workload to recover from an undo, since the next edit may be its only fix.
const maxRecovery = time.Minute

func (d *domain) noteRecovery(m *member) {
	if m.status.Previous == nil || m.status.Previous.UndoneFor == "" {
		return
	}
	failed := blocker{namespace: m.Item.Namespace, workload: m.status.Previous.UndoneFor}
	undoneAt := secretplan.ParseRevision(m.status.Revision).Time
	deadline := undoneAt.Add(min(maxRecovery, m.Policy.Timeout))
	if deadline.After(d.recoversBy[failed]) {
		d.recoversBy[failed] = deadline
	}
}

// dueTogether is how far apart the delays of one edit's readers may end, for them to share a trial.
const dueTogether = 2 * time.Second

func (d *domain) isAboutToAct(m *member) bool {
	if pending := m.pending(); pending != nil && !m.isDue() {
		if due := m.Policy.Due(pending.Since.Time, d.Now); !due.IsZero() && due.Sub(d.Now) < dueTogether {
			return true
		}
	}
	return d.verdicts.UndosFor(*m.Reader).Concern(m.status)
}

func (d *domain) isProven(v value) bool { return d.proven[v] || (d.outer != nil && d.outer.proven[v]) }

func (d *domain) plan() {
	for _, g := range d.groups() {
		g.plan()
	}
	// An edit that is to be tried here later holds the other namespaces back too.
	for _, m := range d.later {
		if !m.TriesFirst || !slices.ContainsFunc(m.Users, func(u User) bool { return d.canTry(m, u, m.pending()) }) {
			continue
		}
		for _, f := range m.pending().Fields {
			e := m.editOf(f.ItemID)
			d.open[e] = cmp.Or(d.open[e], blocker{namespace: m.Item.Namespace})
		}
	}
}

// groups joins the members that share an edit, and those whose unproven data reaches the same workload. The oldest change
// comes first.
func (d *domain) groups() (groups []*group) {
	byEdit := map[edit]*member{}
	for _, m := range d.members {
		for _, e := range m.edits() {
			byEdit[e] = cmp.Or(byEdit[e], m)
			m.root().group = byEdit[e].root()
		}
		for _, u := range m.Users {
			if m.isWritten() {
				d.exposed[u.GetUID()] = cmp.Or(d.exposed[u.GetUID()], m)
				m.root().group = d.exposed[u.GetUID()].root()
			}
		}
	}
	byRoot := map[*member]*group{}
	for _, m := range d.members {
		if byRoot[m.root()] == nil {
			byRoot[m.root()] = &group{domain: d, usersOf: map[types.UID][]*member{}}
			groups = append(groups, byRoot[m.root()])
		}
		byRoot[m.root()].add(m)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return a.began.Compare(b.began) })
	return groups
}

// changedAt returns when the member's change became due or was written.
func (m *member) changedAt() time.Time {
	if m.isDue() {
		return m.pending().DueAt.Time
	}
	return secretplan.ParseRevision(m.status.Revision).Time
}
