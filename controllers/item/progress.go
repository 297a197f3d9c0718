package item

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/watcher"
)

// lastRun is how an item's last reconcile has ended. Losing it costs a workload at most a wait.
type lastRun struct {
	// watcher is nil for an item that reads nothing.
	watcher *watcher.Watcher
	// finished means that the Secret and the status, in this version of the item, are all that the reading could make of them.
	finished        bool
	resourceVersion string
}

func (r *run) noteRun(report itemplan.Report, stored bool) {
	switch f := report.Failure; {
	case f == failure.ErrPending:
		r.lastRun.Store(&lastRun{watcher: r.watcher()})
	case stored && !report.Plan.Unfinished && (f == nil || !f.Tentative):
		r.lastRun.Store(&lastRun{watcher: r.watcher(), finished: true, resourceVersion: r.item.ResourceVersion})
	}
}

func (r *Reconciler) lastRunOf(item client.ObjectKey) *lastRun {
	if s := r.states.Find(item); s != nil {
		return s.lastRun.Load()
	}
	return nil
}

// HasSeen reports whether an item's status is the result of its watcher's present snapshot. If not, queued means that it
// will be once the item's turn has come.
func (r *Reconciler) HasSeen(item client.ObjectKey) (seen, queued bool) {
	last := r.lastRunOf(item)
	if last == nil || last.watcher == nil {
		return last != nil && last.finished, false
	}
	seen, queued = last.watcher.Seen(item)
	return seen && last.finished && last == r.lastRunOf(item), queued
}

// IsCurrent reports whether a copy of an item is the one that its last reconcile has ended with.
func (r *Reconciler) IsCurrent(item *opv1.OnePasswordItem) bool {
	last := r.lastRunOf(client.ObjectKeyFromObject(item))
	return last != nil && last.finished && last.resourceVersion == item.ResourceVersion
}
