package item

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/metadata"
	"github.com/secretscluster/operator/internal/secret/record"
	"github.com/secretscluster/operator/internal/secret/render"
	"github.com/secretscluster/operator/internal/secret/source"
	"github.com/secretscluster/operator/internal/secret/write"
	"github.com/secretscluster/operator/internal/watcher"
)

// outcome is what a sync has to report.
type outcome struct {
	// record is set where the status should copy it: after a sync, which may come from memory in an outage,
	// and where it is the reason for having no source.
	record *record.Record
	// changed means that this run made the record's revision.
	changed bool
	// secretType is set where the Secret was read or written.
	secretType corev1.SecretType
	frozenBy   string
	warnings   []string
	// requeueAfter is when to look at a contested Secret again, or 0.
	requeueAfter time.Duration

	// newerRefresh means that the refresh annotation has a value which came too late for this sync.
	newerRefresh bool

	err error
	// failure is err as it is to be reported.
	failure *failure.Error
}

// sync brings the Secret up to date. If it cannot, it still does what needs no Connect.
func (r *Reconciler) sync(ctx context.Context, item *opv1.OnePasswordItem, s *state) outcome {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	store := &store{cached: r.Cached, live: r.Live, events: r.Events, quiet: r.Grace, item: item, state: &s.secret}

	restoreErr := store.restoreDeleted(ctx)
	var result outcome
	if item.Spec.Suspend {
		s.use(client.ObjectKeyFromObject(item), nil)
	} else {
		result = r.syncSecret(ctx, item, s, store)
	}
	result.newerRefresh = s.watcher != nil && s.refresh.hasNewer(item)
	if result.newerRefresh && !errors.Is(result.err, failure.ErrPending) {
		result.requeueAfter = time.Millisecond
	} else if f := failure.From(result.err); f != nil && f.Reason == opv1.ReasonQuotaExceeded {
		// No event announces that there is room again.
		result.requeueAfter = r.Grace
	}
	if store.deleted() != nil {
		result.err = cmp.Or(restoreErr, result.err)
	}
	if result.record == nil || result.err != nil {
		// Under Retain a user may be about to delete the item, so this failure matters most.
		result.err = cmp.Or(store.applyRetain(ctx), result.err)
	}
	return result
}

// syncSecret reads all that the item needs, and only then writes.
func (r *Reconciler) syncSecret(ctx context.Context, item *opv1.OnePasswordItem, s *state, store *store) outcome {
	key := client.ObjectKeyFromObject(item)
	endTurn := r.templateTurn(item)
	plan, planErr := render.NewPlan(item, r.Settings.AllowEmptyValues)
	endTurn()
	wanted, metadataErr := metadata.Wanted(item, r.Settings.Propagate)
	available, sourcesErr := r.Connections.In(ctx, item.Namespace)
	// A selection must know of every item in the Secret, even one that the status has missed.
	last, recordErr := store.knownRecord(ctx, planErr == nil && len(plan.Selections()) > 0 && s.secret.verified.name == "")
	if err := cmp.Or(planErr, metadataErr, sourcesErr, recordErr); err != nil {
		s.use(key, nil)
		return outcome{err: err}
	}
	if item.WritePolicy() == opv1.WritePolicyCreateOnce {
		// A Secret that exists needs no source.
		if current, err := store.current(ctx); err != nil {
			return outcome{err: err}
		} else if current != nil {
			s.use(key, nil)
			return store.leaveAlone(ctx, current)
		}
	}
	choice, err := source.Select(item, available.Available, last.Source)
	if err != nil {
		s.use(key, nil)
		return withoutSource(item, last, err)
	}
	w, err := r.Connections.WatcherOf(choice.Source, available)
	if !errors.Is(err, failure.ErrPending) {
		s.use(key, w)
	}
	if err != nil {
		return outcome{err: choice.Explain(err)}
	}

	refresh := refreshOf(item)
	session := w.Begin(key, s.refresh.send(item, refresh))
	defer session.End()
	session.Written = last.Versions
	if hasResult(item) {
		session.Expect(last.Versions, last.Revision.Time)
	}
	desired := write.Desired{Source: choice, Type: plan.Type, Metadata: wanted}
	store.digest = func(data map[string][]byte) string { return record.Digest(w.MAC(), item.UID, data) }
	err = r.fill(ctx, &desired, plan, session, store, s)
	if s.refresh.underWay = s.refresh.underWay && errors.Is(err, failure.ErrPending); err != nil {
		return outcome{err: choice.Explain(err)}
	}

	result := store.write(ctx, desired, available.Available, refresh == watcher.RefreshAcceptOlder)
	result.warnings = slices.Concat(session.Warnings, desired.Content.Warnings, wanted.Warnings)
	if desired.Frozen {
		result.frozenBy = desired.Inputs.FrozenBy().Title
	}
	if result.err == nil && session.Stale != nil {
		result.err = session.Stale
	}
	return result
}

// withoutSource is the outcome for an item that cannot be synced. If only the Secret knew its former source, as
// after a restore, the status learns it too, since the status is where a user clears it.
func withoutSource(item *opv1.OnePasswordItem, last record.Record, err error) outcome {
	if item.Status.SecretName == "" && last.Source.Cluster != "" {
		// The digest was made for an earlier item.
		last.Digest = ""
		return outcome{record: &last, err: err}
	}
	return outcome{err: err}
}
