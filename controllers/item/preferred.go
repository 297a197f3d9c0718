package item

import (
	"cmp"
	"context"
	"errors"

	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/snapshot"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"

	"github.com/secretscluster/operator/internal/watcher"
)

// tryPreferred moves an item to the source that a new one would get, once that gives the data which the Secret has.
// It comes after the sync through the recorded source, so that an outdated Secret is never what is compared.
func (j *job) tryPreferred(ctx context.Context, choice source.Choice, synced outcome) outcome {
	var w *watcher.Watcher
	if choice.Preferred != (source.Source{}) {
		// A source that is not ready wakes the item once it is.
		w, _ = j.Connections.WatcherOf(choice.Preferred, j.available)
		synced.warnings = append(synced.warnings, choice.Note(j.item))
	}
	if tried := j.state.preferred; tried != nil && tried != w && tried != j.state.watcher {
		tried.Forget(j.key)
	}
	j.state.preferred = w
	if f := failure.From(synced.err); w == nil || j.store.wrote || errors.Is(synced.err, failure.ErrPending) || (f != nil && f.Tentative) || !j.givesSameData(ctx, choice.Preferred, w) {
		return synced
	}
	plan, err := j.newPlan()
	if err != nil {
		return synced
	}
	j.store.verifiedRecord = nil
	if moved := j.syncThrough(ctx, choice.MoveToPreferred(), plan); moved.err == nil {
		return moved
	}
	// The watcher has changed, so the recorded source must be read again.
	return outcome{err: failure.ErrOutdated}
}

// givesSameData leaves the item a user of the watcher, so that it is woken when the answer may have changed.
func (j *job) givesSameData(ctx context.Context, from source.Source, w *watcher.Watcher) bool {
	reading := w.Snapshot().Read(j.available.Terms(from))
	built, buildErr := j.buildFrom(ctx, reading)
	if cmp.Or(w.Want(j.key, reading), buildErr) != nil || reading.Stale != nil {
		return false
	}
	current, err := j.store.current(ctx)
	if j.item.WritePolicy() == opv1.WritePolicyMerge {
		current = secretplan.ViewOf(j.item.Name, current, built.Data)
	}
	return err == nil && current != nil && secretplan.SameData(current.Data, built.Data)
}

func (j *job) buildFrom(ctx context.Context, reading *snapshot.Reading) (render.Result, error) {
	plan, err := j.newPlan()
	if err != nil {
		return render.Result{}, err
	}
	inputs, err := plan.Read(reading)
	if err != nil {
		return render.Result{}, err
	}
	return j.build(ctx, plan, inputs)
}
