package item

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/itemplan"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/watcher"
)

// A new watcher, as after a restart, holds nothing. The items that have synced before are counted against the quota first,
// so that the same ones go on. Until then, a new item waits for those of its namespace and source, and one that was refused
// waits for all.

// patience is how many grace periods that wait lasts at most while the connection works, since an item may be stuck.
const patience = 8

// precedence is the state of that wait for one namespace and source.
type precedence struct {
	mu sync.Mutex
	// watcher is the ID of the one that the rest is about.
	watcher          uint64
	since, checkedAt time.Time
	ended            bool
}

// notReading stands for a watcher's ID where an item has come to a result without one.
const notReading = ^uint64(0)

// noteCounted notes that the item has been counted for all that it can read at present.
func (s *state) noteCounted(report itemplan.Report) {
	switch f, w := report.Failure, s.watcher(); {
	case report.Plan.Unfinished, f != nil && (f.Reason == "" || f.Tentative):
	case w == nil:
		if f == nil || f.Reason != opv1.ReasonSourceNotReady {
			s.countedBy.Store(notReading)
		}
	case f == nil, w.Health().Failure == nil:
		s.countedBy.Store(w.ID())
	}
}

// awaitSynced fails for an item that has to wait, and returns when to ask again.
func (r *run) awaitSynced(ctx context.Context, from source.Source, w *watcher.Watcher) (time.Duration, error) {
	if r.Settings.NamespaceQuota == 0 {
		return 0, nil
	}
	key := client.ObjectKey{Namespace: r.item.Namespace, Name: from.String()}
	refused := r.item.Status.Ready().Reason == opv1.ReasonQuotaExceeded
	if refused {
		key.Name += " refused"
	}
	p := r.precedences.For(key)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watcher != w.ID() {
		p.watcher, p.since, p.checkedAt, p.ended = w.ID(), time.Now(), time.Time{}, false
	}
	pause := min(r.Grace/100+time.Since(p.since)/4, r.Grace)
	if !p.ended && time.Since(p.checkedAt) >= pause/2 {
		p.ended, p.checkedAt = r.allCounted(ctx, from, refused), time.Now()
	}
	if p.ended {
		return 0, nil
	}
	outage := w.Health().Failure
	if outage == nil {
		p.ended = time.Since(p.since) > patience*r.Grace
		return pause, failure.ErrPending
	}
	p.since = time.Now()
	if from.Shared && r.sources.Terms(from).Access != nil {
		// Its message may name another namespace's vault.
		message := "requests through " + from.Title() + " fail; ask the operator's administrator to check it"
		outage = &failure.Error{Reason: outage.Reason, Tentative: outage.Tentative, Message: message}
	}
	return r.Grace / 4, outage
}

// allCounted looks at the synced items everywhere, or else at those of the item's namespace that read from a source.
func (r *run) allCounted(ctx context.Context, from source.Source, everywhere bool) bool {
	counted := true
	visit := func(object client.Object) {
		item := object.(*opv1.OnePasswordItem)
		if !counted || r.isCounted(item) {
			return
		}
		choice, err := source.Select(item, r.sources.Available, secretplan.LastRecord(item, nil).Source)
		counted = !everywhere && (err != nil || choice.Source != from)
	}
	var items opv1.OnePasswordItemList
	if everywhere {
		r.Cached.Each(ctx, &items, visit)
		return counted
	}
	err := r.Cached.List(ctx, &items, client.InNamespace(r.item.Namespace), client.UnsafeDisableDeepCopy)
	for i := range items.Items {
		visit(&items.Items[i])
	}
	return counted && err == nil
}

// isCounted also holds for an item that has nothing to count.
func (r *run) isCounted(item *opv1.OnePasswordItem) bool {
	if len(item.Status.Items) == 0 || item.DeletionTimestamp != nil || !r.Cached.Watches(item.Namespace) {
		return true
	}
	s := r.states.Find(client.ObjectKeyFromObject(item))
	return s != nil && (s.countedBy.Load() == notReading || r.Connections.Hub.IsOpen(s.countedBy.Load()))
}
