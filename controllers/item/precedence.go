package item

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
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
func (s *state) noteCounted(f *failure.Error) {
	switch {
	case f != nil && (f.Reason == "" || f.Tentative):
	case s.watcher == nil:
		if f == nil || f.Reason != opv1.ReasonSourceNotReady {
			s.countedBy.Store(notReading)
		}
	case f == nil, s.watcher.Health().Failure == nil:
		s.countedBy.Store(s.watcher.ID())
	}
}

// awaitSynced returns the outcome for an item that has to wait, or nil.
func (j *job) awaitSynced(ctx context.Context, from source.Source, w *watcher.Watcher) *outcome {
	if len(j.last.Versions) > 0 || j.Settings.NamespaceQuota == 0 {
		return nil
	}
	key, refused := client.ObjectKey{Namespace: j.item.Namespace, Name: from.String()}, j.item.Status.Ready().Reason == opv1.ReasonQuotaExceeded
	if refused {
		key.Name += " refused"
	}
	p := j.precedences.For(key)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watcher != w.ID() {
		p.watcher, p.since, p.checkedAt, p.ended = w.ID(), time.Now(), time.Time{}, false
	}
	pause := min(j.Grace/100+time.Since(p.since)/4, j.Grace)
	if !p.ended && time.Since(p.checkedAt) >= pause/2 {
		p.ended, p.checkedAt = j.allCounted(ctx, from, refused), time.Now()
	}
	if p.ended {
		return nil
	}
	if outage := w.Health().Failure; outage != nil {
		if p.since = time.Now(); from.Shared && j.available.Terms(from).Access != nil {
			// Its message may name another namespace's vault.
			outage = &failure.Error{Reason: outage.Reason, Tentative: outage.Tentative, Message: "requests through " + from.Title() + " fail; ask the operator's administrator to check it"}
		}
		return &outcome{err: outage, requeueAfter: j.Grace / 4}
	}
	p.ended = time.Since(p.since) > patience*j.Grace
	return &outcome{err: failure.ErrPending, requeueAfter: pause}
}

// allCounted looks at the synced items everywhere, or else at those of the item's namespace that read from a source.
func (j *job) allCounted(ctx context.Context, from source.Source, everywhere bool) bool {
	counted := true
	visit := func(object client.Object) {
		item := object.(*opv1.OnePasswordItem)
		if !counted || len(item.Status.Items) == 0 || item.DeletionTimestamp != nil || !j.Cached.Watches(item.Namespace) {
			return
		}
		if s := j.states.Find(client.ObjectKeyFromObject(item)); s != nil && (s.countedBy.Load() == notReading || j.Connections.Hub.IsOpen(s.countedBy.Load())) {
			return
		}
		if !everywhere {
			if choice, err := source.Select(item, j.available.Available, secretplan.LastRecord(item, nil).Source); err != nil || choice.Source != from {
				return
			}
		}
		counted = false
	}
	var items opv1.OnePasswordItemList
	if everywhere {
		j.Cached.Each(ctx, &items, visit)
		return counted
	}
	err := j.Cached.List(ctx, &items, client.InNamespace(j.item.Namespace), client.UnsafeDisableDeepCopy)
	for i := range items.Items {
		visit(&items.Items[i])
	}
	return counted && err == nil
}
